use super::{Bug, ledger::Law, run_seeds, trial};

/// Any change to the gate deals each seed other faults, so there are seeds to spare.
fn is_caught(bug: Bug, law: Law) -> bool {
    let breaks = |seed| trial::run(seed, Some(bug), false).breach.is_some_and(|it| it.law == law);
    (1..=400).any(breaks)
}

#[test]
fn the_gate_keeps_every_law() {
    let summary = run_seeds(1..=8, None, false);
    let breaches = Vec::from_iter(summary.failures.iter().map(|it| (it.seed, &it.breach)));
    assert_eq!((summary.passed, breaches), (8, Vec::new()));
    for group in
        ["faults", "deaths", "landings", "edits by hand", "attestations", "motions carried"]
    {
        assert!(summary.tally.contains_key(group), "no {group}");
    }
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    let first = trial::run(1, None, true);
    assert!(first.story.len() > 50);
    assert_eq!(first, trial::run(1, None, true));
    assert_ne!(first.story, trial::run(2, None, true).story);
}

#[test]
fn dispatching_again_on_recovery_is_caught() {
    assert!(is_caught(Bug::DispatchOnRecovery, Law::LandsOnce));
}

#[test]
fn trusting_not_found_from_a_contained_executor_is_caught() {
    assert!(is_caught(Bug::TrustNotFound, Law::TrueOutcome));
}

#[test]
fn dispatching_after_a_commit_of_unknown_outcome_is_caught() {
    assert!(is_caught(Bug::DispatchOnUnknownCommit, Law::SendsItsClaim));
}

#[test]
fn skipping_the_recheck_is_caught() {
    assert!(is_caught(Bug::SkipRecheck, Law::LiveApprovals));
}

#[test]
fn writing_again_what_a_person_reverted_is_caught() {
    assert!(is_caught(Bug::NoMark, Law::LandsOnce));
}

#[test]
fn overspending_a_grant_or_the_budget_is_caught() {
    assert!(is_caught(Bug::OverspendGrant, Law::WithinBounds));
    assert!(is_caught(Bug::OverspendBudget, Law::WithinBounds));
}
