//! How often one process lets each caller do something.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Mutex, PoisonError},
};

use pawl_gate::Answer;
use pawl_protocol::rate::{self, MINUTE};
use tokio::time::Instant;

/// A minute's worth may come at once.
pub(crate) struct Allowances<K> {
    began: Instant,
    /// When each caller's allowance will be whole again, in microseconds since then.
    refilled_at: Mutex<HashMap<K, i64>>,
}

impl<K> Default for Allowances<K> {
    fn default() -> Self {
        Self { began: Instant::now(), refilled_at: Mutex::default() }
    }
}

impl<K: Hash + Eq> Allowances<K> {
    pub(crate) fn spend(&self, caller: K, per_minute: u32, things: &str) -> Answer<()> {
        let mut all = self.refilled_at.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.began.elapsed().as_micros() as i64;
        // Callers come from outside, so the map sheds those who owe nothing before it grows.
        if all.len() == all.capacity() {
            all.retain(|_, refilled_at| *refilled_at > now);
        }
        let cost = MINUTE / i64::from(per_minute);
        let limit = || format!("the limit is {per_minute} {things} a minute");
        rate::spend(all.entry(caller).or_default(), now, cost, MINUTE, limit)
    }
}
