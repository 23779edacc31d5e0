//! Which grant covers a request, and how one begins and ends.
//!
//! An agent's live grants are in the gate's stream, on which every commit relies: so the end of one stops
//! whatever was decided before it. Their uses are in the agent's stream, which each proposal writes.

use std::{collections::BTreeSet, sync::Arc};

use pawl_control::Risk;

use crate::{
    condition,
    fault::Fault,
    format::{
        Live, Tenures, Uses,
        journal::Event,
        keys::{self, GATE, TENURES, USES},
    },
    granted,
    json::encode,
    model::{Act, Content, RequestId, Statement, Subject},
    policy::Policy,
    reason::Reason,
    state::{Cover, Endorsement, Record},
    transaction::{Stop, Tx, get, refuse},
    writes::Write,
};

/// Of one agent.
const MAX_LIVE: usize = 200;

/// What a grant is held against.
pub(crate) struct Ask<'a> {
    pub(crate) agent: &'a str,
    pub(crate) risk: Risk,
    pub(crate) approvers: Option<&'a BTreeSet<String>>,
    pub(crate) content: &'a Content,
}

/// The records that say what covers a request of `agent`'s.
pub(crate) fn reads(agent: &str) -> [(String, String); 3] {
    [
        (GATE.into(), keys::granted(agent)),
        (GATE.into(), TENURES.into()),
        (keys::agent_stream(agent), USES.into()),
    ]
}

/// The agent's grants, oldest first. Some may have run out. None outlasts a restore.
pub(crate) fn of(tx: &Tx<'_>, agent: &str) -> Result<Vec<Arc<Live>>, Stop> {
    let mut grants = granted::load(tx.context.view, agent)?;
    grants.retain(|grant| grant.restores == tx.active.restores());
    Ok(grants)
}

pub(crate) fn uses(tx: &Tx<'_>, agent: &str) -> Result<Uses, Stop> {
    Ok(get(tx.context.view, &keys::agent_stream(agent), USES)?.unwrap_or_default())
}

pub(crate) fn tenures(tx: &Tx<'_>) -> Result<Tenures, Stop> {
    Ok(get(tx.context.view, GATE, TENURES)?.unwrap_or_default())
}

impl Live {
    fn of(record: &Record, content: &Content, epoch: u64) -> Option<Self> {
        let Statement { request, grant, risk, created_at, .. } = &record.statement;
        Some(Self {
            id: request.clone(),
            scope: (**grant.as_ref()?).clone(),
            risk: *risk,
            since: *created_at,
            condition: content.condition.clone(),
            signers: record.approvers(),
            epoch,
            restores: record.restores,
        })
    }

    /// Whether its time is running, and its signers have been approvers ever since.
    pub(crate) fn is_in_force(&self, tx: &Tx<'_>, tenures: &Tenures) -> bool {
        let has_stayed = |name| tenures.get(name).is_some_and(|since| *since <= self.epoch);
        (self.since..self.scope.until).contains(&tx.now) && self.signers.iter().all(has_stayed)
    }

    /// Whether it was made for `subject` as that now is, and the policy still allows one so long.
    pub(crate) fn reaches(&self, policy: &Policy, subject: &Subject, era: u64) -> bool {
        let length_ms = self.scope.until.unix_ms() - self.since.unix_ms();
        let generation = policy.document.subjects.get(subject).map(|terms| terms.generation);
        generation.is_some_and(|it| self.scope.subjects.get(subject) == Some(&(it, era)))
            && policy.grant_cap(subject).is_some_and(|cap| length_ms <= cap.longest_ms)
    }

    pub(crate) fn has_uses_left(&self, uses: &Uses) -> bool {
        self.scope.uses.is_none_or(|most| uses.get(&self.id).copied().unwrap_or(0) < most)
    }

    /// Whether its signers would have approved this with their own votes, and its bounds allow it.
    /// `None` if this build cannot tell.
    fn admits(&self, tx: &Tx<'_>, policy: &Policy, ask: &Ask<'_>) -> Option<bool> {
        let counts = |name: &&String| {
            *name != ask.agent
                && policy.may_approve(name, tx.subject)
                && ask.approvers.is_none_or(|named| named.contains(*name))
        };
        let is_within = self.scope.agent == ask.agent
            && ask.risk <= self.risk
            && policy.allows_grants(tx.subject, ask.risk)
            && self.signers.iter().filter(counts).count()
                >= policy.quorum(tx.subject, ask.risk).max(1) as usize;
        match &self.condition {
            Some(source) if is_within => {
                condition::holds(source, ask.agent, tx.subject, ask.content)
            }
            _ => Some(is_within),
        }
    }
}

/// Spends a use of the newest grant that covers a new request, or else says why none does.
pub(crate) fn cover(tx: &mut Tx<'_>, ask: &Ask<'_>) -> Result<Result<Cover, String>, Stop> {
    tx.need(reads(ask.agent))?;
    let (policy, tenures) = (tx.policy()?, tenures(tx)?);
    let (grants, mut uses) = (of(tx, ask.agent)?, uses(tx, ask.agent)?);
    let (mut spent, mut narrow) = (None, None);
    for grant in grants.iter().rev().filter(|it| it.scope.subjects.contains_key(tx.subject)) {
        let id = &grant.id;
        let has_ended =
            !grant.is_in_force(tx, &tenures) || !grant.reaches(policy, tx.subject, tx.head.era);
        if grant.admits(tx, policy, ask) != Some(true) {
            narrow = narrow.or((!has_ended).then_some(id));
        } else if has_ended {
            spent = spent.or(Some((id, "has ended")));
        } else if !grant.has_uses_left(&uses) {
            spent = spent.or(Some((id, "is used up")));
        } else {
            let kept = BTreeSet::from_iter(grants.iter().map(|it| &it.id));
            uses.retain(|id, _| kept.contains(id));
            *uses.entry(id.clone()).or_default() += 1;
            tx.writes.put(&keys::agent_stream(ask.agent), USES, &uses);
            return Ok(Ok(Cover {
                grant: id.clone(),
                signers: grant.signers.clone(),
                until: grant.scope.until,
            }));
        }
    }
    Ok(Err(match (spent, narrow) {
        (Some((id, how)), _) => format!("The grant {id} {how}."),
        (None, Some(id)) => format!("No grant covers it: it is outside {id}."),
        (None, None) => "No grant covers it.".into(),
    }))
}

