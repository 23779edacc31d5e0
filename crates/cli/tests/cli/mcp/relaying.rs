//! What passes between an upstream and an agent beside calls and results.

use super::*;

fn notice(method: &str, params: &str) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/{method}\",\"params\":{params}}}\n")
}

fn relaying(name: &str, parts: &str) -> String {
    format!(
        "[upstreams.{name}]\ncommand = [\"sh\", \"upstream.sh\", \"{name}\"]\nrelay = [{parts}]\n"
    )
}

#[test]
fn progress_arrives_in_order_and_logs_only_if_they_are_relayed() {
    for (relay, logs) in [("", 0), ("relay = [\"logging\"]", 1)] {
        let site = Site::with_keys(relay);
        let steps = (1..=50)
            .map(|n| notice("progress", &format!(r#"{{"progressToken":TOKEN,"progress":{n}}}"#)));
        let log = notice("message", r#"{"level":"info","data":"Done."}"#);
        site.write("say.jsonl", &(String::from_iter(steps) + &log));
        let mut agent = site.mcp();
        agent.begin(2, "docs_read", json!({ "then": "say" }));
        let (heard, _) = agent.until_reply();
        assert_eq!(heard.len(), 50 + logs);
        for (n, report) in (1..=50).zip(&heard) {
            assert_eq!(report["params"], json!({ "progressToken": "p", "progress": n }));
        }
    }
}

#[test]
fn the_cancellation_of_a_passed_call_reaches_the_upstream() {
    let site = Site::with_keys("");
    let mut agent = site.mcp();
    agent.begin(2, "docs_read", json!({ "then": "hang" }));
    eventually(|| site.calls().len() == 1);
    agent.cancel(2);
    eventually(|| site.read("notices.log").contains("notifications/cancelled"));
}

#[test]
fn titles_instructions_and_changed_lists_are_passed_on() {
    let site = Site::with_keys("prefix = \"\"");
    site.write("say.jsonl", &notice("tools/list_changed", "{}"));
    let mut agent = Piped::unopened(site.command(&["mcp"]));
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let (greeting, tools) = (agent.rpc("initialize", hello)["result"].take(), agent.tools());
    assert!(json!([greeting, tools]).to_string().contains("In cents."));
    assert_eq!(greeting["capabilities"], json!({ "tools": { "listChanged": true } }));
    assert_eq!([&tools[5]["name"], &tools[5]["title"]], ["read", "To read"]);
    assert!(text(&agent.ok("write", json!({ "path": "a" }))["id"]).contains("docs_write"));

    agent.begin(2, "read", json!({ "then": "say" }));
    agent.hear("notifications/tools/list_changed");
    site.write(
        "pawl.toml",
        &site.read("pawl.toml").replace("[\"read\"]", "[\"read\", \"hidden\"]"),
    );
    site.pawl(&["apply-policy"]);
    agent.hear("notifications/tools/list_changed");
}

#[test]
fn resources_and_prompts_are_only_those_that_the_policy_names_for_that_agent() {
    let both = r#""resources", "prompts""#;
    let tables = [relaying("one", both), relaying("two", both), relaying("shut", "")].concat();
    let agents = "[agents.narrow]\nmay_use = [\"two\"]\n[agents.none]\nmay_use = [\"shut\"]";
    let site = Site::new(&(tables + agents)).with_mock();
    let read = |agent: &mut Piped, uri: &str| agent.rpc("resources/read", json!({ "uri": uri }));
    let listed = |scheme: &str| json!({ "uri": format!("{scheme}://a"), "name": "a", "odd": 1 });

    let mut agent = site.mcp();
    let resources = agent.rpc("resources/list", json!({}))["result"].take();
    assert_eq!(resources, json!({ "resources": [listed("one"), listed("two")] }));
    assert_eq!(read(&mut agent, "two://unlisted")["result"]["contents"][0]["text"], "from two");
    assert_eq!(read(&mut agent, "shut://a")["error"]["code"], -32002);
    let prompts = agent.rpc("prompts/list", json!({}))["result"]["prompts"].take();
    assert_eq!(prompts, json!([{ "name": "one_greet" }, { "name": "two_greet" }]));
    assert_eq!(
        agent.rpc("prompts/get", json!({ "name": "two_greet" }))["result"],
        json!({ "messages": [] })
    );
    assert_eq!(agent.rpc("prompts/get", json!({ "name": "shut_greet" }))["error"]["code"], -32602);

    let named = |name| Piped::start(site.command(&["mcp", "--agent", name]));
    assert_eq!(read(&mut named("narrow"), "one://a")["result"]["contents"][0]["text"], "from two");
    assert_eq!(read(&mut named("none"), "shut://a")["error"]["code"], -32601);
}

#[test]
fn an_agent_hears_only_of_the_resources_that_it_has_subscribed_to() {
    let site = Site::with_keys("relay = [\"resources\"]");
    let updates = ["x://ab", "x://a"]
        .map(|uri| notice("resources/updated", &json!({ "uri": uri }).to_string()));
    site.write("say.jsonl", &updates.concat());
    let mut agent = site.mcp();
    assert_eq!(agent.rpc("resources/subscribe", json!({ "uri": "x://a" }))["result"], json!({}));
    agent.begin(2, "docs_read", json!({ "then": "say" }));
    assert_eq!(agent.hear("notifications/resources/updated")["params"]["uri"], "x://a");
    let warning = "upstreams.docs relays resources, which its deny rules do not see";
    assert_eq!(site.pawl(&["check"])["warnings"], json!([warning]));
}

#[test]
fn a_question_reaches_the_agent_during_a_passed_call_and_never_during_a_gated_one() {
    let site = Site::with_keys("stateful = true\nrelay = [\"elicitation\"]\nwait = \"2m\"");
    let mut agent = site.mcp();
    agent.begin(2, "docs_read", json!({ "then": "ask" }));
    let (question, answer) = (agent.hear("elicitation/create"), json!({ "action": "accept" }));
    assert_eq!(question["params"]["message"], "Where to?");
    let reply =
        agent.exchange(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer }));
    assert_eq!(reply["result"]["structuredContent"]["result"], answer);

    agent.begin(3, "docs_read", json!({ "then": "hang" }));
    agent.begin(4, "docs_act", json!({ "then": "ask" }));
    agent.hear("notifications/progress");
    let done = site.approve(&site.pawl(&["list"])[0]);
    assert_eq!(site.show(&done)["result"]["structuredContent"]["result"]["action"], "decline");
    assert!(agent.until_reply().0.iter().all(|it| it["id"].is_null()));
}

#[test]
fn a_question_that_is_not_relayed_is_declined() {
    let site = Site::with_keys("stateful = true\nrelay = [\"sampling\"]");
    let reply = site.mcp().call("docs_read", json!({ "then": "ask" }));
    assert!(reply["result"]["structuredContent"]["error"].is_object(), "{reply}");
}

#[test]
fn on_a_shared_session_a_log_that_could_be_about_anothers_call_is_dropped() {
    let site = Site::with_keys("relay = [\"logging\"]");
    site.write("say.jsonl", &notice("message", r#"{"level":"info","data":"Private."}"#));
    let tokens = ["one", "other"].map(|name| http::enrol(&site, name, &["docs"]));
    let (_server, at) = Http::serve(&site);
    let [mut one, other] = tokens.map(|token| at.bearing(&token));
    let params = json!({ "name": "docs_read", "arguments": { "then": "say" } });
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let hears = |agent: &Http| agent.send("POST /mcp", call.as_bytes()).1.contains("Private.");
    assert!(hears(&other));
    one.call("docs_read", json!({}));
    assert!(!hears(&one) && !hears(&other));
}

#[test]
fn a_client_of_2026_goes_on_listening_although_a_resource_cannot_be_watched() {
    let site = Site::with_keys("");
    site.write("say.jsonl", &notice("tools/list_changed", "{}"));
    let message = |id: u32, method: &str, mut params: Value| {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": "t", "version": "1" },
        });
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
    };
    let mut agent = Piped::unopened(site.command(&["mcp"]));
    let wanted = json!({ "toolsListChanged": true, "resourceSubscriptions": ["x://a"] });
    agent.send(message(1, "subscriptions/listen", json!({ "notifications": wanted })).as_bytes());
    let call = json!({ "name": "docs_read", "arguments": { "then": "say" } });
    let mut id = 1;
    eventually(|| {
        id += 1;
        agent.send(message(id, "tools/call", call.clone()).as_bytes());
        let (heard, reply) = agent.until_reply();
        assert_eq!(reply["result"], json!({ "content": [], "resultType": "complete" }));
        heard.iter().any(|it| it["method"] == "notifications/tools/list_changed")
    });
}
