//! One valid artifact of each kind, and ways to look at a refusal.

use pawl_contracts::*;
use serde_json::{Value, json};

pub const NOON: &str = "2030-01-01T12:00:00Z";

pub fn v1(id: &str) -> Reference {
    Reference::new(id, "1").unwrap()
}

fn digest() -> String {
    format!("sha256:{}", "0f".repeat(32))
}

fn activity() -> Reference {
    v1("deploy").with_digest(digest()).unwrap()
}

macro_rules! begin {
    ($kind:ident) => {{
        let restrictions = Restrictions::builder()
            .classification_ref(v1("internal"))
            .access_policy_ref(v1("operators"))
            .retention_policy_ref(v1("a-year"))
            .destination_policy_ref(v1("on-site"))
            .expires_at("2031-01-01T00:00:00.5+01:00");
        $kind::builder()
            .id("a")
            .source_ref(v1("origin"))
            .restrictions(restrictions.build().unwrap())
    }};
}

fn gate() -> GppBinding {
    GppBinding::builder()
        .binding_ref(v1("gate"))
        .shape_ref(activity())
        .stage_id("ship")
        .scope(Scope::Wsid)
        .gate_decision_ref(v1("opened"))
        .mode(GppMode::Enforce)
        .observed_at(NOON)
        .build()
        .unwrap()
}

pub fn stage() -> StageBuilder {
    Stage::builder().id("ship").consequential(true).capability_ids(["push"]).gpp_bindings([gate()])
}

pub fn work() -> WorkDefinitionBuilder {
    begin!(WorkDefinition)
        .activity(activity())
        .purpose("Ship a release")
        .scope(Scope::Wsid)
        .accountable_principal_ref(v1("operations"))
        .gpp(true)
        .capabilities([v1("push")])
        .stages([stage().build().unwrap()])
        .limits(Limits::new(20, 2, 3).unwrap())
        .stop_conditions(["A check fails"])
        .review_conditions(["Out of hours"])
}

pub fn decision() -> DecisionBuilder {
    begin!(Decision)
        .extensions([Extension::optional("ops:note", "1", &json!({ "n": [1, null] })).unwrap()])
        .work_ref(activity())
        .profile_ref(v1("shipper"))
        .scope(Scope::Wsid)
        .eligible_option_ids(["now", "later"])
        .selected_option_id("now")
        .constraints_satisfied(true)
        .disposition(Disposition::Proceed)
        .reason_codes(["green"])
}

pub fn all() -> [Artifact; 5] {
    let profile = begin!(OperatingProfile)
        .subject_ref(v1("agent"))
        .principal_ref(v1("operations"))
        .composition(v1("shipper"))
        .instructions([v1("runbook")])
        .models([v1("model")])
        .tools([v1("push")])
        .doctrine([Doctrine::new(Scope::Wsid, v1("rules"))]);
    let qualification = begin!(QualificationReference)
        .scheme_ref(v1("scheme"))
        .subject_ref(v1("agent"))
        .composition_ref(v1("shipper"))
        .status("passed")
        .assessor_ref(v1("lab"))
        .harness_ref(v1("rig"))
        .valid_from(NOON)
        .valid_until("2032-02-29T00:00:00Z");
    let binding = EffectBinding::builder()
        .effect_id("release-7")
        .actor_ref(v1("agent"))
        .tool_ref(v1("push"))
        .target_ref(v1("site"))
        .account_ref(v1("deployer"))
        .argument_digest(digest())
        .canonicalization("RFC8785")
        .purpose("Ship a release")
        .work_ref(activity())
        .profile_ref(v1("shipper"))
        .policy_generation("3")
        .gpp_bindings([gate()]);
    let receipt = begin!(EffectReceipt)
        .decision_ref(v1("origin"))
        .authorization_ref(v1("grant"))
        .binding(binding.build().unwrap())
        .attempt_id("first")
        .observation(Observation::Succeeded)
        .recorded_at(NOON)
        .evidence([v1("log")]);
    [
        work().build().unwrap().into(),
        profile.build().unwrap().into(),
        qualification.build().unwrap().into(),
        decision().build().unwrap().into(),
        receipt.build().unwrap().into(),
    ]
}

/// A valid decision whose one extension holds `data`, which lies at depth 3.
pub fn carrying(data: Value) -> Value {
    let mut input = json!(decision().build().unwrap());
    input["extensions"][0]["data"] = data;
    input
}

/// Each fault as `code path`; nothing if there is no error.
pub fn faults<T>(outcome: Result<T, ImportError>) -> Vec<String> {
    let faults = outcome.as_ref().err().map_or(&[][..], ImportError::faults);
    faults.iter().map(|fault| format!("{} {}", fault.code(), fault.path()).trim().into()).collect()
}
