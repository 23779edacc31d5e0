//! A policy's definition, and what can be wrong with one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use pawl_control::{Adapter, Assessment, FieldChange, Ruling, Values};
use pawl_receipts::Digest;
use serde_json::{Value, json};

use super::{
    access::Access,
    budget::Budget,
    document::{Identity, Terms},
    question::CallQuestion,
    quorum::Quorums,
    terms::{Approval, DAY_MS, Limits, MAX_OPEN, millis},
};
use crate::{
    model::{Subject, check_name},
    refusal::Answer,
};

/// One activation must fit in a commit.
const MAX_SUBJECTS: usize = 20_000;
/// The name of the tuning that only words things.
pub const WORDING: &str = "wording";

/// The digests, by name, of settings that decide nothing, but that running processes follow.
pub type Tuning = BTreeMap<String, Digest>;

/// All of a policy but its executors, as `PolicyBuilder` gathers it.
#[derive(Debug, Clone, Default)]
#[expect(missing_docs, reason = "each is described by the builder's method that sets it")]
pub struct Definition {
    pub approvers: Vec<(String, String)>,
    pub approval: Approval,
    pub scenarios: Vec<ScenarioRules>,
    pub tools: Vec<ToolRules>,
    pub budgets: Vec<Budget>,
    pub limits: Limits,
    pub settings: BTreeMap<String, Digest>,
    pub access: Option<Access>,
    pub tuning: Tuning,
    pub lease_ms: Option<i64>,
}

/// A `Scenario`, less its executor.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "each is described by the method that sets it")]
pub struct ScenarioRules {
    pub adapter: Adapter,
    pub target: Option<Identity>,
    pub target_takes_several: bool,
    pub approval: Approval,
    pub judge: Option<ChangeJudge>,
}

type Judge = dyn Fn(&[FieldChange], &Values, i64) -> Ruling + Send + Sync;

/// Rules that have the last word on a change which its adapter allows.
#[derive(Clone)]
pub struct ChangeJudge {
    /// Their ruling on changes to the present values, at a time.
    pub judge: Arc<Judge>,
    /// Whether they read that time.
    pub is_timed: bool,
}

impl fmt::Debug for ChangeJudge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeJudge").finish_non_exhaustive()
    }
}

/// A `Tool`, less its executor.
#[derive(Clone)]
#[expect(missing_docs, reason = "each is described by the method that sets it")]
pub struct ToolRules {
    pub name: String,
    pub target: Identity,
    pub approval: Approval,
    pub revision: String,
    pub policy: Arc<dyn Fn(&CallQuestion<'_>) -> Ruling + Send + Sync>,
    pub is_timed: bool,
    pub may_pass: bool,
    /// If its agent runs it: how long a claim lasts that is not renewed.
    pub caller_timeout_ms: Option<i64>,
    /// The agent's name for it, and its upstream's.
    pub aliases: Option<(String, String)>,
    pub turns: Option<String>,
    pub preview: Option<Previewing>,
}

type Plan = dyn Fn(&CallQuestion<'_>) -> Result<(Value, Assessment), String> + Send + Sync;

/// How a tool's calls are previewed.
#[derive(Clone)]
pub struct Previewing {
    /// The tool that shows what they act on.
    pub tool: String,
    /// The argument that its answer is shown against.
    pub against: Option<String>,
    /// Names this version of `plan`.
    pub revision: String,
    /// That tool's arguments for a call, and the verdict on them as the same agent's own call.
    pub plan: Arc<Plan>,
}

impl fmt::Debug for Previewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Previewing").field("tool", &self.tool).finish_non_exhaustive()
    }
}

impl ToolRules {
    pub(crate) fn judge(&self, question: &CallQuestion<'_>) -> Answer<Ruling> {
        catch_unwind(AssertUnwindSafe(|| (self.policy)(question)))
            .ok()
            .filter(|ruling| ruling.assessment.is_well_formed())
            .ok_or_else(|| pawl_control::Refusal::PolicyEvaluationFailed.into())
    }

