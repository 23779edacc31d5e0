//! The kit passes sound adapters, and catches each planted fault.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pawl_control::{
    Adapter, AdapterBuilder, Assessment, Field, Limits, Question, Risk,
    testkit::{Verdict, check},
};

const TOTAL: &str = "the policy assesses every valid value";

fn pool() -> AdapterBuilder {
    Adapter::builder("pool")
        .field(Field::integer("workers", -20..=200, 4).describe("Workers", "Jobs at once."))
        .field(Field::one_of("mode", ["eco", "fast"], "eco").describe("Mode", "How hard to run."))
        .field(Field::text("note", 0..=9, "none").describe("Note", "For the operator."))
}

fn fine() -> Assessment {
    Assessment::allow(Risk::Low, "Fine.")
}

fn no() -> Assessment {
    Assessment::deny("NO", Risk::High, "Not that.")
}

fn sound(change: &Question<'_>) -> Assessment {
    if change.exceeds(100) { no() } else { fine() }
}

fn limits(edit: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    edit(&mut limits);
    limits
}

#[track_caller]
fn assert_fails_only(adapter: &Adapter, name: &str, saying: &str) {
    let report = check(adapter).into_result().unwrap_err();
    assert_eq!(Vec::from_iter(report.failures().map(|check| check.name())), [name], "{report}");
    assert!(report.to_string().contains(saying), "{report}");
}

#[test]
fn a_sound_adapter_passes_every_check_even_under_the_least_limits() {
    let least = limits(|it| {
        (it.id, it.requests, it.rationale, it.request_id, it.goal, it.items) = (3, 1, 1, 1, 1, 1);
    });
    let most = limits(|it| (it.requests, it.items) = (1_000, 1_000));
    for limits in [Limits::default(), least, most, limits(|it| it.id = 12)] {
        let report = check(&pool().limits(limits).policy(sound).unwrap());
        assert!(report.is_complete(), "{report}");
    }
}

#[test]
fn extreme_bounds_are_no_fault() {
    const SAFE: i64 = (1 << 53) - 1;
    for field in [
        Field::integer("f", -SAFE..=SAFE, SAFE),
        Field::integer("f", 7..=7, 7),
        Field::number("f", f64::MIN..=f64::MAX, 0.0),
        Field::number("f", 0.0..=0.0, 0.0),
        Field::text("f", 0..=0, ""),
        Field::text("f", 1..=10_000, "a"),
        Field::one_of("f", [""], ""),
    ] {
        let adapter = Adapter::builder("s").field(field.describe("F", "F.")).policy(|_| fine());
        check(&adapter.unwrap()).into_result().unwrap();
    }
}

#[test]
fn what_cannot_be_exercised_is_not_called_passed() {
    let untried = |adapter: Result<Adapter, _>| {
        let report = check(&adapter.unwrap()).into_result().unwrap();
        assert!(!report.is_complete());
        let checks = report.checks().iter();
        let untried = checks.filter(|check| matches!(check.verdict(), Verdict::NotExercised(_)));
        Vec::from_iter(untried.map(|check| check.name().to_owned()))
    };
    let frozen =
        untried(pool().policy(|it| if it.previous == it.proposed { fine() } else { no() }));
    assert_eq!(frozen.len(), 10, "{frozen:?}");
    assert_eq!(untried(pool().policy(|_| fine())), ["a denial is remembered and queues nothing"]);
    let few_ids = limits(|it| (it.request_id, it.requests, it.items) = (1, 100, 100));
    assert_eq!(untried(pool().limits(few_ids).policy(sound)), ["the session limits hold"]);
}

#[test]
fn an_impure_policy_is_caught() {
    let plants: [fn(usize) -> bool; 3] = [|n| n % 2 == 0, |n| n % 7 == 0, |n| n < 50];
    for is_low in plants {
        let calls = AtomicUsize::new(0);
        let adapter = pool().policy(move |_| {
            let risk = if is_low(calls.fetch_add(1, Relaxed)) { Risk::Low } else { Risk::High };
            Assessment::allow(risk, "It depends.")
        });
        assert_fails_only(&adapter.unwrap(), "the policy is pure", "two answers");
    }
}

#[test]
fn a_policy_that_fails_on_one_value_is_caught() {
    let adapter =
        pool().try_policy(|it| if it.proposed == 137 { Err("no".into()) } else { Ok(fine()) });
    assert_fails_only(&adapter.unwrap(), TOTAL, "workers = 137");
}

#[test]
fn a_policy_that_panics_on_wide_characters_is_caught() {
    let adapter = pool().policy(|it| match it.proposed.as_str() {
        Some(text) if text.len() > 2 && &text[..2] == "no" => fine(),
        _ => sound(it),
    });
    assert_fails_only(&adapter.unwrap(), TOTAL, "note = \"🦀");
}

#[test]
fn a_policy_that_is_malformed_only_in_another_state_is_caught() {
    let adapter = pool().policy(|it| match it.values.is("mode", "fast") && it.proposed == 200 {
        true => no().with_code("lower_case"),
        false => fine(),
    });
    assert_fails_only(&adapter.unwrap(), TOTAL, "workers = 200 while mode = \"fast\"");
}

#[test]
fn a_prefix_that_fills_the_id_limit_is_caught() {
    let adapter = pool().id_prefix("pool-").limits(limits(|it| it.id = 5)).policy(sound);
    assert_fails_only(&adapter.unwrap(), "the limits leave room for a change", "limit of 5");
}
