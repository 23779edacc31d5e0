//! Grants and budgets, as a person at a terminal reads them.

use pawl_control::Risk;
use pawl_gate::{Allowances, Content, GrantScope, Statement};
use pawl_protocol::readable::{self, budget_left, grant_left};

use super::margin::{flowing, label, labelled};
use crate::out::{Line, Tone};

fn terms(scope: &GrantScope, risk: Risk, condition: Option<&str>) -> Vec<Line> {
    let terms = readable::grant(scope, risk, condition).into_iter();
    terms.flat_map(|(name, words)| labelled(name, flowing(0, "", &words))).collect()
}

/// All that a grant's statement allows.
pub fn grant(statement: &Statement, content: Option<&Content>) -> Vec<Line> {
    let condition = content.and_then(|content| content.condition.as_deref());
    statement.grant.iter().flat_map(|scope| terms(scope, statement.risk, condition)).collect()
}

pub fn grants(Allowances { grants, now_ms, .. }: &Allowances) -> Vec<Line> {
    let mut lines = Vec::new();
    for grant in grants {
        lines.push(Line::toned(Tone::Strong, &grant.id));
        lines.extend(terms(&grant.scope, grant.risk, grant.condition.as_deref()));
        lines.push(label("Has").text(grant_left(grant, *now_ms)));
    }
    lines
}

pub fn budgets(Allowances { budgets, now_ms, .. }: &Allowances) -> Vec<Line> {
    let lines = budgets.iter().map(|state| {
        let holder = state.per.as_ref().map(|per| format!(", for {per:?}")).unwrap_or_default();
        Line::new(format!("  {}: {}{holder}", state.name, budget_left(state, *now_ms)))
    });
    lines.collect()
}
