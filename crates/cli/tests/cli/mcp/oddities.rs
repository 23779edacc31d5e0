//! Servers and clients that do not keep to the letter of MCP.

use super::*;

#[test]
fn an_error_is_the_tools_unless_it_says_that_a_server_further_on_was_lost() {
    let site = Site::with_keys("");
    let mut agent = site.mcp();
    for (n, (error, status, words)) in [
        (r#"{"code":-32000,"message":"no such ticket"}"#, "errored", "no such ticket"),
        (r#""no such ticket""#, "errored", "no such ticket"),
        (r#"{"code":-32001,"message":"Request timed out"}"#, "unknown", "Request timed out"),
        (r#"{"code":-32000,"message":"Connection closed"}"#, "unknown", "Connection closed"),
        (r#"{"code":-32000,"message":"socket hang up"}"#, "unknown", "socket hang up"),
    ]
    .into_iter()
    .enumerate()
    {
        site.write("reply.json", error);
        let arguments = json!({ "then": "refuse", "n": n });
        assert_eq!(
            agent.call("docs_read", arguments.clone())["result"]["content"][0]["text"],
            words
        );
        let ended = site.show(&site.approve(&agent.ok("docs_act", arguments)));
        assert!(ended["status"] == status && ended.to_string().contains(words), "{ended}");
        let starts = site.read("notices.log").matches("initialized").count();
        assert!(status == "unknown" || starts == 1);
    }
}

#[test]
fn behind_a_transparent_gateway_a_protocol_error_stays_one() {
    let site = Site::with_keys("transparent = true");
    let error = json!({ "code": -32602, "message": "no such ticket", "data": [7] });
    site.write("reply.json", &error.to_string());
    assert_eq!(site.mcp().call("docs_read", json!({ "then": "refuse" }))["error"], error);
}

#[test]
fn a_call_that_is_answered_oddly_is_done() {
    let site = Site::with_keys("");
    let mut agent = site.mcp();
    for (n, (reply, words)) in [
        (r#"{"content":[{"type":"json","json":7}]}"#, r#"{"type":"json","json":7}"#),
        (r#"{"content":[{"type":"text","text":"cut at \ud83d"}]}"#, "half of a character"),
    ]
    .into_iter()
    .enumerate()
    {
        site.write("reply.json", reply);
        let done =
            site.show(&site.approve(&agent.ok("docs_act", json!({ "then": "recite", "n": n }))));
        assert_eq!(done["status"], "done");
        assert!(text(&done["result"]["content"][0]["text"]).contains(words), "{done}");
    }
}

#[test]
fn a_schema_that_is_missing_or_unreadable_costs_no_other_tool() {
    for (schema, tools) in [("null", 7), (r#"{"type":"thing"}"#, 6), ("7", 6)] {
        let site = Site::with_keys("");
        site.write("schema.json", schema);
        assert_eq!(site.mcp().names().len(), tools, "{schema}");
    }
}

#[test]
fn a_value_that_is_sent_as_a_string_is_approved_and_sent_as_the_value() {
    let site = Site::with_keys("");
    site.write(
        "schema.json",
        r#"{"properties":{"on":{"type":"boolean"},"path":{"type":"string"}}}"#,
    );
    let mut agent = site.mcp();
    let done = site.approve(&agent.ok("docs_write", json!({ "on": "true", "path": "true" })));
    let read = json!({ "on": true, "path": "true" });
    assert_eq!([&done["content"]["arguments"], &site.calls()[0]], [&read; 2]);
}

#[test]
fn a_client_that_takes_only_json_is_answered_in_that() {
    let site = Site::with_keys("");
    let token = http::enrol(&site, "bot", &["docs"]);
    let report = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":TOKEN,"progress":1}}"#;
    site.write("say.jsonl", &format!("{report}\n"));
    let (_server, at) = Http::serve(&site);
    let call = json!({ "name": "docs_read", "arguments": { "then": "say" }, "_meta": { "progressToken": 1 } });
    for accept in ["application/json", "*/*", "application/json, text/event-stream;q=0"] {
        let reply = at.bearing(&token).with("Accept", accept).rpc("tools/call", call.clone());
        assert_eq!(reply["result"], json!({ "content": [] }));
    }
    assert_eq!(at.bearing(&token).with("Accept", "text/html").send("POST /mcp", b"{}").0, 406);
}

#[test]
fn a_name_that_model_apis_refuse_gets_a_warning_that_a_prefix_ends() {
    let table = format!("[upstreams.cloud]\ncommand = [\"x\"]\npass = [\"{}\"]\n", "t".repeat(60));
    assert!(text(&Site::new(&table).pawl(&["check"])["warnings"][0]).contains("shorter prefix"));
    assert_eq!(Site::new(&(table + "prefix = \"c_\"")).pawl(&["check"])["warnings"], json!([]));
}
