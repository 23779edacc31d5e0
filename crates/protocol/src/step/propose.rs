//! An agent's request: a change to a scenario, or a call of a tool.

use std::borrow::Cow;

use pawl_control::{Assessment, Change, Values};

use super::{
    call::{self, Previewed},
    caller, carry, held,
    plan::Step,
    read,
};
use crate::{
    access,
    context::Random,
    format::{
        Binding, Feature, Quota,
        journal::Event,
        keys::{self, HEAD},
    },
    grant::{self, Ask},
    lane, lapse,
    lifecycle::{self, NewRequest},
    model::{
        Agent, CheckedIntent, Content, Kind, Outline, PreviewCall, Request, RequestId, Status,
        id::unknown, intent::What, statement::Nonce,
    },
    quota,
    reason::Reason,
    repeat, session, show,
    state::{Cover, Ending, State},
    transaction::{Lapse, Stop, Tx, get, refuse},
    values,
    verdict::{self, Verdict},
};

/// A proposal, and what the process knows beside it.
#[derive(Debug, Clone, Copy)]
pub struct Proposing<'a> {
    /// What is asked, and by whom.
    pub checked: &'a CheckedIntent<'a>,
    /// For the request that it may become.
    pub random: &'a Random,
    /// Whether this process has a session with the tool, to which the call would belong.
    pub has_session: bool,
    /// At least this many of the agent's requests have ended, by a recent count.
    pub ended: u64,
    /// Whether the policy allows grants, whose records are then read at once.
    pub may_be_granted: bool,
    /// The preview that it was told to take.
    pub previewed: Option<&'a Previewed>,
}

/// What came of a proposal.
#[derive(Debug)]
pub enum Taken {
    /// It has its answer.
    Answered(Box<Proposed>),
    /// Take this preview, and take the step again.
    Preview(PreviewCall),
}

/// The request that answers a proposal.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Proposed {
    /// The request.
    pub request: Request,
    /// Whether the agent had it open already, for the same thing. Then this proposal made no request
    /// of its own, and the two have one effect between them.
    pub is_merged: bool,
}

/// Where a proposal is looked up.
#[derive(Clone)]
struct Keys {
    agent_stream: String,
    /// In the subject's stream.
    open: String,
}

/// Has policy assess what an agent asks for. One that asks again for what it has open gets that request.
pub fn propose(input: Proposing<'_>) -> Step<'_, Taken> {
    let CheckedIntent { agent, intent, thing, .. } = input.checked;
    let keys = Keys {
        agent_stream: keys::agent_stream(agent.name()),
        open: format!("{}{thing}", keys::open_prefix(Some(agent.name()))),
    };
    let Keys { agent_stream, open } = keys.clone();
    let binding = intent.request_id.as_deref().map(keys::binding);
    let rule = move |tx: &mut Tx<'_>| {
        let Proposed { request, is_merged } = match take(tx, &input, &keys)? {
            Ok(proposed) => proposed,
            Err(preview) => return Ok(Taken::Preview(preview)),
        };
        held::note(tx, input.checked, &request)?;
        Ok(Taken::Answered(Box::new(Proposed { request: show::for_agent(request), is_merged })))
    };
    Step::on(Cow::Borrowed(&intent.subject), rule)
        .reading([open].into_iter().chain(input.checked.call().map(keys::lane)))
        .reading(held::key(input.checked))
        .reading_in(&agent_stream, [HEAD.into()].into_iter().chain(binding))
        .reading_anywhere(
            input.may_be_granted.then(|| grant::reads(agent.name())).into_iter().flatten(),
        )
        .writing("propose")
        .also_writing(agent_stream)
}

fn take(
    tx: &mut Tx<'_>,
    input: &Proposing<'_>,
    keys: &Keys,
) -> Result<Result<Proposed, PreviewCall>, Stop> {
    let checked = input.checked;
    if !tx.policy()?.document.subjects.contains_key(tx.subject) {
        return Err(unknown(tx.subject).into());
    }
    access::require(tx, &checked.agent.0)?;
    if let Some(replayed) = replay(tx, checked, &keys.agent_stream)? {
        return Ok(Ok(replayed));
    }
    if let Some(preview) = call::recheck(tx, &keys.open, input.previewed)? {
        return Ok(Err(preview));
    }
    let own_id = checked.intent.request_id.as_deref();
    let open = match find_open(tx, checked, &keys.open)? {
        None => held::pick_up(tx, checked)?,
        open => open,
    };
    let is_merged = open.is_some();
    if let (Some(open), None) = (&open, own_id) {
        return Ok(Ok(Proposed { request: open.clone(), is_merged }));
    }

    let mut used: Quota = get(tx.context.view, &keys.agent_stream, HEAD)?.unwrap_or_default();
    quota::spend_request(tx, &mut used)?;
    let request = match open {
        Some(open) => open,
        None => {
            let request = match make(tx, input, keys)? {
                Ok(request) => request,
                Err(preview) => {
                    // Nothing is stored. It spares the upstream a preview that could lead nowhere.
                    quota::take_open_slot(tx, &mut used, input.ended)?;
                    return Ok(Err(preview));
                }
            };
            if request.status.is_open() {
                quota::take_open_slot(tx, &mut used, input.ended)?;
            }
            request
        }
    };
    tx.writes.put(&keys.agent_stream, HEAD, &used);
    if let Some(own_id) = own_id {
        let binding = Binding { payload: checked.payload(), request: request.id.clone() };
        tx.writes.put(&keys.agent_stream, keys::binding(own_id), &binding);
        if is_merged {
            tx.writes.put(&keys.agent_stream, keys::merged(own_id), &true);
        }
    }
    Ok(Ok(Proposed { request, is_merged }))
}

