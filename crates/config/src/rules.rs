//! `[[….rules]]`, of a scenario or of an upstream.

use pawl_control::Risk;
use pawl_rules::{Part, Rule, RuleError};

use crate::{
    approval::approver_names,
    reader::{Node, Table},
};

/// The rules that could be read, beside their tables.
pub(crate) struct Rules<'a> {
    pub(crate) rules: Vec<Rule>,
    tables: Vec<Table<'a>>,
}

impl<'a> Rules<'a> {
    pub(crate) fn of(owner: &Table<'a>, approvers: &[&str]) -> Self {
        let tables = owner.tables_of(
            "rules",
            &["field", "when", "deny", "risk", "approvers", "pass", "repeatable", "reason"],
        );
        let (rules, tables) =
            tables.into_iter().filter_map(|table| Some((rule(&table, approvers)?, table))).unzip();
        Self { rules, tables }
    }

    /// The highest risk with which these rules admit anything, or `default`.
    pub(crate) fn highest_risk(&self, default: Risk) -> Risk {
        let admitting = self.tables.iter().filter(|table| table.get("deny").is_none());
        admitting.filter_map(|table| table.get("risk")?.risk()).fold(default, Risk::max)
    }

    pub(crate) fn deny_anything(&self) -> bool {
        self.tables.iter().any(|table| table.get("deny").is_some())
    }

    pub(crate) fn check<T>(&self, compiled: Result<T, RuleError>) -> Option<T> {
        for fault in compiled.as_ref().err().into_iter().flat_map(RuleError::faults) {
            let key = match fault.part {
                Part::When => "when",
                Part::Field => "field",
                Part::Deny => "deny",
                Part::Reason => "reason",
                _ if self.tables.get(fault.rule).is_some_and(|table| !table.is_clean) => continue,
                _ => "",
            };
            self.tables.get(fault.rule)?.mistake_at::<()>(key, &fault.message, &fault.help);
        }
        compiled.ok()
    }
}

fn rule(table: &Table<'_>, approvers: &[&str]) -> Option<Rule> {
    let when = table.need("when", "\"proposed > 4\"").and_then(Node::text);
    let reason = table.need("reason", "\"Why it matters.\"").and_then(Node::text);
    let (field, deny, risk) = (
        table.get("field").map(Node::text),
        table.get("deny").map(Node::text),
        table.get("risk").map(Node::risk),
    );
    let mut rule = Rule::new(when?, reason?);
    if let Some(field) = field {
        rule = rule.field(field?);
    }
    if let Some(code) = deny {
        rule = rule.deny(code?);
    }
    if let Some(risk) = risk {
        rule = rule.risk(risk?);
    }
    if let Some(names) = table.get("approvers") {
        rule = rule.approvers(approver_names(names, approvers)?);
    }
    let is_set = |key| table.get(key).map_or(Some(false), Node::flag);
    rule = if is_set("pass")? { rule.pass() } else { rule };
    Some(if is_set("repeatable")? { rule.repeatable() } else { rule })
}
