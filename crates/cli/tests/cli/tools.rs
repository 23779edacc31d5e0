//! Tools under `[tools]`, at the command line, over MCP and over plain HTTP.

use super::{
    mcp::{
        client::{Client, Http},
        http::enrol,
    },
    *,
};

pub const TOOLS: &str = r#"
[tools.refund]
description = "Refunds an order."
risk = "medium"
command = ["sh", "-c", "tee -a sent"]
schema = { type = "object", required = ["amount"], properties = { amount = { type = "number" } } }
rules = [{ when = "args.amount == 0", pass = true, reason = "It only looks." }]

[tools.mine]
description = "The agent runs this."
risk = "low"
run_by = "caller"
approval = { quorum = { low = 0 } }
"#;

pub fn post(agent: &Http, path: &str, body: &Value) -> (u16, Value) {
    let (status, body) = agent.send(&format!("POST /agent/v1/{path}"), body.to_string().as_bytes());
    (status, serde_json::from_str(&body).unwrap())
}

#[test]
fn the_gate_runs_a_command_with_the_approved_arguments_and_keeps_its_output() {
    let site = Site::new(TOOLS);
    assert_eq!(site.expect(1, &["call", "refund", "{}"])["reason"], "INVALID_ARGUMENTS");
    let request = site.expect(0, &["call", "refund", r#"{"z": "'", "amount": "5"}"#]);
    assert_eq!((text(&request["status"]), site.read("sent").as_str()), ("pending", ""));
    site.approve_expecting(0, &request, &[]);
    assert!(site.read("sent").ends_with(
        "\"tool\":\"refund\",\"approvers\":[\"lead\"],\"arguments\":{\"z\":\"'\",\"amount\":5}}\n"
    ));
    assert_eq!(site.show(&request)["result"]["effect_id"], request["id"]);

    let passed = site.expect(0, &["call", "refund", r#"{"amount": 0}"#]);
    assert_eq!(
        [&passed["status"], &passed["result"]["effect_id"]],
        [&json!("passed"), &Value::Null]
    );
    assert_eq!(site.expect(0, &["list"]).as_array().unwrap().len(), 1);
}

#[test]
fn mcp_offers_only_what_the_gate_runs() {
    let site = Site::new(TOOLS);
    let mut agent = site.mcp();
    let listed = agent.rpc("tools/list", json!({})).to_string();
    assert!(listed.contains("Refunds an order.") && !listed.contains("The agent runs this."));
    let request = agent.ok("refund", json!({ "amount": 5, "rationale": "Broken." }));
    site.approve_expecting(0, &request, &[]);
    let told = agent.call("get_request", json!({ "id": request["id"] }));
    assert!(text(&told["result"]["content"][1]["text"]).ends_with(r#""arguments":{"amount":5}}"#));
}

#[test]
fn a_token_opens_no_other_agents_request_and_no_tool_beyond_its_use() {
    let site = Site::new(TOOLS);
    let tokens = [enrol(&site, "bot", &["mine", "release"]), enrol(&site, "other", &["mine"])];
    let (_server, at) = Http::serve(&site);
    let [bot, other] = tokens.map(|token| at.bearing(&token));
    let call = |tool| json!({ "tool": tool, "arguments": { "amount": 0 } });
    assert_eq!(post(&at, "calls", &call("mine")).0, 401);
    assert_eq!(post(&bot.with("Host", "elsewhere.example"), "calls", &call("mine")).0, 403);
    assert_eq!(post(&bot, "calls", &call("refund")).1["reason"], "UNKNOWN_TOOL");
    let change =
        json!({ "scenario": "release", "values": { "max_parallel": "3" }, "rationale": "Load." });
    assert_eq!(post(&bot, "changes", &change).1["status"], "pending");
    assert_eq!(post(&other, "changes", &change).0, 404);

    let request = format!("requests/{}", text(&post(&bot, "calls", &call("mine")).1["id"]));
    assert_eq!(post(&other, &format!("{request}/claim"), &json!({})).0, 404);
    post(&bot, &format!("{request}/claim"), &json!({ "ticket": "t" }));
    let outcome = json!({ "ticket": "t", "status": "done" });
    assert_eq!(other.send(&format!("GET /agent/v1/{request}"), b"").0, 404);
    for (path, body) in
        [("renew", &json!({ "ticket": "t" })), ("outcome", &outcome), ("withdraw", &json!({}))]
    {
        assert_eq!(post(&other, &format!("{request}/{path}"), body).0, 404, "{path}");
    }
    assert_eq!(post(&other, "outcomes", &outcome).0, 404);
    assert_eq!(post(&bot, "outcomes", &outcome).1["basis"], "reported");
    site.expect(0, &["verify"]);
}

#[test]
fn plain_http_has_the_limits_of_mcp_and_shares_its_rate() {
    let site = Site::new(&format!("{TOOLS}[limits]\ncalls_per_minute = 4\n"));
    let token = enrol(&site, "bot", &["mine"]);
    let (_server, at) = Http::serve(&site);
    let mut bot = at.bearing(&token);
    let call = |rows: Value| json!({ "tool": "mine", "arguments": { "rows": rows } });
    for rows in [json!(vec![0; 540_000]), json!("x".repeat(8 << 20))] {
        assert_eq!(post(&bot, "calls", &call(rows)).0, 413);
    }
    assert_eq!(post(&bot, "calls", &call(json!({ "$serde_json::private::RawValue": "1" }))).0, 400);
    bot.ok("get_settings", json!({}));
    assert!((0..50).any(|_| post(&bot, "calls", &call(json!(1))).0 == 429));
}
