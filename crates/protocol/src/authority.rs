//! Whose word counts, and why an effect may be sent.

use std::collections::BTreeSet;

use pawl_control::Risk;

use crate::{
    grant,
    model::{Act, Content, Request, SignedVote, Statement, Status, Subject},
    policy::{Document, Policy},
    reason::Reason,
    refusal::{Answer, clip},
    state::{Endorsement, Record},
    transaction::{Stop, Tx, refuse},
};

const MAX_REASON: usize = 500;
const MAX_PROOF: usize = 16 << 10;

/// Why an effect may be sent. Only [`find`] gives one, and neither applying nor claiming can do without.
pub(crate) struct Authority(Ground);

enum Ground {
    /// The policy asks for nobody.
    Standing,
    /// Enough approvers have signed.
    Votes,
    /// They have signed a grant that covers it.
    Grant,
}

/// Why an effect may not be sent.
pub(crate) enum Lack {
    /// What is stored is not what was signed.
    Content,
    /// Too few approvals count.
    Approvals,
    /// Its grant no longer covers it.
    Grant,
}

/// How far stored proofs are trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proofs {
    /// Each was verified when it was cast.
    AsStored,
    /// Each is verified again. A process that lacks a verifier refuses, and leaves it to another.
    Anew,
}

impl Authority {
    /// Its code in the effect's decision artifact.
    pub(crate) fn code(&self) -> &'static str {
        match self.0 {
            Ground::Standing => "standing-approval",
            Ground::Votes => "quorum-reached",
            Ground::Grant => "covered-by-grant",
        }
    }
}

/// Why the request may take effect under today's policy, or what it lacks. A proposal, each
/// approval and each claim ask this.
pub(crate) fn find(
    tx: &Tx<'_>,
    record: &Record,
    content: Option<&Content>,
    proofs: Proofs,
) -> Result<Result<Authority, Lack>, Stop> {
    let Record { statement, digest, .. } = record;
    let ground = match (&record.cover, content) {
        (None, _) => by_votes(tx, record, proofs)?.ok_or(Lack::Approvals),
        (Some(_), None) => Err(Lack::Content),
        // It was found to cover the request in this very step.
        (Some(_), Some(_)) if proofs == Proofs::AsStored => Ok(Ground::Grant),
        (Some(cover), Some(content)) => grant::still_covers(tx, &cover.grant, statement, content)?
            .then_some(Ground::Grant)
            .ok_or(Lack::Grant),
    };
    let is_whole =
        || statement.digest() == *digest && content.map(Content::digest) == Some(statement.content);
    Ok(ground
        .and_then(|ground| if is_whole() { Ok(Authority(ground)) } else { Err(Lack::Content) }))
}

fn by_votes(tx: &Tx<'_>, record: &Record, proofs: Proofs) -> Result<Option<Ground>, Stop> {
    let policy = tx.policy()?;
    let Record { statement, digest, .. } = record;
    let mut approvers = BTreeSet::new();
    for Endorsement { signed, key } in standing(&policy.document, record) {
        let is_for_this = signed.vote.act == Act::Approve && signed.vote.digest == *digest;
        let is_proved = proofs == Proofs::AsStored || {
            let verifier = tx.context.process.verifier(&signed.scheme)?;
            verifier.verify_at(&tx.active.gate, key, signed).is_ok()
        };
        if is_for_this && is_proved && !record.revoked.contains(&signed.approver) {
            approvers.insert(&signed.approver);
        }
    }
    let by_policy = match &statement.grant {
        Some(scope) => grant_quorum(policy, scope.subjects.keys(), statement.risk),
        None => policy.quorum(tx.subject, statement.risk),
    };
    Ok(match statement.quorum.max(by_policy) as usize {
        0 => Some(Ground::Standing),
        quorum => (approvers.len() >= quorum).then_some(Ground::Votes),
    })
}

/// A grant takes the highest quorum that its risk has among its subjects, and at least one.
pub(crate) fn grant_quorum<'a>(
    policy: &Policy,
    subjects: impl Iterator<Item = &'a Subject>,
    risk: Risk,
) -> u32 {
    subjects.map(|subject| policy.quorum(subject, risk)).fold(1, u32::max)
}

