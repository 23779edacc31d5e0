//! What rules decide, and what loading them catches.
#![allow(clippy::unwrap_used)]

use pawl_control::{Adapter, Assessment, Field, Risk, Scalar};
use pawl_rules::{CallRules, ChangeRules, Rule};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

fn fields() -> [Field; 3] {
    [
        Field::integer("count", 0..=100, 2),
        Field::number("rate", 0.0..=100.0, 2.0),
        Field::one_of("channel", ["staging", "production"], "staging"),
    ]
    .map(|field| field.describe("Label", "Description."))
}

fn assess(rules: &[Rule], field: &str, value: impl Into<Scalar>) -> Assessment {
    let rules = ChangeRules::compile(&fields(), rules, Risk::Medium).unwrap();
    let builder =
        fields().into_iter().fold(Adapter::builder("s"), |builder, field| builder.field(field));
    let adapter = builder.policy(move |it| {
        if it.previous == it.proposed {
            Assessment::allow(Risk::Low, "-")
        } else {
            rules.assess(it)
        }
    });
    let adapter = adapter.unwrap();
    adapter
        .assess(
            field,
            adapter.initial_values().get(field).unwrap(),
            &value.into(),
            adapter.initial_values(),
        )
        .unwrap()
}

fn risky(when: &str, risk: Risk) -> Rule {
    Rule::new(when, format!("It is {risk}.")).risk(risk)
}

fn call(when: &str, args: &Value) -> Assessment {
    CallRules::compile(&["write"], &[Rule::new(when, "No.").deny("NO")]).unwrap().assess(
        "write",
        args,
        "bot",
        Risk::Low,
    )
}

#[test]
fn a_denial_wins_then_the_highest_risk_then_the_default() {
    let rules = [
        risky("proposed > 5", Risk::Low).field("count"),
        risky("proposed > 10", Risk::Critical).field("count"),
        Rule::new("proposed > 20", "Too many.").field("count").deny("TOO_MANY").risk(Risk::Low),
    ];
    let verdict = |field, value: i64| {
        let it = assess(&rules, field, value);
        (it.code().to_owned(), it.risk(), Vec::from_iter(it.reasons()).join(" "))
    };
    assert_eq!(verdict("count", 6), ("POLICY_PASS".into(), Risk::Low, "It is low.".into()));
    assert_eq!(
        verdict("count", 11),
        ("POLICY_PASS".into(), Risk::Critical, "It is critical. It is low.".into())
    );
    assert_eq!(verdict("count", 21), ("TOO_MANY".into(), Risk::Low, "Too many.".into()));
    assert_eq!([verdict("count", 3).1, verdict("rate", 21).1], [Risk::Medium; 2]);
}

#[test]
fn a_rule_that_fails_or_gives_no_boolean_denies() {
    for when in ["proposed / 0 > 1", "proposed.startsWith('x')", "proposed"] {
        let verdict = assess(&[risky("true", Risk::Low), risky(when, Risk::Low)], "count", 3);
        assert_eq!((verdict.allowed(), verdict.code()), (false, "RULE_FAILED"), "{when}");
    }
    assert_eq!(call("args.missing == 1", &json!({})).code(), "RULE_FAILED");
}

#[test]
fn numbers_have_their_fields_type_and_compare_across_types() {
    for (field, when) in [
        (
            "count",
            "proposed - previous == 1 && proposed / 2 == 1 && proposed > 2.5 && values.count - 3 < 0",
        ),
        ("rate", "proposed / 2.0 == 1.5 && proposed > 2 && proposed == 3 && values['rate'] == 2.0"),
    ] {
        assert_eq!(
            assess(&[risky(when, Risk::High).field(field)], field, 3).reasons().next(),
            Some("It is high."),
            "{when}"
        );
    }
    for args in [json!({ "n": 5 }), json!({ "n": 5.0 })] {
        assert_eq!(
            call("args.n - 6 == -1 && tool == 'write' && agent == 'bot'", &args).code(),
            "NO"
        );
    }
}

