//! An approver's own request: a rollback, a resolve, an adopt, a thaw or a grant.

use std::{borrow::Cow, collections::BTreeSet};

use pawl_control::{Assessment, FieldChange, Risk, Values};
use pawl_receipts::Digest;
use serde_json::json;

use super::{granting, plan::Step, vote};
use crate::{
    context::Random,
    format::keys,
    lane, lapse,
    lifecycle::{self, NewRequest},
    model::{
        Act, Content, Draft, Kind, Motion, Request, RequestId, Requester, SignedVote, Status,
        id::unknown, intent::check_rationale,
    },
    reason::Reason,
    rollback, show,
    state::{Record, State},
    transaction::{Stop, Tx, refuse},
    values,
};

/// How far ahead of the store's clock a draft may be dated, in case that clock was set back.
const CLOCK_SLACK_MS: i64 = 5_000;

/// What makes one draft of a motion differ from another.
struct Particulars<'a> {
    id: RequestId,
    nonce: &'a str,
    salt: &'a str,
    created_ms: i64,
    approver: &'a str,
    rationale: &'a str,
}

/// Words a motion, and stores nothing. If the same one is pending, that is the draft, so that a
/// second approver adds to its quorum. An adopt needs what its target was `observed` to hold.
pub fn draft<'a>(
    motion: &'a Motion,
    approver: &'a str,
    rationale: &'a str,
    observed: Option<&'a Values>,
    random: &'a Random,
) -> Step<'a, Draft> {
    Step::on(Cow::Owned(motion.subject()), move |tx| {
        let particulars = Particulars {
            id: RequestId::new(tx.subject.clone(), tx.now_ms(), random.id, 0),
            nonce: &random.nonce,
            salt: &random.salt,
            created_ms: tx.now_ms(),
            approver,
            rationale,
        };
        let draft = word(tx, motion, particulars, observed)?;
        let Some(id) = tx.get::<RequestId>(&open_key(&draft))? else { return Ok(draft) };
        let open = show::request(tx, &lapse::current(tx, &id)?)?;
        Ok(open.draft().filter(|_| open.status == Status::Pending).unwrap_or(draft))
    })
}

/// Makes a draft a request, with the approval of whoever asks as its first.
pub fn submit<'a>(
    draft: &'a Draft,
    signed: &'a SignedVote,
    observed: Option<&'a Values>,
) -> Step<'a, Request> {
    let id = &draft.statement.request;
    Step::about(id, move |tx| {
        if signed.vote.act != Act::Approve {
            return refuse(Reason::InvalidInput, "a draft is submitted with an approval");
        }
        if tx.get::<Record>(&keys::record(id))?.is_some() {
            return vote::cast(tx, lapse::current(tx, id)?, tx.content(id)?, signed, observed);
        }
        require_fresh(tx, draft, &signed.approver, observed)?;
        let (mut record, _) = lifecycle::admit(tx, draft, None);
        let key = open_key(draft);
        if tx.get::<RequestId>(&key)?.is_none() {
            lifecycle::list_as_open(tx, &mut record, key);
        }
        lifecycle::move_to(tx, &mut record, State::Pending);
        vote::cast(tx, record, Some(draft.content.clone()), signed, observed)
    })
    .reading([keys::content(id)])
    .writing(draft.statement.kind.as_str())
}

/// The draft came from outside: it counts only if the gate would word it just so now.
fn require_fresh(
    tx: &Tx<'_>,
    draft: &Draft,
    approver: &str,
    observed: Option<&Values>,
) -> Result<(), Stop> {
    let Draft { statement, content } = draft;
    let created_ms = statement.created_at.unix_ms();
    let is_random = |text: &str| text.len() == 32 && text.bytes().all(|b| b.is_ascii_hexdigit());
    let is_plausible = statement.request.unix_ms() == created_ms
        && created_ms <= tx.now_ms() + CLOCK_SLACK_MS
        // One from before a restore may have been carried out and forgotten.
        && tx.active.restored.is_none_or(|restored| restored.at <= statement.created_at)
        && is_random(&statement.nonce)
        && is_random(&content.salt);
    let particulars = Particulars {
        id: statement.request.clone(),
        nonce: &statement.nonce,
        salt: &content.salt,
        created_ms,
        approver,
        rationale: &content.rationale,
    };
    if !is_plausible || word(tx, &Motion::of(draft)?, particulars, observed)? != *draft {
        let message = "things have changed since this was drawn up; look again, and sign afresh";
        return refuse(Reason::Stale, message);
    }
    if tx.now >= statement.expires_at {
        return refuse(
            Reason::Expired,
            "this was drawn up too long ago; look again, and sign afresh",
        );
    }
    Ok(())
}

