//! The approval page. `session`, `passkeys` and `decide` hold its ceremonies, and `views` draws it.

mod decide;
mod passkeys;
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
    let script = |text| asset("text/javascript; charset=utf-8", text);
    Router::new()
        .route("/", get(views::inbox::show))
        .route("/requests/{id}", get(views::request::show))
        .route("/requests/{id}/target", get(views::request::target))
        .route("/requests/{id}/more", get(views::more::show))
        .route("/grants", get(views::grants::show))
        .route("/next", get(views::inbox::next))
        .route("/together", get(views::together::show))
        .route("/review", post(views::review::show))
        .route("/review/start", post(views::review::start))
        .route("/settings", get(views::settings::show))
        .route("/settings/{scenario}", get(views::settings::observed))
        .route("/history", get(views::history::show))
        .route("/history/open", get(views::history::open))
        .route("/passkeys/{digest}", get(views::passkey::show))
        .route("/enroll", get(views::entry::enroll).post(session::enroll))
        .route("/enroll/start", post(session::start_enroll))
        .route("/login", get(views::entry::login).post(session::login))
        .route("/login/start", post(session::start_login))
        .route("/logout", post(session::logout))
        .route("/passkeys/remove", post(passkeys::remove))
        .route("/passkeys/remove/start", post(passkeys::start_removal))
        .route("/passkeys/name", post(passkeys::name))
        .route("/passkeys/name/start", post(passkeys::start_naming))
        .route("/decisions", post(decide::finish))
        .route("/decisions/start", post(decide::start))
        .route("/decisions/more", post(decide::finish_more))
        .route("/decisions/more/start", post(decide::start_more))
        .route("/decisions/together", post(decide::finish_together))
        .route("/decisions/together/start", post(decide::start_together))
        .route(
            "/assets/page.css",
            asset("text/css; charset=utf-8", include_str!("assets/page.css")),
        )
        .route("/assets/page.js", script(include_str!("assets/page.js")))
        .route("/assets/live.js", script(include_str!("assets/live.js")))
        .route("/assets/mend.js", script(include_str!("assets/mend.js")))
        .route("/assets/notes.js", script(include_str!("assets/notes.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async || refuse::<()>(Reason::NotFound, "there is no such page"))
}