    /// What its generation digests. A tool that takes no turns has only its revision there.
    fn fingerprint(&self) -> Value {
        let preview = self.preview.as_ref().map(|it| json!([it.tool, it.against, it.revision]));
        match (&self.turns, &preview) {
            (None, None) => json!(self.revision),
            _ => json!([self.revision, self.turns, preview]),
        }
    }
}

impl fmt::Debug for ToolRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name)
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}

/// Everything that is wrong with a policy's definition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PolicyError(Vec<(Subject, String)>);

impl PolicyError {
    /// Each fault, and where it lies. Approvers, defaults and limits belong to [`Subject::Gate`].
    pub fn faults(&self) -> impl Iterator<Item = (&Subject, &str)> {
        self.0.iter().map(|(subject, fault)| (subject, fault.as_str()))
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &Vec::from_iter(self.faults().map(|(subject, fault)| format!("{subject}: {fault}")))
                .join("; "),
        )
    }
}

impl std::error::Error for PolicyError {}

/// What follows from a definition, for each subject.
pub(super) type Subjects = (BTreeMap<Subject, Terms>, BTreeMap<Subject, Quorums>);

/// Checks the definition. A quorum that nobody could reach is a fault.
pub(super) fn check(definition: &Definition) -> Result<Subjects, PolicyError> {
    let mut check = Check {
        definition,
        subjects: BTreeMap::new(),
        quorums: BTreeMap::new(),
        faults: Vec::new(),
    };
    check.gate();
    for ScenarioRules { adapter, target, target_takes_several, approval, .. } in
        &definition.scenarios
    {
        let subject = Subject::Scenario(adapter.scenario().into());
        if adapter.is_together() && target.is_some() && !target_takes_several {
            let fault = "its fields move together, but its target takes one at a time; say that it takes several with Target::together";
            check.fault(&subject, fault);
        }
        if adapter.id_prefix().len() + 13 > adapter.limits().id {
            check.fault(&subject, "its id limit must leave 13 characters after the prefix");
        }
        check.subject(subject, json!(adapter.fingerprint()), target.as_ref(), approval);
    }
    for tool @ ToolRules { name, target, approval, .. } in &definition.tools {
        check.subject(Subject::Tool(name.clone()), tool.fingerprint(), Some(target), approval);
    }
    check.budgets();
    match check.faults.is_empty() {
        true => Ok((check.subjects, check.quorums)),
        false => Err(PolicyError(check.faults)),
    }
}

/// The tool that agents know by `name`, or else that the gate does, or else all of that upstream's.
pub(super) fn tools_named<'a>(
    tools: impl Iterator<Item = &'a ToolRules> + Clone,
    name: &str,
) -> Vec<Subject> {
    let ways: [fn(&ToolRules) -> Option<&String>; 3] = [
        |tool| tool.aliases.as_ref().map(|(offered, _)| offered),
        |tool| Some(&tool.name),
        |tool| tool.aliases.as_ref().map(|(_, upstream)| upstream),
    ];
    let found = ways.into_iter().map(|way| {
        let named = tools.clone().filter(|tool| way(tool).is_some_and(|it| it == name));
        Vec::from_iter(named.map(|tool| Subject::Tool(tool.name.clone())))
    });
    found.into_iter().find(|subjects| !subjects.is_empty()).unwrap_or_default()
}

struct Check<'a> {
    definition: &'a Definition,
    subjects: BTreeMap<Subject, Terms>,
    quorums: BTreeMap<Subject, Quorums>,
    faults: Vec<(Subject, String)>,
}

