//! What is left of each budget.

use std::borrow::Cow;

use pawl_receipts::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::Step;
use crate::{
    budget,
    format::{Spending, keys},
    model::{Amount, Subject},
    restore,
};

/// One holder's part of a budget.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BudgetState {
    /// The budget's name.
    pub name: String,
    /// The holder, unless one budget serves all or nobody has spent anything.
    pub per: Option<String>,
    /// Its limit.
    pub limit: Amount,
    /// What counts against that now.
    pub spent: Amount,
    /// What is left.
    pub left: Amount,
    /// The length of its window, in milliseconds.
    pub window_ms: i64,
    /// When some of what is spent is next free.
    pub frees_at: Option<Timestamp>,
}

/// Each budget, for each of the last fifty holders whose spending still counts.
pub fn budgets<'a>() -> Step<'a, Vec<BudgetState>> {
    Step::on(Cow::Owned(Subject::Gate), |tx| {
        let mut states = Vec::new();
        for (budget, _) in &tx.policy()?.budgets {
            let state = |per: Option<String>, spending: Spending| {
                let (limit, spent) = (budget.limit(), spending.total());
                let freed =
                    Amount::of(f64::MIN_POSITIVE).and_then(|least| spending.freed_with(least));
                let frees_at =
                    freed.and_then(|ms| Timestamp::from_unix_ms(ms + budget.window_ms).ok());
                BudgetState {
                    name: budget.name.clone(),
                    per,
                    limit,
                    spent,
                    left: limit - spent,
                    window_ms: budget.window_ms,
                    frees_at,
                }
            };
            if let Some(end) = restore::window_end(tx, budget.window_ms)? {
                let unspent = state(None, Spending::default());
                let (spent, left) = (unspent.left, unspent.spent);
                states.push(BudgetState { spent, left, frees_at: Some(end), ..unspent });
                continue;
            }
            let (holders, before) = (budget::recent(tx, &budget.name)?, states.len());
            let stream = keys::budget_stream(&budget.name);
            tx.need(holders.iter().map(|(holder, _)| (stream.clone(), keys::spending(*holder))))?;
            for (holder, name) in holders {
                let spending =
                    budget::stored(tx, &budget.name, holder)?.within(budget.window_ms, tx.now_ms());
                let state = state(Some(name).filter(|name| !name.is_empty()), spending);
                states.extend(state.frees_at.is_some().then_some(state));
            }
            if states.len() == before {
                states.push(state(None, Spending::default()));
            }
        }
        Ok(states)
    })
}
