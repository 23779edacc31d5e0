//! What reaches an upstream: each approved call once, as it was asked, in the session that asked.
//! These also hold what we rely on in rmcp across its upgrades.

use super::{web::Web, *};

#[test]
fn a_call_is_sent_once_whatever_is_answered_and_its_outcome_names_the_cause() {
    let web = Web::start();
    let site = Site::new(&web.table());
    let mut agent = site.mcp();
    let answers = [
        ("404", "404"),
        ("500", "500"),
        ("503", "503"),
        ("gave up", "504"),
        ("429", "429"),
        ("307", "307"),
        ("drop", "lost"),
        ("cut", "lost"),
        ("forget", "forgotten the session"),
        ("ask", "more input"),
    ];
    for (then, cause) in answers {
        let ended = site.approve(&agent.ok("web_pay", json!({ "then": then })));
        assert!(ended["status"] == "unknown" && text(&ended["detail"]).contains(cause), "{ended}");
        assert_eq!(std::mem::take(&mut web.state().calls).len(), 1, "{then}");
    }
}

#[test]
fn a_call_whose_credentials_are_refused_has_failed_and_is_not_sent_again() {
    let web = Web::start();
    let site = Site::new(&web.table());
    let mut agent = site.mcp();
    for status in ["401", "403"] {
        let ended = site.approve(&agent.ok("web_pay", json!({ "then": status })));
        assert!(ended["status"] == "failed" && text(&ended["detail"]).contains(status), "{ended}");
    }
    assert_eq!(web.state().calls.len(), 2);
}

#[test]
fn a_session_that_the_upstream_has_forgotten_costs_no_call() {
    let web = Web::start();
    let site = Site::new(&web.table());
    let mut agent = site.mcp();
    let request = agent.ok("web_pay", json!({}));
    web.state().session += 1;
    assert_eq!(agent.call("web_read", json!({ "text": 1 }))["result"]["content"][0]["text"], "x");
    web.state().session += 1;
    assert_eq!(site.approve(&request)["status"], "done");
    assert_eq!(web.state().calls.len(), 2);
}

#[test]
fn the_schema_is_really_read_before_the_call_although_the_upstream_lets_it_be_cached() {
    let web = Web::start();
    let site = Site::new(&web.table());
    let mut agent = site.mcp();
    let request = agent.ok("web_pay", json!({}));
    web.state().schema = json!({ "type": "object", "required": ["currency"] });
    assert_eq!(site.approve(&request)["status"], "stale");
    assert_eq!(web.state().calls.len(), 0);
}

#[test]
fn a_reply_past_a_limit_says_which_and_leaves_the_session_alone() {
    let web = Web::start();
    let site = Site::new(&web.table());
    let mut agent = site.mcp();
    for then in [Value::Null, json!("stream")] {
        for (size, count, limit) in [("rows", 200_000, "540,000"), ("text", 17 << 20, "16 MiB")] {
            let reply =
                agent.call("web_read", json!({ size: count, "then": then }))["result"].take();
            assert!(
                reply["isError"] == true && text(&reply["content"][0]["text"]).contains(limit),
                "{reply}"
            );
        }
    }
    let done = site.approve(&agent.ok("web_pay", json!({ "rows": 200_000 })));
    assert!(text(&site.show(&done)["result"]["content"][0]["text"]).contains("was not kept"));
    assert_eq!((text(&done["status"]), web.state().session), ("done", 1));
}

#[test]
fn so_does_one_from_a_command() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    for (filling, limit) in [("0,".repeat(600_000), "540,000"), (" ".repeat(17 << 20), "16 MiB")] {
        site.write(
            "reply.json",
            &format!(r#"{{"content":[],"structuredContent":{{"rows":[{filling}0]}}}}"#),
        );
        let reply = agent.call("docs_read", json!({ "then": "recite" }))["result"].take();
        assert!(text(&reply["content"][0]["text"]).contains(limit), "{reply}");
    }
    assert_eq!(agent.call("docs_read", json!({}))["result"]["content"][0]["text"], "from upstream");
}

