#![doc = include_str!("../README.md")]

#[cfg(feature = "access-control")]
mod access_control;
#[cfg(feature = "content-publication")]
mod content_publication;
#[cfg(feature = "spending-policy")]
mod spending_policy;

#[cfg(feature = "access-control")]
pub use access_control::access_control;
#[cfg(feature = "content-publication")]
pub use content_publication::content_publication;
pub use pawl_control as control;
#[cfg(feature = "spending-policy")]
pub use spending_policy::spending_policy;
