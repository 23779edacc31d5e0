//! Keeps a server's memory near what it holds.
//!
//! glibc gives each thread a heap of its own, and what is freed there serves no other. So one large
//! value at a time would come to cost as much as one for each thread. It takes its settings from
//! the environment as the process starts, or else through an unsafe call.

use std::{env, os::unix::process::CommandExt, process::Command};

const HEAPS: &str = "MALLOC_ARENA_MAX";

/// Starts this program again in this process, with one heap, unless the operator chose a number.
/// If that fails, it goes on as it is.
pub fn use_one() {
    if !cfg!(target_env = "gnu") || env::var_os(HEAPS).is_some() {
        return;
    }
    let mut arguments = env::args_os();
    let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) else { return };
    _ = Command::new(program)
        .arg0(name)
        .args(arguments)
        .env(HEAPS, "1")
        // Long buffers go back to the system as soon as they are freed.
        .env("MALLOC_MMAP_THRESHOLD_", (1 << 20).to_string())
        .env("MALLOC_TRIM_THRESHOLD_", (8 << 20).to_string())
        .exec();
}
