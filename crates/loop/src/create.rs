//! A new loop, for one consequential stage and one exact effect.

use std::sync::Arc;

use pawl_contracts::{
    Disposition, EffectBinding, GppMode, Id, Importer, OperatingProfile, Timestamp, WorkDefinition,
    wire::check_meaning,
};

use crate::{
    Attempt,
    ErrorCode::{BindingChanged, InvalidInput},
    LoopState, Reason, Rejected, Step,
    progress::{Progress, Trail},
    state::Terms,
};

/// What a loop is created from. Like the events and commands, it has exactly the members that
/// contract 0.1.0 gives it; a later contract will have types of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Start {
    /// The work.
    pub work: WorkDefinition,
    /// The agent that does it.
    pub profile: OperatingProfile,
    /// The exact effect.
    pub binding: EffectBinding,
    /// The consequential stage that causes it.
    pub stage_id: Id,
    /// The option that the owning scope is asked about.
    pub option_id: Id,
    /// The id of the first attempt.
    pub attempt_id: Id,
    /// The host's time.
    pub now: Timestamp,
}

/// Creates a loop that is ready to begin, or that holds at once if a GPP gate is not shown to be
/// enforcing. `importer` supplies extension validators; the time is `start`'s.
///
/// It cannot know of another loop for the same effect: the host must keep effect ids unique.
///
/// # Errors
/// `invalid-input` if an artifact does not import, and `binding-changed` if the binding is not one
/// that the work and the profile allow.
pub fn create(start: &Start, importer: &Importer) -> Result<Step, Rejected> {
    let Start { work, profile, binding, now, .. } = start;
    check_meaning(importer, &work.clone().into(), Some(now))
        .map_err(InvalidInput.within("work"))?;
    check_meaning(importer, &profile.clone().into(), Some(now))
        .map_err(InvalidInput.within("profile"))?;
    check_binding(start)?;
    let doctrine = profile.doctrine().iter().find(|doctrine| doctrine.scope() == work.scope());
    let doctrine =
        doctrine.ok_or(BindingChanged.expected("a profile with doctrine for the work's scope"))?;

    let mut step = Step::to(LoopState {
        terms: Arc::new(Terms {
            stage_id: start.stage_id.clone(),
            option_id: start.option_id.clone(),
            scope: work.scope(),
            doctrine: doctrine.profile_ref().clone(),
            work_source: work.source_ref().clone(),
            profile_source: profile.source_ref().clone(),
            work_restrictions: work.restrictions().clone(),
            profile_restrictions: profile.restrictions().clone(),
            limits: work.limits().clone(),
            required_evidence: work.required_evidence().into(),
        }),
        attempt: Attempt::new(binding.clone(), start.attempt_id.clone()),
        used_attempt_ids: [start.attempt_id.clone()].into(),
        steps: 0,
        reconciliations: 0,
        observed_at: now.clone(),
        resolver: work.accountable_principal_ref().clone(),
        revoked: false,
        cancelled: false,
        progress: Progress::Ready,
        trail: Trail::default(),
    });
    let mut gates = binding.gpp_bindings().iter();
    if gates.any(|it| it.mode() != GppMode::Enforce || it.observed_at().unix_ms() > now.unix_ms()) {
        step.hold(Disposition::AwaitingInput, Reason::GppEnforcementUnproven);
    }
    Ok(step)
}

fn check_binding(Start { work, profile, binding, stage_id, .. }: &Start) -> Result<(), Rejected> {
    let stage = work.stages().iter().find(|stage| stage.id() == stage_id && stage.consequential());
    let stage = stage.ok_or(BindingChanged.expected("stageId to name a consequential stage"))?;
    let tool = binding.tool_ref();
    [
        (binding.work_ref() == work.activity(), "binding.workRef to be the work's activity"),
        (
            binding.profile_ref() == profile.composition(),
            "binding.profileRef to be the profile's composition",
        ),
        (
            binding.actor_ref() == profile.subject_ref(),
            "binding.actorRef to be the profile's subject",
        ),
        (binding.purpose() == work.purpose(), "binding.purpose to be the work's"),
        (
            stage.capability_ids().contains(tool.id()),
            "binding.toolRef among the stage's capabilities",
        ),
        (work.capabilities().contains(tool), "binding.toolRef among the work's capabilities"),
        (profile.tools().contains(tool), "binding.toolRef among the profile's tools"),
        (
            binding.gpp_bindings() == stage.gpp_bindings(),
            "binding.gppBindings to be the stage's, in order",
        ),
    ]
    .into_iter()
    .try_for_each(|(holds, expected)| BindingChanged.unless(holds, expected))
}