/// The answer that the agent's own request id is bound to, if it has used that before.
fn replay(
    tx: &Tx<'_>,
    checked: &CheckedIntent<'_>,
    stream: &str,
) -> Result<Option<Proposed>, Stop> {
    let view = tx.context.view;
    let Some(own_id) = &checked.intent.request_id else { return Ok(None) };
    let Some(bound) = get::<Binding>(view, stream, &keys::binding(own_id))? else {
        return Ok(None);
    };
    if bound.payload != checked.payload() {
        let message = "that request id was used for another request; use a new one";
        return refuse(Reason::IdempotencyConflict, message);
    }
    let is_merged = get(view, stream, &keys::merged(own_id))?.unwrap_or(false);
    let request = show::request(tx, &lapse::current(tx, &bound.request)?)?;
    Ok(Some(Proposed { request, is_merged }))
}

/// The agent's open request for the same thing, if it has one.
fn find_open(tx: &Tx<'_>, checked: &CheckedIntent<'_>, key: &str) -> Result<Option<Request>, Stop> {
    let Some(id) = tx.get::<RequestId>(key)? else { return find_reopened(tx, checked) };
    let record = lapse::current(tx, &id)?;
    let open = show::request(tx, &record)?;
    let bound = checked.intent.bound.as_deref();
    // The agent has a new session in this process, so the one that asked before has ended.
    if matches!(record.state, State::Pending | State::Ready { .. })
        && session::is_ours(tx, &open.statement)
        && Nonce::of(&open.statement).bound.zip(bound).is_some_and(|(old, new)| old != new)
    {
        return Err(Stop::Lapsed(id, Lapse::Over(session::ended()).into()));
    }
    if open.status.is_waiting()
        && (checked.intent.is_in_own_session || bound.is_some())
        && session::anothers_until(tx, &open.statement)?.is_some()
    {
        let message = format!(
            "the same call waits as {id} for the session of another agent of this name, and would run there; wait until that ends"
        );
        return refuse(Reason::Blocked, message);
    }
    Ok(Some(open))
}

/// A request that a late answer has reopened gave its open key up when it ended, so only its lane leads to it.
fn find_reopened(tx: &Tx<'_>, checked: &CheckedIntent<'_>) -> Result<Option<Request>, Stop> {
    for id in &tx.lane(checked.call())?.unfinished {
        let record = lapse::current(tx, id)?;
        if record.status() != Status::Unknown {
            continue;
        }
        let request = show::request(tx, &record)?;
        let is_same = match &checked.intent.what {
            What::Call(_) => true,
            What::Change(wanted) => request.content.as_ref().is_some_and(|content| {
                let after = values::desired(tx).with_changes(&content.changes);
                content.changes.iter().all(|it| wanted.get(&it.field).is_some())
                    && wanted.iter().all(|(field, value)| after.get(field) == Some(value))
            }),
        };
        if is_same && record.agent() == Some(checked.agent.name()) {
            return Ok(Some(request));
        }
    }
    Ok(None)
}

