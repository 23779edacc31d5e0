//! An effect's reference loop, and the artifacts that it takes. All are derived from the statement.
//!
//! The loop must permit each attempt. It is told of everything else too, but its holds are final
//! and its budgets small, so a loop that will not listen never stops the gate from taking evidence.

use std::sync::Arc;

use pawl_contracts::{
    Decision, Disposition, Doctrine, EffectBinding, EffectReceipt, Id, Importer, Limits,
    Observation, OperatingProfile, Reference, Restrictions, Scope, Stage, Timestamp,
    WorkDefinition,
};
use pawl_control::Cause;
use pawl_loop::{Command, EventKind, LoopState, Start, advance, create};
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};

use crate::{fault::Fault, model::Statement};

const ATTEMPTS: u32 = 64;
const STAGE: &str = "effect";
const OPTION: &str = "send";

/// A statement, and its digest.
#[derive(Clone, Copy)]
pub(crate) struct Signed<'a> {
    pub(crate) statement: &'a Statement,
    pub(crate) digest: Digest,
}

/// Cheap to clone, so that it can pass from one state of a request to the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Workflow(Arc<LoopState>);

impl Workflow {
    /// The loop of a request that has authority on this `ground`, at `awaiting-reservation`, and its decision.
    pub(crate) fn start(
        signed: Signed<'_>,
        ground: &str,
        now_ms: i64,
    ) -> Result<(Self, Decision), Fault> {
        let start = || -> Result<_, Cause> {
            let parts = Parts::of(signed)?;
            let start = parts.start(Timestamp::from_unix_ms(now_ms)?)?;
            let mut workflow = Self(Arc::new(create(&start, &Importer::new())?.next));
            let decision = parts.decision(&workflow.0, ground)?;
            workflow.tell(now_ms, EventKind::Begin)?;
            workflow.tell(now_ms, EventKind::Decision(decision.clone()))?;
            workflow.authorize(signed, now_ms)?;
            Ok((workflow, decision))
        };
        start().map_err(|cause| Fault::Loop(cause.to_string()))
    }

    /// The loop with the attempt reserved, if it permits sending that. It does so once.
    pub(crate) fn reserve(mut self, now_ms: i64) -> Option<Self> {
        let claim = Reference::new("claim", self.0.attempt().id()).ok()?;
        let commands = self.tell(now_ms, EventKind::reserved(claim)).ok()?;
        matches!(commands[..], [Command::MediatedDispatch { .. }]).then_some(self)
    }

    /// The loop at another attempt, if it permits one after one that is known not to have happened.
    pub(crate) fn retry(mut self, signed: Signed<'_>, now_ms: i64) -> Option<Self> {
        let next_attempt_id = attempt_id(self.0.attempts() + 1).ok()?;
        self.tell(now_ms, EventKind::Retry { next_attempt_id }).ok()?;
        self.authorize(signed, now_ms).ok()?;
        Some(self)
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

    fn authorize(&mut self, signed: Signed<'_>, now_ms: i64) -> Result<(), Cause> {
        let expires_at = signed.statement.expires_at.as_str().parse()?;
        match self.tell(now_ms, EventKind::authorized(authorization(signed)?, expires_at))?[..] {
            [Command::ReserveEffect { .. }] => Ok(()),
            _ => Err("the authorization does not hold".into()),
        }
    }

    fn tell(&mut self, now_ms: i64, kind: EventKind) -> Result<Vec<Command>, Cause> {
        let step =
            advance(&self.0, self.0.event(Timestamp::from_unix_ms(self.clamp(now_ms))?, kind))?;
        self.0 = Arc::new(step.next);
        Ok(step.commands)
    }
}

/// The effect receipt for what was learnt about `attempt`, from the target or else from `resolve`.
pub(crate) fn receipt(
    signed: Signed<'_>,
    attempt: u32,
    moments: usize,
    observation: Observation,
    resolve: Option<Signed<'_>>,
    now_ms: i64,
) -> Result<EffectReceipt, Fault> {
    let build = || -> Result<_, Cause> {
        let parts = Parts::of(signed)?;
        let evidence = match resolve {
            Some(resolve) => cite(resolve.statement.request.to_string(), resolve.digest)?,
            None => Reference::new("executor", attempt.to_string())?,
        };
        // An attempt can have several receipts, told apart by how many `moments` came before.
        let id = format!("{}/{attempt}/{}/{observation}", signed.statement.request, moments);
        Ok(EffectReceipt::builder()
            .source_ref(Reference::new(&id, "1")?)
            .id(id)
            .restrictions(&parts.restrictions)
            .decision_ref(&parts.decision)
            .authorization_ref(authorization(signed)?)
            .binding(&parts.binding)
            .attempt_id(attempt_id(attempt)?)
            .observation(observation)
            .recorded_at(Timestamp::from_unix_ms(now_ms)?)
            .evidence((observation != Observation::Unknown).then_some(evidence))
            .build()?)
    };
    build().map_err(|cause| Fault::Loop(cause.to_string()))
}

fn attempt_id(attempt: u32) -> Result<Id, Cause> {
    Ok(attempt.to_string().parse()?)
}

fn cite(id: impl AsRef<str>, digest: Digest) -> Result<Reference, Cause> {
    Ok(Reference::new(id, "1")?.with_digest(format!("sha256:{digest}"))?)
}

/// The approvals are the authorization, and the statement is what they signed.
fn authorization(signed: Signed<'_>) -> Result<Reference, Cause> {
    cite("statement", signed.digest)
}

/// What a request's artifacts have in common.
struct Parts<'a> {
    signed: Signed<'a>,
    gate: Reference,
    decision: Reference,
    restrictions: Restrictions,
    binding: EffectBinding,
}

impl<'a> Parts<'a> {
    fn of(signed: Signed<'a>) -> Result<Self, Cause> {
        let Statement { gate, request, requester, kind, era, .. } = signed.statement;
        let (subject, era) = (request.subject().to_string(), era.to_string());
        let named = |id: &str| Reference::new(id, "1");
        let restrictions = Restrictions::builder()
            .classification_ref(named("internal")?)
            .access_policy_ref(named("approvers")?)
            .retention_policy_ref(named("retention")?)
            .destination_policy_ref(named("export")?)
            .expires_at(signed.statement.retain_until.as_str())
            .build()?;
        let (gate, tool) = (named(gate)?, Reference::new(&subject, &era)?);
        let binding = EffectBinding::builder()
            .effect_id(request.to_string())
            .actor_ref(named(&requester.name)?)
            .tool_ref(&tool)
            // The generation digests the target, which so needs no other name.
            .target_ref(&tool)
            .account_ref(&gate)
            .argument_digest(format!("sha256:{}", signed.statement.content))
            .canonicalization("RFC8785")
            .purpose(kind.as_str())
            .work_ref(&tool)
            .profile_ref(named(&requester.name)?)
            .policy_generation(signed.statement.generation.to_string())
            .build()?;
        Ok(Self {
            signed,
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

    fn decision(&self, state: &LoopState, ground: &str) -> Result<Decision, Cause> {
        let statement = self.signed.statement;
        Ok(state
            .draft_decision()
            .id(self.decision.id())
            .source_ref(&self.decision)
            .restrictions(&self.restrictions)
            .eligible_option_ids([OPTION])
            .selected_option_id(OPTION)
            .constraints_satisfied(true)
            .disposition(Disposition::Proceed)
            .reason_codes([statement.code.as_str(), ground])
            .evidence([authorization(self.signed)?])
            .build()?)
    }
}
