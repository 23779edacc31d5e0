//! Saying that the store has gone back in time.

use std::borrow::Cow;

use super::{carry, plan::Step};
use crate::{
    format::{Feature, Freeze, Frozen, Restored, journal::Event, keys},
    model::Subject,
};

/// Freezes the gate, and puts all that is open in doubt. It works under any policy.
///
/// `remembered` is the count of restores under which a receipt was noted that the store now lacks.
/// If another process has seen to that already, this does nothing and gives false. With `None`, an
/// operator says so.
pub fn restored<'a>(remembered: Option<u64>) -> Step<'a, bool> {
    Step::on(Cow::Owned(Subject::Gate), move |tx| {
        let stored = tx.active.restores();
        let why = match remembered {
            Some(count) if count < stored => return Ok(false),
            Some(_) => {
                "The store lacks a receipt that this machine saw, so it was restored from a backup."
            }
            None => "An operator said that the store was restored from a backup.",
        };
        let count = remembered.unwrap_or(stored) + 1;
        tx.active.to_mut().restored = Some(Restored { count, at: tx.now });
        tx.mark(Feature::Restore);
        tx.events.push(Event::Restored { request: None });
        carry::throw_switch(tx, true);
        let reason = Some(format!("{why} Resolve what is unknown, and then thaw."));
        let freeze = Freeze { approver: "the gate".into(), at: tx.now, reason };
        tx.put(keys::FREEZE, &Frozen { switches: tx.active.switches, freeze });
        Ok(true)
    })
    .writing("restored")
    .out_of_turn()
}
