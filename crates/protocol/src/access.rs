//! Whether an agent may use a subject. A proposal asks this, and so does whatever would send one.

use std::borrow::Cow;

use pawl_receipts::Timestamp;

use crate::{
    format::{
        Dismissed,
        keys::{ACCESS, DISMISSED, GATE},
    },
    json::digest_of,
    model::{Kind, Request, Requester, Statement},
    policy::{ACCESS_SETTING, Access, Document, Policy},
    reason::Reason,
    transaction::{Stop, Tx, get, refuse},
    view::View,
};

/// Refuses unless the active policy lets `agent` use this subject.
pub(crate) fn require(tx: &Tx<'_>, agent: &Requester) -> Result<(), Stop> {
    let Some(access) = tx.policy()?.access() else { return Ok(()) };
    let mut is_allowed = access.allows(&agent.name, tx.subject);
    if is_allowed && may_be_dismissed(access, agent) {
        let dismissed: Option<Dismissed> = get(tx.context.view, GATE, DISMISSED)?;
        is_allowed = !dismissed.is_some_and(|it| is_dismissed(&it, agent, tx.now));
    }
    match is_allowed {
        true => Ok(()),
        false => refuse(
            Reason::NoAccess,
            format!("the policy does not let {} use {}", agent.name, tx.subject),
        ),
    }
}

/// Whether a request's agent has lost the access that it had when it asked.
pub(crate) fn is_lost(tx: &Tx<'_>, statement: &Statement) -> Result<bool, Stop> {
    let access = match tx.policy() {
        Ok(policy) => policy.access().map(Cow::Borrowed),
        Err(_) => stored(tx.context.view, &*tx.document()?)?.map(Cow::Owned),
    };
    let agent = &statement.requester;
    let is_in_doubt = |access: &Cow<'_, Access>| {
        !access.allows(&agent.name, tx.subject) || may_be_dismissed(access, agent)
    };
    let Some(access) = access.filter(is_in_doubt) else { return Ok(false) };
    Ok(is_lost_under(&access, get(tx.context.view, GATE, DISMISSED)?.as_ref(), statement))
}

/// The same, by a policy's access. Nobody is `dismissed` yet if that is as the first release left it.
pub(crate) fn is_lost_under(
    access: &Access,
    dismissed: Option<&Dismissed>,
    statement: &Statement,
) -> bool {
    let Statement { kind, requester: agent, request, created_at, .. } = statement;
    // That release's `pawl propose` took a change under any name, so this one may never have had access.
    let was_unchecked = dismissed.is_none() && *kind == Kind::Change && !agent.verified;
    if !kind.is_by_agent() || was_unchecked {
        return false;
    }
    !access.allows(&agent.name, request.subject())
        || dismissed.is_some_and(|dismissed| is_dismissed(dismissed, agent, *created_at))
}

fn may_be_dismissed(access: &Access, agent: &Requester) -> bool {
    agent.verified && !access.has_token(&agent.name)
}

fn is_dismissed(dismissed: &Dismissed, agent: &Requester, asked_at: Timestamp) -> bool {
    let dismissal = dismissed.get(&agent.name).filter(|_| agent.verified);
    dismissal.is_some_and(|until| until.is_none_or(|until| asked_at <= until))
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
) -> Result<Option<Dismissed>, Stop> {
    let dismissed: Option<Dismissed> = get(view, GATE, DISMISSED)?;
    let digest = |document: &Document| document.settings.get(ACCESS_SETTING).copied();
    if old.is_some_and(|old| digest(old) == digest(&new.document)) {
        return Ok(dismissed);
    }
    let mut dismissed = dismissed.unwrap_or_default();
    match old.filter(|old| digest(old).is_some()).map(|old| stored(view, old)).transpose()? {
        Some(Some(old)) => dismissed.extend(old.token_holders().map(|name| (name.into(), None))),
        // Who had a token is not known. Any verified agent may have, so what those have open ends.
        Some(None) => {
            let verified = open.iter().filter(|it| it.statement.requester.verified);
            for agent in verified.filter_map(|request| request.statement.agent()) {
                dismissed.entry(agent.into()).or_insert(Some(now));
            }
        }
        None => {}
    }
    dismissed.retain(|agent, _| new.access().is_some_and(|access| !access.has_token(agent)));
    Ok(Some(dismissed))
}