fn word(
    tx: &Tx<'_>,
    motion: &Motion,
    particulars: Particulars<'_>,
    observed: Option<&Values>,
) -> Result<Draft, Stop> {
    let Particulars { id, nonce, salt, created_ms, approver, rationale } = particulars;
    check_rationale(rationale)?;
    if !tx.policy()?.document.approvers.contains_key(approver) {
        return refuse(Reason::NotAnApprover, "the active policy has no approver of that name");
    }
    let mut content = Content::new(salt.into(), rationale);
    let mut granted = None;
    let (kind, about, assessment) = match motion {
        Motion::Grant(wish) => {
            content.condition.clone_from(&wish.when);
            let risk = granted.insert(granting::terms(tx, wish, created_ms)?).risk;
            (
                Kind::Grant,
                None,
                Assessment::allow(risk, "A grant has the highest risk that it covers."),
            )
        }
        Motion::Rollback { request } => {
            (Kind::Rollback, Some(request), rollback(tx, request, &mut content)?)
        }
        Motion::Resolve { request, happened } => {
            content.happened = Some(*happened);
            (Kind::Resolve, Some(request), resolve(tx, request, rationale)?)
        }
        Motion::Adopt { .. } => {
            content.changes = adopt(tx, observed)?;
            let reason = "The target holds this already, so no rule stops it.";
            (Kind::Adopt, None, Assessment::allow(Risk::High, reason))
        }
        Motion::Thaw {} if tx.active.frozen => (
            Kind::Thaw,
            None,
            Assessment::allow(Risk::High, "Every approved effect would be sent."),
        ),
        Motion::Thaw {} => return refuse(Reason::NotFrozen, "the gate is not frozen"),
    };
    let overruled = denial(tx, &content.changes);
    let assessment = overruled.iter().fold(assessment, |assessment, denial| {
        let reasons = Vec::from_iter(denial.reasons()).join(" ");
        let code = denial.code();
        assessment
            .with_reason(format!("The rule {code} would deny this to an agent: {reasons:.400}"))
    });
    let new = NewRequest {
        id,
        nonce: nonce.into(),
        created_ms,
        kind,
        about: about.cloned(),
        requester: &Requester { name: approver.into(), verified: true },
        assessment: &assessment,
        needs_person: true,
        approvers: named_approvers(tx, about, &content.changes, created_ms, assessment.risk())?,
        baseline: lapse::baseline(tx, kind, about)?.unwrap_or_default(),
    };
    let mut draft = lifecycle::draft(tx, new, content)?;
    granted.into_iter().for_each(|terms| terms.apply_to(&mut draft.statement));
    if let Some(denial) = overruled {
        draft.statement.code = denial.code().into();
    }
    Ok(draft)
}

/// Those whom rules name for these changes, or else named for the request that it is about, while
/// enough of them are left.
fn named_approvers(
    tx: &Tx<'_>,
    about: Option<&RequestId>,
    changes: &[FieldChange],
    created_ms: i64,
    risk: Risk,
) -> Result<Option<BTreeSet<String>>, Stop> {
    let judge = tx.policy()?.judge(tx.subject);
    let ruled =
        judge.and_then(|it| (it.judge)(changes, &values::desired(tx), created_ms).approvers);
    let inherited =
        about.map(|id| tx.stored(id)).transpose()?.and_then(|it| it.statement.approvers);
    let Some(mut names) = ruled.or(inherited) else { return Ok(None) };
    let policy = tx.policy()?;
    names.retain(|name| policy.may_approve(name, tx.subject));
    Ok((names.len() >= policy.quorum(tx.subject, risk).max(1) as usize).then_some(names))
}

/// What the rules have against these changes. Approvers may overrule that, but not unawares.
fn denial(tx: &Tx<'_>, changes: &[FieldChange]) -> Option<Assessment> {
    let adapter = values::adapter(tx)?;
    let after = values::desired(tx).with_changes(changes);
    let verdict = |it: &FieldChange| {
        let others = after.clone().with(it.field.clone(), it.before.clone());
        adapter.assess(&it.field, &it.before, &it.after, &others).ok()
    };
    changes.iter().filter_map(verdict).find(|verdict| !verdict.allowed())
}

fn rollback(tx: &Tx<'_>, id: &RequestId, content: &mut Content) -> Result<Assessment, Stop> {
    let record = lapse::current(tx, id)?;
    rollback::require_reversible(&record)?;
    lane::require_free(tx, None)?;
    let done = tx.content(id)?.map(|content| content.changes).unwrap_or_default();
    content.changes = done.iter().map(FieldChange::reversed).collect();
    rollback::assess(tx, &record, &content.changes)
}

fn resolve(tx: &Tx<'_>, id: &RequestId, rationale: &str) -> Result<Assessment, Stop> {
    let effect = lapse::current(tx, id)?;
    if effect.status() != Status::Unknown {
        let message =
            format!("{id} is {}; only an unknown outcome can be resolved", effect.status());
        return refuse(Reason::NotUnknown, message);
    }
    if rationale.trim().is_empty() {
        return refuse(Reason::InvalidInput, "a resolve must say how you know");
    }
    Ok(Assessment::allow(effect.statement.risk, "A resolve has the risk of its effect."))
}

fn adopt(tx: &Tx<'_>, observed: Option<&Values>) -> Result<Vec<FieldChange>, Stop> {
    let adapter = tx.policy()?.adapter(tx.subject).ok_or_else(|| unknown(tx.subject))?;
    let Some(observed) = observed else {
        let message =
            "this scenario has no target that can be observed, so there is nothing to adopt";
        return refuse(Reason::Unobservable, message);
    };
    lane::require_free(tx, None)?;
    let drift = values::drift(&values::desired(tx), observed);
    for FieldChange { field, after, .. } in &drift {
        if let Some(Err(misfit)) = adapter.field(field).map(|field| field.check(after)) {
            let message = format!(
                "the target holds {field} = {after:.80}, but {misfit}; mend the target, or widen the field"
            );
            return refuse(misfit.code().into(), message);
        }
    }
    if drift.is_empty() {
        return refuse(
            Reason::NoEffect,
            "the target holds no value that differs from the desired one",
        );
    }
    Ok(drift)
}

fn open_key(Draft { statement, content }: &Draft) -> String {
    let thing = match &statement.grant {
        Some(it) => {
            let length_ms = it.until.unix_ms() - statement.created_at.unix_ms();
            json!([it.agent, it.subjects, it.uses, length_ms, statement.risk, content.condition])
        }
        None => json!([statement.kind, statement.about, content.happened, content.changes]),
    };
    format!("{}{}", keys::open_prefix(None), Digest::of_json(&thing))
}
