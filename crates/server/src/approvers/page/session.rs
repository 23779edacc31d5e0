//! Enrolling a passkey, logging in with it, and knowing who has. A session only lets a person read.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Json,
    extract::{ConnectInfo, FromRequestParts, State},
    http::{
        header::{COOKIE, SET_COOKIE},
        request::Parts,
    },
    response::{IntoResponse, Redirect},
};
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    approvers::{
        Desk, LOGINS_PER_MINUTE, Outcome,
        extract::Body,
        identity::{
            Bytes,
            account::{Account, Approver, Session},
            challenge::{LIFE_MS, Purpose},
            enrollment::Opened,
            passkey::Certificate,
            random, text,
            webauthn::{ALGORITHMS, Assertion, ClientData, Created, Creation},
        },
        refuse,
    },
    origins::host_of,
    refused::Refused,
};

const SESSION_MS: i64 = 12 * 3_600_000;

/// An approver who has logged in.
pub(super) struct Viewer {
    pub(super) desk: Arc<Desk>,
    pub(super) approver: Approver,
    pub(super) account: Account,
    pub(super) now_ms: i64,
    /// Of the id of the passkey that they logged in with.
    pub(super) passkey: Digest,
    session: Digest,
}

impl FromRequestParts<Arc<Desk>> for Viewer {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, desk: &Arc<Desk>) -> Outcome<Self> {
        let name = desk.cookie_name();
        let cookie = (parts.headers.get_all(COOKIE).iter())
            .flat_map(|header| header.as_bytes().split(|byte| *byte == b';'))
            .find_map(|pair| {
                str::from_utf8(pair).ok()?.trim().strip_prefix(&name)?.strip_prefix('=')
            });
        if let Some(cookie) = cookie
            && let Some((handle, _)) = cookie.split_once('.')
            && let Some(approver) = desk.approver(handle).await?
        {
            let ((account, now_ms), session) =
                (approver.account(&desk.gate).await?, Digest::of_bytes(cookie.as_bytes()));
            if let Some(passkey) = account.session(session).map(|it| it.passkey) {
                return Ok(Self {
                    desk: desk.clone(),
                    approver,
                    account,
                    now_ms,
                    passkey,
                    session,
                });
            }
        }
        refuse(
            Reason::Unauthenticated,
            "you are not logged in; reload the page, and log in with your passkey",
        )
    }
}

impl Viewer {
    /// The options of a ceremony for `purpose`, with one of their own passkeys.
    pub(super) fn ask(&self, purpose: Purpose) -> Outcome<Json<Value>> {
        self.desk.ask(purpose, Some(&self.account), self.now_ms)
    }

    /// Uses that ceremony up, in the commit that makes `change` to their account. Gives its passkey.
    pub(super) async fn hear(
        &self,
        assertion: &Assertion,
        purpose: Purpose,
        change: impl Fn(&mut Account) -> Outcome<()>,
    ) -> Outcome<Certificate> {
        let hear = |account: &mut Account, now| {
            let passkey = self.desk.hear(account, assertion, purpose, now)?;
            change(account).map(|()| passkey)
        };
        self.approver.amend(&self.desk.gate, hear).await
    }
}

/// The ceremony that a post must bring.
pub(super) fn brought(assertion: Option<Assertion>) -> Outcome<Assertion> {
    assertion.ok_or_else(|| bad_proof("there is none"))
}

fn bad_proof(fault: &str) -> Refused {
    Refused(Reason::BadProof.because(format!("the ceremony does not hold: {fault}")))
}

impl Desk {
    fn is_https(&self) -> bool {
        self.origins.page().starts_with("https:")
    }

    /// A cookie ignores ports, so two gates on one host need two names.
    fn cookie_name(&self) -> String {
        format!("{}pawl-{:.8}", if self.is_https() { "__Host-" } else { "" }, self.id)
    }

    /// `Lax`, so that a link in a chat opens logged in. Posts are guarded by their origin.
    fn cookie(&self, value: &str, life_ms: i64) -> [(axum::http::HeaderName, String); 1] {
        let (name, secure) = (self.cookie_name(), if self.is_https() { "; Secure" } else { "" });
        [(
            SET_COOKIE,
            format!(
                "{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}",
                life_ms / 1000
            ),
        )]
    }

    /// The host name that passkeys are for.
    pub(super) fn site(&self) -> &str {
        host_of(self.origins.page())
    }

    /// The options of `navigator.credentials.get`. With no `account`, any passkey of this site will do.
    fn ask(
        &self,
        purpose: Purpose,
        account: Option<&Account>,
        now_ms: i64,
    ) -> Outcome<Json<Value>> {
        Ok(Json(json!({
            "challenge": self.seal.issue(purpose, now_ms + LIFE_MS)?,
            "rpId": self.site(),
            "credentials": account.map(ids).unwrap_or_default(),
        })))
    }

    fn spend(
        &self,
        account: &mut Account,
        client: &ClientData,
        purpose: Purpose,
        now_ms: i64,
    ) -> Outcome<()> {
        if client.origin != self.origins.page() {
            return Err(bad_proof("it was made on another site"));
        }
        account.spend(self.seal.check(&client.challenge, purpose, now_ms)?)
    }

