//! The results of a run, as a table or as JSON.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::site::Backend;

/// Where a category's cases come from, in the order of the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Named,
    Vectors,
    Kit,
}

impl Kind {
    const HEADINGS: [(Self, &str); 3] = [
        (Self::Named, "Named cases"),
        (Self::Vectors, "Recorded vectors"),
        (Self::Kit, "Adapter kit"),
    ];
}

/// One case on one backend.
struct Run {
    name: String,
    adapter: Option<String>,
    backend: Backend,
    failure: Option<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Tally {
    passed: usize,
    pub(super) failed: usize,
}

impl<'a> FromIterator<&'a Run> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a Run>>(runs: I) -> Self {
        runs.into_iter().fold(Self::default(), |Self { passed, failed }, run| match run.failure {
            None => Self { passed: passed + 1, failed },
            Some(_) => Self { passed, failed: failed + 1 },
        })
    }
}

/// A cell of the table.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { passed: 0, failed: 0 } => f.pad("-"),
            Self { passed, failed: 0 } => f.pad(&format!("{passed}/{passed}")),
            Self { passed, failed } => f.pad(&format!("FAIL {passed}/{}", passed + failed)),
        }
    }
}

/// A row of the table.
pub(super) struct Category {
    kind: Kind,
    name: String,
    runs: Vec<Run>,
}

impl Category {
    pub(super) fn record(
        &mut self,
        name: &str,
        adapter: Option<&str>,
        backend: Backend,
        failure: Option<String>,
    ) {
        self.runs.push(Run {
            name: name.into(),
            adapter: adapter.map(Into::into),
            backend,
            failure,
        });
    }

    fn on(&self, backend: Backend) -> Tally {
        self.runs.iter().filter(|run| run.backend == backend).collect()
    }
}

pub(super) struct Report {
    backends: Vec<Backend>,
    categories: Vec<Category>,
}

impl Report {
    /// An empty report, with one column for each distinct backend.
    pub(super) fn new(chosen: &[Backend]) -> Self {
        let mut backends = Vec::new();
        for backend in chosen {
            if !backends.contains(backend) {
                backends.push(*backend);
            }
        }
        Self { backends, categories: Vec::new() }
    }

    pub(super) fn backends(&self) -> &[Backend] {
        &self.backends
    }

    /// The category called `name`, which is added if it is new.
    pub(super) fn category(&mut self, kind: Kind, name: &str) -> &mut Category {
        let known = self.categories.iter().position(|it| it.kind == kind && it.name == name);
        match known {
            Some(index) => &mut self.categories[index],
            None => {
                self.categories.push_mut(Category { kind, name: name.into(), runs: Vec::new() })
            }
        }
    }

    /// Each case counts once for each backend on which it ran.
    pub(super) fn total(&self) -> Tally {
        self.runs().map(|(_, run)| run).collect()
    }

    fn runs(&self) -> impl Iterator<Item = (&Category, &Run)> {
        self.categories.iter().flat_map(|it| it.runs.iter().map(move |run| (it, run)))
    }

    fn failures(&self) -> impl Iterator<Item = (&Category, &Run, &str)> {
        self.runs().filter_map(|(category, run)| Some((category, run, run.failure.as_deref()?)))
    }

    pub(super) fn to_json(&self) -> Value {
        let category = |category: &Category| {
            let Tally { passed, failed } = category.runs.iter().collect();
            let cell = |backend: &Backend| (backend.to_string(), json!(category.on(*backend)));
            json!({
                "name": category.name,
                "kind": category.kind,
                "passed": passed,
                "failed": failed,
                "backends": Value::from_iter(self.backends.iter().map(cell)),
            })
        };
        let case = |(category, first): (&Category, &Run)| {
            let runs = || category.runs.iter().filter(|run| run.name == first.name);
            let cell = |run: &Run| (run.backend.to_string(), run.failure.is_none());
            json!({
                "name": first.name,
                "category": category.name,
                "adapter": first.adapter,
                "ok": runs().all(|run| run.failure.is_none()),
                "backends": Value::from_iter(runs().map(cell)),
            })
        };
        let failure = |(category, run, message): (&Category, &Run, &str)| {
            json!({
                "name": run.name,
                "category": category.name,
                "backend": run.backend.to_string(),
                "message": message,
            })
        };
        // Every named case runs on every backend, so the first backend's runs list each once.
        let named = self.runs().filter(|(category, run)| {
            category.kind == Kind::Named && self.backends.first() == Some(&run.backend)
        });
        let Tally { passed, failed } = self.total();
        json!({
            "passed": passed,
            "failed": failed,
            "backends": Value::from_iter(self.backends.iter().map(Backend::to_string)),
            "categories": Value::from_iter(self.categories.iter().map(category)),
            "cases": Value::from_iter(named.map(case)),
            "failures": Value::from_iter(self.failures().map(failure)),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.categories.iter().map(|category| category.name.len() + 2);
        let width = names.chain(Kind::HEADINGS.map(|(_, it)| it.len())).max().unwrap_or_default();
        let row = |label: &str, cell: &dyn Fn(Backend) -> String| {
            let cells = self.backends.iter().map(|backend| format!("  {:>12}", cell(*backend)));
            format!("{label:width$}{}", String::from_iter(cells))
        };
        for (kind, heading) in Kind::HEADINGS {
            let mut categories = self.categories.iter().filter(|it| it.kind == kind).peekable();
            if categories.peek().is_some() {
                writeln!(f, "{}", row(heading, &|backend| backend.to_string()))?;
                for category in categories {
                    let label = format!("  {}", category.name);
                    writeln!(f, "{}", row(&label, &|backend| category.on(backend).to_string()))?;
                }
                writeln!(f)?;
            }
        }
        for (category, run, message) in self.failures() {
            let name = run.name.escape_debug();
            writeln!(f, "FAIL [{}] {}: {name}\n  {message}\n", run.backend, category.name)?;
        }
        let Tally { passed, failed } = self.total();
        writeln!(f, "{passed} passed, {failed} failed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_one_failure() -> Report {
        let mut report = Report::new(&[Backend::InProcess, Backend::Sqlite, Backend::InProcess]);
        let category = report.category(Kind::Named, "rollback");
        category.record("undoes", Some("site"), Backend::InProcess, None);
        category.record("undoes", Some("site"), Backend::Sqlite, Some("expected 1, got 2".into()));
        report.category(Kind::Vectors, "adapters").record("bare", None, Backend::InProcess, None);
        report
    }

    #[test]
    fn the_table_ends_with_the_failures_and_the_totals() {
        let expected = "\
Named cases         in-process        sqlite
  rollback                 1/1      FAIL 0/1

Recorded vectors    in-process        sqlite
  adapters                 1/1             -

FAIL [sqlite] rollback: undoes
  expected 1, got 2

2 passed, 1 failed
";
        assert_eq!(with_one_failure().to_string(), expected);
    }

    #[test]
    fn the_json_lists_each_named_case_once() {
        let json = with_one_failure().to_json();
        assert_eq!((&json["passed"], &json["failed"]), (&json!(2), &json!(1)));
        let case = json!({
            "name": "undoes",
            "category": "rollback",
            "adapter": "site",
            "ok": false,
            "backends": { "in-process": true, "sqlite": false },
        });
        assert_eq!(json["cases"], json!([case]));
        assert_eq!(json["failures"][0]["message"], "expected 1, got 2");
    }
}
