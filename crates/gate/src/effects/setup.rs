//! What a process brings to the gate, beyond the policy.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
};

use pawl_protocol::{
    context::{Process, Random},
    model::Request,
};
use pawl_store::Commit;

use super::{policy::Policy, subjects::Outlet};

type Hook = dyn Fn(&Request, &Policy) + Send + Sync;

pub(super) struct Setup {
    pub(super) process: Process,
    /// Why the local targets that this process would reach are not the store's, if they are not.
    pub(super) away: Option<String>,
    /// Where this machine notes its claims.
    pub(super) memory: Option<PathBuf>,
    pub(super) entropy: Box<dyn Fn() -> [u8; 16] + Send + Sync>,
    pub(super) on_attention: Option<Box<Hook>>,
}

impl Setup {
    /// Why what this process would reach is not the target, if it is not.
    pub(super) fn is_at(&self, outlet: &Outlet) -> Result<(), String> {
        match &self.away {
            Some(why) if outlet.target.identity.local => Err(why.clone()),
            _ => Ok(()),
        }
    }

    /// Why this process cannot reach the target, if it cannot. One executor's panic stops no other.
    pub(super) fn ready(&self, outlet: &Outlet) -> Result<(), String> {
        self.is_at(outlet)?;
        let ready = || outlet.executor.ready().map_err(|cause| cause.to_string());
        catch_unwind(AssertUnwindSafe(ready))
            .unwrap_or_else(|_| Err("the executor panicked".into()))
    }

    /// Whether this process has a session with the target, and could send on it.
    pub(super) fn has_session(&self, outlet: Option<&Outlet>) -> bool {
        outlet.is_some_and(|outlet| outlet.has_sessions && self.ready(outlet).is_ok())
    }

    pub(super) fn nonce(&self) -> String {
        format!("{:032x}", u128::from_be_bytes((self.entropy)()))
    }

    pub(super) fn random(&self) -> Random {
        let id = u128::from_be_bytes((self.entropy)()) as u32;
        Random { id, nonce: self.nonce(), salt: self.nonce() }
    }

    pub(super) fn commit(&self) -> Commit {
        Commit::with_token((self.entropy)())
    }
}
