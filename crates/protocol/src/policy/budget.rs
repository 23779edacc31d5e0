//! A budget, as a policy defines it.

use std::{fmt, sync::Arc, time::Duration};

use pawl_control::Risk;
use serde_json::{Value, json};

use super::{question::CallQuestion, terms::millis};
use crate::model::Amount;

type Measure = dyn Fn(&CallQuestion<'_>) -> Result<(f64, String), String> + Send + Sync;

/// A limit on what is approved in a sliding window, by anyone's authority. A call that would pass it is denied.
#[derive(Clone)]
#[must_use]
pub struct Budget {
    pub(crate) name: String,
    pub(crate) tools: Vec<String>,
    pub(crate) limit: Option<Amount>,
    pub(crate) window_ms: i64,
    pub(crate) over: Option<Risk>,
    revision: String,
    pub(crate) measure: Arc<Measure>,
}

impl Budget {
    /// One budget for all, in which each call of these tools counts 1. What was spent goes by its name.
    pub fn new(
        name: impl Into<String>,
        tools: impl IntoIterator<Item = impl Into<String>>,
        limit: f64,
        window: Duration,
    ) -> Self {
        Self {
            name: name.into(),
            tools: tools.into_iter().map(Into::into).collect(),
            limit: Amount::of(limit),
            window_ms: millis(window),
            over: None,
            revision: String::new(),
            measure: Arc::new(|_| Ok((1.0, String::new()))),
        }
    }

    /// Gives each call's amount, and its holder: each holder has the whole limit. The call's `tool` is
    /// the budget's name for it. An error, or an amount that is negative, denies. `revision`
    /// names this version of `measure`, which must be pure.
    pub fn measure(
        self,
        revision: impl fmt::Display,
        measure: impl Fn(&CallQuestion<'_>) -> Result<(f64, String), String> + Send + Sync + 'static,
    ) -> Self {
        Self { revision: revision.to_string(), measure: Arc::new(measure), ..self }
    }

    /// A call that would pass the limit gets at least this risk and one approver, and is not denied.
    pub fn over(self, risk: Risk) -> Self {
        Self { over: Some(risk), ..self }
    }

    pub(crate) fn limit(&self) -> Amount {
        self.limit.unwrap_or_default()
    }

    pub(super) fn fingerprint(&self) -> Value {
        json!([self.tools, self.limit, self.window_ms, self.over, self.revision])
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("name", &self.name).finish_non_exhaustive()
    }
}
