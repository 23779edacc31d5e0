//! Rules for calls of tools.

use std::collections::HashMap;

use cel::Value;
use pawl_control::{Assessment, Risk, Scalar};
use serde_json::Value as Json;

use crate::{
    Rule, RuleError,
    check::{Problem, Type},
    set::RuleSet,
};

/// Rules over `tool`, `args` and `agent`.
///
/// A whole number in the arguments is a CEL `int`, however it is spelt; any other is a `double`.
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
            let scope = [
                ("tool", Type::Text(Some(tools.to_vec()))),
                ("args", Type::Any),
                ("agent", Type::Text(None)),
            ];
            Ok(scope.map(|(name, kind)| (name.into(), kind)).into())
        });
        rules.map(Self)
    }

    /// Names this version of the rules, for a tool whose default risk is `default_risk`.
    pub fn revision(&self, default_risk: Risk) -> String {
        self.0.revision(default_risk)
    }

    /// The verdict on one call. Bound the nesting of `args` first.
    pub fn assess(&self, tool: &str, args: &Json, agent: &str, default_risk: Risk) -> Assessment {
        self.0.assess(
            None,
            || [("tool", tool.into()), ("args", convert(args)), ("agent", agent.into())],
            default_risk,
        )
    }
}

fn convert(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::String(text) => text.as_str().into(),
        Json::Number(number) => {
            let double = number.as_f64().unwrap_or(f64::NAN);
            number
                .as_i64()
                .or(Scalar::from(double).as_i64())
                .map_or(Value::Float(double), Value::Int)
        }
        Json::Array(items) => Vec::from_iter(items.iter().map(convert)).into(),
        Json::Object(members) => HashMap::<_, _>::from_iter(
            members.iter().map(|(key, value)| (key.clone(), convert(value))),
        )
        .into(),
    }
}
