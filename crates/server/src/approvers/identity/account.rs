//! What the store holds of one approver: the record `account` of the stream `approver/NAME`, as JSON.
//!
//! The first release refuses an account with a member that it does not know. So passkeys' names, and which
//! can be backed up, are in records beside it, and servers of both releases can share a store.

use pawl_gate::{Error, Gate};
use pawl_protocol::reason::Reason;
use pawl_receipts::{Digest, Timestamp};
use pawl_store::{Commit, CommitError, Read, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{challenge::Fresh, enrollment::Voucher, passkey::Certificate, webauthn::State};
use crate::{
    approvers::{Outcome, refuse},
    refused::Refused,
};

const ACCOUNT: &str = "account";
const BACKUP_ELIGIBLE: &str = "backup-eligible";
const NAMES: &str = "names";
const MAX_NAME: usize = 60;
const MAX_PASSKEYS: usize = 20;
/// Of links and of sessions. One more ends the oldest.
const MAX_KEPT: usize = 50;
/// A used link is remembered this long past its expiry, to say why it does not work.
const LINK_MEMORY_MS: i64 = 86_400_000;
/// A spent challenge is remembered this long past its expiry, in case the clock is set back.
const CLOCK_SLACK_MS: i64 = 60_000;

/// An approver of the active policy.
#[derive(Debug, Clone)]
pub(crate) struct Approver {
    pub(crate) name: String,
    pub(crate) key: String,
    pub(crate) handle: String,
    /// The epoch since which they have been one, with this key.
    pub(crate) since: u64,
}

/// How links, cookies and authenticators name an approver: short, plain, and this gate's own.
pub(crate) fn handle(gate: &str, approver: &str) -> String {
    format!("{:.24}", Digest::of_bytes(format!("{gate}/{approver}").as_bytes()))
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Account {
    /// The approver's `since` when all this was granted. Under any other, it has ended.
    since: u64,
    links: Vec<Link>,
    pub(crate) passkeys: Vec<Passkey>,
    sessions: Vec<Session>,
    /// The challenges that were answered, each with its expiry.
    spent: Vec<(Digest, i64)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Link {
    pub(crate) voucher: Voucher,
    pub(crate) expires_ms: i64,
    pub(crate) used: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Passkey {
    pub(crate) certificate: Certificate,
    pub(crate) enrolled_ms: i64,
    pub(crate) used_ms: Option<i64>,
    counter: u32,
    /// Of a passkey that the first release enrolled, this is learnt at its next use.
    #[serde(skip)]
    is_backup_eligible: Option<bool>,
    #[serde(skip)]
    name: Option<String>,
}

impl Passkey {
    /// What its owner calls it, or else the day of its enrolment.
    pub(crate) fn name(&self) -> String {
        let day = Timestamp::from_unix_ms(self.enrolled_ms).map(|at| format!(" of {at:.10}"));
        self.name.clone().unwrap_or_else(|| format!("Passkey{}", day.unwrap_or_default()))
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_bytes(&self.certificate.credential.id)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Session {
    /// Of the cookie's value.
    pub(crate) digest: Digest,
    /// Of the id of the passkey that began it.
    pub(crate) passkey: Digest,
    pub(crate) expires_ms: i64,
}

/// Whether the commit was applied. If not, read and decide again.
pub(super) async fn commit(store: &dyn Store, commit: &Commit) -> Outcome<bool> {
    match pawl_store::settle(store, commit).await {
        Ok(()) => Ok(true),
        Err(CommitError::Conflict) => Ok(false),
        Err(CommitError::NotWritten(cause)) => Err(cause.into()),
        Err(CommitError::Unknown(cause)) => Err(Error::Unsettled(cause).into()),
    }
}

impl Approver {
    pub(crate) async fn with_handle(gate: &Gate, id: &str, wanted: &str) -> Outcome<Option<Self>> {
        let tenures = gate.approvers().await?;
        let found = tenures.into_iter().find(|(name, _)| handle(id, name) == wanted);
        Ok(found.map(|(name, (key, since))| Self { name, key, handle: wanted.into(), since }))
    }

    fn stream(&self) -> String {
        format!("approver/{}", self.name)
    }

    /// The account less what has ended, the store's time, and the stream's revision.
    async fn read(&self, gate: &Gate) -> Outcome<(Account, i64, u64)> {
        let stream = self.stream();
        let read = [ACCOUNT, BACKUP_ELIGIBLE, NAMES]
            .into_iter()
            .fold(Read::new(), |read, key| read.record(&stream, key));
        let view = gate.store().read(&read).await?;
        let list = |key| view.record(&stream, key).unwrap_or(b"[]");
        let stored = view
            .record(&stream, ACCOUNT)
            .map(|account| Account::decode(account, list(BACKUP_ELIGIBLE), list(NAMES)));
        let stored = stored.transpose().map_err(|cause| {
            tracing::error!(stream, %cause, "an account is damaged, or was written by a newer version");
            Reason::Unavailable.because("your account cannot be read; the server's log says why")
        })?;
        if stored.as_ref().is_some_and(|account| account.since > self.since) {
            return refuse(Reason::Unauthenticated, "the policy has just changed; log in again");
        }
        let (account, now) = (stored.filter(|it| it.since == self.since), view.now());
        let mut account = account.unwrap_or(Account { since: self.since, ..Account::default() });
        account.links.retain(|link| now < link.expires_ms + LINK_MEMORY_MS);
        account.sessions.retain(|session| now < session.expires_ms);
        account.spent.retain(|(_, expires_ms)| now < expires_ms + CLOCK_SLACK_MS);
        Ok((account, now, view.revision(&stream)))
    }

    /// The account, and the store's time.
    pub(crate) async fn account(&self, gate: &Gate) -> Outcome<(Account, i64)> {
        self.read(gate).await.map(|(account, now, _)| (account, now))
    }

    /// Stores what `change` makes of the account, unless it refuses. It may run more than once.
    pub(crate) async fn amend<T>(
        &self,
        gate: &Gate,
        change: impl Fn(&mut Account, i64) -> Outcome<T>,
    ) -> Outcome<T> {
        loop {
            let (mut account, now, revision) = self.read(gate).await?;
            let output = change(&mut account, now)?;
            let mut changed = Commit::new();
            changed
                .write(self.stream(), revision)
                .put(ACCOUNT, json!(account).to_string())
                .put(BACKUP_ELIGIBLE, json!(account.backup_eligibility()).to_string())
                .put(NAMES, json!(account.names()).to_string());
            if commit(gate.store(), &changed).await? {
                return Ok(output);
            }
        }
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(MAX_KEPT));
    list.push(item);
}

impl Account {
    fn decode(account: &[u8], backup_eligibility: &[u8], names: &[u8]) -> serde_json::Result<Self> {
        let mut account: Self = serde_json::from_slice(account)?;
        let known: Vec<(Digest, bool)> = serde_json::from_slice(backup_eligibility)?;
        let names: Vec<(Digest, String)> = serde_json::from_slice(names)?;
        for passkey in &mut account.passkeys {
            let digest = passkey.digest();
            passkey.is_backup_eligible =
                known.iter().find(|(known, _)| *known == digest).map(|(_, flag)| *flag);
            passkey.name =
                names.iter().find(|(known, _)| *known == digest).map(|(_, name)| name.clone());
        }
        Ok(account)
    }

    fn backup_eligibility(&self) -> Vec<(Digest, bool)> {
        self.passkeys.iter().filter_map(|it| Some((it.digest(), it.is_backup_eligible?))).collect()
    }

    fn names(&self) -> Vec<(Digest, &str)> {
        self.passkeys.iter().filter_map(|it| Some((it.digest(), it.name.as_deref()?))).collect()
    }

    /// A blank name is none.
    pub(crate) fn name_passkey(&mut self, digest: Digest, name: &str) -> Outcome<()> {
        if name.chars().nth(MAX_NAME).is_some() {
            return refuse(Reason::InvalidInput, "a passkey's name has at most 60 characters");
        }
        for passkey in self.passkeys.iter_mut().filter(|passkey| passkey.digest() == digest) {
            passkey.name = Some(name.trim().to_owned()).filter(|name| !name.is_empty());
        }
        Ok(())
    }

    /// Gives when the link expires. One that is known keeps its state, so it cannot be revived.
    pub(super) fn invite(&mut self, link: Link) -> Outcome<i64> {
        let key = link.voucher.link_key();
        if self.knows_link(key)
            || self.passkeys.iter().any(|it| it.certificate.voucher.link_key() == key)
        {
            return refuse(
                Reason::LinkUsed,
                "that voucher was lodged before; run pawl enroll for a new link",
            );
        }
        let expires_ms = link.expires_ms;
        push_bounded(&mut self.links, link);
        Ok(expires_ms)
    }

    pub(crate) fn knows_link(&self, key: &str) -> bool {
        self.links.iter().any(|link| link.voucher.link_key() == key)
    }

    pub(crate) fn unknown_link() -> Refused {
        let why = "this link is incomplete, or no longer good; run pawl enroll for a new one";
        Reason::LinkUnknown.because(why).into()
    }

    /// The link with this key, if it can still enrol a passkey.
    pub(crate) fn link(&mut self, key: &str, now_ms: i64) -> Outcome<&mut Link> {
        let (reason, what) = match self.links.iter_mut().find(|link| link.voucher.link_key() == key)
        {
            Some(link) if link.used => (Reason::LinkUsed, "has been used"),
            Some(link) if now_ms >= link.expires_ms => (Reason::LinkExpired, "has expired"),
            Some(_) if self.passkeys.len() >= MAX_PASSKEYS => {
                return refuse(
                    Reason::TooManyPasskeys,
                    "you have 20 passkeys; remove one under Settings first",
                );
            }
            Some(link) => return Ok(link),
            None => return Err(Self::unknown_link()),
        };
        refuse(reason, format!("this link {what}; run pawl enroll for a new one"))
    }

    pub(crate) fn enrol(
        &mut self,
        certificate: Certificate,
        state: State,
        now_ms: i64,
    ) -> Outcome<()> {
        if self.passkey(&certificate.credential.id).is_some() {
            return refuse(Reason::InvalidInput, "that passkey is enrolled already");
        }
        self.passkeys.push(Passkey {
            certificate,
            enrolled_ms: now_ms,
            used_ms: None,
            counter: state.counter,
            is_backup_eligible: Some(state.is_backup_eligible),
            name: None,
        });
        Ok(())
    }

    pub(crate) fn passkey(&self, id: &[u8]) -> Option<&Passkey> {
        self.passkeys.iter().find(|passkey| *passkey.certificate.credential.id == *id)
    }

    pub(crate) fn remove_passkey(&mut self, digest: Digest) {
        self.passkeys.retain(|passkey| passkey.digest() != digest);
        self.sessions.retain(|session| session.passkey != digest);
    }

    pub(crate) fn spend(&mut self, Fresh { digest, expires_ms }: Fresh) -> Outcome<()> {
        if self.spent.iter().any(|(spent, _)| *spent == digest) {
            return refuse(
                Reason::CeremonyUsed,
                "that ceremony has been used, so nothing was done; each needs a new one",
            );
        }
        self.spent.push((digest, expires_ms));
        Ok(())
    }

    /// Notes a use of the passkey. A counter that does not rise is the sign of a copied one.
    pub(crate) fn note_use(&mut self, id: &[u8], state: State, now_ms: i64) -> Outcome<()> {
        for passkey in self.passkeys.iter_mut().filter(|it| *it.certificate.credential.id == *id) {
            if passkey.counter > 0 && state.counter <= passkey.counter {
                return refuse(
                    Reason::BadProof,
                    "the passkey's counter went back, as a copy's would; if that happens again, remove it and enrol anew",
                );
            }
            if passkey.is_backup_eligible.is_some_and(|known| known != state.is_backup_eligible) {
                return refuse(
                    Reason::BadProof,
                    "the passkey now says otherwise about whether it can be backed up, as a copy might; run pawl enroll for a new one, and remove this one",
                );
            }
            passkey.counter = state.counter;
            passkey.is_backup_eligible = Some(state.is_backup_eligible);
            passkey.used_ms = Some(now_ms);
        }
        Ok(())
    }

    pub(crate) fn begin_session(&mut self, session: Session) {
        push_bounded(&mut self.sessions, session);
    }

    pub(crate) fn session(&self, digest: Digest) -> Option<&Session> {
        self.sessions.iter().find(|session| session.digest == digest)
    }

    pub(crate) fn end_session(&mut self, digest: Digest) {
        self.sessions.retain(|session| session.digest != digest);
    }
}
