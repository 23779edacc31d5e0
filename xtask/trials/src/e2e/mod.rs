//! `cargo xtask e2e`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> anyhow::Result<bool> {
    anyhow::bail!("not written yet")
}
