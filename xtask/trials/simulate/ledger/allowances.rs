//! The laws of grants and of the budget.

use pawl_gate::{Basis, GrantScope, RequestId, Status};

use super::{Breach, Entry, Law, Ledger, require};
use crate::simulate::rules::Place;

pub struct Scope {
    agent: String,
    /// Those whose terms have not changed since.
    places: Vec<&'static Place>,
    until_ms: i64,
    uses: Option<u32>,
}

impl Scope {
    pub fn of(GrantScope { agent, subjects, until, uses, .. }: &GrantScope) -> Self {
        let places = subjects.keys().filter_map(Place::of).collect();
        Self { agent: agent.clone(), places, until_ms: until.unix_ms(), uses: *uses }
    }
}

impl Entry {
    /// What it counts for in the budget, unless it is known not to have happened.
    fn cost(&self) -> i64 {
        use Status::{Approved, Done, Errored, Unknown};
        let counts = matches!(self.status(), Approved | Done | Errored | Unknown)
            || self.basis == Some(Basis::Reported);
        self.price().filter(|_| counts).unwrap_or(0)
    }

    fn price(&self) -> Option<i64> {
        Some(self.place?.cost(self.number?))
    }
}

impl Ledger {
    /// No grant that exists reaches these places any more.
    pub(super) fn narrow_grants(&mut self, has_changed: impl Fn(&Place) -> bool) {
        let scopes = self.entries.values_mut().filter_map(|entry| entry.scope.as_mut());
        scopes.for_each(|scope| scope.places.retain(|place| !has_changed(place)));
    }

    pub(super) fn cover(&mut self, id: &RequestId, grant: &RequestId) -> Result<(), Breach> {
        self.entry_mut(id)?.covered_by = Some(grant.clone());
        let used = self.entries().filter(|it| it.covered_by.as_ref() == Some(grant)).count();
        let most = self.entry(grant)?.scope.as_ref().map_or(Some(0), |scope| scope.uses);
        require(most.is_none_or(|most| used <= most as usize), Law::WithinBounds, || {
            format!("{grant} has covered {used} requests, and allows {most:?}")
        })
    }

    /// Why `grant` does not cover `entry` at this moment, whoever signed it.
    pub(super) fn stretch(grant: &Entry, entry: &Entry, now_ms: i64) -> Option<String> {
        let Some(scope) = &grant.scope else { return Some("no grant covers it".into()) };
        let faults = [
            (grant.status() != Status::Done, "is not in force"),
            (entry.agent.as_ref() != Some(&scope.agent), "is for another agent"),
            (entry.place.is_none_or(|it| !scope.places.contains(&it)), "does not reach it"),
            (entry.risk > grant.risk, "is for a lower risk"),
            (entry.sent_before > 0, "cannot cover a repeat"),
            // It is covered as it is made, however late that commit arrives.
            (now_ms >= scope.until_ms && !entry.history.is_empty(), "is over"),
        ];
        let (_, fault) = faults.into_iter().find(|(applies, _)| *applies)?;
        Some(format!("its grant {} {fault}", grant.id))
    }

    /// For a request that is being approved.
    pub(super) fn require_funds(&self, entry: &Entry) -> Result<(), Breach> {
        let (price, limit) = (entry.price().unwrap_or(0), self.rules().budget);
        let spent: i64 = self.entries().map(Entry::cost).sum();
        require(price == 0 || spent + price <= limit, Law::WithinBounds, || {
            format!("{} took {price} of a budget of {limit}, of which {spent} was spent", entry.id)
        })
    }
}
