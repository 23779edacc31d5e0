//! How many approvers each risk takes.

use std::collections::BTreeMap;

use pawl_control::Risk;

use super::terms::Approval;

/// One subject's quorums, from its own terms and the defaults.
#[derive(Debug, Clone)]
pub(super) struct Quorums {
    /// What the terms give for each risk, or else one.
    given: BTreeMap<Risk, u32>,
    /// What holds: a risk that has no quorum of its own takes at least as many as those below it.
    needed: BTreeMap<Risk, u32>,
    /// The highest risk that its requests are known to reach.
    reached: Option<Risk>,
}

impl Quorums {
    pub(super) fn of(own: &Approval, defaults: &Approval) -> Self {
        let mut given = BTreeMap::new();
        let mut needed = BTreeMap::new();
        let mut highest = 1;
        let mut highest_own = 0;
        for risk in Risk::ALL {
            let quorum = match (own.quorum.get(&risk), defaults.quorum.get(&risk)) {
                (Some(own), _) => {
                    highest_own = highest_own.max(*own);
                    *own
                }
                (None, Some(default)) => highest_own.max(*default),
                (None, None) => highest,
            };
            highest = highest.max(quorum);
            needed.insert(risk, quorum);
            given.insert(risk, *own.quorum.get(&risk).or(defaults.quorum.get(&risk)).unwrap_or(&1));
        }
        Self { given, needed, reached: own.reached.or(defaults.reached) }
    }

    pub(super) fn needed(&self, risk: Risk) -> u32 {
        self.needed.get(&risk).copied().unwrap_or(u32::MAX)
    }

    /// What the policy's document holds. A risk that no request is known to reach stands there as
    /// it was given, so that a stored policy whose meaning is the same keeps its digest.
    pub(super) fn stored(&self) -> BTreeMap<Risk, u32> {
        let stored = |(risk, given): (&Risk, &u32)| match Some(*risk) <= self.reached {
            true => (*risk, self.needed(*risk)),
            false => (*risk, *given),
        };
        self.given.iter().map(stored).collect()
    }

    /// The first risk whose stored quorum is above the given one.
    pub(super) fn raised(&self) -> Option<Risk> {
        self.stored()
            .into_iter()
            .find(|(risk, stored)| self.given.get(risk) < Some(stored))
            .map(|(risk, _)| risk)
    }
}
