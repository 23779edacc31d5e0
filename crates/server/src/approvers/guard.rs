//! What every request passes before it reaches a route, and what every answer carries.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use pawl_protocol::reason::Reason;

use super::Desk;
use crate::{origins::host_of, refused::Refused};

const HEADERS: [(&str, &str); 8] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    // Under `no-referrer`, a form's `Origin` would be `null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "publickey-credentials-get=(self), publickey-credentials-create=(self)"),
    ("cache-control", "no-store"),
];

pub(super) fn text_of<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

fn refusal(reason: Reason, message: impl Into<String>) -> Response {
    Refused(reason.because(message)).into_response()
}

pub(super) async fn front_door(
    State(desk): State<Arc<Desk>>,
    request: Request,
    next: Next,
) -> Response {
    let is_browser =
        text_of(request.headers(), "accept").is_some_and(|it| it.contains("text/html"));
    let mut response = match text_of(request.headers(), "host") {
        Some(host) if desk.origins.admits(host) => next.run(request).await,
        _ => refusal(
            Reason::WrongOrigin,
            "this server does not answer to that name; set public_url to it",
        ),
    };
    if let Some(refusal) = response.extensions().get().filter(|_| is_browser) {
        response = (response.status(), super::page::problem(&desk, refusal)).into_response();
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The page takes a post only from itself. A browser names the sender in `Origin`, which no page can forge.
pub(super) async fn same_origin(
    State(desk): State<Arc<Desk>>,
    request: Request,
    next: Next,
) -> Response {
    let (headers, page) = (request.headers(), desk.origins.page());
    // Only an agent's: a proxy in front may pass tokens of its own.
    #[cfg(feature = "mcp")]
    if super::api::bearer(headers)
        .is_some_and(|token| crate::Access::of(&desk.gate.policy()).agent_with(token).is_some())
    {
        return refusal(
            Reason::NotAnApprover,
            "an agent's token opens nothing here; an approver logs in with a passkey",
        );
    }
    if matches!(*request.method(), Method::GET | Method::HEAD) {
        // A passkey needs a name, and `serve` prints an address. Behind a proxy, `Host` may be either.
        let ours = page.strip_prefix("http://localhost:");
        let is_by_address = |host: &str| {
            host_of(host) != "localhost" && host.rsplit_once(':').map(|(_, port)| port) == ours
        };
        if ours.is_some() && text_of(headers, "host").is_some_and(is_by_address) {
            let rest = request.uri().path_and_query().map_or("/", |rest| rest.as_str());
            return Redirect::temporary(&format!("{page}{rest}")).into_response();
        }
    } else if text_of(headers, "origin") != Some(page)
        || text_of(headers, "sec-fetch-site").is_some_and(|site| site != "same-origin")
    {
        return refusal(
            Reason::CrossSite,
            format!("this came from another site, so nothing was done; use the page at {page}"),
        );
    }
    next.run(request).await
}
