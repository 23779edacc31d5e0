//! One-use authority, and the three decisions that it permits.

use pawl_receipts::Digest;

use super::{
    state::{Reason, StoredArm},
    turn::{Stop, Turn},
};
use crate::{
    Change, Decision, Error, FieldChange, Refusal, Status, Text,
    op::Decide,
    outcome::{Applied, Armed, Outcome, Rejected, RolledBack},
    text::is_filled,
};

const MAX_ACTOR: usize = 512;

impl<'a> Turn<'a> {
    /// Every turn starts here. Once an arm is seen to be over it is dropped, so that no later
    /// reading can revive it.
    pub(super) fn drop_expired_arm(&mut self) -> Result<(), Error> {
        if self.own_arm().is_some() && self.engine.live_arm(&self.head)?.is_none() {
            self.head.to_mut().arm = None;
        }
        Ok(())
    }

    fn own_arm(&self) -> Option<&Armed> {
        self.engine.own_arm(&self.head).map(|arm| &arm.armed)
    }

    pub(super) fn arm(&mut self, id: &str, decision: Decision) -> Result<Armed, Stop> {
        let change = self.find(id, decision, Refusal::InvalidArmRequest)?;
        let binding_digest = change.binding_digest(decision).ok_or_else(|| not_found(id))?;
        let (expires_at_ms, deadline) = self.engine.host.arm_deadlines()?;
        let armed = Armed { id: change.id.clone(), decision, binding_digest, expires_at_ms };
        let origin = self.engine.host.origin();
        self.head.to_mut().arm = Some(StoredArm { armed: armed.clone(), deadline, origin });
        Ok(armed)
    }

    pub(super) fn use_arm(&mut self, id: &str, decision: Decision) -> Result<Outcome, Stop> {
        let change = self.find(id, decision, Refusal::InvalidInput)?;
        let id = || change.id.clone();
        let digest = match self.own_arm() {
            None => Err(Refusal::UserActivationRequired { id: id() }),
            Some(arm) if arm.id != change.id => Err(Refusal::ArmIdMismatch { id: id() }),
            Some(arm) if arm.decision != decision => {
                Err(Refusal::ArmOperationMismatch { id: id() })
            }
            Some(arm) => Ok(arm.binding_digest),
        }?;
        // From here any answer spends the arm.
        self.head.to_mut().arm = None;
        self.carry_out(change, decision, digest, None)
    }

    pub(super) fn decide(&mut self, decide: &Decide<'_>) -> Result<Outcome, Stop> {
        if !is_filled(decide.actor, MAX_ACTOR) {
            return Err(Refusal::InvalidInput.into());
        }
        let change = self.find(decide.id, decide.decision, Refusal::InvalidInput)?;
        let outcome =
            self.carry_out(change, decide.decision, decide.digest, Some(decide.actor.into()))?;
        // Somebody's arm on another change is theirs to use; one on this change has lost its object.
        self.head.to_mut().arm.take_if(|arm| arm.armed.id == change.id);
        Ok(outcome)
    }

    fn find(
        &self,
        id: &str,
        decision: Decision,
        malformed: Refusal,
    ) -> Result<&'a Change, Refusal> {
        if !is_filled(id, self.engine.adapter.limits().id) {
            return Err(malformed);
        }
        self.records
            .change(id)
            .filter(|change| change.awaits(decision))
            .ok_or_else(|| not_found(id))
    }

    fn carry_out(
        &mut self,
        change: &Change,
        decision: Decision,
        digest: Digest,
        actor: Option<Text>,
    ) -> Result<Outcome, Stop> {
        let id = change.id.clone();
        if change.binding_digest(decision) != Some(digest) {
            return Err(Refusal::ArmContentMismatch { id }.into());
        }
        Ok(match decision {
            Decision::Reject => {
                self.move_change(change, Status::Rejected, Reason::ChangeRejected, actor)?;
                Rejected { id }.into()
            }
            Decision::Apply => {
                let fields = change.fields.to_vec();
                let policy_version = self.advance_from_baseline(change, &fields)?;
                self.move_change(change, Status::Applied, Reason::ChangeApplied, actor)?;
                self.head.to_mut().applied += 1;
                Applied { id, fields, policy_version, count: self.head.applied }.into()
            }
            Decision::Rollback => {
                let fields = Vec::from_iter(change.fields.iter().map(FieldChange::reversed));
                let policy_version = self.advance_from_baseline(change, &fields)?;
                self.move_change(change, Status::RolledBack, Reason::ChangeRolledBack, actor)?;
                RolledBack { id, fields, policy_version }.into()
            }
        })
    }

    /// Moves `fields`, provided that nothing at all has moved since `change` reached its status.
    /// Equal values are not enough: they may have gone away and come back.
    fn advance_from_baseline(
        &mut self,
        change: &Change,
        fields: &[FieldChange],
    ) -> Result<u64, Refusal> {
        if change.latest().version != self.head.policy_version || !self.head.holds(fields) {
            return Err(stale(change));
        }
        Ok(self.advance(fields, Some(change.id.clone())))
    }
}

pub(super) fn not_found(id: &str) -> Refusal {
    Refusal::NotFound { id: id.into() }
}

pub(super) fn stale(change: &Change) -> Refusal {
    Refusal::StaleBaseline { id: change.id.clone(), field: change.fields[0].field.clone() }
}