fn make(
    tx: &mut Tx<'_>,
    input: &Proposing<'_>,
    keys: &Keys,
) -> Result<Result<Request, PreviewCall>, Stop> {
    let Proposing { checked, random, has_session, previewed, .. } = *input;
    let CheckedIntent { agent, intent, .. } = checked;
    let id = RequestId::new(tx.subject.clone(), tx.now_ms(), random.id, tx.head.last_id);
    let call = checked.call();
    let is_lane_free = lane::unfinished(tx, call)?.is_empty();
    let mut content = Content::new(random.salt.clone(), &intent.rationale);
    let (kind, mut verdict, change) = match &intent.what {
        What::Change(wanted) => {
            let (assessment, change) = assess_change(tx, &id, wanted, &mut content)?;
            let (policy, present) = (tx.policy()?, values::desired(tx));
            let verdict = verdict::on_change(
                policy,
                tx.subject,
                agent.name(),
                &content.changes,
                &present,
                assessment,
                tx.now_ms(),
            );
            (Kind::Change, verdict, change)
        }
        What::Call(arguments) => {
            match call::assess(tx, checked, arguments, is_lane_free, previewed, &mut content)? {
                Ok(verdict) => (Kind::Call, verdict, None),
                Err(preview) => return Ok(Err(preview)),
            }
        }
    };
    verdict::after_restore(tx, &mut verdict)?;
    let repeats = repeat::recent(tx, call, tx.now)?.filter(|_| !verdict.is_repeatable);
    let repeats = repeats.map(|repeat| repeat.request.to_string());
    let cover = if repeats.is_none() {
        seek_grant(tx, agent.name(), &mut verdict, &content)?
    } else {
        None
    };
    let Verdict { assessment, approvers, is_repeatable, .. } = &verdict;
    let session = has_session.then_some(&*tx.context.process.id);
    let bound = intent.bound.as_deref();
    let new = NewRequest {
        id,
        nonce: Nonce { random: &random.nonce, repeats: repeats.as_deref(), session, bound }.join(),
        created_ms: tx.now_ms(),
        kind,
        needs_person: repeats.is_some() || verdict.needs_person(),
        approvers: approvers.clone(),
        about: None,
        requester: &agent.0,
        assessment,
        baseline: values::version(tx),
    };
    let draft = lifecycle::draft(tx, new, content)?;
    let (mut record, bulk) = lifecycle::admit(tx, &draft, call);
    let content = draft.content;
    show::set_outline(tx, record.id(), Outline::of(&content, bulk, &intent.secrets));
    if !assessment.allowed() {
        lifecycle::end(tx, &mut record, Ending::new(Status::Denied, Reason::PolicyDenied))?;
        return lifecycle::conclude(tx, record, Some(content)).map(Ok);
    }
    lifecycle::list_as_open(tx, &mut record, keys.open.clone());
    if kind == Kind::Call {
        record.peers = call::peers(tx, &content)?;
        record.caller = caller::of_new_call(tx)?;
    }
    if *is_repeatable {
        record.is_repeatable = true;
        tx.mark(Feature::Ruling);
    }
    if let Some(Cover { grant, .. }) = &cover {
        record.note(tx.now, "covered", Some(&grant.to_string()));
        tx.events.push(Event::Covered { request: record.id().clone(), grant: grant.clone() });
    }
    record.cover = cover;
    if let Some(interface) = &intent.interface {
        tx.put(keys::interface(record.id()), interface);
        if tx.head.interface.is_some_and(|declared| declared != *interface) {
            tx.mark(Feature::OwnInterface);
        }
    }
    match carry::authority(tx, &record, Some(&content))? {
        Some(authority) => {
            lane::require_free_for(tx, &record)?;
            carry::out(tx, &mut record, &content, &authority, change)?;
        }
        None => lifecycle::move_to(tx, &mut record, State::Pending),
    }
    lifecycle::conclude(tx, record, Some(content)).map(Ok)
}

/// The grant that covers what would otherwise wait for people. If none does, the verdict says why.
fn seek_grant(
    tx: &mut Tx<'_>,
    agent: &str,
    verdict: &mut Verdict,
    content: &Content,
) -> Result<Option<Cover>, Stop> {
    let (policy, risk) = (tx.policy()?, verdict.assessment.risk());
    let would_wait = verdict.needs_person() || policy.quorum(tx.subject, risk) > 0;
    if !verdict.assessment.allowed()
        || !would_wait
        || verdict.is_over
        || policy.grant_cap(tx.subject).is_none()
    {
        return Ok(None);
    }
    match grant::cover(tx, &Ask { agent, risk, approvers: verdict.approvers.as_ref(), content })? {
        Ok(cover) => Ok(Some(cover)),
        Err(why) => {
            verdict.assessment = verdict.assessment.clone().with_reason(why);
            Ok(None)
        }
    }
}

/// Puts the change to the engine, and into the content. It gives the engine's record of one that is allowed.
fn assess_change(
    tx: &mut Tx<'_>,
    id: &RequestId,
    wanted: &Values,
    content: &mut Content,
) -> Result<(Assessment, Option<Change>), Stop> {
    if content.rationale.trim().is_empty() {
        return refuse(
            Reason::InvalidInput,
            "a change needs a rationale for the person who decides",
        );
    }
    let (assessment, change) = values::propose(tx, id, wanted.clone(), &content.rationale)?;
    if let Some(adapter) = values::adapter(tx) {
        content.changes = adapter.difference(&values::desired(tx), wanted);
    }
    if change.is_some() && content.changes.len() > 1 {
        tx.mark(Feature::SeveralFields);
    }
    Ok((assessment, change))
}

/// Cancels an agent's own request.
pub fn withdraw<'a>(agent: &'a Agent, id: &'a RequestId) -> Step<'a, Request> {
    Step::about(id, move |tx| {
        let mut record = read::own(tx, agent, id)?;
        record.note(tx.now, "withdrawn", Some(agent.name()));
        tx.events.push(Event::Withdrawn { request: id.clone() });
        let ending = Ending::new(Status::Cancelled, Reason::Withdrawn);
        lifecycle::cancel(tx, &mut record, ending.saying("the agent withdrew it"))?;
        lifecycle::save(tx, &mut record)?;
        show::request(tx, &record).map(show::for_agent)
    })
    .showing(id)
    .writing("withdraw")
}
