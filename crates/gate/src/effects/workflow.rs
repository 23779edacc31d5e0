//! An effect's reference loop, and the artifacts that it takes. All are derived from the statement.
//!
//! The loop must permit each attempt. It is told of everything else too, but its holds are final
//! and its budgets small, so a loop that will not listen never stops the gate from taking evidence.

use pawl_contracts::{
    Decision, Disposition, Doctrine, EffectBinding, EffectReceipt, Id, Importer, Limits,
    Observation, OperatingProfile, Reference, Restrictions, Scope, Stage, Timestamp,
    WorkDefinition,
};
use pawl_control::Cause;
use pawl_loop::{Command, EventKind, LoopState, Start, advance, create};
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};

use super::records::Record;
use crate::{Error, Statement};

const ATTEMPTS: u32 = 64;
const STAGE: &str = "effect";
const OPTION: &str = "send";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Workflow(LoopState);

impl Workflow {
    /// The loop of a request that has its quorum, at `awaiting-reservation`, and its decision.
    pub(crate) fn start(record: &Record, now_ms: i64) -> Result<(Self, Decision), Error> {
        let start = || -> Result<_, Cause> {
            let parts = Parts::of(record)?;
            let mut workflow = Self(
                create(&parts.start(Timestamp::from_unix_ms(now_ms)?)?, &Importer::new())?.next,
            );
            let decision = parts.decision(&workflow.0)?;
            workflow.tell(now_ms, EventKind::Begin)?;
            workflow.tell(now_ms, EventKind::Decision(decision.clone()))?;
            workflow.authorize(record, now_ms)?;
            Ok((workflow, decision))
        };
        start().map_err(|cause| Error::Loop(cause.to_string()))
    }

    /// Whether the loop permits sending the attempt. It does so once.
    pub(crate) fn reserve(&mut self, now_ms: i64) -> bool {
        let reserve = |this: &mut Self| -> Result<_, Cause> {
            let claim = Reference::new("claim", this.0.attempt().id())?;
            this.tell(now_ms, EventKind::reserved(claim))
        };
        matches!(reserve(self).as_deref(), Ok([Command::MediatedDispatch { .. }]))
    }

    /// Whether the loop permits another attempt, after one that is known not to have happened.
    pub(crate) fn retry(&mut self, record: &Record, now_ms: i64) -> bool {
        let retry = |this: &mut Self| -> Result<_, Cause> {
            this.tell(
                now_ms,
                EventKind::Retry { next_attempt_id: attempt_id(this.0.attempts() + 1)? },
            )?;
            this.authorize(record, now_ms)
        };
        retry(self).is_ok()
    }

    pub(crate) fn attempts_left(&self) -> u32 {
        self.0.limits().attempts().saturating_sub(self.0.attempts())
    }

    pub(crate) fn recover(&mut self, now_ms: i64) {
        drop(self.tell(now_ms, EventKind::Recover));
    }

    pub(crate) fn cancel(&mut self, now_ms: i64) {
        drop(self.tell(now_ms, EventKind::Cancel));
    }

    pub(crate) fn observe(&mut self, receipt: &EffectReceipt, now_ms: i64) {
        drop(self.tell(now_ms, EventKind::Observation(receipt.clone())));
    }

    /// The store's clock may jump back; the loop's may not.
    pub(crate) fn clamp(&self, now_ms: i64) -> i64 {
        now_ms.max(self.0.observed_at().unix_ms())
    }

    fn authorize(&mut self, record: &Record, now_ms: i64) -> Result<(), Cause> {
        let expires_at = record.statement.expires_at.as_str().parse()?;
        match self.tell(now_ms, EventKind::authorized(authorization(record)?, expires_at))?[..] {
            [Command::ReserveEffect { .. }] => Ok(()),
            _ => Err("the authorization does not hold".into()),
        }
    }

    fn tell(&mut self, now_ms: i64, kind: EventKind) -> Result<Vec<Command>, Cause> {
        let step =
            advance(&self.0, self.0.event(Timestamp::from_unix_ms(self.clamp(now_ms))?, kind))?;
        self.0 = step.next;
        Ok(step.commands)
    }
}

/// The effect receipt for what was learnt about `attempt`, from the target or else from `resolve`.
pub(crate) fn receipt(
    record: &Record,
    attempt: u32,
    observation: Observation,
    resolve: Option<&Record>,
    now_ms: i64,
) -> Result<EffectReceipt, Error> {
    let build = || -> Result<_, Cause> {
        let parts = Parts::of(record)?;
        let evidence = match resolve {
            Some(resolve) => cite(resolve.id().to_string(), resolve.digest)?,
            None => Reference::new("executor", attempt.to_string())?,
        };
        // An attempt can have several receipts, told apart by how much came before.
        let id = format!("{}/{attempt}/{}/{observation}", record.id(), record.timeline.len());
        Ok(EffectReceipt::builder()
            .source_ref(Reference::new(&id, "1")?)
            .id(id)
            .restrictions(&parts.restrictions)
            .decision_ref(&parts.decision)
            .authorization_ref(authorization(record)?)
            .binding(&parts.binding)
            .attempt_id(attempt_id(attempt)?)
            .observation(observation)
            .recorded_at(Timestamp::from_unix_ms(now_ms)?)
            .evidence((observation != Observation::Unknown).then_some(evidence))
            .build()?)
    };
    build().map_err(|cause| Error::Loop(cause.to_string()))
}

