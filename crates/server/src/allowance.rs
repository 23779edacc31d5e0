//! How often one process lets each caller do something.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use pawl_gate::{Answer, Refusal};
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

/// When each caller's allowance will be whole again. A minute's worth may come at once.
pub(crate) struct Allowances<K>(Mutex<HashMap<K, Instant>>);

impl<K> Default for Allowances<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq> Allowances<K> {
    pub(crate) fn spend(&self, caller: K, per_minute: u32, things: &str) -> Answer<()> {
        let (mut all, now) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        // Callers come from outside, so the map sheds those who owe nothing before it grows.
        if all.len() == all.capacity() {
            all.retain(|_, refilled| *refilled > now);
        }
        let refilled = all.entry(caller).or_insert(now);
        let debt = refilled.saturating_duration_since(now) + MINUTE / per_minute;
        if debt > MINUTE {
            let ms = (debt - MINUTE).as_millis() as u64 + 1;
            let message =
                format!("the limit is {per_minute} {things} a minute; try again in {ms} ms");
            return Err(Refusal::new("RATE_LIMITED", message).retry_after(ms));
        }
        *refilled = now + debt;
        Ok(())
    }
}
