//! The command target's program, and the MCP server on standard input and output.
//!
//! Each hands what it gets to the far end, and exits where that lets it down. Like any program that
//! the gate starts, it outlives a server that is killed.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    net::SocketAddr,
    path::Path,
    process, thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};

use super::{
    PATIENCE,
    far_end::{REFUSED, SENDER},
    http::{self, Response},
    site::{Place, SERVER_VARIABLE},
};

/// The name of this program's copy in the site.
pub const PROGRAM: &str = "relay";
/// The exit code by which a change is refused, with nothing done.
pub const REFUSED_EXIT: i32 = 3;
/// Every relay holds this file's lock, shared, for as long as it lives.
const LOCK: &str = "relays.lock";

pub fn command_line(job: &str, far_end: SocketAddr, place: Place) -> Vec<String> {
    let program = format!("./{PROGRAM}");
    let words = [&program, "crash", "--relay", job, &far_end.to_string(), &place.to_string()];
    words.map(String::from).into()
}

/// Takes what follows `--relay` in a [`command_line`].
pub fn run(words: &[String]) -> Result<()> {
    let [job, far_end, place] = words else { bail!("a relay needs a job, an address and a place") };
    let alive = open_lock(Path::new("."))?;
    alive.lock_shared()?;
    let far_end = far_end.parse()?;
    let sender = format!("{SENDER}: {}", env::var(SERVER_VARIABLE).unwrap_or_default());
    let send = |method: &str, body: &[u8]| {
        http::send(far_end, &format!("{method} /{place}"), &sender, body)
    };
    match job.as_str() {
        "observe" => Ok(io::stdout().write_all(&send("GET", b"")?.body)?),
        "apply" => {
            let mut effect = Vec::new();
            io::stdin().read_to_end(&mut effect)?;
            ensure!(effect.ends_with(b"\n"), "the server died before it gave the whole effect");
            match send("POST", &effect)?.status {
                200 => Ok(()),
                REFUSED => process::exit(REFUSED_EXIT),
                status => bail!("the far end answered {status}"),
            }
        }
        "mcp" => thread::scope(|scope| {
            for line in io::stdin().lines() {
                let line = line?;
                scope.spawn(move || pass_back(send("POST", line.as_bytes())));
            }
            Ok(())
        }),
        _ => bail!("a relay has no job {job}"),
    }
}

fn pass_back(answer: Result<Response>) {
    match answer {
        // If this fails the server is gone, and the input is about to end.
        Ok(Response { status: 200, body }) => {
            drop(io::stdout().write_all(&[&body, &b"\n"[..]].concat()))
        }
        Ok(Response { status: 202, .. }) => {}
        _ => process::exit(1),
    }
}

/// Returns once no relay runs in `folder`.
pub fn await_none(folder: &Path) -> Result<()> {
    let lock = open_lock(folder)?;
    let began = Instant::now();
    while lock.try_lock().is_err() {
        ensure!(began.elapsed() < PATIENCE, "a target's program is still running");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn open_lock(folder: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(folder.join(LOCK))
}
