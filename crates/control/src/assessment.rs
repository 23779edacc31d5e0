//! What a policy is asked, and what it answers.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Scalar, Values,
    text::{is_code, is_filled},
};

/// The change that a policy is asked to assess. Every value in it is valid for its field.
///
/// It is the whole change, unless the adapter's fields move [together](crate::AdapterBuilder::together).
/// Then the policy is asked about each field that moves, with the others already moved.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Question<'a> {
    /// The adapter's scenario.
    pub scenario: &'a str,
    /// The field that would change.
    pub field: &'a str,
    /// What it holds now.
    pub previous: &'a Scalar,
    /// What it would hold.
    pub proposed: &'a Scalar,
    /// What every field holds now, or would once the rest of the change were made.
    pub values: &'a Values,
}

impl Question<'_> {
    /// What every field would hold after the whole change.
    pub fn after(&self) -> Values {
        self.values.clone().with(self.field, self.proposed.clone())
    }

    /// Whether a number would go up.
    pub fn raises(&self) -> bool {
        self.proposed.as_f64() > self.previous.as_f64()
    }

    /// Whether a number would go down.
    pub fn lowers(&self) -> bool {
        self.proposed.as_f64() < self.previous.as_f64()
    }

    /// Whether the proposed value is a number above `bound`.
    pub fn exceeds(&self, bound: impl Into<f64>) -> bool {
        self.proposed.as_f64() > Some(bound.into())
    }
}

/// How much harm a change could do, in rising order. There will never be more than these four.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// `low`
    Low,
    /// `medium`
    Medium,
    /// `high`
    High,
    /// `critical`
    Critical,
}

impl Risk {
    /// Every risk, lowest first.
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];

    /// The risk's name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A policy's answer. Cheap to clone.
///
/// The engine treats one that is not [well formed](Self::is_well_formed) as a failed evaluation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Assessment(Arc<Verdict>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    allowed: bool,
    code: Cow<'static, str>,
    risk: Risk,
    reasons: Vec<Cow<'static, str>>,
}

impl Assessment {
    /// The change may wait for a decision. Its code is `POLICY_PASS`.
    pub fn allow(risk: Risk, reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(true, "POLICY_PASS".into(), risk, reason.into())
    }

    /// Nobody may approve the change.
    pub fn deny(
        code: impl Into<Cow<'static, str>>,
        risk: Risk,
        reason: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self::new(false, code.into(), risk, reason.into())
    }

    fn new(allowed: bool, code: Cow<'static, str>, risk: Risk, reason: Cow<'static, str>) -> Self {
        Self(Arc::new(Verdict { allowed, code, risk, reasons: vec![reason] }))
    }

    /// Replaces the code.
    #[must_use]
    pub fn with_code(mut self, code: impl Into<Cow<'static, str>>) -> Self {
        Arc::make_mut(&mut self.0).code = code.into();
        self
    }

    /// Adds a further reason.
    #[must_use]
    pub fn with_reason(mut self, reason: impl Into<Cow<'static, str>>) -> Self {
        Arc::make_mut(&mut self.0).reasons.push(reason.into());
        self
    }

    /// Whether the change may wait for a decision.
    pub fn allowed(&self) -> bool {
        self.0.allowed
    }

    /// The policy's name for this verdict.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// How much harm the change could do.
    pub fn risk(&self) -> Risk {
        self.0.risk
    }

    /// Why, in words for a person.
    pub fn reasons(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.reasons.iter().map(AsRef::as_ref)
    }

    /// Whether the code is `[A-Z][A-Z0-9_]{0,63}`, with 1 to 8 reasons of 1 to 240 code points.
    pub fn is_well_formed(&self) -> bool {
        is_code(self.code())
            && (1..=8).contains(&self.reasons().len())
            && self.reasons().all(|reason| is_filled(reason, 240))
    }
}
