//! The tools that are generated from the catalog.

use super::*;

/// Sixty fields of the longest names, one called `rationale`, and one whose value fits no result.
fn wide() -> String {
    let field = |name: &str, rest: &str| {
        format!(
            "[scenarios.wide.fields.{name}]\nlabel = \"L\"\ndescription = \"{}\"\n{rest}\n",
            "d".repeat(150)
        )
    };
    let flags =
        (0..60).map(|index| field(&format!("f{index:063}"), "type = \"boolean\"\ninitial = false"));
    let essay =
        format!("type = \"string\"\nmax_length = 10000\ninitial = \"{}\"", "é".repeat(5_000));
    flags
        .chain([field("essay", &essay), field("rationale", "type = \"boolean\"\ninitial = false")])
        .collect()
}

#[test]
fn each_schema_is_a_plain_object_whose_properties_all_have_a_type() {
    let site = Site::new(&wide());
    let tools = site.mcp().tools();
    assert_eq!(tools.len(), 5);
    for tool in tools {
        let schema = tool["inputSchema"].as_object().unwrap();
        assert!(
            schema.keys().eq(["type", "properties", "required", "additionalProperties"]),
            "{tool}"
        );
        assert_eq!(schema["type"], "object");
        assert!(text(&tool["description"]).chars().count() <= 500);
        for property in schema["properties"].as_object().unwrap().values() {
            assert!(
                property["type"].is_string()
                    && text(&property["description"]).chars().count() <= 150,
                "{property}"
            );
        }
    }
}

#[test]
fn no_tool_decides_anything() {
    let site = Site::new("");
    let mut agent = site.mcp();
    assert_eq!(
        agent.names(),
        ["propose_release", "get_settings", "get_request", "withdraw_request"]
    );
    let request = agent.ok("propose_release", change(3));
    for tool in ["approve", "approve_request", "apply", "resolve", "rollback", "propose_gate"] {
        assert_eq!(agent.call(tool, json!({ "id": request["id"] }))["error"]["code"], -32602);
    }
    assert_eq!(agent.ok("get_request", json!({ "id": request["id"] }))["status"], "pending");
}

#[test]
fn a_number_or_boolean_sent_as_a_string_is_the_same_request() {
    let site = Site::new("");
    let mut agent = site.mcp();
    let mut ask = |value: Value| {
        agent.ok("propose_release", json!({ "max_parallel": value, "require_signed": null, "rationale": "Why.", "request_id": "r1" }))["id"].take()
    };
    let first = ask(json!("5"));
    assert_eq!([ask(json!(5)), ask(json!(5.0))], [first.clone(), first]);

    for bad in [json!("5x"), json!(2.5), json!([5]), json!(true)] {
        assert_eq!(agent.refused("propose_release", change(bad))["reason"], "INVALID_VALUE_TYPE");
    }
    let denied =
        agent.refused("propose_release", json!({ "require_signed": "false", "rationale": "Why." }));
    assert_eq!(
        [&denied["status"], &denied["policy_code"]],
        ["denied", "SIGNED_ARTIFACTS_REQUIRED"]
    );
}

#[test]
fn a_proposal_sets_exactly_one_known_field_and_says_why() {
    let site = Site::new("");
    let mut agent = site.mcp();
    for arguments in [
        json!({ "rationale": "Why." }),
        json!({ "rationale": "Why.", "max_parallel": 3, "require_signed": false }),
        json!({ "rationale": "Why.", "max_parallel": 3, "force": true }),
        json!({ "max_parallel": 3 }),
    ] {
        assert_eq!(agent.refused("propose_release", arguments)["reason"], "INVALID_INPUT");
    }
    assert_eq!(site.pawl(&["list"]), json!([]));
}

