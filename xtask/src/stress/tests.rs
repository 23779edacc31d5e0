use super::{report::total, *};

fn defaults() -> Args {
    Args { seed: SEEDS.into(), turns: TURNS, store: vec![Backend::InProcess], json: false }
}

fn printed(runs: &[Run]) -> String {
    let mut out = Vec::new();
    report::write_text(&mut out, runs, TURNS).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_missing_safeguard_is_caught_on_every_adapter() {
    for safeguard in [Safeguard::VersionCheck, Safeguard::SpendingOfTheArm, Safeguard::PayloadCheck]
    {
        let runs = play_all(&defaults(), Some(safeguard)).unwrap();
        for runs in runs.chunks(SEEDS.len()) {
            let caught = runs.iter().find(|run| run.failure.is_some());
            let Run { seed, .. } = caught.unwrap_or_else(|| panic!("{safeguard:?} went unnoticed"));
            let repeat = format!("cargo xtask stress --seed {seed} --turns 300 --store in-process");
            assert!(printed(runs).contains(&repeat));
        }
    }
}

#[test]
fn assessing_each_of_several_fields_alone_is_caught() {
    let args = Args { seed: vec![1, 3, 5, 7], ..defaults() };
    let runs = play_all(&args, Some(Safeguard::MovingTheOthersFirst)).unwrap();
    assert!(runs.iter().any(|run| run.failure.is_some()));
}

#[test]
fn the_default_seeds_pass_and_reach_every_operation_and_refusal() {
    let runs = play_all(&defaults(), None).unwrap();
    assert!(printed(&runs).ends_with("\n12 passed, 0 failed\n"), "{}", printed(&runs));
    let endings = [
        ("propose", "ok replay INVALID_INPUT INPUT_TOO_LONG IDEMPOTENCY_CONFLICT NO_EFFECT"),
        ("propose", "UNKNOWN_FIELD INVALID_VALUE_TYPE INVALID_VALUE VALUE_OUT_OF_RANGE"),
        ("propose", "POLICY_DENIED POLICY_EVALUATION_FAILED INVALID_GENERATED_ID"),
        ("propose", "GENERATED_ID_COLLISION SESSION_REQUEST_LIMIT SESSION_ITEM_LIMIT"),
        ("propose", "INVALID_WALL_CLOCK INVALID_ISO_CLOCK"),
        ("propose", "ONE_FIELD_AT_A_TIME"),
        ("several", "applied rolled_back restored"),
        ("arm", "ok NOT_FOUND INVALID_ARM_REQUEST INVALID_MONOTONIC_CLOCK"),
        ("apply", "ok USER_ACTIVATION_REQUIRED ARM_ID_MISMATCH STALE_BASELINE"),
        ("reject", "ok ARM_OPERATION_MISMATCH"),
        ("rollback", "ok NOT_FOUND STALE_BASELINE"),
        ("set_goal", "ok INVALID_GOAL"),
        ("decide", "ok ARM_CONTENT_MISMATCH STALE_BASELINE"),
        ("restore", "ok NOT_FOUND STALE_BASELINE"),
        ("adopt", "ok NO_EFFECT INVALID_INPUT"),
        ("rebase", "ok INVALID_POLICY_STATE"),
        ("assess", "ok INVALID_POLICY_STATE"),
        ("prepare", "ok"),
        ("commit", "ok STALE_AUTHORITY_STATE"),
        ("race", "ok NOT_FOUND"),
    ];
    let missed = Vec::from_iter(
        endings
            .into_iter()
            .flat_map(|(operation, endings)| endings.split(' ').map(move |it| (operation, it)))
            .filter(|wanted| total(&runs, |operation, ending| (operation, ending) == *wanted) == 0),
    );
    assert!(missed.is_empty(), "never reached: {missed:?}");
}
