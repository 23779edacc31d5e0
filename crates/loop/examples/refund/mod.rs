// The artifacts of one sample effect, a refund, shared by the examples and the tests.

use pawl_contracts::{
    Decision, Disposition, Doctrine, EffectBinding, EffectReceipt, GppBinding, GppMode, Id,
    ImportError, Limits, Observation, OperatingProfile, Reference, Restrictions, Scope, Stage,
    Timestamp, WorkDefinition,
};
use pawl_loop::{LoopState, Start};

const PURPOSE: &str = "Refund an order";

/// The first version of `id`.
pub fn v1(id: &str) -> Result<Reference, ImportError> {
    Reference::new(id, "1")
}

/// A time in the sample's one hour. Its restrictions expire at minute 60.
pub fn minute(minute: i64) -> Result<Timestamp, ImportError> {
    const START_MS: i64 = 1_893_456_000_000;
    Timestamp::from_unix_ms(START_MS + minute * 60_000)
}

fn restrictions() -> Result<Restrictions, ImportError> {
    Restrictions::builder()
        .classification_ref(v1("internal")?)
        .access_policy_ref(v1("staff")?)
        .retention_policy_ref(v1("seven-years")?)
        .destination_policy_ref(v1("eu")?)
        .expires_at(minute(60)?)
        .build()
}

/// A support agent is to refund order 81, at minute 0.
pub fn start(limits: Limits) -> Result<Start, ImportError> {
    let (activity, tool) = (v1("refund")?, v1("pay.refund")?);
    let gate = GppBinding::builder()
        .binding_ref(v1("gate")?)
        .shape_ref(&activity)
        .stage_id("pay")
        .scope(Scope::Wwwd)
        .gate_decision_ref(v1("gate-open")?)
        .mode(GppMode::Enforce)
        .observed_at(minute(0)?)
        .build()?;
    let stage = Stage::builder().id("pay").consequential(true).capability_ids([tool.id()]);
    let work = WorkDefinition::builder()
        .id("refund-work")
        .source_ref(v1("works/refund")?)
        .restrictions(restrictions()?)
        .activity(&activity)
        .purpose(PURPOSE)
        .scope(Scope::Wwwd)
        .accountable_principal_ref(v1("finance")?)
        .gpp(true)
        .capabilities([&tool])
        .stages([stage.gpp_bindings([&gate]).build()?])
        .required_evidence([v1("order-81")?])
        .limits(limits)
        .stop_conditions(["The order is disputed"])
        .review_conditions(["The refund is over budget"])
        .build()?;
    let profile = OperatingProfile::builder()
        .id("support-profile")
        .source_ref(v1("profiles/support")?)
        .restrictions(restrictions()?)
        .subject_ref(v1("support-agent")?)
        .principal_ref(v1("finance")?)
        .composition(v1("support")?)
        .instructions([v1("prompt")?])
        .models([v1("model")?])
        .tools([&tool])
        .doctrine([Doctrine::new(Scope::Wwwd, v1("refund-rules")?)])
        .build()?;
    let binding = EffectBinding::builder()
        .effect_id("refund-81")
        .actor_ref(profile.subject_ref())
        .tool_ref(tool)
        .target_ref(v1("order-81")?)
        .account_ref(v1("shop")?)
        // Of `{}`: a full refund has no arguments.
        .argument_digest("sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a")
        .canonicalization("RFC8785")
        .purpose(PURPOSE)
        .work_ref(activity)
        .profile_ref(profile.composition())
        .policy_generation("1")
        .gpp_bindings([gate])
        .build()?;
    Ok(Start {
        work,
        profile,
        binding,
        stage_id: Id::new("pay")?,
        option_id: Id::new("full")?,
        attempt_id: Id::new("attempt-1")?,
        now: minute(0)?,
    })
}

/// The owning scope's decision, ready to be changed or built.
pub fn draft_decision(state: &LoopState) -> Result<pawl_contracts::DecisionBuilder, ImportError> {
    Ok(state
        .draft_decision()
        .id("decision-81")
        .source_ref(v1("decisions/81")?)
        .restrictions(restrictions()?)
        .eligible_option_ids([state.option_id()])
        .constraints_satisfied(true)
        .reason_codes(["refund-window"])
        .evidence(state.required_evidence())
        .resolver_ref(v1("support-desk")?))
}

/// The owning scope's decision. One to proceed selects the loop's option.
pub fn decision(state: &LoopState, disposition: Disposition) -> Result<Decision, ImportError> {
    let draft = draft_decision(state)?.disposition(disposition);
    match disposition {
        Disposition::Proceed => draft.selected_option_id(state.option_id()).build(),
        _ => draft.build(),
    }
}

/// What the shop's ledger showed of the present attempt at `now`.
pub fn receipt(
    state: &LoopState,
    observation: Observation,
    now: &Timestamp,
) -> Result<EffectReceipt, ImportError> {
    let id = format!("receipts/{}/{observation}", state.attempt().id());
    state
        .draft_receipt()
        .source_ref(v1(&id)?)
        .id(id)
        .restrictions(state.work_restrictions())
        .observation(observation)
        .recorded_at(now)
        .evidence([v1("ledger")?])
        .build()
}