    /// Uses up a ceremony that one of the account's passkeys made for `purpose`, and gives that passkey.
    fn hear(
        &self,
        account: &mut Account,
        assertion: &Assertion,
        purpose: Purpose,
        now_ms: i64,
    ) -> Outcome<Certificate> {
        let certificate = account.passkey(&assertion.id).ok_or_else(stranger)?.certificate.clone();
        certificate.voucher.require_gate(&self.id).map_err(bad_proof)?;
        let client = certificate.credential.check(assertion).map_err(bad_proof)?;
        let state = assertion.admit().map_err(bad_proof)?;
        self.spend(account, &client, purpose, now_ms)?;
        account.note_use(&assertion.id, state, now_ms)?;
        Ok(certificate)
    }
}

fn ids(account: &Account) -> Vec<&Bytes> {
    account.passkeys.iter().map(|passkey| &passkey.certificate.credential.id).collect()
}

fn stranger() -> Refused {
    Refused(Reason::NotAnApprover.because(
        "that passkey is not, or is no longer, an approver's; run pawl enroll for a new one",
    ))
}

pub(super) async fn start_login(State(desk): State<Arc<Desk>>) -> Outcome<Json<Value>> {
    desk.ask(Purpose::login(), None, desk.now().await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Login {
    user: Bytes,
    assertion: Assertion,
}

pub(super) async fn login(
    State(desk): State<Arc<Desk>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Outcome<Body<Login>>,
) -> Outcome<impl IntoResponse> {
    let Body(Login { user, assertion }) =
        body.or_else(|unreadable| desk.turn_away(peer.ip(), unreadable))?;
    let approver = match desk.approver(&String::from_utf8_lossy(&user)).await? {
        Some(approver)
            if approver.account(&desk.gate).await?.0.passkey(&assertion.id).is_some() =>
        {
            approver
        }
        _ => return desk.turn_away(peer.ip(), stranger()),
    };
    desk.attempt(peer.ip(), &text(&assertion.id), LOGINS_PER_MINUTE)?;
    let cookie = format!("{}.{}", approver.handle, text(&random::<32>()?));
    let begin = |account: &mut Account, now| {
        desk.hear(account, &assertion, Purpose::login(), now)?;
        let (digest, passkey) =
            (Digest::of_bytes(cookie.as_bytes()), Digest::of_bytes(&assertion.id));
        account.begin_session(Session { digest, passkey, expires_ms: now + SESSION_MS });
        Ok(())
    };
    approver.amend(&desk.gate, begin).await?;
    Ok((desk.cookie(&cookie, SESSION_MS), Json(json!({ "approver": approver.name }))))
}

pub(super) async fn logout(viewer: Viewer) -> Outcome<impl IntoResponse> {
    let end = |account: &mut Account, _| {
        account.end_session(viewer.session);
        Ok(())
    };
    viewer.approver.amend(&viewer.desk.gate, end).await?;
    Ok((viewer.desk.cookie("", 0), Redirect::to("/login")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Enrol {
    link: String,
    #[serde(default)]
    creation: Option<Creation>,
    #[serde(default)]
    name: String,
}

/// The link's approver, their account and the store's time, if the link is good.
async fn follow(
    desk: &Desk,
    peer: SocketAddr,
    link: &str,
) -> Outcome<(Opened, Approver, Account, i64)> {
    if let Some(link) = Opened::read(link)
        && let Some(approver) = desk.approver(&link.handle).await?
        && let (mut account, now) = approver.account(&desk.gate).await?
        && account.knows_link(&link.link_key)
    {
        desk.attempt(peer.ip(), &link.link_key, LOGINS_PER_MINUTE)?;
        account.link(&link.link_key, now)?;
        return Ok((link, approver, account, now));
    }
    desk.turn_away(peer.ip(), Account::unknown_link())
}

fn enrolling(link: &Opened) -> Purpose {
    Purpose::new(&json!(["enroll", link.link_key]))
}

pub(super) async fn start_enroll(
    State(desk): State<Arc<Desk>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Body(Enrol { link, .. }): Body<Enrol>,
) -> Outcome<Json<Value>> {
    let (link, approver, account, now) = follow(&desk, peer, &link).await?;
    Ok(Json(json!({
        "challenge": desk.seal.issue(enrolling(&link), now + LIFE_MS)?,
        "rpId": desk.site(),
        "credentials": ids(&account),
        "algorithms": ALGORITHMS,
        "user": text(approver.handle.as_bytes()),
        "approver": approver.name,
        "gate": format!("{:.8}", desk.id),
    })))
}

pub(super) async fn enroll(
    State(desk): State<Arc<Desk>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Body(Enrol { link, creation, name }): Body<Enrol>,
) -> Outcome<Json<Value>> {
    let (link, approver, ..) = follow(&desk, peer, &link).await?;
    let creation = creation.ok_or("there is none").and_then(|it| it.check(desk.site()));
    let Created { credential, client, state } = creation.map_err(bad_proof)?;
    let enrol = |account: &mut Account, now| {
        let lodged = account.link(&link.link_key, now)?;
        lodged.voucher.require_gate(&desk.id).map_err(bad_proof)?;
        lodged.used = true;
        let certificate = link.certify(lodged.voucher.clone(), credential.clone())?;
        desk.spend(account, &client, enrolling(&link), now)?;
        account.enrol(certificate, state, now)?;
        account.name_passkey(Digest::of_bytes(&credential.id), &name)
    };
    approver.amend(&desk.gate, enrol).await?;
    tracing::info!(approver = approver.name, "enrolled a passkey");
    Ok(Json(json!({ "approver": approver.name })))
}
