//! A policy that has been checked.

use std::{collections::BTreeMap, iter::repeat, time::Duration};

use pawl_control::{Adapter, Risk};
use pawl_receipts::Digest;

use super::{
    access::{ACCESS_SETTING, Access},
    budget::Budget,
    definition::{
        ChangeJudge, Definition, PolicyError, ScenarioRules, Subjects, ToolRules, Tuning, check,
        tools_named,
    },
    document::{Document, Identity},
    quorum::Quorums,
    terms::{Approval, GrantCap},
};
use crate::{json::digest_of, model::Subject};

/// The stored document, and the code that it names. It decides nothing until it is the active one.
#[derive(Debug)]
pub struct Policy {
    pub(crate) document: Document,
    pub(crate) digest: Digest,
    pub(crate) access: Option<Access>,
    pub(crate) tuning: Tuning,
    pub(crate) lease_ms: Option<i64>,
    pub(super) quorums: BTreeMap<Subject, Quorums>,
    adapters: BTreeMap<String, Adapter>,
    tools: BTreeMap<String, ToolRules>,
    judges: BTreeMap<Subject, ChangeJudge>,
    grant_caps: BTreeMap<Subject, GrantCap>,
    /// Each with the tools that it names, and its name for each.
    pub(crate) budgets: Vec<(Budget, BTreeMap<Subject, String>)>,
}

impl Policy {
    /// Checks a definition.
    pub fn new(definition: Definition) -> Result<Self, PolicyError> {
        let subjects = check(&definition)?;
        Ok(Self::assemble(definition, subjects))
    }

    /// A policy that is never the active one.
    pub fn none() -> Self {
        Self::assemble(Definition::default(), Subjects::default())
    }

    fn assemble(definition: Definition, (subjects, quorums): Subjects) -> Self {
        let grant_caps = grant_caps(&definition);
        let Definition {
            approvers, scenarios, tools, budgets, limits, mut settings, access, ..
        } = definition;
        settings.extend(access.as_ref().map(|access| (ACCESS_SETTING.into(), digest_of(access))));
        // A policy that has neither keeps the digest that it has without them.
        if !grant_caps.is_empty() {
            settings.insert("pawl-grants".into(), digest_of(&grant_caps));
        }
        for budget in &budgets {
            settings
                .insert(format!("pawl-budget/{}", budget.name), digest_of(&budget.fingerprint()));
        }
        let named = |budget: Budget| {
            let each = |name: &String| {
                tools_named(tools.iter(), name).into_iter().zip(repeat(name.clone()))
            };
            let named = budget.tools.iter().flat_map(each).collect();
            (budget, named)
        };
        let budgets = budgets.into_iter().map(named).collect();
        let judged = |it: &ScenarioRules| {
            Some((Subject::Scenario(it.adapter.scenario().into()), it.judge.clone()?))
        };
        let judges = scenarios.iter().filter_map(judged).collect();
        let document =
            Document { approvers: approvers.into_iter().collect(), subjects, limits, settings };
        let adapters = scenarios.into_iter().map(|it| (it.adapter.scenario().into(), it.adapter));
        Self {
            digest: digest_of(&document),
            document,
            access,
            tuning: definition.tuning,
            lease_ms: definition.lease_ms,
            quorums,
            adapters: adapters.collect(),
            judges,
            grant_caps,
            budgets,
            tools: tools.into_iter().map(|it| (it.name.clone(), it)).collect(),
        }
    }

    /// The digest of its document.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// What the store holds of it.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// What agents may use, if it says. It is stored beside the document.
    pub fn access(&self) -> Option<&Access> {
        self.access.as_ref()
    }

    /// Whether `approver` counts for requests about `subject`.
    pub fn may_approve(&self, approver: &str, subject: &Subject) -> bool {
        self.document.key_for(subject, approver).is_some()
    }

    /// The scenarios' adapters, by name.
    pub fn adapters(&self) -> &BTreeMap<String, Adapter> {
        &self.adapters
    }

    /// How many approvers a request about `subject` takes. One that has left the policy has the defaults.
    pub(crate) fn quorum(&self, subject: &Subject, risk: Risk) -> u32 {
        let quorums = self.quorums.get(subject).or_else(|| self.quorums.get(&Subject::Gate));
        quorums.map_or(u32::MAX, |quorums| quorums.needed(risk))
    }

    /// Whether a grant could cover a request about `subject` that has this risk.
    pub fn allows_grants(&self, subject: &Subject, risk: Risk) -> bool {
        self.grant_cap(subject).is_some_and(|cap| risk <= cap.risk)
    }

    /// How long a grant may last for this subject, or else for whichever has the longest.
    pub fn longest_grant(&self, subject: Option<&Subject>) -> Option<Duration> {
        let caps =
            self.grant_caps.iter().filter(|(it, _)| subject.is_none_or(|wanted| wanted == *it));
        caps.map(|(_, cap)| Duration::from_millis(cap.longest_ms.unsigned_abs())).max()
    }

    /// Whether it allows any grant at all.
    pub fn has_grants(&self) -> bool {
        !self.grant_caps.is_empty()
    }

    /// Whether a rule could pass some call of this gated tool.
    pub fn may_pass(&self, tool: &Subject) -> bool {
        self.tool(tool.name()).is_some_and(|it| it.may_pass)
            && self.budgets_of(tool).next().is_none()
    }

    pub(crate) fn grant_cap(&self, subject: &Subject) -> Option<GrantCap> {
        self.grant_caps.get(subject).copied()
    }

    /// Each budget that counts `tool`, with its name for it.
    pub(crate) fn budgets_of(&self, tool: &Subject) -> impl Iterator<Item = (&Budget, &String)> {
        self.budgets.iter().filter_map(|(budget, tools)| Some((budget, tools.get(tool)?)))
    }

    /// The scenario or the tools that a person means by `name`.
    pub(crate) fn subjects_named(&self, name: &str) -> Vec<Subject> {
        let spelt =
            name.parse().ok().filter(|it| matches!(it, Subject::Scenario(_) | Subject::Tool(_)));
        let exact = spelt.unwrap_or_else(|| Subject::Scenario(name.into()));
        match self.document.subjects.contains_key(&exact) {
            true => vec![exact],
            false => tools_named(self.tools.values(), name),
        }
    }

    pub(crate) fn judge(&self, scenario: &Subject) -> Option<&ChangeJudge> {
        self.judges.get(scenario)
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&ToolRules> {
        self.tools.get(name)
    }

    pub(crate) fn adapter(&self, subject: &Subject) -> Option<&Adapter> {
        match subject {
            Subject::Scenario(name) => self.adapters.get(name),
            _ => None,
        }
    }

    pub(crate) fn target(&self, subject: &Subject) -> Option<&Identity> {
        self.document.subjects.get(subject)?.target.as_ref()
    }
}

fn grant_caps(
    Definition { approval: defaults, scenarios, tools, .. }: &Definition,
) -> BTreeMap<Subject, GrantCap> {
    let scenarios =
        scenarios.iter().map(|it| (Subject::Scenario(it.adapter.scenario().into()), &it.approval));
    let tools = tools.iter().map(|it| (Subject::Tool(it.name.clone()), &it.approval));
    let cap =
        |(subject, own): (Subject, &Approval)| Some((subject, own.grants.or(defaults.grants)??));
    scenarios.chain(tools).filter_map(cap).collect()
}
