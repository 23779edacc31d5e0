//! Revocation and cancellation. Neither can call back an attempt in flight, so neither ends its
//! observation.

use pawl_contracts::{Disposition, Observation};

use crate::{Reason, Step, progress::Progress};

impl Step {
    pub(super) fn cancel(&mut self, progress: &Progress) {
        self.next.cancelled = true;
        self.revoke(progress);
    }

    pub(super) fn revoke(&mut self, progress: &Progress) {
        self.next.revoked = true;
        match progress {
            Progress::Dispatching(flight) => self.reconcile(flight),
            Progress::Reconciling(_, seen)
                if self.next.cancelled && *seen != Observation::Unknown =>
            {
                self.hold(Disposition::AwaitingInput, Reason::WorkCancelled);
            }
            Progress::Reconciling(..) => {
                self.tell_resolver(
                    Disposition::Inconclusive,
                    Reason::SubmissionRevokedObservationOnly,
                );
            }
            _ => self.hold(Disposition::AwaitingInput, Reason::AuthorityNeedsRenewal),
        }
    }
}