fn attempt_id(attempt: u32) -> Result<Id, Cause> {
    Ok(attempt.to_string().parse()?)
}

fn cite(id: impl AsRef<str>, digest: Digest) -> Result<Reference, Cause> {
    Ok(Reference::new(id, "1")?.with_digest(format!("sha256:{digest}"))?)
}

/// The approvals are the authorization, and the statement is what they signed.
fn authorization(record: &Record) -> Result<Reference, Cause> {
    cite("statement", record.digest)
}

/// What a request's artifacts have in common.
struct Parts<'a> {
    record: &'a Record,
    gate: Reference,
    decision: Reference,
    restrictions: Restrictions,
    binding: EffectBinding,
}

impl<'a> Parts<'a> {
    fn of(record: &'a Record) -> Result<Self, Cause> {
        let Statement { gate, request, requester, kind, era, .. } = &record.statement;
        let (subject, era) = (request.subject().to_string(), era.to_string());
        let named = |id: &str| Reference::new(id, "1");
        let restrictions = Restrictions::builder()
            .classification_ref(named("internal")?)
            .access_policy_ref(named("approvers")?)
            .retention_policy_ref(named("retention")?)
            .destination_policy_ref(named("export")?)
            .expires_at(record.statement.retain_until.as_str())
            .build()?;
        let (gate, tool) = (named(gate)?, Reference::new(&subject, &era)?);
        let binding = EffectBinding::builder()
            .effect_id(request.to_string())
            .actor_ref(named(&requester.name)?)
            .tool_ref(&tool)
            // The generation digests the target, which so needs no other name.
            .target_ref(&tool)
            .account_ref(&gate)
            .argument_digest(format!("sha256:{}", record.statement.content))
            .canonicalization("RFC8785")
            .purpose(kind.as_str())
            .work_ref(&tool)
            .profile_ref(named(&requester.name)?)
            .policy_generation(record.statement.generation.to_string())
            .build()?;
        Ok(Self {
            record,
            gate,
            decision: named(&format!("{request}/decision"))?,
            restrictions,
            binding,
        })
    }

    fn start(&self, now: Timestamp) -> Result<Start, Cause> {
        let Self { gate, restrictions, binding, .. } = self;
        let (tool, actor) = (binding.tool_ref(), binding.actor_ref());
        let stage =
            Stage::builder().id(STAGE).consequential(true).capability_ids([tool.id()]).build()?;
        let work = WorkDefinition::builder()
            .id(tool.id())
            .source_ref(tool)
            .restrictions(restrictions)
            .activity(tool)
            .purpose(binding.purpose())
            .scope(Scope::Wwwd)
            .accountable_principal_ref(gate)
            .gpp(false)
            .capabilities([tool])
            .stages([stage])
            // Each attempt may be cancelled, recovered and reported unknown before it is settled.
            .limits(Limits::new(10 * ATTEMPTS, ATTEMPTS, Limits::MAX_RECONCILIATIONS)?)
            .stop_conditions(["It is cancelled, revoked, stale or expired."])
            .review_conditions(["Its outcome is unknown."])
            .build()?;
        // The gate trusts nothing about an agent, so it claims to know nothing.
        let undisclosed = Reference::new("undisclosed", "1")?;
        let profile = OperatingProfile::builder()
            .id(actor.id())
            .source_ref(actor)
            .restrictions(restrictions)
            .subject_ref(actor)
            .principal_ref(gate)
            .composition(actor)
            .instructions([&undisclosed])
            .models([&undisclosed])
            .tools([tool])
            .doctrine([Doctrine::new(Scope::Wwwd, tool.clone())])
            .build()?;
        Ok(Start {
            work,
            profile,
            binding: binding.clone(),
            stage_id: STAGE.parse()?,
            option_id: OPTION.parse()?,
            attempt_id: attempt_id(1)?,
            now,
        })
    }

    fn decision(&self, state: &LoopState) -> Result<Decision, Cause> {
        let statement = &self.record.statement;
        Ok(state
            .draft_decision()
            .id(self.decision.id())
            .source_ref(&self.decision)
            .restrictions(&self.restrictions)
            .eligible_option_ids([OPTION])
            .selected_option_id(OPTION)
            .constraints_satisfied(true)
            .disposition(Disposition::Proceed)
            .reason_codes([
                statement.code.as_str(),
                if statement.quorum == 0 { "standing-approval" } else { "quorum-reached" },
            ])
            .evidence([authorization(self.record)?])
            .build()?)
    }
}
