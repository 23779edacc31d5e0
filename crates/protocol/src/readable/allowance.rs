//! Grants and budgets in plain words.

use pawl_control::Risk;

use super::words::span;
use crate::{
    model::{GrantScope, Subject, likeness::describe},
    step::{BudgetState, LiveGrant},
};

pub(super) fn subjects(scope: &GrantScope) -> String {
    Vec::from_iter(scope.subjects.keys().map(Subject::name)).join(", ")
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// All that a grant allows, as labels and lines.
pub fn grant(
    scope: &GrantScope,
    risk: Risk,
    condition: Option<&str>,
) -> Vec<(&'static str, String)> {
    let times = scope.uses.map_or_else(
        || "any number of times".into(),
        |uses| format!("at most {}", counted(uses, "time")),
    );
    let mut lines = vec![
        ("Lets", format!("{} use {} with no further vote", scope.agent, subjects(scope))),
        ("Up to", format!("{risk} risk, {times}")),
        ("Until", format!("{:.19} UTC", scope.until).replacen('T', " ", 1)),
    ];
    match condition {
        Some(condition) => {
            lines.extend(describe(condition).into_iter().flatten().map(|words| ("Only if", words)));
            lines.push(("Condition", condition.into()));
        }
        None if scope.is_conditional => lines.push(("Condition", "erased".into())),
        None => lines.push(("With", "any arguments or values that the rules allow".into())),
    }
    lines
}

/// What is left of a grant.
pub fn grant_left(grant: &LiveGrant, now_ms: i64) -> String {
    let time = span(grant.scope.until.unix_ms() - now_ms);
    let uses =
        grant.uses_left.map(|left| format!(" and {}", counted(left, "use"))).unwrap_or_default();
    format!(
        "{time}{uses} left, used {}, signed by {}",
        counted(grant.used, "time"),
        grant.signers.join(", ")
    )
}

/// What is left of a budget.
pub fn budget_left(state: &BudgetState, now_ms: i64) -> String {
    let frees =
        state.frees_at.map(|at| format!("; more is free in {}", span(at.unix_ms() - now_ms)));
    format!(
        "{} of {} left in any {}{}",
        state.left,
        state.limit,
        span(state.window_ms),
        frees.unwrap_or_default()
    )
}
