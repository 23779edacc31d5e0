//! What a step is given.

use crate::{
    format::Active,
    model::{Detail, Verifier},
    policy::Policy,
    reason::Reason,
    refusal::{Answer, clip},
    view::View,
};

/// All that a step may know, beyond its input.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// What was read.
    pub view: &'a dyn View,
    /// The store's time at that read, in milliseconds since 1970.
    pub now_ms: i64,
    /// Which policy is in force, by that view.
    pub active: &'a Active,
    /// The policy that the process holds, which may be another.
    pub policy: &'a Policy,
    /// The process that takes the step.
    pub process: &'a Process,
    /// How much of a request the caller gets.
    pub detail: Detail,
}

/// What a process brings to every step.
#[derive(Debug, Default)]
pub struct Process {
    /// Its machine's name.
    pub machine: String,
    /// Its random id.
    pub id: String,
    /// How long a silent worker keeps its claim, unless the policy says.
    pub default_lease_ms: i64,
    /// The kinds of proof that it can check.
    pub verifiers: Vec<Box<dyn Verifier>>,
}

impl Process {
    /// How long a silent worker keeps its claim under `policy`.
    pub fn lease_ms(&self, policy: &Policy) -> i64 {
        policy.lease_ms.unwrap_or(self.default_lease_ms)
    }

    pub(crate) fn verifier(&self, scheme: &str) -> Answer<&dyn Verifier> {
        let verifier = self.verifiers.iter().find(|verifier| verifier.knows(scheme));
        verifier.map(AsRef::as_ref).ok_or_else(|| {
            let message = format!("this gate has no verifier for proofs of the scheme {scheme:?}");
            Reason::UnknownScheme.because(clip(&message))
        })
    }
}

/// The random parts of a new request.
#[derive(Debug, Clone)]
pub struct Random {
    /// For its id.
    pub id: u32,
    /// For its statement: 32 hexadecimal digits.
    pub nonce: String,
    /// For its content: 32 more.
    pub salt: String,
}
