//! The routes under `/api/v1`, for an approver on another machine who has only an SSH key.
//!
//! A login gives a token that lets them read. Each decision carries its own signature.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{ConnectInfo, FromRequestParts, Path, State},
    http::{HeaderMap, request::Parts},
    routing::{get, post},
};
use pawl_gate::{
    Allowances, Draft, Filter, Motion, Outlook, Overview, Page, Refusal, Request, ScenarioState,
    SignedVote, Verifier,
    ssh::{PublicKey, SshVerifier},
};
use pawl_protocol::reason::Reason;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Desk, Outcome, SSH_LOGINS_PER_MINUTE,
    extract::{Asked, Body},
    guard::text_of,
    identity::{
        Bytes,
        account::{Account, Approver, handle},
        canonical,
        challenge::{LIFE_MS, Purpose},
        enrollment::Voucher,
        text,
    },
    refuse,
};
use crate::{links::spell, refused::Refused};

const TOKEN_LIFE_MS: i64 = 60 * 60_000;

pub(super) fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/challenges", post(challenge))
        .route("/logins", post(login))
        .route("/gate", get(gate))
        .route("/allowances", get(allowances))
        .route("/freeze", post(freeze))
        .route("/scenarios/{name}", get(scenario))
        .route("/scenarios/{name}/observed", get(observe))
        .route("/requests", get(list).post(submit))
        .route("/requests/{id}", get(request))
        .route("/requests/{id}/result", get(result))
        .route("/requests/{id}/votes", post(decide))
        .route("/requests/{id}/outlook", get(outlook))
        .route("/drafts", post(draft))
        .route("/drafts/outlook", post(outlook_of_draft))
        .route("/vouchers", post(lodge))
        .fallback(async || refuse::<()>(Reason::NotFound, "there is no such route"))
}

/// An answer to the challenge of `POST /api/v1/challenges`: the body of `POST /api/v1/logins`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[doc(hidden)]
pub struct SshLogin {
    approver: String,
    challenge: String,
    origin: String,
    signature: String,
}

impl SshLogin {
    /// The namespace in which the message is signed.
    pub const NAMESPACE: &str = "pawl-login";

    /// `origin` is the one that you connect to. It is signed, so that one server cannot pass your
    /// login on to another.
    pub fn new(approver: &str, challenge: &str, origin: &str) -> Self {
        let (approver, challenge) = (approver.into(), challenge.into());
        Self { approver, challenge, origin: spell(origin), signature: String::new() }
    }

    /// The bytes to sign: `{"approver":…,"challenge":…,"origin":…,"version":1}` in RFC 8785 form.
    pub fn message(&self) -> Vec<u8> {
        let Self { approver, challenge, origin, .. } = self;
        canonical(
            &json!({ "approver": approver, "challenge": challenge, "origin": origin, "version": 1 }),
        )
    }

