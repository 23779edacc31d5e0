//! The budget of one assessment: ordinary rules fit it, and whatever passes it denies.

use serde_json::json;

use super::*;

const STEPS: &str = "limit of 20,000,000 steps";
const MEMORY: &str = "limit of 32 MiB";

#[test]
fn ordinary_rules_over_the_largest_arguments_fit_the_budget() {
    let args = json!({
        "paths": Vec::from_iter((0..80_000).map(|n| format!("d/{n}"))),
        "rows": Vec::from_iter((0..270_000).map(|n| json!({ "n": n }))),
        "text": "lorem ipsum ".repeat((8 << 20) / 12),
    });
    for when in [
        r"args.paths.exists(p, p.matches(r'^\w+/secrets?$'))",
        r"args.paths.exists(p, ['^etc/', r'\.pem$'].exists(r, p.matches(r)))",
        "size(args.paths.map(p, p + '/').filter(p, p.endsWith('/'))) != 80000",
        "size(args.rows.filter(r, r.n >= 0).map(r, r.n + 1)) != 270000",
        "args.rows.exists(r, [r, r, r, r].size() == 0)",
        r"args.text.matches(r'(?i)\b(password|\pL+_token)\s*=') || args.text.contains('BEGIN')",
    ] {
        assert_eq!(holds(when, &args), Some(false), "{when}");
    }
}

#[test]
fn every_kind_of_work_is_counted() {
    let text = "1".repeat(1 << 20);
    let args = json!({ "list": vec![0; 5_000], "text": text, "nested": [{ "a": [text] }] });
    for test in [
        "1 in args.list",
        "args.list.exists(y, y.missing)",
        "args.text != args.text",
        "args.text < args.text",
        "args.nested != args.nested",
        "size(args.text) == 0",
        "!args.text.startsWith(args.text)",
        "!args.text.endsWith(args.text)",
        "args.text.contains('2')",
        "args.text.matches('2')",
        "args.text + '2' == ''",
        "bytes(args.text) == b''",
        "int(args.text) == 0",
        "args.text in {'a': 1}",
        "size({args.text: 1, 'a': 2}) == 0",
    ] {
        let why = reason(&format!("args.list.exists(x, {test})"), &args);
        assert!(why.contains(STEPS), "{test}: {why}");
    }
}

#[test]
fn a_pattern_whose_automaton_explodes_is_stopped() {
    let mut random = fastrand::Rng::with_seed(1);
    let text = String::from_iter((0..1 << 20).map(|_| if random.bool() { 'a' } else { 'b' }));
    assert!(reason("args.text.matches('a[ab]{40}c')", &json!({ "text": text })).contains(STEPS));
}

#[test]
fn patterns_that_an_agent_sends_are_paid_for() {
    let when = "args.patterns.exists(p, 'text'.matches(p))";
    let many = Vec::from_iter((0..2_000).map(|n| n.to_string()));
    for (patterns, limit) in [
        (many, STEPS),
        (vec![format!("(?i){}", r"\p{Any}".repeat(100))], STEPS),
        (vec![r"\pL{1000}".into()], "limit of 1 MiB"),
        (vec!["a".repeat(10_001)], "limit of 10,000 bytes"),
        (vec![format!("{}{}", "(".repeat(2_000), ")".repeat(2_000))], "not valid RE2"),
    ] {
        let why = reason(when, &json!({ "patterns": patterns }));
        assert!(why.contains(limit), "{why}");
    }
    assert_eq!(holds(when, &json!({ "patterns": vec!["^x"; 2_000] })), Some(false));
}

#[test]
fn what_a_rule_builds_is_bounded() {
    let args = json!({ "list": vec![0; 2_000], "text": "a".repeat(1 << 20) });
    for built in [
        "args.list.map(x, args.text + 'a')",
        "args.list.map(x, bytes(args.text))",
        "args.list.map(x, args.list + args.list)",
        "args.list.map(x, args.list.map(y, y))",
    ] {
        let why = reason(&format!("size({built}) == 0"), &args);
        assert!(why.contains(MEMORY), "{built}: {why}");
    }
}

#[test]
fn nothing_turns_a_limit_into_an_allow() {
    let args = json!({ "list": vec![0; 1_000], "text": "a".repeat(1 << 20) });
    for (costly, limit) in [
        ("args.list.exists(x, args.text != args.text)", STEPS),
        ("size(args.list.map(x, args.text + 'a')) == 0", MEMORY),
    ] {
        for around in [
            "@ && false",
            "!(@ || true)",
            "![1, 2].exists(n, n == 2 || @)",
            "[1, 2].all(n, n == 1 && @)",
            "(args.missing || @) && false",
        ] {
            let why = reason(&around.replace('@', costly), &args);
            assert!(why.contains(limit), "{around}: {why}");
        }
    }
}

#[test]
fn the_rules_of_one_assessment_share_a_budget_and_the_next_has_its_own() {
    let args = json!({ "list": vec![0; 200], "text": "a".repeat(1 << 20) });
    let rule = denial("args.list.exists(x, args.text != args.text)");
    let one = CallRules::compile(&[], std::slice::from_ref(&rule)).unwrap();
    assert!(assess(&one, &args).allowed() && assess(&one, &args).allowed());
    let two = CallRules::compile(&[], &[rule.clone(), rule]).unwrap();
    let why = String::from_iter(assess(&two, &args).reasons());
    assert!(why.starts_with("Rule 2 failed") && why.contains(STEPS), "{why}");
}
