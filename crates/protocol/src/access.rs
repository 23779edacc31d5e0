//! Whether an agent may use a subject. A proposal asks this, and so does whatever would send one.

use std::borrow::Cow;

use pawl_receipts::Timestamp;

use crate::{
    format::{
        Dismissed,
        keys::{ACCESS, DISMISSED, GATE},
    },
    json::digest_of,
    model::{Request, Requester, Subject},
    policy::{ACCESS_SETTING, Access, Document, Policy},
    transaction::{Stop, Tx, get},
    view::View,
};

/// Whether the active policy lets `agent` have a request about this subject that it made `at` that time.
pub(crate) fn is_allowed(tx: &Tx<'_>, agent: &Requester, at: Timestamp) -> Result<bool, Stop> {
    let access = match tx.policy() {
        Ok(policy) => policy.access.as_ref().map(Cow::Borrowed),
        Err(_) => stored(tx.context.view, &*tx.document()?)?.map(Cow::Owned),
    };
    let Some(access) = access else { return Ok(true) };
    let mut dismissed = Dismissed::new();
    if agent.verified && !access.has_token(&agent.name) {
        dismissed = get(tx.context.view, GATE, DISMISSED)?.unwrap_or_default();
    }
    Ok(allows(&access, &dismissed, agent, tx.subject, at))
}

pub(crate) fn allows(
    access: &Access,
    dismissed: &Dismissed,
    agent: &Requester,
    subject: &Subject,
    at: Timestamp,
) -> bool {
    let dismissal = dismissed.get(&agent.name).filter(|_| agent.verified);
    let is_dismissed = dismissal.is_some_and(|until| until.is_none_or(|until| at <= until));
    !is_dismissed && access.allows(&agent.name, subject)
}

/// The access that is stored beside `document`, if it is the one whose digest that holds. The first
/// release stores none, and leaves an outdated one behind.
fn stored(view: &dyn View, document: &Document) -> Result<Option<Access>, Stop> {
    let Some(digest) = document.settings.get(ACCESS_SETTING) else { return Ok(None) };
    Ok(get(view, GATE, ACCESS)?.filter(|access| digest_of(access) == *digest))
}

/// Who is dismissed once `new` replaces `old`: whoever had a token, and has none now.
pub(crate) fn dismissed_by(
    view: &dyn View,
    old: Option<&Document>,
    new: &Policy,
    open: &[Request],
    now: Timestamp,
) -> Result<Dismissed, Stop> {
    let mut dismissed: Dismissed = get(view, GATE, DISMISSED)?.unwrap_or_default();
    let has_changed = |old: &&Document| {
        let digest = old.settings.get(ACCESS_SETTING);
        digest.is_some() && digest != new.document.settings.get(ACCESS_SETTING)
    };
    match old.filter(has_changed).map(|old| stored(view, old)).transpose()? {
        Some(Some(old)) => dismissed.extend(old.token_holders().map(|name| (name.into(), None))),
        // Who had a token is not known. Any verified agent may have, so what those have open ends.
        Some(None) => {
            for request in open.iter().filter(|it| it.statement.requester.verified) {
                if let Some(agent) = request.statement.agent() {
                    dismissed.entry(agent.into()).or_insert(Some(now));
                }
            }
        }
        None => {}
    }
    dismissed.retain(|agent, _| new.access.as_ref().is_some_and(|it| !it.has_token(agent)));
    Ok(dismissed)
}
