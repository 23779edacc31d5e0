//! What a condition means, and what it may cost.
#![allow(clippy::unwrap_used)]

mod arithmetic;
mod limits;
mod loading;
mod manual;
mod oracle;
mod paths;
mod patterns;
mod queries;
mod shell;

use pawl_control::{Assessment, Risk};
use pawl_rules::{CallRules, Rule, RuleError};
use serde_json::Value;

fn denial(when: &str) -> Rule {
    Rule::new(when, "No.").deny("NO")
}

fn compile(when: &str) -> Result<CallRules, RuleError> {
    CallRules::compile(&["read", "write"], &[denial(when)])
}

fn assess(rules: &CallRules, args: &Value) -> Assessment {
    rules.assess("write", args, "bot", Risk::Low)
}

/// What the one rule gave: nothing if it failed.
fn answer(verdict: &Assessment) -> Option<bool> {
    (verdict.code() != "RULE_FAILED").then(|| !verdict.allowed())
}

fn holds(when: &str, args: &Value) -> Option<bool> {
    answer(&assess(&compile(when).unwrap(), args))
}

fn reason(when: &str, args: &Value) -> String {
    assess(&compile(when).unwrap(), args).reasons().collect()
}
