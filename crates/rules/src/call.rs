//! Rules for calls of tools.

use pawl_control::{Assessment, Risk, Ruling};
use serde_json::Value as Json;

use crate::{
    Fault, Part, Rule, RuleError, Zone,
    check::ARGUMENTS,
    problem::Problem,
    set::{RuleSet, When, alone},
    types::{Texts, Type},
};

/// Rules over `tool`, `args`, `agent` and `time`.
///
/// A whole number in the arguments is a CEL `int`, however it is spelt; any other is a `double`.
/// In arithmetic either mixes with any number, and `/` is true division.
#[derive(Debug, Clone)]
pub struct CallRules(RuleSet);

impl CallRules {
    /// Compiles `rules`, and checks them against the names that `tool` can have.
    pub fn compile(tools: &[&str], rules: &[Rule]) -> Result<Self, RuleError> {
        let rules = RuleSet::compile(rules, |rule| {
            if rule.field.is_some() {
                return Err(Problem::new(
                    "a call has no field",
                    "test tool or args in the condition instead",
                ));
            }
            Ok(vec![
                ("tool", Type::Text(Texts::Choices(tools.to_vec()))),
                (ARGUMENTS, Type::Any),
                ("agent", Type::TEXT),
            ])
        });
        rules.map(Self)
    }

    /// Names this version of the rules, for a tool whose default risk is `default_risk`.
    pub fn revision(&self, default_risk: Risk) -> String {
        self.0.revision(default_risk)
    }

    /// Has them read the time in this zone.
    #[must_use]
    pub fn in_zone(mut self, zone: Zone) -> Self {
        self.0.zone = zone;
        self
    }

    /// The verdict on one call. Bound the nesting of `args` first. Only a gate knows the time and acts
    /// on `approvers`, so here a rule that needs either denies.
    pub fn assess(&self, tool: &str, args: &Json, agent: &str, default_risk: Risk) -> Assessment {
        alone(self.rule_on(tool, args, agent, default_risk, When::Unknown))
    }

    /// All that they say of one call, at this time.
    #[doc(hidden)]
    pub fn judge(
        &self,
        tool: &str,
        args: &Json,
        agent: &str,
        default_risk: Risk,
        unix_ms: i64,
    ) -> Ruling {
        self.rule_on(tool, args, agent, default_risk, When::At(unix_ms))
    }

    fn rule_on(&self, tool: &str, args: &Json, agent: &str, risk: Risk, when: When) -> Ruling {
        let variables = || vec![Some(tool.into()), Some(args.into()), Some(agent.into())];
        self.0.judge(None, variables, risk, when)
    }

    /// Whether any of them reads the time.
    #[doc(hidden)]
    pub fn is_timed(&self) -> bool {
        self.0.is_timed()
    }

    /// Whether one of them could pass a call of `tool`.
    #[doc(hidden)]
    pub fn may_pass(&self, tool: &str) -> bool {
        self.0.rules().enumerate().any(|(index, rule)| rule.passes && self.could_apply(index, tool))
    }

    /// A sentence for each rule whose meaning, and so the revision, differs from the first release's.
    #[doc(hidden)]
    pub fn corrections(&self) -> Vec<String> {
        self.0.corrections()
    }

    /// Whether any rule could match or fail for a call of `tool`.
    #[doc(hidden)]
    pub fn concerns(&self, tool: &str) -> bool {
        (0..self.0.rules().count()).any(|index| self.could_apply(index, tool))
    }

    /// Refuses each rule that only gives a risk, and can match none of the `gated` tools. Any other
    /// tool is forwarded whatever its risk.
    #[doc(hidden)]
    pub fn require_reachable_risks(&self, gated: &[&str]) -> Result<(), RuleError> {
        let is_idle = |(index, rule): &(usize, &Rule)| {
            rule.deny.is_none() && !gated.iter().any(|tool| self.could_apply(*index, tool))
        };
        let fault = |(index, rule): (usize, &Rule)| Fault {
            rule: index,
            part: Part::When,
            message: match rule.risk {
                Some(_) => {
                    "this rule gives a risk, but matches no gated tool, so it would ask nobody"
                }
                None => "this rule matches no gated tool, so it would do nothing",
            }
            .into(),
            help: "move the tool from pass to gate, or give the rule a code to deny with".into(),
        };
        let faults = Vec::from_iter(self.0.rules().enumerate().filter(is_idle).map(fault));
        if faults.is_empty() { Ok(()) } else { Err(RuleError(faults)) }
    }

    fn could_apply(&self, index: usize, tool: &str) -> bool {
        !self.0.is_surely_false(index, vec![Some(tool.into()), None, None])
    }
}