impl Check<'_> {
    fn fault(&mut self, subject: &Subject, fault: impl Into<String>) {
        // A fault in the defaults is told once, not again for all that inherit it.
        let fault = (subject.clone(), fault.into());
        if !self.faults.iter().any(|(subject, told)| *subject == Subject::Gate && *told == fault.1)
        {
            self.faults.push(fault);
        }
    }

    fn gate(&mut self) {
        let Definition { approvers, limits, .. } = self.definition;
        let (mut names, mut keys) = (BTreeSet::new(), BTreeMap::new());
        for (name, key) in approvers {
            if let Err(fault) = check_name(name) {
                self.fault(&Subject::Gate, fault);
            } else if !names.insert(name) {
                self.fault(&Subject::Gate, format!("there are two approvers called {name}"));
            } else if let Some(other) = keys.insert(key, name) {
                self.fault(
                    &Subject::Gate,
                    format!("{other} and {name} have the same key; each approver needs their own"),
                );
            }
        }
        if limits.per_minute == 0 || !(1..=MAX_OPEN).contains(&limits.open) {
            self.fault(
                &Subject::Gate,
                "an agent needs at least 1 request a minute, and 1 to 10,000 open requests",
            );
        }
        if self.definition.scenarios.len() + self.definition.tools.len() > MAX_SUBJECTS {
            self.fault(&Subject::Gate, "a policy has at most 20,000 scenarios and tools; split it");
        }
        self.subject(Subject::Gate, Value::Null, None, &Approval::new());
    }

    fn budgets(&mut self) {
        let mut names = BTreeSet::new();
        for Budget { name, tools, limit, window_ms, .. } in &self.definition.budgets {
            let mut fault = |fault: String| {
                self.fault(&Subject::Gate, format!("the budget {name:.128} {fault}"))
            };
            if check_name(name).is_err() || !names.insert(name) {
                fault("needs a name of its own, of letters, digits and ._:@+-".into());
            }
            if limit.is_none() || !(1..=366 * DAY_MS).contains(window_ms) || tools.is_empty() {
                fault("needs a tool, a limit from 0 to 2^53, and a window of up to a year".into());
            }
        }
        for Budget { name, tools, .. } in &self.definition.budgets {
            for tool in
                tools.iter().filter(|it| tools_named(self.definition.tools.iter(), it).is_empty())
            {
                let fault = format!(
                    "the budget {name:.128} names {tool:.128}, which is no gated tool; name it as the agent does, with its prefix"
                );
                self.fault(&Subject::Gate, fault);
            }
        }
    }

    fn subject(
        &mut self,
        subject: Subject,
        rules: Value,
        target: Option<&Identity>,
        own: &Approval,
    ) {
        let defaults = &self.definition.approval;
        let everyone =
            BTreeSet::from_iter(self.definition.approvers.iter().map(|(name, _)| name.clone()));
        let named = own.approvers.as_ref().or(defaults.approvers.as_ref());
        let approvers =
            named.map_or_else(|| everyone.clone(), |names| names.iter().cloned().collect());
        let quorums = Quorums::of(own, defaults);
        let quorum = quorums.stored();
        self.quorums.insert(subject.clone(), quorums);
        let expires_ms = own.expires.or(defaults.expires).map_or(15 * 60_000, millis);
        let target = target.cloned();

        for stranger in approvers.difference(&everyone) {
            self.fault(&subject, format!("{stranger:?} is not among the approvers"));
        }
        if approvers.is_empty() {
            self.fault(&subject, "nobody may approve; add an approver");
        } else if let Some((risk, most)) =
            quorum.iter().find(|(_, most)| **most as usize > approvers.len())
        {
            let have = approvers.len();
            self.fault(&subject, format!("the quorum for {risk} risk is {most}, but only {have} may approve; lower it, or add approvers"));
        }
        if !(1..=366 * DAY_MS).contains(&expires_ms) {
            self.fault(&subject, "a request must expire within a year, and not at once");
        }
        if target
            .as_ref()
            .is_some_and(|target| !(1..=2_000).contains(&target.description.chars().count()))
        {
            self.fault(&subject, "a target's description has 1 to 2,000 characters");
        }
        if !subject.is_well_named() {
            self.fault(&subject, "a tool's name has 1 to 128 of A-Za-z0-9_.-");
        }
        let generation =
            Digest::of_json(&json!({ "rules": rules, "quorum": quorum, "target": target }));
        if self
            .subjects
            .insert(subject.clone(), Terms { generation, quorum, approvers, expires_ms, target })
            .is_some()
        {
            self.fault(&subject, "it is defined twice");
        }
    }
}
