//! Calls that are held until a person decides.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::*;

const HELD: &str = "wait = \"2m\"\ntransparent = true";

/// Begins a call, and gives its request once the call is held.
fn hold(site: &Site, agent: &mut Piped, id: u32, arguments: Value) -> Value {
    agent.begin(id, "docs_act", arguments);
    let report = agent.hear("notifications/progress");
    let request = site.pawl(&["list", "--open"])[0].take();
    let says = format!("Waiting for a person to approve {}", text(&request["id"]));
    assert!(text(&report["params"]["message"]).starts_with(&says), "{report}");
    request
}

#[test]
fn a_transparent_call_ends_with_the_tools_own_result_and_the_next_is_a_repeat() {
    let site = Site::with_keys(HELD);
    let theirs =
        json!({ "content": [], "structuredContent": { "n": 1 }, "_meta": { "a": 1 }, "odd": 0.7 });
    site.write("reply.json", &theirs.to_string());
    let mut agent = site.mcp();
    let first = site.approve(&hold(&site, &mut agent, 2, json!({ "then": "recite" })));
    assert_eq!(agent.reply()["result"], theirs);
    let second = hold(&site, &mut agent, 3, json!({ "then": "recite" }));
    assert_eq!((&second["repeats"]["request"], site.calls().len()), (&first["id"], 1));
}

#[test]
fn a_call_that_was_given_up_is_picked_up_once_and_only_by_its_agent() {
    for has_exited in [false, true] {
        let site = Site::with_keys(HELD);
        let mut agent = site.mcp();
        let request = hold(&site, &mut agent, 2, json!({}));
        if has_exited {
            drop(agent.0.0.stdin.take());
            assert!(agent.0.0.wait().unwrap().success());
            agent = site.mcp();
        } else {
            agent.cancel(2);
        }
        assert_eq!(site.approve(&request)["status"], "done");
        assert!(!site.read("notices.log").contains("cancelled"));

        let mut other = Piped::start(site.command(&["mcp", "--agent", "other"]));
        let others = hold(&site, &mut other, 2, json!({}));
        other.ok("withdraw_request", json!({ "id": others["id"] }));

        let content = agent.call("docs_act", json!({}))["result"]["content"].take();
        assert_eq!(content[0]["text"], "from upstream");
        assert!(text(&content[1]["text"]).contains("which ran at 20"), "{content}");
        assert_ne!(hold(&site, &mut agent, 3, json!({}))["id"], request["id"]);
        assert_eq!(site.calls().len(), 1);
    }
}

#[test]
fn without_transparency_the_answer_that_picks_up_says_so() {
    let site = Site::with_keys("wait = \"2m\"");
    let mut agent = site.mcp();
    let request = hold(&site, &mut agent, 2, json!({}));
    agent.cancel(2);
    site.approve(&request);
    let answer = agent.ok("docs_act", json!({}));
    assert_eq!([&answer["merged_into"], &answer["status"]], [&request["id"], &json!("done")]);
    assert!(answer["ran_at"].is_string());
}

#[test]
fn a_held_call_over_http_streams_its_progress_and_outlives_its_connection() {
    let site = Site::with_keys(HELD);
    let token = http::enrol(&site, "bot", &["docs"]);
    let (_server, at) = Http::serve(&site);
    let mut agent = at.bearing(&token);
    let params = json!({ "name": "docs_act", "_meta": { "progressToken": 7 } });
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let mut stream = TcpStream::connect(&agent.address).unwrap();
    write!(stream, "{}{call}", agent.head("POST /mcp", call.len())).unwrap();
    let mut heard = Vec::new();
    while !heard.ends_with(b"}\n\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        heard.extend(byte);
    }
    let heard = String::from_utf8(heard).unwrap();
    assert!(heard.contains("text/event-stream") && heard.contains("0 of 1 approvals"), "{heard}");
    drop(stream);
    site.approve(&site.pawl(&["list"])[0]);
    let content = agent.call("docs_act", json!({}))["result"]["content"].take();
    assert!(text(&content[1]["text"]).contains("not run again"), "{content}");
    assert_eq!(site.calls().len(), 1);
}

#[test]
fn a_held_call_gets_the_progress_of_its_tool() {
    let site = Site::with_keys(HELD);
    let report = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":TOKEN,"progress":0.5,"total":1}}"#;
    site.write("say.jsonl", &format!("{report}\n"));
    let mut agent = site.mcp();
    site.approve(&hold(&site, &mut agent, 2, json!({ "then": "say" })));
    let theirs = json!({ "progressToken": "p", "progress": 0.5, "total": 1 });
    assert!(agent.until_reply().0.iter().any(|it| it["params"] == theirs));
}
