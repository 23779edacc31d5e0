//! What the gate keeps on the store, and under which keys. All of it is JSON.
//!
//! | Stream | Key | Record |
//! |---|---|---|
//! | each subject | `head` | `Head` |
//! | | `request/N` (listed) | [`Record`](crate::state::Record) |
//! | | `request/N/content`, `/outline`, `/change`, `/result` | values, which can be erased |
//! | | `open/AGENT/DIGEST` (listed) | the id of an open request |
//! | a scenario | `detours`, `moved` | `Detours`, `Moved` |
//! | a tool | `lane/DIGEST`, `request/N/interface` | `Lane`, a digest |
//! | | `held/AGENT/DIGEST` | the id of a request that may be picked up |
//! | `gate` | `active`, `policy`, `tenures`, `tuning` | [`Active`], the active policy's document, [`Tenures`], its tuning |
//! | | `access`, `dismissed` | its [`Access`](crate::policy::Access), `Dismissed` |
//! | | `freeze`, `granted/AGENT` (listed) | `Frozen`, a list of `Live` grants |
//! | `agent/NAME` | `head`, `id/REQUEST_ID`, `volume` | [`Quota`], `Binding`, when its allowance of bytes is whole again |
//! | | `merged/REQUEST_ID` | `true`, if that id was bound to a request that was open already |
//! | | `ticket/DIGEST` | the id of the request that it claimed under a ticket of its own |
//! | | `uses` | how often each of its grants was used |
//! | `budget/NAME` | `spent/DIGEST`, `recent` | the `Spending` of one holder, and the latest holders |
//! | `upstream/NAME` | `turns` | `Turns` |
//! | `processes` | `alive` | [`Alive`] |

mod export;
pub(crate) mod journal;
pub mod keys;
mod records;
mod request;
mod spending;

pub use journal::{Row, Transition};
pub use records::{Active, Alive, Freeze, Frozen, Head, PRESENCE_MS, Quota, Tenures};
pub(crate) use records::{
    Binding, Detours, Dismissed, Feature, Lane, Live, Moved, Restored, Turn, Turns, Uses,
};
pub(crate) use spending::{Recent, Spending};
