//! `cargo xtask conformance`: the named cases, the recorded vectors and the adapter kit.

mod bench;
mod cases;
mod report;

use std::{
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use anyhow::{Context, anyhow};
use bench::Bench;
use pawl_control::testkit::{self, Verdict};
use report::{Kind, Report};

use crate::{
    site::{Backend, Site},
    vectors,
};

/// The command's options.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where sessions keep their state; repeat it for several
    #[arg(long = "store", value_name = "STORE", value_enum, default_values_t = Backend::LOCAL)]
    stores: Vec<Backend>,
    /// Prints one JSON value instead of the table
    #[arg(long)]
    json: bool,
}

/// Whether everything passed.
pub fn run(args: &Args) -> anyhow::Result<bool> {
    let mut report = Report::new(&args.stores);
    for backend in report.backends().to_vec() {
        let site = Site::open(backend).with_context(|| format!("opening {backend}"))?;
        run_cases(&site, backend, &mut report);
        run_vectors(&site, backend, &mut report)?;
        if backend == Backend::InProcess {
            run_kit(&mut report);
        }
    }
    if args.json {
        writeln!(io::stdout(), "{:#}", report.to_json())?;
    } else {
        write!(io::stdout(), "{report}")?;
    }
    Ok(report.total().failed == 0)
}

fn run_cases(site: &Site, backend: Backend, report: &mut Report) {
    for case in cases::all() {
        let outcome = contained(|| (case.check)(&Bench::open(site, (case.adapter)())?));
        let category = report.category(Kind::Named, case.category);
        category.record(&case.name(), Some(case.scenario), backend, failure(outcome));
    }
}

fn run_vectors(site: &Site, backend: Backend, report: &mut Report) -> anyhow::Result<()> {
    for file in vectors::files()? {
        let category = report.category(Kind::Vectors, &file);
        match contained(|| vectors::check(&file, backend, site)) {
            Ok(verdicts) => {
                for verdict in verdicts {
                    category.record(&verdict.name, None, backend, verdict.failure);
                }
            }
            Err(error) => category.record("the whole file", None, backend, failure(Err(error))),
        }
    }
    Ok(())
}

/// The kit brings its own in-process workbenches. A sample adapter must exercise every check.
fn run_kit(report: &mut Report) {
    use pawl_adapters::{access_control, content_publication, spending_policy};

    for adapter in [content_publication(), access_control(), spending_policy()] {
        let category = report.category(Kind::Kit, adapter.scenario());
        let mut record =
            |name: &str, failure| category.record(name, None, Backend::InProcess, failure);
        match contained(|| Ok(testkit::check(&adapter))) {
            Ok(kit) => {
                for check in kit.checks() {
                    let failed = *check.verdict() != Verdict::Passed;
                    record(check.name(), failed.then(|| check.to_string()));
                }
            }
            Err(error) => record("the whole kit", failure(Err(error))),
        }
    }
}

/// Runs `check`, so that a panic fails it and nothing else.
fn contained<T>(check: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(anyhow!("panicked: {}", message.unwrap_or("without a message")))
    })
}

fn failure(outcome: anyhow::Result<()>) -> Option<String> {
    outcome.err().map(|error| format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failure_with_its_message() {
        let outcome = contained(|| panic!("row {} is gone", 7));
        assert_eq!(failure(outcome).as_deref(), Some("panicked: row 7 is gone"));
    }

    #[test]
    fn the_named_cases_pass_on_every_local_backend() {
        let mut report = Report::new(&Backend::LOCAL);
        for backend in Backend::LOCAL {
            run_cases(&Site::open(backend).unwrap(), backend, &mut report);
        }
        assert!(report.to_string().ends_with("\n150 passed, 0 failed\n"), "{report}");
    }
}
