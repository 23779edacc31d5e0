use serde_json::json;

use super::*;

fn refusal(schema: Value, arguments: Value) -> String {
    Schema::new(schema).check(&arguments).unwrap_err().message().into()
}

/// A filter tree, as Zod and Pydantic write a recursive tagged union.
fn filters() -> Value {
    let node = |op| {
        let children = json!({ "type": "array", "items": { "$ref": "#/$defs/filter" } });
        json!({ "properties": { "children": children, "op": { "const": op } }, "required": ["op"] })
    };
    let leaf = json!({ "properties": { "field": { "type": "string" } }, "required": ["field"] });
    json!({ "$ref": "#/$defs/filter", "$defs": { "filter": { "anyOf": [node("and"), node("or"), leaf] } } })
}

fn tree(leaf: Value) -> Value {
    (0..30).fold(leaf, |child, _| json!({ "op": "or", "children": [child] }))
}

#[test]
fn a_recursive_choice_is_checked_at_any_depth_and_its_faults_are_not_gathered_without_end() {
    assert_eq!(Schema::new(filters()).check(&tree(json!({ "field": "name" }))), Ok(()));
    assert!(refusal(filters(), tree(json!({ "field": 1 }))).contains("do not fit"));
    assert!(refusal(filters(), json!({ "field": 1 })).contains("anyOf"));
}

#[test]
fn work_past_the_limit_is_refused_by_name_and_is_never_taken_for_a_fit() {
    let scan = json!({ "properties": { "text": { "pattern": "^a*$" } } });
    let schema = json!({ "not": { "not": { "allOf": vec![scan; 50] } } });
    assert_eq!(Schema::new(schema.clone()).check(&json!({ "text": "aaa" })), Ok(()));
    assert!(refusal(schema, json!({ "text": "a".repeat(1 << 20) })).contains("10,000,000 steps"));
}

#[test]
fn many_texts_share_the_backtracking_that_one_may_have() {
    let schema =
        json!({ "properties": { "names": { "items": { "pattern": "^(?:(a*)*\\1b|a*)$" } } } });
    let name = "a".repeat(12);
    assert_eq!(Schema::new(schema.clone()).check(&json!({ "names": [&name] })), Ok(()));
    assert!(refusal(schema, json!({ "names": vec![name; 50_000] })).contains("do not fit"));
}

#[test]
fn the_fault_in_a_long_list_is_placed() {
    let schema = json!({ "properties": { "rows": { "items": { "type": "integer" } } } });
    let mut rows = vec![json!(0); 100_000];
    rows.push(json!("x"));
    assert!(refusal(schema, json!({ "rows": rows })).contains("/rows/100000"));
}

#[test]
fn a_parameter_with_our_name_is_the_tools_wherever_it_is_declared() {
    let has = json!({ "properties": { "rationale": {} } });
    let theirs = [
        has.clone(),
        json!({ "allOf": [{}, has] }),
        json!({ "oneOf": [{ "anyOf": [has] }] }),
        json!({ "$ref": "#/$defs/a%20b", "$defs": { "a b": { "$ref": "#/$defs/c" }, "c": has } }),
        json!({ "$ref": "#it", "$defs": { "a": { "$anchor": "it", "required": ["rationale"] } } }),
        json!({ "if": {}, "then": has }),
        json!({ "dependentRequired": { "a": ["rationale"] } }),
        json!({ "patternProperties": { "rationale$": {} } }),
        json!({ "propertyNames": { "enum": ["rationale"] } }),
    ];
    for schema in theirs {
        assert_eq!(own_names(&schema), ["pawl_rationale", "request_id"], "{schema}");
    }
    for schema in [
        json!({ "properties": { "item": has } }),
        json!({ "$ref": "#", "$defs": { "unused": has } }),
    ] {
        assert_eq!(own_names(&schema), ["rationale", "request_id"], "{schema}");
    }
}

