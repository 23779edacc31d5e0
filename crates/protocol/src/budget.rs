//! Budgets: checked when a call is proposed, and checked and spent in the commit that approves it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pawl_control::{Assessment, Risk, Ruling};
use pawl_receipts::{Digest, Timestamp};

use crate::{
    format::{
        Feature, Recent, Spending,
        keys::{self, RECENT},
    },
    model::{Amount, Basis, Status, Subject},
    policy::{Budget, CallQuestion, Policy},
    restore,
    state::{Record, Spent},
    transaction::{Stop, Tx, get},
};

/// How many of a budget's holders are listed.
const MAX_RECENT: usize = 50;

/// What one call would take from one budget.
pub(crate) struct Charge<'a> {
    pub(crate) budget: &'a Budget,
    pub(crate) holder: Digest,
    name: String,
    pub(crate) amount: Amount,
    /// What that holder has spent in the window.
    pub(crate) spending: Spending,
    /// Until when all of it counts as spent, since a restore has lost the count.
    barred_until: Option<Timestamp>,
}

/// The charges of a call that is allowed, with no spending filled in. One that cannot be counted is denied.
pub(crate) fn charged<'a>(
    policy: &'a Policy,
    tool: &Subject,
    call: &CallQuestion<'_>,
    ruling: Ruling,
) -> (Ruling, Vec<Charge<'a>>) {
    let charge = |(budget, tool): (&'a Budget, &String)| {
        let deny = |why: &str| {
            let reason = format!(
                "The budget {} cannot count this call, so it denies: {why:.120}",
                budget.name
            );
            Assessment::deny("BUDGET_FAILED", Risk::High, reason)
        };
        let measured =
            catch_unwind(AssertUnwindSafe(|| (budget.measure)(&CallQuestion { tool, ..*call })));
        let (amount, name) =
            measured.map_err(|_| deny("its measure panicked"))?.map_err(|why| deny(&why))?;
        let amount =
            Amount::of(amount).ok_or_else(|| deny("its amount is negative, or too large"))?;
        let holder = Digest::of_bytes(name.as_bytes());
        Ok(Charge {
            budget,
            holder,
            name,
            amount,
            spending: Spending::default(),
            barred_until: None,
        })
    };
    let budgets = policy.budgets_of(tool).filter(|_| ruling.assessment.allowed());
    match budgets.map(charge).collect::<Result<_, Assessment>>() {
        Ok(charges) => (ruling, charges),
        Err(denial) => (denial.into(), Vec::new()),
    }
}

fn place(budget: &str, holder: Digest) -> (String, String) {
    (keys::budget_stream(budget), keys::spending(holder))
}

pub(crate) fn stored(tx: &Tx<'_>, budget: &str, holder: Digest) -> Result<Spending, Stop> {
    let (stream, key) = place(budget, holder);
    Ok(get(tx.context.view, &stream, &key)?.unwrap_or_default())
}

pub(crate) fn recent(tx: &Tx<'_>, budget: &str) -> Result<Recent, Stop> {
    Ok(get(tx.context.view, &keys::budget_stream(budget), RECENT)?.unwrap_or_default())
}

/// Fills in what the store says was spent.
pub(crate) fn read(tx: &Tx<'_>, charges: &mut [Charge<'_>]) -> Result<(), Stop> {
    let places = charges.iter().map(|charge| place(&charge.budget.name, charge.holder));
    tx.need(places.flat_map(|(stream, key)| [(stream.clone(), RECENT.into()), (stream, key)]))?;
    for Charge { budget, holder, spending, barred_until, .. } in charges {
        *barred_until = restore::window_end(tx, budget.window_ms)?;
        *spending = stored(tx, &budget.name, *holder)?.within(budget.window_ms, tx.now_ms());
    }
    Ok(())
}

impl Charge<'_> {
    /// If it would pass the limit: what is left, and when there will be enough.
    pub(crate) fn excess(&self) -> Option<String> {
        let Self { budget, amount, spending, .. } = self;
        let (name, limit, spent) = (&budget.name, budget.limit(), spending.total());
        if let Some(end) = self.barred_until {
            return Some(format!(
                "The budget {name} counts as spent until {end}, since the store was restored."
            ));
        }
        if spent + *amount <= limit {
            return None;
        }
        let freed = spending.freed_with(spent + *amount - limit);
        let outlook = match freed.and_then(|ms| Timestamp::from_unix_ms(ms + budget.window_ms).ok())
        {
            Some(time) => format!("Enough is free again at {time}."),
            None => "That is more than the whole budget.".into(),
        };
        Some(format!(
            "The budget {name} has {} of {limit} left, and this takes {amount}. {outlook}",
            limit - spent
        ))
    }
}

pub(crate) fn spend(
    tx: &mut Tx<'_>,
    record: &mut Record,
    charges: Vec<Charge<'_>>,
) -> Result<(), Stop> {
    let mut amounts = Vec::new();
    for Charge { budget, holder, name, amount, mut spending, .. } in charges {
        let (stream, key) = place(&budget.name, holder);
        amounts.push((budget.name.clone(), holder, amount, spending.spend(amount, tx.now_ms())));
        tx.writes.put(&stream, key, &spending);
        let mut recent = recent(tx, &budget.name)?;
        if !recent.iter().take(MAX_RECENT / 2).any(|(known, _)| *known == holder) {
            recent.retain(|(known, _)| *known != holder);
            recent.insert(0, (holder, format!("{name:.128}")));
            recent.truncate(MAX_RECENT);
            tx.writes.put(&stream, RECENT, &recent);
        }
    }
    if !amounts.is_empty() {
        tx.mark(Feature::Budget);
        record.spent = Some(Spent { amounts, is_given_back: false });
    }
    Ok(())
}

/// Takes the names of an erased call's holders out of the lists. What they have spent stays.
pub(crate) fn forget_holders(tx: &mut Tx<'_>, record: &Record) -> Result<(), Stop> {
    for (budget, holder, ..) in record.spent.iter().flat_map(|spent| &spent.amounts) {
        let mut recent = recent(tx, budget)?;
        if let Some((_, name)) =
            recent.iter_mut().find(|(it, name)| it == holder && !name.is_empty())
        {
            *name = "(erased)".into();
            tx.writes.put(&keys::budget_stream(budget), RECENT, &recent);
        }
    }
    Ok(())
}

/// Whether an approved call is known not to have happened. Its agent's word is not enough.
pub(crate) fn is_void(record: &Record) -> bool {
    matches!(record.status(), Status::Failed | Status::Stale | Status::Expired | Status::Cancelled)
        && record.state.basis() != Some(Basis::Reported)
}

/// Makes what the call has spent follow its state. It is given back only while the effect is known
/// not to have happened, and so is taken again if late evidence contradicts that.
pub(crate) fn settle(tx: &mut Tx<'_>, record: &mut Record) -> Result<(), Stop> {
    let is_void = is_void(record);
    let Some(spent) = record.spent.as_mut().filter(|spent| spent.is_given_back != is_void) else {
        return Ok(());
    };
    for (budget, holder, amount, at) in &spent.amounts {
        let mut spending = stored(tx, budget, *holder)?;
        if is_void {
            spending.give_back(*amount, *at)
        } else {
            spending.add(*amount, *at)
        }
        let (stream, key) = place(budget, *holder);
        tx.writes.put(&stream, key, &spending);
    }
    spent.is_given_back = is_void;
    Ok(())
}
