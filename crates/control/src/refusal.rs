//! The reasons for which the engine says no.

use crate::{Assessment, Scalar, Text};

/// What an operation answers: its outcome, or why it was refused. Either way it gets a receipt.
pub type Answer<T> = Result<T, Refusal>;

/// Why an operation was refused. Unless its variant says otherwise, a refusal changes nothing.
///
/// Messages quote whatever the caller wrote with escapes, so they are safe to print.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum Refusal {
    #[error("the input does not have the shape that the operation's schema gives")]
    InvalidInput,
    #[error("the rationale is too long")]
    InputTooLong,
    #[error("there is no field {field:?}")]
    #[non_exhaustive]
    UnknownField { field: Text },
    #[error("the value has the wrong type for {field}")]
    #[non_exhaustive]
    InvalidValueType { field: Text },
    #[error("{field} must be one of {allowed:?}")]
    #[non_exhaustive]
    InvalidValue { field: Text, allowed: Vec<Text> },
    /// A number gets both its bounds; a string, the length bound that it broke.
    #[error("{field} is out of range{}", range(*minimum, *maximum))]
    #[non_exhaustive]
    ValueOutOfRange { field: Text, minimum: Option<f64>, maximum: Option<f64> },
    #[error("request id {request_id:?} was used for another proposal; use a new id")]
    #[non_exhaustive]
    IdempotencyConflict { request_id: Text },
    #[error("this session has used all of its {limit} requests")]
    #[non_exhaustive]
    SessionRequestLimit { limit: usize },
    #[error("{field} already has that value")]
    #[non_exhaustive]
    NoEffect { field: Text },
    #[error("the policy failed, or gave a malformed assessment")]
    PolicyEvaluationFailed,
    /// Remembered under its request id, and set as the last decision.
    #[error("policy denies this change to {field} ({}): {}", assessment.code(), Vec::from_iter(assessment.reasons()).join(" "))]
    #[non_exhaustive]
    PolicyDenied { field: Text, assessment: Assessment, replayed: bool },
    #[error("this session has admitted all of its {limit} changes")]
    #[non_exhaustive]
    SessionItemLimit { limit: usize },
    #[error("the id source gave an id that is too long, or not a token")]
    InvalidGeneratedId,
    #[error("the id source gave an id that is already in use")]
    GeneratedIdCollision,
    #[error("an arm needs a change id and one of apply_change, reject_change and rollback_change")]
    InvalidArmRequest,
    #[error("there is no change {id:?} that this operation could act on")]
    #[non_exhaustive]
    NotFound { id: Text },
    #[error("nobody has armed a decision on {id:?}, or the arm is over")]
    #[non_exhaustive]
    UserActivationRequired { id: Text },
    #[error("the arm is for another change than {id:?}")]
    #[non_exhaustive]
    ArmIdMismatch { id: Text },
    #[error("the arm is for another decision on {id:?}")]
    #[non_exhaustive]
    ArmOperationMismatch { id: Text },
    /// Spends the arm.
    #[error("{id:?} does not have the digest that was approved; look at it again")]
    #[non_exhaustive]
    ArmContentMismatch { id: Text },
    /// Spends the arm.
    #[error(
        "the settings have changed since {id:?} was assessed; propose a value for {field} afresh"
    )]
    #[non_exhaustive]
    StaleBaseline { id: Text, field: Text },
    #[error("the goal is not a text within its limit")]
    InvalidGoal,
    #[error("the values do not fit the catalog{}", field.as_ref().map(|field| format!(" at {field}")).unwrap_or_default())]
    #[non_exhaustive]
    InvalidPolicyState { field: Option<Text> },
    #[error("this scenario's fields do not move together; make one proposal for each")]
    OneFieldAtATime,
}

fn range(minimum: Option<f64>, maximum: Option<f64>) -> String {
    match (minimum.map(Scalar::from), maximum.map(Scalar::from)) {
        (Some(minimum), Some(maximum)) => format!(": it must be from {minimum} to {maximum}"),
        (Some(minimum), None) => format!(": it needs at least {minimum} characters"),
        (None, Some(maximum)) => format!(": it takes at most {maximum} characters"),
        (None, None) => String::new(),
    }
}

impl Refusal {
    /// The refusal's `reason` in JSON and in receipts, such as `STALE_BASELINE`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidInput => "INVALID_INPUT",
            Self::InputTooLong => "INPUT_TOO_LONG",
            Self::UnknownField { .. } => "UNKNOWN_FIELD",
            Self::InvalidValueType { .. } => "INVALID_VALUE_TYPE",
            Self::InvalidValue { .. } => "INVALID_VALUE",
            Self::ValueOutOfRange { .. } => "VALUE_OUT_OF_RANGE",
            Self::IdempotencyConflict { .. } => "IDEMPOTENCY_CONFLICT",
            Self::SessionRequestLimit { .. } => "SESSION_REQUEST_LIMIT",
            Self::NoEffect { .. } => "NO_EFFECT",
            Self::PolicyEvaluationFailed => "POLICY_EVALUATION_FAILED",
            Self::PolicyDenied { .. } => "POLICY_DENIED",
            Self::SessionItemLimit { .. } => "SESSION_ITEM_LIMIT",
            Self::InvalidGeneratedId => "INVALID_GENERATED_ID",
            Self::GeneratedIdCollision => "GENERATED_ID_COLLISION",
            Self::InvalidArmRequest => "INVALID_ARM_REQUEST",
            Self::NotFound { .. } => "NOT_FOUND",
            Self::UserActivationRequired { .. } => "USER_ACTIVATION_REQUIRED",
            Self::ArmIdMismatch { .. } => "ARM_ID_MISMATCH",
            Self::ArmOperationMismatch { .. } => "ARM_OPERATION_MISMATCH",
            Self::ArmContentMismatch { .. } => "ARM_CONTENT_MISMATCH",
            Self::StaleBaseline { .. } => "STALE_BASELINE",
            Self::InvalidGoal => "INVALID_GOAL",
            Self::InvalidPolicyState { .. } => "INVALID_POLICY_STATE",
            Self::OneFieldAtATime => "ONE_FIELD_AT_A_TIME",
        }
    }
}