#[test]
fn keys_arrive_and_are_shown_in_the_agents_order() {
    let web = Web::start();
    let site = Site::new(&web.table());
    let mut agent = site.mcp();
    let asked = r#"{"where":"x","sort":{"priority":1,"age":-1},"limit":1}"#;
    agent.call("web_read", serde_json::from_str(asked).unwrap());
    let with_ours = asked.replacen('{', r#"{"rationale":"Why.","request_id":"r","#, 1);
    let request = agent.ok("web_pay", serde_json::from_str(&with_ours).unwrap());
    assert_eq!(site.approve(&request)["content"]["arguments"].to_string(), asked);
    assert_eq!(web.state().calls, [asked; 2]);
    let shown = site.plain(&["show", text(&request["id"])], "").text;
    assert!(shown.find("priority") < shown.find("\"age\""), "{shown}");
}

#[test]
fn a_tools_own_rationale_is_sent_wherever_its_schema_declares_it() {
    let site = Site::new(UPSTREAM).with_mock();
    site.write("schema.json", r#"{"type":"object","allOf":[{"properties":{"rationale":{}}}]}"#);
    let mut agent = site.mcp();
    site.approve(
        &agent.ok("docs_write", json!({ "rationale": "Theirs.", "pawl_rationale": "Ours." })),
    );
    assert_eq!(site.calls(), [json!({ "rationale": "Theirs." })]);
}

#[test]
fn a_call_runs_in_its_own_agents_session_and_after_that_in_a_fresh_one() {
    let site = Site::new(UPSTREAM).with_mock();
    let session_of = |result: &Value| text(&result["content"][0]["text"]).to_owned();
    let ran_in = |request: &Value| session_of(&site.show(&site.approve(request))["result"]);
    let (mut one, mut other) = (site.mcp(), site.mcp());
    let [its_own, the_others] = [&mut one, &mut other]
        .map(|agent| session_of(&agent.call("docs_read", json!({ "then": "who" }))["result"]));
    for n in 0..8 {
        assert_eq!(ran_in(&one.ok("docs_act", json!({ "then": "who", "n": n }))), its_own);
    }
    let left = one.ok("docs_act", json!({ "then": "who" }));
    assert!(one.0.terminate().success());
    assert!(![its_own, the_others].contains(&ran_in(&left)));
}

#[test]
fn the_same_call_from_another_session_is_not_taken_for_the_one_that_waits() {
    let site = Site::new(UPSTREAM).with_mock();
    let (mut one, mut other) = (site.mcp(), site.mcp());
    let request = one.ok("docs_act", json!({}));
    assert_eq!(other.refused("docs_act", json!({}))["reason"], "BLOCKED");
    assert_eq!(one.ok("docs_act", json!({}))["id"], request["id"]);
    assert!(one.0.terminate().success());
    assert_eq!(other.ok("docs_act", json!({}))["id"], request["id"]);
}

#[test]
fn a_slow_or_throttled_read_leaves_the_session_to_the_call_that_waits() {
    let web = Web::start();
    let site = Site::new(&(web.table() + "timeout = \"2s\"\n"));
    let mut agent = site.mcp();
    let request = agent.ok("web_pay", json!({}));
    for arguments in [json!({ "sleep_ms": 60_000 }), json!({ "then": "429" })] {
        assert_eq!(agent.refused("web_read", arguments)["reason"], "UPSTREAM_UNAVAILABLE");
    }
    assert_eq!(site.approve(&request)["status"], "done");
    assert_eq!(web.state().session, 1);
}

#[test]
fn a_passed_call_meets_the_rules_only_if_it_fits_its_schema() {
    let web = Web::start();
    web.state().schema =
        json!({ "type": "object", "properties": { "reveal": { "type": "boolean" } } });
    let rule = "[[upstreams.web.rules]]\nwhen = \"'reveal' in args && args.reveal == true\"\ndeny = \"NO\"\nreason = \"No.\"";
    let site = Site::new(&(web.table() + rule));
    let mut agent = site.mcp();
    assert_eq!(agent.refused("web_read", json!({ "reveal": true }))["policy_code"], "NO");
    assert_eq!(agent.refused("web_read", json!({ "reveal": "true" }))["policy_code"], "NO");
    for reveal in [json!("yes"), json!(1), json!([true])] {
        assert!(agent.refused("web_read", json!({ "reveal": reveal }))["reason"].is_string());
    }
    assert_eq!(web.state().calls.len(), 0);
}
