//! How much an adapter's workbench accepts.

use serde::Serialize;

use crate::AdapterError;

/// An adapter's limits. Lengths count code points. Start from [`Limits::default`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// The length of a rationale: 600 by default, at most 10,000.
    pub rationale: usize,
    /// The length of a request id: 64 by default, at most 512.
    pub request_id: usize,
    /// The requests that a session remembers: 50 by default, at most 1,000.
    pub requests: usize,
    /// The length of the goal: 240 by default, at most 10,000.
    pub goal: usize,
    /// The length of a change id: 80 by default, at most 512.
    pub id: usize,
    /// The changes that a session ever admits: 25 by default, at most 1,000.
    pub items: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { rationale: 600, request_id: 64, requests: 50, goal: 240, id: 80, items: 25 }
    }
}

impl Limits {
    pub(crate) fn validate(&self) -> Result<(), AdapterError> {
        [
            (
                self.rationale,
                10_000,
                "INVALID_RATIONALE_LIMIT",
                "the rationale limit is 1 to 10,000",
            ),
            (self.request_id, 512, "INVALID_REQUEST_ID_LIMIT", "the request id limit is 1 to 512"),
            (self.requests, 1_000, "INVALID_REQUEST_LIMIT", "the request limit is 1 to 1,000"),
            (self.goal, 10_000, "INVALID_GOAL_LIMIT", "the goal limit is 1 to 10,000"),
            (self.id, 512, "INVALID_ID_LIMIT", "the id limit is 1 to 512"),
            (self.items, 1_000, "INVALID_ITEM_LIMIT", "the item limit is 1 to 1,000"),
        ]
        .into_iter()
        .try_for_each(|(limit, most, code, rule)| {
            AdapterError::new(code, rule).unless((1..=most).contains(&limit))
        })
    }
}
