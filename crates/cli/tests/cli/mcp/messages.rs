//! Messages that are malformed, oversized or too deep.

use super::*;

fn call_with(arguments: &str) -> Vec<u8> {
    format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"get_settings","arguments":{{"cursor":{arguments}}}}}}}"#).into()
}

/// Each with the id that its error must carry.
fn bad_messages() -> [(Vec<u8>, Value); 6] {
    [
        (b"not json".into(), Value::Null),
        (b"\xff\xfe".into(), Value::Null),
        (b"[]".into(), Value::Null),
        (br#"{"id":7}"#.into(), json!(7)),
        (call_with(&("[".repeat(100_000) + &"]".repeat(100_000))), json!(7)),
        (call_with(&format!("\"{}\"", "x".repeat(9 << 20))), json!(7)),
    ]
}

#[test]
fn on_standard_input_each_gets_an_error_and_the_server_goes_on() {
    let site = Site::new("");
    let mut agent = Piped::unopened(site.command(&["mcp"]));
    for is_open in [false, true] {
        for (message, id) in bad_messages() {
            agent.send(&message);
            let reply = agent.reply();
            assert!(reply["id"] == id && reply["error"]["message"].is_string(), "{reply}");
        }
        if !is_open {
            agent.open();
        }
    }
    assert_eq!(agent.names().len(), 4);
}

#[test]
fn a_call_before_the_handshake_is_an_error_that_does_not_end_the_server() {
    let site = Site::new("");
    let mut agent = Piped::unopened(site.command(&["mcp"]));
    assert!(agent.rpc("tools/list", json!({}))["error"].is_object());
    agent.open();
    assert_eq!(agent.names().len(), 4);
}

#[test]
fn over_http_each_gets_an_error_and_the_server_goes_on() {
    let site = Site::new("");
    let token = http::enrol(&site, "bot", &["release"]);
    let (_server, at) = Http::serve(&site);
    for (message, _) in bad_messages() {
        let (status, body) = at.bearing(&token).send("POST /mcp", &message);
        assert!((400..500).contains(&status) && !body.is_empty(), "{status}: {body:.200}");
    }
    assert_eq!(at.bearing(&token).names().len(), 4);
}

#[test]
fn what_was_asked_before_the_end_of_input_is_answered() {
    let site = Site::new("");
    let mut agent = site.mcp();
    agent.send(json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "propose_release", "arguments": change(3) } }).to_string().as_bytes());
    drop(agent.0.0.stdin.take());
    assert_eq!(agent.reply()["result"]["structuredContent"]["status"], "pending");
    assert!(agent.0.0.wait().unwrap().success());
}
