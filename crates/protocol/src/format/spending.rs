//! What one holder has spent of a budget, in a record whose size is bounded.

use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};

use crate::model::Amount;

/// Up to this many amounts leave the window each at its own time. Beyond that, the two that are
/// nearest in time leave together, with the later: about a fiftieth of the window late at most, and never early.
const MAX_ENTRIES: usize = 102;

/// The holders that spent last, newest first, each with its name.
pub(crate) type Recent = Vec<(Digest, String)>;

/// Oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Spending(Vec<Entry>);

/// What was spent from one time to another.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Entry(i64, i64, Amount);

impl Spending {
    /// Only what still counts, in a window that ends `now`.
    pub(crate) fn within(mut self, window_ms: i64, now: i64) -> Self {
        self.0.retain(|Entry(_, last, _)| now - last < window_ms);
        self
    }

    pub(crate) fn total(&self) -> Amount {
        self.0.iter().map(|entry| entry.2).sum()
    }

    /// The time whose spending must have left the window before `amount` is free.
    pub(crate) fn freed_with(&self, amount: Amount) -> Option<i64> {
        let mut freed = Amount::default();
        let is_enough = |entry: &&Entry| {
            freed = freed + entry.2;
            freed >= amount
        };
        self.0.iter().find(is_enough).map(|entry| entry.1)
    }

    /// Gives the time under which it is counted, which a clock that was set back cannot make earlier.
    pub(crate) fn spend(&mut self, amount: Amount, now: i64) -> i64 {
        let at = self.0.last().map_or(now, |last| now.max(last.1));
        self.add(amount, at);
        at
    }

    pub(crate) fn add(&mut self, amount: Amount, at: i64) {
        let place = self.0.partition_point(|entry| entry.1 < at);
        match self.0.get_mut(place).filter(|entry| entry.0 <= at) {
            Some(entry) => entry.2 = entry.2 + amount,
            None => self.0.insert(place, Entry(at, at, amount)),
        }
        let span = |second: &usize| self.0[*second].1 - self.0[second - 1].0;
        if let Some(second) =
            (1..self.0.len()).min_by_key(span).filter(|_| self.0.len() > MAX_ENTRIES)
        {
            let Entry(_, last, amount) = self.0.remove(second);
            let first = &mut self.0[second - 1];
            *first = Entry(first.0, last, first.2 + amount);
        }
    }

    /// Takes back what was counted under this time, unless that has left the window.
    pub(crate) fn give_back(&mut self, amount: Amount, at: i64) {
        if let Some(entry) = self.0.iter_mut().find(|entry| (entry.0..=entry.1).contains(&at)) {
            entry.2 = entry.2 - amount;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_counts_all_of_the_window_and_little_more(calls in prop::collection::vec((0..20_i64, 0..500_u16, any::<bool>()), 0..1_500)) {
            const WINDOW: i64 = 5_000;
            let (mut spending, mut kept, mut now) = (Spending::default(), Vec::new(), 0);
            for (pause, cents, is_given_back) in calls {
                now += pause;
                let amount = Amount::of(f64::from(cents) / 100.0).unwrap();
                spending = spending.within(WINDOW, now);
                let at = spending.spend(amount, now);
                if is_given_back { spending.give_back(amount, at) } else { kept.push((now, amount)) }
                let within = |ms| kept.iter().filter(|(at, _)| now - at < ms).map(|it| it.1).sum::<Amount>();
                prop_assert!((within(WINDOW)..=within(WINDOW + WINDOW / 49)).contains(&spending.total()));
                prop_assert!(spending.0.len() <= MAX_ENTRIES);
            }
        }
    }
}
