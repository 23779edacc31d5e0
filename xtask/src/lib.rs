//! The workspace's checks, behind `cargo xtask`. Everything here uses only the crates' public API.

pub mod conformance;
#[cfg(feature = "trials")]
pub mod postgres;
pub mod site;
pub mod stress;
pub mod vectors;
pub mod wasm;
pub mod workloads;

use std::io::{self, Write};

/// Runs the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// The examples that these pages lead with.
#[cfg(doctest)]
#[doc = include_str!("../../docs/contracts.md")]
#[doc = include_str!("../../docs/control.md")]
#[doc = include_str!("../../docs/store.md")]
struct Manual;

/// The checks that need no more than the light crates.
#[derive(Debug, clap::Subcommand)]
pub enum Task {
    /// Runs the named cases and the recorded vectors, in process and on each store
    Conformance(conformance::Args),
    /// Runs generated turns against a naive model
    Stress(stress::Args),
    /// Answers recorded cases: one JSON line in, one out
    Replay {
        /// Where sessions keep their state
        #[arg(long, value_enum, default_value_t = site::Backend::InProcess)]
        store: site::Backend,
        /// Put the control cases to the WebAssembly build, under Node
        #[arg(long, conflicts_with = "store")]
        wasm: bool,
    },
    /// Builds the npm package of the control engine, and prints its folder
    Wasm,
    /// Prints the RFC 8785 form of the JSON on standard input
    Canonicalize,
}

impl Task {
    /// Whether everything passed.
    pub fn run(self) -> anyhow::Result<bool> {
        match self {
            Self::Conformance(args) => return conformance::run(&args),
            Self::Stress(args) => return stress::run(&args),
            Self::Wasm => println!("{}", wasm::build()?.display()),
            Self::Replay { wasm: true, .. } => return wasm::replay(),
            Self::Replay { store, .. } => {
                vectors::replay(store, io::stdin().lock(), io::stdout().lock())?
            }
            Self::Canonicalize => {
                let value: serde_json::Value = serde_json::from_reader(io::stdin().lock())?;
                io::stdout().write_all(&pawl_receipts::canonical_json(&value)?)?;
            }
        }
        Ok(true)
    }
}
