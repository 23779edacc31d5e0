//! What the readers of the file's sections share, and what they gather.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_control::Risk;
use pawl_gate::{Executor, PolicyBuilder, Subject};
use pawl_rules::Zone;
use pawl_targets::{Program, Upstream};

use crate::{mistakes::Found, reader::Node};

/// What reading gathers beside the policy.
#[derive(Clone, Default)]
pub struct Parts {
    /// The target of each scenario, and of each tool under `[tools]` that the gate runs, by its name.
    pub targets: Vec<(String, Arc<dyn Executor>)>,
    /// Where each file target is, by its scenario.
    pub files: BTreeMap<String, PathBuf>,
    /// How many examples the file has.
    pub examples: usize,
    /// The upstreams, by name.
    pub upstreams: BTreeMap<String, Upstream>,
    /// The tools under `[tools]`, by name.
    pub tools: Vec<String>,
    /// How many agents it lists.
    pub agents: usize,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
    /// Where the first release read the same file differently.
    pub corrections: Vec<String>,
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parts").finish_non_exhaustive()
    }
}

/// Whom to tell, by subject. It is attached to the policy, and so is reloaded with it.
#[derive(Debug)]
pub struct Notices {
    /// The `notify` program of each subject that has one.
    pub programs: BTreeMap<Subject, Program>,
    /// The origin of the links in a notice.
    pub public_url: Option<String>,
}

pub(crate) struct Reading<'a> {
    pub(crate) folder: &'a Path,
    /// What an earlier reading of the file gathered.
    pub(crate) earlier: &'a Parts,
    pub(crate) approvers: Vec<&'a str>,
    pub(crate) policy: PolicyBuilder,
    pub(crate) parts: Parts,
    pub(crate) notify: BTreeMap<Subject, Program>,
    /// Where to point if the gate finds fault with a subject's terms.
    pub(crate) homes: BTreeMap<Subject, Node<'a>>,
    pub(crate) failed_examples: Vec<Found>,
    pub(crate) calls_per_minute: Option<u32>,
    pub(crate) zone: Zone,
    /// Each name under a budget's `tools`, with the risk of a call that is over it.
    pub(crate) budgeted: Vec<(&'a str, Option<Risk>)>,
}

impl Reading<'_> {
    pub(crate) fn note_corrections(&mut self, owner: &str, corrections: Vec<String>) {
        self.parts.corrections.extend(corrections.iter().map(|it| format!("{owner}: {it}")));
    }

    pub(crate) fn amend(&mut self, amend: impl FnOnce(PolicyBuilder) -> PolicyBuilder) {
        self.policy = amend(std::mem::take(&mut self.policy));
    }
}