#[test]
fn secrets_are_found_at_any_depth() {
    let schema = Schema::new(json!({
        "properties": {
            "users": { "items": { "$ref": "#/$defs/user" } },
            "env": { "additionalProperties": { "writeOnly": true } },
        },
        "$defs": { "user": { "properties": { "pin": { "anyOf": [{ "format": "password" }, { "type": "null" }] } } } },
    }));
    let arguments = json!({ "env": { "a/b": "s" }, "users": [{ "name": "x" }, { "pin": "1" }] });
    assert_eq!(schema.secrets(&arguments), ["/env/a~1b", "/users/1/pin"]);
}

#[test]
fn a_pattern_makes_a_secret_of_a_declared_property_that_it_matches() {
    let schema = Schema::new(json!({
        "properties": { "api_key": {}, "name": {} },
        "patternProperties": { "_key$": { "writeOnly": true } },
    }));
    assert_eq!(schema.secrets(&json!({ "api_key": "s", "name": "x" })), ["/api_key"]);
}

#[test]
fn a_parameter_with_more_secrets_than_can_be_named_is_one_as_a_whole() {
    let each = json!({ "additionalProperties": { "items": { "writeOnly": true } } });
    let schema = Schema::new(json!({ "properties": { "creds": each, "name": {} } }));
    let arguments = json!({ "creds": { "k".repeat(70_000): vec![""; 20_000] }, "name": "x" });
    assert_eq!(schema.secrets(&arguments), ["/creds"]);
}

#[test]
fn older_drafts_and_dialects_keep_their_constraints() {
    let draft_4 = "http://json-schema.org/draft-04/schema#";
    let bound = json!({ "type": "integer", "minimum": 0, "exclusiveMinimum": true });
    for (draft, property, fits, does_not) in [
        (None, bound.clone(), json!({ "a": 1 }), json!({ "a": 0 })),
        (Some(draft_4), bound.clone(), json!({ "a": 1 }), json!({ "a": 0 })),
        (Some("https://example.com/ours"), bound, json!({ "a": 1 }), json!({ "a": 0 })),
        (None, json!({ "required": true, "enum": null }), json!({ "a": 1 }), json!({})),
        (
            None,
            json!({ "type": "string", "nullable": true }),
            json!({ "a": null }),
            json!({ "a": 1 }),
        ),
        (None, json!({ "items": [{ "const": 1 }] }), json!({ "a": [1, 2] }), json!({ "a": [2] })),
    ] {
        let schema = Schema::new(json!({ "$schema": draft, "properties": { "a": property } }));
        assert!(schema.check(&fits).is_ok() && schema.check(&does_not).is_err(), "{}", schema.json);
    }
}

#[test]
fn a_string_is_read_as_a_value_only_where_no_string_fits() {
    let kind = |kind: &str| json!({ "type": kind });
    let rows = json!({ "type": "array", "items": { "properties": { "n": kind("integer") } } });
    for (property, sent, read) in [
        (kind("boolean"), "false", Some(json!(false))),
        (kind("number"), "-1.50", Some(json!(-1.5))),
        (json!({ "anyOf": [kind("integer"), kind("null")] }), "null", Some(json!(null))),
        (rows, r#"[{"n":"7"}]"#, Some(json!([{ "n": 7 }]))),
        (json!({ "type": ["string", "integer"] }), "7", Some(json!("7"))),
        (json!({ "anyOf": [kind("integer"), {}] }), "7", Some(json!("7"))),
        (kind("boolean"), "1", None),
        (kind("integer"), "007", None),
        (kind("integer"), "123456789012345678901234567890", None),
    ] {
        let mut arguments = json!({ "a": sent });
        let verdict = Schema::new(json!({ "properties": { "a": property } })).read(&mut arguments);
        assert_eq!(verdict.ok().map(|()| arguments["a"].take()), read, "{sent}");
    }
}
