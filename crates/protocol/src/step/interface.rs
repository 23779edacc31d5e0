//! A tool's interface, such as its JSON Schema, where that is known only at run time.

use std::borrow::Cow;

use pawl_receipts::Digest;

use super::plan::Step;
use crate::{
    format::{journal::Event, keys},
    model::{Statement, Subject, id::unknown},
    session,
    transaction::{Stop, Tx},
};

/// Notes the interface that a tool has now, and says whether that made waiting requests stale.
pub fn declare_interface(tool: &Subject, interface: Digest) -> Step<'_, bool> {
    Step::on(Cow::Borrowed(tool), move |tx| {
        if !tx.policy()?.document.subjects.contains_key(tool) {
            return Err(unknown(tool).into());
        }
        Ok(declare(tx, interface))
    })
    .writing("declare_interface")
}

/// Whether this is the interface that was last declared for the tool.
pub fn is_declared(tool: &Subject, interface: Digest) -> Step<'_, bool> {
    Step::on(Cow::Borrowed(tool), move |tx| Ok(tx.head.interface == Some(interface)))
}

/// Whether the interface that is `seen` just before an attempt is not the one that the call was
/// asked for under. Two processes can see two at once, so a difference tells against other calls
/// only if it shows on the very session that took this one.
pub(super) fn has_changed(
    tx: &mut Tx<'_>,
    statement: &Statement,
    seen: Digest,
) -> Result<bool, Stop> {
    let Some(own) = tx.get::<Digest>(&keys::interface(&statement.request))? else {
        return Ok(declare(tx, seen));
    };
    if own != seen && session::is_ours(tx, statement) {
        declare(tx, seen);
    }
    Ok(own != seen)
}

/// Gives whether it replaces another. The first is no change: nothing was approved under another.
fn declare(tx: &mut Tx<'_>, interface: Digest) -> bool {
    let last = tx.head.interface.replace(interface);
    if last == Some(interface) {
        return false;
    }
    tx.head.era += u64::from(last.is_some());
    note_terms(tx);
    last.is_some()
}

pub(super) fn note_terms(tx: &mut Tx<'_>) {
    let terms = tx.context.policy.document.subjects.get(tx.subject);
    tx.events.push(Event::Renewed {
        era: tx.head.era,
        generation: terms.map(|terms| terms.generation),
        interface: tx.head.interface,
    });
}
