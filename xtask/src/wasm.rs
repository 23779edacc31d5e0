//! The control engine as WebAssembly: building its npm package, and replaying cases through that.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const TARGET: &str = "wasm32-unknown-unknown";

/// Builds the package, and gives its folder.
pub fn build() -> Result<PathBuf> {
    let root = Path::new(ROOT).canonicalize()?;
    let (source, folder) = (root.join("crates/web"), root.join("target/wasm"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["rustc", "--quiet", "--package", "pawl-web", "--crate-type", "cdylib"]);
    cargo.args(["--profile", "wasm", "--target", TARGET, "--target-dir"]).arg(&folder);
    let own_compiler = folder.join("toolchain/bin/rustc");
    if own_compiler.exists() {
        cargo.env("RUSTC", own_compiler);
    }
    let status = cargo.current_dir(&root).status()?;
    ensure!(status.success(), "the module did not build; it needs: rustup target add {TARGET}");

    let package = folder.join("package");
    if package.exists() {
        fs::remove_dir_all(&package)?;
    }
    copy_files(&source.join("package"), &package)?;
    copy_files(&source.join("example"), &package.join("example"))?;
    fs::copy(folder.join(TARGET).join("wasm/pawl_web.wasm"), package.join("pawl.wasm"))?;
    fs::copy(source.join("README.md"), package.join("README.md"))?;
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(root.join(licence), package.join(licence))?;
    }
    Ok(package)
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        fs::copy(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}

/// Has Node answer the cases on standard input with that package. It gives whether all were answered.
pub fn replay() -> Result<bool> {
    let script = Path::new(ROOT).join("xtask/trials/clients/wasm/replay.mjs");
    let status = Command::new("node").arg(script).arg(build()?).status();
    Ok(status.context("node could not be started")?.success())
}