#[test]
fn what_cel_would_let_pass_in_silence_is_caught_at_load() {
    for (when, advice) in [
        ("false && propsed > 1", "did you mean \"proposed\""),
        ("count > 1", "values.count"),
        ("values.chanel == 'staging'", "did you mean \"channel\""),
        ("values['chanel'] == 'staging'", "did you mean \"channel\""),
        ("'prod' == values.channel", "staging, production"),
        ("values.channel in ['staging', 'prod']", "staging, production"),
        ("field == 'cuont'", "did you mean \"count\""),
        ("proposed == '5'", "can never match"),
        ("proposed", "where true or false is needed"),
        ("values.channel.startswith('s')", "did you mean \"startsWith\""),
        ("[1].exists(x, y > 1)", "no variable \"y\""),
    ] {
        let error =
            ChangeRules::compile(&fields(), &[risky(when, Risk::Low).field("count")], Risk::Low)
                .unwrap_err();
        assert!(error.faults().len() == 1 && error.to_string().contains(advice), "{when}: {error}");
    }
    let all = [
        Rule::new("true", ""),
        risky("true", Risk::Low).field("nope"),
        Rule::new("true", "-").deny("lower"),
    ];
    assert_eq!(ChangeRules::compile(&fields(), &all, Risk::Low).unwrap_err().faults().len(), 4);
    assert!(CallRules::compile(&["write"], &[risky("tool == 'wrte'", Risk::Low)]).is_err());
}

#[test]
fn valid_cel_raises_no_alarm_and_runs() {
    let args = json!({ "path": "a/.env", "tags": ["x", "yy"], "nothing": null });
    for when in [
        "['path', 'source'].exists(key, key in args && args[key].endsWith('.env'))",
        "has(args.path) && !has(args.other) && args.nothing == null",
        "args.tags.all(t, size(t) > 0) && args.tags.exists_one(t, t == 'x') && args.tags.filter(t, t.contains('y')).map(t, t + '!') == ['yy!']",
        "args.path.matches('^a/') ? type(args.path) == string : false",
        "{'k': 1}.k == int('1') && string(1) == '1' && double(1) == 1.0 && bool('true') && uint(1) == dyn(1u) && size(bytes('a')) == 1",
    ] {
        assert_eq!(call(when, &args).code(), "NO", "{when}");
    }
}

#[test]
fn the_deepest_rule_and_arguments_fit_a_small_stack_and_deeper_rules_are_refused() {
    let nested = |depth: usize| {
        format!("{}args{} != [{}1]", "[".repeat(depth), "]".repeat(depth), "1 + ".repeat(depth))
    };
    let compiles = |when: &str| CallRules::compile(&[], &[risky(when, Risk::Low)]).is_ok();
    let deepest = (1..100).take_while(|depth| compiles(&nested(*depth))).last().unwrap();
    assert!((20..=24).contains(&deepest), "{deepest}");
    assert!(
        !compiles(&nested(1_000))
            && !compiles(&"(".repeat(4_000))
            && !compiles(&"true || ".repeat(600))
    );

    let args = (0..127).fold(json!(1), |inner, _| json!({ "a": inner }));
    let run = move || call(&nested(deepest), &args).code().to_owned();
    assert_eq!(
        std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap(),
        "NO"
    );
}

#[test]
fn a_revision_ignores_spacing_and_nothing_else() {
    let revision = |rule, default| CallRules::compile(&[], &[rule]).unwrap().revision(default);
    let base = revision(risky("'a b' in args && true", Risk::Low), Risk::Low);
    assert_eq!(revision(risky("\t'a b'in  args&&\r\ntrue ", Risk::Low), Risk::Low), base);
    for other in [
        revision(risky("'ab' in args && true", Risk::Low), Risk::Low),
        revision(risky("'a b' in args && true", Risk::Low).deny("NO"), Risk::Low),
        revision(risky("'a b' in args && true", Risk::High), Risk::Low),
        revision(risky("'a b' in args && true", Risk::Low), Risk::High),
    ] {
        assert_ne!(other, base);
    }
}

const WORDS: [&str; 20] = [
    "args",
    ".a",
    "[",
    "]",
    "(",
    ")",
    " == ",
    " && ",
    "!",
    "-",
    "1",
    "0.5",
    "'é'",
    " in ",
    ", ",
    ".exists(x, x)",
    "size",
    " ? true : ",
    " % 0",
    "\\",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn any_source_is_refused_or_gives_a_well_formed_verdict(words in prop::collection::vec(prop::sample::select(&WORDS[..]), 0..5)) {
        match CallRules::compile(&[], &[risky(&format!("args{}", words.concat()), Risk::Low)]) {
            Ok(rules) => prop_assert!(rules.assess("t", &json!({ "a": [true] }), "bot", Risk::Low).is_well_formed(), "malformed"),
            Err(error) => prop_assert!(!error.to_string().contains("could not be compiled")),
        }
    }
}