/// The approvals whose approver still counts for this subject, with the same key.
pub(crate) fn standing<'r>(
    document: &'r Document,
    record: &'r Record,
) -> impl Iterator<Item = &'r Endorsement> {
    let counts = |it: &&Endorsement| {
        key_for(document, &record.statement, &it.signed.approver) == Some(&it.key)
    };
    record.approvals.iter().filter(counts)
}

/// The key of `approver`, if they count for this request.
fn key_for<'d>(document: &'d Document, statement: &Statement, approver: &str) -> Option<&'d str> {
    let is_named = statement.approvers.as_ref().is_none_or(|named| named.contains(approver));
    document.key_for(statement.request.subject(), approver).filter(|_| is_named)
}

/// Whether revocations have left fewer approvers who could count than its quorum.
pub(crate) fn is_out_of_reach(tx: &Tx<'_>, record: &Record) -> Result<bool, Stop> {
    if record.revoked.is_empty() {
        return Ok(false);
    }
    let document = tx.document()?;
    let could_count = |name: &&String| {
        may_approve(&document, &record.statement, name, false, record.revoked.contains(name))
            .is_ok()
    };
    Ok(document.approvers.keys().filter(could_count).count() < record.statement.quorum as usize)
}

/// Checks that the vote is by one of today's approvers, and gives their key. Only an approval
/// needs this process to hold the active policy: whatever stops something needs only the store.
pub(crate) fn authenticate(tx: &Tx<'_>, signed: &SignedVote) -> Result<String, Stop> {
    let SignedVote { vote, approver, scheme, proof } = signed;
    if vote.act == Act::Approve {
        tx.policy()?;
    }
    let is_long = |reason: &String| reason.chars().nth(MAX_REASON).is_some();
    if vote.reason.as_ref().is_some_and(is_long) || proof.len() > MAX_PROOF {
        let message = "a vote's reason has at most 500 characters, and its proof at most 16 kB";
        return refuse(Reason::InputTooLong, message);
    }
    let document = tx.document()?;
    let Some(key) = document.approvers.get(approver) else {
        let message = format!("the active policy has no approver {approver:?}");
        return refuse(Reason::NotAnApprover, clip(&message));
    };
    if let Err(cause) = tx.context.process.verifier(scheme)?.admit(&tx.active.gate, key, signed) {
        let message = format!("the proof is not {approver}'s for this vote: {cause}");
        return refuse(Reason::BadProof, clip(&message));
    }
    Ok(key.clone())
}

/// Refuses unless `approver` decides requests about the statement's subject.
pub(crate) fn may_decide(document: &Document, statement: &Statement, approver: &str) -> Answer<()> {
    let subject = statement.request.subject();
    if key_for(document, statement, approver).is_some() {
        return Ok(());
    }
    let allowed =
        document.approvers.keys().filter(|name| key_for(document, statement, name).is_some());
    let names = Vec::from_iter(allowed.map(String::as_str)).join(", ");
    let what =
        if statement.approvers.is_some() { "this request".into() } else { subject.to_string() };
    let message = format!("{approver} does not decide for {what}; ask one of {names}");
    Err(Reason::NotAllowed.because(clip(&message)))
}

/// Refuses unless one more approval, of `approver`'s, would count.
pub(crate) fn may_approve(
    document: &Document,
    statement: &Statement,
    approver: &str,
    has_approved: bool,
    has_revoked: bool,
) -> Answer<()> {
    may_decide(document, statement, approver)?;
    let (reason, why) = if statement.agent() == Some(approver) {
        (
            Reason::OwnRequest,
            "is the agent that asks, and an agent never counts; ask another approver",
        )
    } else if has_revoked {
        (
            Reason::Revoked,
            "has revoked their approval of this request, for good; it must be asked for again",
        )
    } else if has_approved {
        (Reason::AlreadyApproved, "has already approved it; it waits for other approvers")
    } else {
        return Ok(());
    };
    Err(reason.because(format!("{approver} {why}")))
}

impl Request {
    /// Whether it is pending, and an approval of `approver`'s would count under `policy`.
    pub fn awaits(&self, approver: &str, policy: &Policy) -> bool {
        let has_approved = self.approvals.iter().any(|name| name == approver);
        let mut own_acts = self.timeline.iter().filter(|it| it.by.as_deref() == Some(approver));
        let has_revoked = own_acts.any(|it| it.what == Act::Revoke.as_str());
        let document = &policy.document;
        self.status == Status::Pending
            && may_approve(document, &self.statement, approver, has_approved, has_revoked).is_ok()
    }
}