    /// Adds the armoured SSH signature of the message.
    #[must_use]
    pub fn signed(self, signature: impl Into<String>) -> Self {
        Self { signature: signature.into(), ..self }
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text_of(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// A token ends with its approver's place in the policy.
fn purpose(what: &str, approver: &Approver) -> Purpose {
    Purpose::new(&json!([what, approver.name, approver.since]))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Offer {
    keys: Vec<String>,
}

/// Says which of the offered public keys to sign with, as an SSH server does.
async fn challenge(
    State(desk): State<Arc<Desk>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Body(Offer { keys }): Body<Offer>,
) -> Outcome<Json<Value>> {
    let approvers = desk.gate.approvers().await?;
    let known =
        keys.iter().take(100).find_map(|key| approvers.iter().find(|(_, (known, _))| known == key));
    let approver =
        desk.approver(&known.map(|(name, _)| handle(&desk.id, name)).unwrap_or_default()).await?;
    let Some(approver) = approver else {
        let why =
            "that key is no approver's; give yours with --key, or have it added to the policy";
        return desk.turn_away(peer.ip(), Reason::NotAnApprover.because(why).into());
    };
    let challenge =
        desk.seal.issue(purpose("ssh-login", &approver), desk.now().await? + LIFE_MS)?;
    Ok(Json(json!({ "approver": approver.name, "key": approver.key, "challenge": challenge })))
}

async fn login(
    State(desk): State<Arc<Desk>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Body(login): Body<SshLogin>,
) -> Outcome<Json<Value>> {
    let signed_by = |approver: &Approver| {
        let key = approver.key.parse::<PublicKey>();
        key.is_ok_and(|key| {
            key.verify(SshLogin::NAMESPACE, &login.message(), &login.signature).is_ok()
                && pawl_receipts::ssh::require_presence(&login.signature).is_ok()
        })
    };
    // A public key is no secret, so only a good signature spends its owner's allowance.
    let Some(approver) = desk.approver(&handle(&desk.id, &login.approver)).await?.filter(signed_by)
    else {
        let why = "the login is not signed with the key of that approver";
        return desk.turn_away(peer.ip(), Reason::BadProof.because(why).into());
    };
    if !desk.origins.was_reached_at(&login.origin, text_of(&headers, "host").unwrap_or_default()) {
        return refuse(
            Reason::WrongOrigin,
            format!("the login was signed for another server; this one is {}", desk.origins.page()),
        );
    }
    let challenge = Bytes::try_from(login.challenge.clone()).map_or(Vec::new(), |it| it.0);
    let spend = |account: &mut Account, now| {
        account.spend(desk.seal.check(&challenge, purpose("ssh-login", &approver), now)?)?;
        Ok(desk.attempt(peer.ip(), &approver.key, SSH_LOGINS_PER_MINUTE).map(|()| now)?)
    };
    let now = approver.amend(&desk.gate, spend).await?;
    let token = desk.seal.issue(purpose("token", &approver), now + TOKEN_LIFE_MS)?;
    Ok(Json(json!({ "token": format!("{}.{}", approver.handle, text(&token)) })))
}

/// An approver who has logged in.
pub(super) struct Caller(pub(super) Arc<Desk>, pub(super) Approver);

impl FromRequestParts<Arc<Desk>> for Caller {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, desk: &Arc<Desk>) -> Outcome<Self> {
        let token = bearer(&parts.headers).and_then(|token| token.split_once('.'));
        if let Some((handle, token)) = token
            && let Ok(token) = Bytes::try_from(token.to_owned())
            && let Some(approver) = desk.approver(handle).await?
            && desk.seal.check(&token, purpose("token", &approver), desk.now().await?).is_ok()
        {
            return Ok(Self(desk.clone(), approver));
        }
        refuse(
            Reason::Unauthenticated,
            "log in with an approver's SSH key; an agent's token opens nothing here",
        )
    }
}

impl Caller {
    /// The gate may have verifiers, such as `Asserted`, that must never see a vote from elsewhere.
    fn own<'v>(&self, signed: &'v SignedVote) -> Outcome<&'v SignedVote> {
        match SshVerifier.knows(&signed.scheme) && signed.approver == self.1.name {
            true => Ok(signed),
            false => refuse(
                Reason::BadProof,
                "a vote sent here is signed with the SSH key of whoever logged in",
            ),
        }
    }
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    overview: Overview,
    page: String,
    scenarios: Vec<String>,
}

async fn gate(Caller(desk, _): Caller) -> Outcome<Json<Summary>> {
    let scenarios = desk.gate.policy().scenarios().map(|it| it.scenario().into()).collect();
    Ok(Json(Summary {
        overview: desk.gate.overview().await?,
        page: desk.origins.page().into(),
        scenarios,
    }))
}

async fn allowances(Caller(desk, _): Caller) -> Outcome<Json<Allowances>> {
    Ok(Json(desk.gate.allowances().await??))
}

async fn freeze(caller: Caller, Body(signed): Body<SignedVote>) -> Outcome<Json<Overview>> {
    caller.0.gate.freeze(caller.own(&signed)?).await??;
    Ok(Json(caller.0.gate.overview().await?))
}

async fn scenario(
    Caller(desk, _): Caller,
    Path(name): Path<String>,
) -> Outcome<Json<ScenarioState>> {
    Ok(Json(desk.gate.scenario(&name).await??))
}

async fn observe(Caller(desk, _): Caller, Path(name): Path<String>) -> Outcome<Json<Value>> {
    Ok(Json(json!({ "observed": desk.gate.observe(&name).await?? })))
}

/// With `Prefer: return=minimal`, large arguments are abridged too.
async fn list(
    Caller(desk, _): Caller,
    headers: HeaderMap,
    Asked(filter): Asked<Filter>,
) -> Outcome<Json<Page>> {
    let is_brief = text_of(&headers, "prefer") == Some("return=minimal");
    let gate = if is_brief { desk.gate.brief() } else { desk.gate.clone() };
    Ok(Json(gate.list(&filter).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Patience {
    #[serde(default)]
    wait_ms: u64,
}

async fn request(
    Caller(desk, _): Caller,
    Path(id): Path<String>,
    Asked(patience): Asked<Patience>,
) -> Outcome<Json<Request>> {
    let patience = Duration::from_millis(patience.wait_ms.min(4_000));
    Ok(Json(desk.gate.wait(&id.parse()?, patience).await??))
}

async fn result(Caller(desk, _): Caller, Path(id): Path<String>) -> Outcome<Json<Value>> {
    Ok(Json(json!({ "result": desk.gate.result(&id.parse()?).await?? })))
}

async fn decide(
    caller: Caller,
    Path(id): Path<String>,
    Body(signed): Body<SignedVote>,
) -> Outcome<Json<Request>> {
    Ok(Json(caller.0.gate.decide(&id.parse()?, caller.own(&signed)?).await??))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wish {
    motion: Motion,
    #[serde(default)]
    rationale: String,
}

async fn draft(Caller(desk, approver): Caller, Body(wish): Body<Wish>) -> Outcome<Json<Draft>> {
    Ok(Json(desk.gate.draft(&approver.name, &wish.motion, &wish.rationale).await??))
}

/// What to foresee: a draft, unless the path names a request, and whether to look at its target too.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Foresight {
    draft: Option<Draft>,
    observe: bool,
}

impl Caller {
    async fn foresee(
        &self,
        draft: &Draft,
        observes: bool,
    ) -> Outcome<Json<(Outlook, Option<Refusal>)>> {
        let (gate, Draft { statement, content, .. }) = (&self.0.gate, draft);
        let outlook = gate.outlook(Some(&self.1.name), statement, Some(content)).await??;
        let drift = if observes { gate.drift_before(statement, content).await? } else { None };
        Ok(Json((outlook, drift)))
    }
}

async fn outlook(
    caller: Caller,
    Path(id): Path<String>,
    Asked(Foresight { observe, .. }): Asked<Foresight>,
) -> Outcome<Json<(Outlook, Option<Refusal>)>> {
    match caller.0.gate.request(&id.parse()?).await??.draft() {
        Some(draft) => caller.foresee(&draft, observe).await,
        None => Ok(Json(Default::default())),
    }
}

async fn outlook_of_draft(
    caller: Caller,
    Body(Foresight { draft, observe }): Body<Foresight>,
) -> Outcome<Json<(Outlook, Option<Refusal>)>> {
    caller
        .foresee(&draft.ok_or_else(|| Reason::InvalidInput.because("give a draft"))?, observe)
        .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submission {
    draft: Draft,
    signed: SignedVote,
}

async fn submit(
    caller: Caller,
    Body(Submission { draft, signed }): Body<Submission>,
) -> Outcome<Json<Request>> {
    Ok(Json(caller.0.gate.submit(&draft, caller.own(&signed)?).await??))
}

async fn lodge(
    Caller(desk, approver): Caller,
    Body(voucher): Body<Voucher>,
) -> Outcome<Json<Value>> {
    if voucher.approver() != approver.name {
        return refuse(Reason::BadProof, "the voucher is not that of whoever logged in");
    }
    Ok(Json(json!({ "expires_at": voucher.lodge(&desk.gate).await? })))
}
