//! What the gate's users see and sign.

pub(crate) mod id;
pub(crate) mod order;
pub(crate) mod request;
pub(crate) mod statement;
pub(crate) mod vote;