#[test]
fn proposing_answers_at_once_and_the_result_survives_a_reconnect() {
    let site = Site::new("");
    let request = site.mcp().ok("propose_release", change(3));
    assert_eq!(request["status"], "pending");
    assert!(
        text(&request["next"]).starts_with("Nothing has happened yet")
            && text(&request["next"]).contains("get_request")
    );

    let mut agent = site.mcp();
    assert_eq!(agent.ok("propose_release", change(3))["id"], request["id"]);
    let outcome = std::thread::scope(|threads| {
        threads.spawn(|| site.approve(&request));
        agent.ok("get_request", json!({ "id": request["id"], "wait_seconds": "60" }))
    });
    assert_eq!(outcome["status"], "done");
    assert!(site.read("release.toml").contains("max_parallel = 3"));
}

#[test]
fn the_agent_is_told_why_it_was_rejected_and_can_withdraw() {
    let site = Site::new("");
    let mut agent = site.mcp();
    let (rejected, withdrawn) =
        (agent.ok("propose_release", change(3)), agent.ok("propose_release", change(4)));
    site.pawl(&["reject", text(&rejected["id"]), "--why", "Not during the sale."]);

    assert_eq!(
        agent.ok("get_request", json!({ "id": rejected["id"] }))["detail"],
        "Not during the sale."
    );
    assert_eq!(
        agent.ok("withdraw_request", json!({ "id": withdrawn["id"] }))["status"],
        "cancelled"
    );
    assert_eq!(
        agent.refused("withdraw_request", json!({ "id": withdrawn["id"] }))["reason"],
        "NOT_PENDING"
    );
}

#[test]
fn long_answers_are_paged_or_leave_a_value_out_whole() {
    let site = Site::new(&wide());
    let mut agent = site.mcp();
    let (mut settings, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let mut page = agent.ok("get_settings", json!({ "cursor": cursor }));
        settings.append(page["settings"].as_array_mut().unwrap());
        cursor = page["next_cursor"].take();
        if cursor.is_null() {
            break;
        }
    }
    assert_eq!(settings.len(), 64);
    let essay = settings.iter().find(|it| it["field"] == "essay").unwrap();
    assert_eq!(
        [&essay["value"], &essay["omitted"], &essay["length"]],
        [&Value::Null, &json!(["value"]), &json!(5_000)]
    );

    let request = agent
        .ok("propose_wide", json!({ "essay": "\u{1}".repeat(9_000), "pawl_rationale": "Why." }));
    assert_eq!(request["omitted"], json!(["changes"]));
    assert_eq!(
        agent.ok("propose_wide", json!({ "rationale": true, "pawl_rationale": "Why." }))["changes"]
            [0]["after"],
        true
    );
    assert_eq!(
        agent.refused("get_settings", json!({ "cursor": "nowhere" }))["reason"],
        "INVALID_INPUT"
    );
}

#[test]
fn a_running_server_follows_an_applied_policy_and_not_an_edited_file() {
    let site = Site::new("");
    let mut agent = site.mcp();
    site.edit(|policy| policy.replace("maximum = 8", "maximum = 20"));
    assert_eq!(agent.refused("propose_release", change(20))["reason"], "VALUE_OUT_OF_RANGE");
    site.pawl(&["apply-policy"]);
    assert_eq!(agent.ok("propose_release", change(20))["status"], "pending");
}

#[test]
fn several_settings_are_one_request_where_they_move_together() {
    let site = Site::new(&crate::manual::block("docs/settings.md", "# Several fields", "toml"));
    let mut agent = site.mcp();
    let request = agent.ok("propose_web", json!({ "min": "6", "max": 10, "rationale": "A sale." }));
    assert_eq!(
        request["changes"],
        json!([{ "field": "min", "before": 2, "after": 6 }, { "field": "max", "before": 4, "after": 10 }])
    );
    let crossed = agent.refused("propose_web", json!({ "min": 4, "max": 3, "rationale": "Both." }));
    assert_eq!(crossed["policy_code"], "CROSSED");
    assert_eq!(
        agent.refused("propose_web", json!({ "rationale": "None." }))["reason"],
        "INVALID_INPUT"
    );
}
