//! The approval page. `session` and `decide` hold its ceremonies, and `views` draws it.

mod decide;
mod session;
mod views;

use std::sync::Arc;

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    routing::{get, post},
};
pub(super) use views::entry::problem;

use pawl_protocol::reason::Reason;

use super::{Desk, refuse};

pub(super) fn routes() -> Router<Arc<Desk>> {
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(views::inbox::show))
        .route("/requests/{id}", get(views::request::show))
        .route("/review", post(views::review::show))
        .route("/settings", get(views::settings::show))
        .route("/history", get(views::history::show))
        .route("/enroll", get(views::entry::enroll).post(session::enroll))
        .route("/enroll/start", post(session::start_enroll))
        .route("/login", get(views::entry::login).post(session::login))
        .route("/login/start", post(session::start_login))
        .route("/logout", post(session::logout))
        .route("/passkeys/remove", post(session::remove_passkey))
        .route("/passkeys/remove/start", post(session::start_removal))
        .route("/decisions", post(decide::finish))
        .route("/decisions/start", post(decide::start))
        .route(
            "/assets/page.css",
            asset("text/css; charset=utf-8", include_str!("assets/page.css")),
        )
        .route(
            "/assets/page.js",
            asset("text/javascript; charset=utf-8", include_str!("assets/page.js")),
        )
        .route(
            "/assets/live.js",
            asset("text/javascript; charset=utf-8", include_str!("assets/live.js")),
        )
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async || refuse::<()>(Reason::NotFound, "there is no such page"))
}
