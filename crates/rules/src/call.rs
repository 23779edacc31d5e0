//! Rules for calls of tools.

use pawl_control::{Assessment, Risk};
use serde_json::Value as Json;

use crate::{
    Fault, Part, Rule, RuleError,
    check::ARGUMENTS,
    problem::Problem,
    set::RuleSet,
    types::{Texts, Type},
};

/// Rules over `tool`, `args` and `agent`.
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

    /// The verdict on one call. Bound the nesting of `args` first.
    pub fn assess(&self, tool: &str, args: &Json, agent: &str, default_risk: Risk) -> Assessment {
        let variables = || vec![Some(tool.into()), Some(args.into()), Some(agent.into())];
        self.0.assess(None, variables, default_risk)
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
        let fault = |(index, _)| Fault {
            rule: index,
            part: Part::When,
            message: "this rule gives a risk, but matches no gated tool, so it would ask nobody"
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
