//! What is known of rules before any call: their mistakes, their revision, the tools they bear on.

use pawl_control::{Digest, Field};
use pawl_rules::ChangeRules;
use serde_json::json;

use super::*;

fn on_count(when: &str) -> Result<ChangeRules, RuleError> {
    let fields = [Field::integer("count", 0..=9, 2), Field::number("rate", 0.0..=9.0, 2.0)];
    ChangeRules::compile(&fields, &[denial(when).field("count")], Risk::Low)
}

#[test]
fn a_call_or_a_type_that_can_never_work_is_one_mistake_at_load() {
    let calls = [
        ("args.a.startsWith()", "text.startsWith("),
        ("args.a.contains('a', 'b')", "text.contains("),
        ("endsWith(args.a, 'b')", "text.endsWith("),
        ("args.a.int() > 1", "int(x)"),
        ("size(args.a, 1) > 1", "size(x)"),
        ("args.a.exists(x)", "list.exists(item,"),
        ("all(args.a, x, x)", "list.all(item,"),
        ("args.has('a')", "has(x.name)"),
        ("_size(args.a) > 1", "did you mean \"size\""),
        ("args.a.startsWith(1)", "cannot take a number"),
        ("size(1) > 1", "cannot take a number"),
        ("int(true) > 1", "cannot take a boolean"),
        ("'a' in tool", "contains()"),
        ("tool.exists(x, true)", "a list or a map"),
        ("tool[0] == 'a'", "a list or a map"),
        ("args.a - 'b' > 1", "cannot take a string"),
        ("args.a < [1]", "cannot take a list"),
        ("args.a.exists(x, 1)", "true or false"),
        ("args.a.filter(x, x > 1)", "true or false"),
        ("type(args.a) == 'string'", "can never match"),
        ("args.a.endsWith('b') == 'true'", "can never match"),
        ("args.?a == 1", "no optional values"),
        ("args[?'a'] == 1", "no optional values"),
        ("1 in [?args.a]", "no optional values"),
        ("args.a in {'a': 1, 'a': 2}", "twice"),
    ];
    let changes = [
        ("proposed * 1.5 > 2", "different types"),
        ("values.rate + 1 > 2", "different types"),
        ("values.rate % 2.0 > 1", "int()"),
        ("'cuont' in values", "did you mean \"count\""),
    ];
    let calls = calls.map(|(when, advice)| (when, advice, compile(when).unwrap_err()));
    let changes = changes.map(|(when, advice)| (when, advice, on_count(when).unwrap_err()));
    for (when, advice, error) in calls.into_iter().chain(changes) {
        assert!(error.faults().len() == 1 && error.to_string().contains(advice), "{when}: {error}");
    }
    on_count("proposed != null && double(proposed) * values.rate > 2").unwrap();
}

/// As the first release made it, of a condition with no spaces.
fn first_revision(field: Option<&str>, when: &str) -> String {
    Digest::of_json(&json!(["low", [[field, when, "NO", null, "No."]]])).to_string()
}

#[test]
fn only_a_rule_with_a_new_meaning_gets_a_new_revision() {
    for (when, correction) in [
        ("args.a/args.b>0.5", Some("true division")),
        ("args.a.exists(x,100/x>1)", Some("true division")),
        ("[args.a,1].exists(x,x/2>1)", Some("true division")),
        (r"args.a.matches(r'\d')", Some("RE2")),
        (r"args.a.matches(r'\bx')", Some("RE2")),
        (r"args.a.matches(r'\Qx')", Some("RE2")),
        ("args.a.matches('[a&&b]')", Some("RE2")),
        ("args.a.matches(args.b)", Some("computes a pattern")),
        ("args.a+1>args.b*2", None),
        ("args.a/2.0>1", None),
        ("int(args.a)/size(args.b)>1", None),
        ("[2,4].exists(n,size(args.a)/n>1)", None),
        (r"args.a.matches(r'(?i)^(?P<a>[a-z0-9_.-]+?|é{2,})/[^/[:space:]]*\.env\pL$')", None),
        ("['^a','b$'].exists(p,args.a.matches(p))", None),
    ] {
        let rules = compile(when).unwrap();
        let is_unchanged = rules.revision(Risk::Low) == first_revision(None, when);
        assert_eq!(is_unchanged, correction.is_none(), "{when}");
        let told = rules.corrections();
        assert_eq!(told.len(), usize::from(correction.is_some()), "{when}");
        assert!(told.concat().contains(correction.unwrap_or("")), "{when}: {told:?}");
    }
    let halved = on_count("dyn(proposed)/2>1").unwrap();
    assert_eq!(halved.revision(), first_revision(Some("count"), "dyn(proposed)/2>1"));
    assert_eq!(on_count(r"field.matches(r'\w')").unwrap().corrections().len(), 1);

    let second = CallRules::compile(&[], &[denial("true"), denial("args.a / 4 > 1")]).unwrap();
    assert_eq!(
        second.corrections(),
        ["rule 2 divides arguments, which is true division: 3 / 4 is 0.75"]
    );
}

#[test]
fn a_rule_concerns_a_tool_unless_its_name_alone_makes_it_false() {
    for (when, concerns_write) in [
        ("tool == 'read' && args.a > 1", false),
        ("args.a > 1 && agent == 'bot' && tool != 'write'", false),
        ("!(tool in ['write'] || args.a)", false),
        ("tool.matches('^r') ? args.a : false", false),
        ("['a', 'b'].exists(key, args[key] && tool.startsWith('r'))", false),
        ("tool == 'read' || args.a", true),
        ("agent == 'bot'", true),
        ("has(args.a)", true),
        ("args.a.exists(x, tool == 'read')", true),
        ("1 / (size(tool) - 5) < 1", true),
    ] {
        let rules = compile(when).unwrap();
        assert_eq!(
            [rules.concerns("read"), rules.concerns("write")],
            [true, concerns_write],
            "{when}"
        );
    }
    assert!(!CallRules::compile(&["read"], &[]).unwrap().concerns("read"));
}

#[test]
fn a_risk_that_no_gated_tool_can_have_is_a_mistake() {
    let rules = [
        denial("tool == 'read'").risk(Risk::High),
        Rule::new("tool == 'read' && args.a > 1", "-").risk(Risk::High),
        Rule::new("args.a > 1", "-").risk(Risk::High),
    ];
    let rules = CallRules::compile(&["read", "write"], &rules).unwrap();
    let idle = |gated: &[&str]| {
        let error = rules.require_reachable_risks(gated).unwrap_err();
        assert!(error.to_string().contains("to gate, or give the rule a code"), "{error}");
        Vec::from_iter(error.faults().iter().map(|fault| fault.rule))
    };
    assert_eq!(idle(&[]), [1, 2]);
    assert_eq!(idle(&["write"]), [1]);
    assert_eq!(rules.require_reachable_risks(&["write", "read"]), Ok(()));
}
