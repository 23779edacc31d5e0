//! Where a workbench's receipts go.

use pawl_receipts::{Chain, Entry};

use crate::Cause;

/// Keeps a workbench's receipts. It is called just before each commit, and if it fails nothing is
/// committed: so the state and its receipts move together or not at all.
///
/// [`Chain`] keeps them in memory. To keep them elsewhere, hold a
/// [`Checkpoint`](pawl_receipts::Checkpoint), append the entry to a copy of it, write the receipt,
/// and only then replace the checkpoint.
pub trait Recorder {
    /// If false, the workbench does not even compute entries.
    #[doc(hidden)]
    const ENABLED: bool = true;

    /// Keeps `entry` as the next receipt, or fails and keeps nothing.
    fn record(&mut self, entry: Entry) -> Result<(), Cause>;
}

impl Recorder for Chain {
    fn record(&mut self, entry: Entry) -> Result<(), Cause> {
        self.append(entry);
        Ok(())
    }
}

/// The recorder of a workbench that keeps no receipts.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoReceipts;

impl Recorder for NoReceipts {
    const ENABLED: bool = false;

    fn record(&mut self, _: Entry) -> Result<(), Cause> {
        Ok(())
    }
}
