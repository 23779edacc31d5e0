//! Naming and removing a passkey. Any of an approver's passkeys can do either to any other, or itself.

use axum::Json;
use pawl_receipts::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::session::{Viewer, brought};
use crate::approvers::{
    Outcome,
    extract::Body,
    identity::{account::Account, challenge::Purpose, webauthn::Assertion},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wish {
    passkey: Digest,
    #[serde(default)]
    name: String,
    #[serde(default)]
    assertion: Option<Assertion>,
}

impl Wish {
    fn removal(&self) -> Purpose {
        Purpose::new(&json!(["remove", self.passkey]))
    }

    fn naming(&self) -> Purpose {
        Purpose::new(&json!(["name", self.passkey, self.name]))
    }
}

pub(super) async fn start_removal(viewer: Viewer, Body(wish): Body<Wish>) -> Outcome<Json<Value>> {
    viewer.ask(wish.removal())
}

pub(super) async fn remove(viewer: Viewer, Body(mut wish): Body<Wish>) -> Outcome<Json<Value>> {
    let assertion = brought(wish.assertion.take())?;
    let remove = |account: &mut Account| {
        account.remove_passkey(wish.passkey);
        Ok(())
    };
    viewer.hear(&assertion, wish.removal(), remove).await?;
    tracing::info!(approver = viewer.approver.name, "removed a passkey");
    Ok(Json(json!({})))
}

pub(super) async fn start_naming(viewer: Viewer, Body(wish): Body<Wish>) -> Outcome<Json<Value>> {
    viewer.ask(wish.naming())
}

pub(super) async fn name(viewer: Viewer, Body(mut wish): Body<Wish>) -> Outcome<Json<Value>> {
    let assertion = brought(wish.assertion.take())?;
    let name = |account: &mut Account| account.name_passkey(wish.passkey, &wish.name);
    viewer.hear(&assertion, wish.naming(), name).await?;
    Ok(Json(json!({})))
}