/// Whether the grant that covered a request still does, down to its signatures.
pub(crate) fn still_covers(
    tx: &Tx<'_>,
    id: &RequestId,
    statement: &Statement,
    content: &Content,
) -> Result<bool, Stop> {
    let (policy, agent, stream) =
        (tx.policy()?, &statement.requester.name, id.subject().to_string());
    let [record_key, content_key] = [keys::record(id), keys::content(id)];
    let own = [&record_key, &content_key].map(|key| (stream.clone(), key.clone()));
    tx.need(reads(agent).into_iter().chain(own))?;
    let live = of(tx, agent)?.into_iter().find(|grant| grant.id == *id);
    let record: Option<Record> = get(tx.context.view, &stream, &record_key)?;
    let terms: Option<Content> = get(tx.context.view, &stream, &content_key)?;
    let (Some(live), Some(record), Some(terms)) = (live, record, terms) else { return Ok(false) };

    let digest = record.statement.digest();
    for Endorsement { signed, .. } in &record.approvals {
        let verifier = tx.context.process.verifier(&signed.scheme)?;
        let key = policy.document.approvers.get(&signed.approver);
        let is_proved =
            key.is_some_and(|key| verifier.verify_at(&tx.active.gate, key, signed).is_ok());
        if !is_proved || (signed.vote.act, signed.vote.digest) != (Act::Approve, digest) {
            return Ok(false);
        }
    }
    let ask = Ask { agent, risk: statement.risk, approvers: statement.approvers.as_ref(), content };
    let Some(admits) = live.admits(tx, policy, &ask) else {
        return refuse(
            Reason::TargetNotReady,
            "this program cannot check a grant's condition; build pawl-gate with the feature rules",
        );
    };
    Ok(admits
        && terms.digest() == record.statement.content
        && Live::of(&record, &terms, live.epoch).as_ref() == Some(&*live)
        && live.is_in_force(tx, &tenures(tx)?)
        && live.reaches(policy, tx.subject, tx.head.era))
}

/// The agent's grants whose time is not over, if there is room for one more.
pub(crate) fn with_room(tx: &Tx<'_>, agent: &str) -> Result<Vec<Arc<Live>>, Stop> {
    let mut grants = of(tx, agent)?;
    grants.retain(|grant| tx.now < grant.scope.until);
    match grants.len() < MAX_LIVE {
        true => Ok(grants),
        false => refuse(
            Reason::TooManyOpen,
            "an agent may have 200 grants whose time is not over, used up or not; cancel one first",
        ),
    }
}

fn store(tx: &mut Tx<'_>, agent: &str, grants: &[Arc<Live>]) {
    let key = keys::granted(agent);
    let write = if grants.is_empty() {
        Write::Delete { key }
    } else {
        Write::PutListed { key, value: encode(&Vec::from_iter(grants.iter().map(Arc::as_ref))) }
    };
    tx.writes.push(GATE, write);
}

/// Puts a grant that has its quorum in force.
pub(crate) fn begin(tx: &mut Tx<'_>, record: &Record, content: &Content) -> Result<(), Stop> {
    let live = Live::of(record, content, tx.active.epoch);
    let live = live.ok_or_else(|| Fault::missing(&tx.stream, "a grant's scope"))?;
    let (agent, mut grants) = (live.scope.agent.clone(), with_room(tx, &live.scope.agent)?);
    grants.push(live.into());
    store(tx, &agent, &grants);
    Ok(())
}

/// Whether this is a grant that was made, and has been neither called off nor outlived.
pub(crate) fn is_running(tx: &Tx<'_>, statement: &Statement) -> Result<bool, Stop> {
    let Some(scope) = statement.grant.as_ref().filter(|scope| tx.now < scope.until) else {
        return Ok(false);
    };
    Ok(of(tx, &scope.agent)?.iter().any(|grant| grant.id == statement.request))
}

/// Drops all that is kept of a grant beside its request.
pub(crate) fn forget(tx: &mut Tx<'_>, statement: &Statement) -> Result<(), Stop> {
    let Some(agent) = statement.grant.as_ref().map(|scope| &scope.agent) else { return Ok(()) };
    let mut grants = of(tx, agent)?;
    grants.retain(|grant| grant.id != statement.request);
    store(tx, agent, &grants);
    Ok(())
}

/// Takes a running grant out of force.
pub(crate) fn curtail(tx: &mut Tx<'_>, statement: &Statement) -> Result<(), Stop> {
    let Some(agent) = statement.grant.as_ref().map(|scope| &scope.agent) else { return Ok(()) };
    forget(tx, statement)?;
    let mut uses = uses(tx, agent)?;
    let used = uses.remove(&statement.request).unwrap_or(0);
    // This write makes the commit fail if a use was spent meanwhile, so the count in the chain is the last.
    tx.writes.put(&keys::agent_stream(agent), USES, &uses);
    tx.events.push(Event::Curtailed { request: statement.request.clone(), uses: used });
    Ok(())
}
