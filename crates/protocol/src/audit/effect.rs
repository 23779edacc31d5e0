//! The headline promise: an effect is claimed only while its approval holds, and again only on
//! proof that the last attempt did not land and no longer can.

use pawl_contracts::Observation;

use crate::format::journal::Source;

/// What the rows so far say of one request's attempts.
#[derive(Debug, Default)]
pub(super) struct Attempts {
    claimed: u32,
    /// The last claim is over: its worker has answered, or has lost it.
    is_over: bool,
    /// The last attempt is known to be void.
    is_void: bool,
    /// One of them happened.
    has_landed: bool,
}

impl Attempts {
    pub(super) fn claim(&mut self, attempt: u32) -> Result<(), String> {
        let last = self.claimed;
        if last.checked_add(1) != Some(attempt) {
            return Err(format!("it claims attempt {attempt} after attempt {last}"));
        }
        if self.has_landed {
            return Err("it claims an effect again that had happened".into());
        }
        if last > 0 && !self.is_void {
            return Err(format!(
                "it claims an effect again with no proof that attempt {last} was void"
            ));
        }
        *self = Self { claimed: attempt, ..Self::default() };
        Ok(())
    }

    pub(super) fn end_claim(&mut self, attempt: u32) {
        self.is_over |= attempt == self.claimed;
    }

    /// A worker knows what became of its own attempt. Absence from the target is proof only
    /// behind a fence, and once the claim is over.
    pub(super) fn learn(
        &mut self,
        attempt: u32,
        seen: Observation,
        source: Source,
        is_fenced: bool,
    ) {
        self.has_landed |= seen == Observation::Succeeded;
        if attempt != self.claimed {
            return;
        }
        self.is_void |= match (source, seen) {
            (Source::Worker, Observation::NotSubmitted | Observation::NoEffect) => true,
            (Source::Look, Observation::NoEffect) => is_fenced && self.is_over,
            _ => false,
        };
        self.is_over |= source == Source::Worker;
    }
}
