//! The JSON edge: definitions and inputs in, answers and snapshots out.
//!
//! Nothing is decided here. These functions translate, and the shapes on both sides are those of
//! Ceiling's universal control engine.
//!
//! ```
//! use pawl_control::{Assessment, Host, Risk, Workbench, json};
//! use serde_json::json;
//!
//! let definition = json!({
//!     "scenario": "site",
//!     "fieldOrder": ["banner"],
//!     "fieldDefinitions": { "banner": { "type": "boolean", "label": "Banner", "description": "Shows the banner." } },
//!     "initialValues": { "banner": false },
//! });
//! let adapter = json::definition(&definition)?.policy(|_| Assessment::allow(Risk::Low, "Harmless."))?;
//! let mut bench = Workbench::new(adapter, Host::system());
//!
//! let answer = bench.run(json::Call::apply(&json!({ "id": "c-1" })))?;
//! assert_eq!(json::answer(&answer), json!({ "ok": false, "reason": "NOT_FOUND", "id": "c-1" }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod call;
mod definition;
mod snapshot;

pub use answer::answer;
pub(crate) use answer::digest as answer_digest;
pub use call::{Call, assess, assessment};
pub use definition::definition;
pub use snapshot::snapshot;
