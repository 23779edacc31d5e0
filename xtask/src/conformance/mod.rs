//! `cargo xtask conformance`.

/// The command's options.
#[derive(Debug, clap::Args)]
pub struct Args {}

/// Whether everything passed.
pub fn run(_: &Args) -> anyhow::Result<bool> {
    anyhow::bail!("not written yet")
}
