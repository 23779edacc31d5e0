//! Operations as values, for [`run`](crate::Workbench::run) and [`prepare`](crate::Workbench::prepare).
//!
//! An agent may be given [`Proposal`], [`Apply`], [`Reject`], [`Rollback`] and [`SetGoal`]. [`Arm`]
//! and [`Decide`] are a person's authority. [`Restore`], [`Adopt`] and [`Rebase`] are the host's,
//! and have no JSON entry point.

use pawl_receipts::Digest;

use crate::{
    Decision, Scalar, Values,
    engine::command::{Command, Sealed},
    outcome::{
        Admitted, Adopted, Applied, Armed, GoalSet, Outcome, Rebased, Rejected, Restored,
        RolledBack,
    },
};

/// Something that the engine can do. Only this crate implements it.
pub trait Operation: Sealed + Send + Sync {
    /// What it gives when it is not refused.
    type Output: Clone + Into<Outcome> + TryFrom<Outcome> + Send + Sync;
}

/// Asks that a field take a new value, or that several do.
#[derive(Debug, Clone)]
pub struct Proposal<'a> {
    pub(crate) request_id: &'a str,
    pub(crate) wanted: Wanted<'a>,
    pub(crate) rationale: &'a str,
}

#[derive(Debug, Clone)]
pub(crate) enum Wanted<'a> {
    One(&'a str, Scalar),
    Values(Values),
}

impl<'a> Proposal<'a> {
    /// `request_id` is the proposer's own, and is bound to the rest for good: the same proposal
    /// again gets the first answer, and another one under that id is refused.
    pub fn new(
        request_id: &'a str,
        field: &'a str,
        value: impl Into<Scalar>,
        rationale: &'a str,
    ) -> Self {
        Self { request_id, wanted: Wanted::One(field, value.into()), rationale }
    }

    /// Asks that the fields hold these values. Those that differ from the present ones are the change,
    /// and more than one may only if the adapter's fields move [together](crate::AdapterBuilder::together).
    pub fn values(request_id: &'a str, values: Values, rationale: &'a str) -> Self {
        Self { request_id, wanted: Wanted::Values(values), rationale }
    }
}

/// Grants one decision about the change with this id, for one use and a short time. There is one
/// arm; a new one replaces it.
#[derive(Debug, Clone, Copy)]
pub struct Arm<'a>(pub &'a str, pub Decision);

/// Spends the arm to apply the change with this id.
#[derive(Debug, Clone, Copy)]
pub struct Apply<'a>(pub &'a str);

/// Spends the arm to reject the change with this id.
#[derive(Debug, Clone, Copy)]
pub struct Reject<'a>(pub &'a str);

/// Spends the arm to undo the change with this id, which must be the latest.
#[derive(Debug, Clone, Copy)]
pub struct Rollback<'a>(pub &'a str);

/// Stores what the session is for.
#[derive(Debug, Clone, Copy)]
pub struct SetGoal<'a>(pub &'a str);

/// Arms a decision and uses it in one transition, so that two people or two processes never share
/// the single arm.
#[derive(Debug, Clone, Copy)]
pub struct Decide<'a> {
    pub(crate) id: &'a str,
    pub(crate) decision: Decision,
    pub(crate) digest: Digest,
    pub(crate) actor: &'a str,
}

impl<'a> Decide<'a> {
    /// `digest` is the [binding digest](crate::Change::binding_digest) of the change as `actor` saw
    /// it. The actor's name has 1 to 512 code points; authenticating it is the host's job.
    pub fn new(id: &'a str, decision: Decision, digest: Digest, actor: &'a str) -> Self {
        Self { id, decision, digest, actor }
    }
}

/// Takes back the apply or rollback of the change with this id, because its effect failed. Nothing
/// else may have moved a value since. A change whose rollback is taken back can be rolled back again.
#[derive(Debug, Clone, Copy)]
pub struct Restore<'a>(pub &'a str);

/// Takes these observed values as the desired ones. They must fit their fields; policy is not
/// asked, since they are facts.
#[derive(Debug, Clone, Copy)]
pub struct Adopt<'a>(pub &'a Values);

/// Moves the state onto the adapter that runs this operation. New fields take their initial values;
/// a stored value that no longer fits refuses the move. Whatever was pending goes stale.
#[derive(Debug, Clone, Copy)]
pub struct Rebase;

macro_rules! operations {
    ($($op:ty => $output:ty, |$this:pat_param| $command:expr;)*) => {$(
        impl Operation for $op {
            type Output = $output;
        }

        impl Sealed for $op {
            fn command(&self) -> Command<'_> {
                let $this = self;
                $command
            }
        }
    )*};
}

operations! {
    Proposal<'_> => Admitted, |proposal| Command::Propose(proposal);
    Arm<'_> => Armed, |Arm(id, decision)| Command::Arm(id, *decision);
    Apply<'_> => Applied, |Apply(id)| Command::UseArm(id, Decision::Apply);
    Reject<'_> => Rejected, |Reject(id)| Command::UseArm(id, Decision::Reject);
    Rollback<'_> => RolledBack, |Rollback(id)| Command::UseArm(id, Decision::Rollback);
    SetGoal<'_> => GoalSet, |SetGoal(goal)| Command::SetGoal(goal);
    Decide<'_> => Outcome, |decide| Command::Decide(decide);
    Restore<'_> => Restored, |Restore(id)| Command::Restore(id);
    Adopt<'_> => Adopted, |Adopt(values)| Command::Adopt(values);
    Rebase => Rebased, |Rebase| Command::Rebase;
}
