//! When an upstream starts and ends, and whose it is.

use super::*;

fn process_of(agent: &mut impl Client) -> String {
    let result = agent.call("docs_read", json!({ "then": "who" }))["result"].take();
    text(&result["content"][0]["text"]).trim_start_matches("process ").into()
}

#[test]
fn an_upstream_outlasts_a_policy_that_keeps_it_and_has_time_to_clean_up_after_one_that_does_not() {
    let site = Site::with_keys("");
    let mut agent = site.mcp();
    let apply = |from: &str, to: &str| {
        site.write("pawl.toml", &site.read("pawl.toml").replace(from, to));
        site.pawl(&["apply-policy"]);
    };
    let first = process_of(&mut agent);
    apply("write = \"medium\"", "write = \"high\"");
    assert_eq!(process_of(&mut agent), first);
    apply("\"upstream.sh\"", "\"upstream.sh\", \"new\"");
    eventually(|| site.read("ended.log") == format!("{first}\n"));
    let second = process_of(&mut agent);
    assert!(agent.0.terminate().success());
    assert_eq!(site.read("ended.log"), format!("{first}\n{second}\n"));
}

#[test]
fn an_agent_is_told_when_a_late_upstream_is_up_and_readyz_says_that_it_was_not() {
    let site = Site::new(&UPSTREAM.replace("\"upstream.sh\"", "\"late.sh\"")).with_mock();
    let (mut agent, (_server, at)) = (site.mcp(), Http::serve(&site));
    assert_eq!(agent.names().len(), 4);
    eventually(|| {
        at.send("GET /readyz", b"")
            == (200, "ready, but an upstream is down; the log says which\n".into())
    });
    site.write("late.sh", ". ./upstream.sh");
    agent.hear("notifications/tools/list_changed");
    assert!(text(&agent.tools()[4]["description"]).ends_with("In cents."));
    eventually(|| at.send("GET /readyz", b"") == (200, "ready\n".into()));
}

#[test]
fn each_agent_of_a_stateful_upstream_has_its_own_session_and_its_calls_run_there() {
    let site = Site::with_keys("stateful = true");
    let tokens = ["one", "other"].map(|name| http::enrol(&site, name, &["docs"]));
    let (_server, at) = Http::serve(&site);
    let mut agents = tokens.map(|token| at.bearing(&token));
    let processes = agents.each_mut().map(process_of);
    assert_ne!(processes[0], processes[1]);
    for (agent, process) in agents.iter_mut().zip(processes) {
        let done = site.approve(&agent.ok("docs_act", json!({ "then": "who" })));
        assert_eq!(site.show(&done)["result"]["content"][0]["text"], format!("process {process}"));
    }
}

#[test]
fn a_call_is_stale_once_the_session_that_asked_is_gone() {
    let site = Site::with_keys("stateful = true");
    let mut agent = site.mcp();
    let [approved, asked_again] = [1, 2].map(|n| agent.ok("docs_act", json!({ "n": n })));
    agent.refused("docs_read", json!({ "then": "die" }));
    assert_eq!(site.approve(&approved)["reason"], "SESSION_ENDED");
    let left = agent.ok("docs_act", json!({ "n": 2 }));
    assert_eq!(site.show(&left)["status"], "pending");
    assert!(agent.0.terminate().success());
    for request in [asked_again, left].map(|request| site.show(&request)) {
        assert_eq!([&request["status"], &request["reason"]], ["stale", "SESSION_ENDED"]);
    }
    assert_eq!(site.calls(), [json!({ "then": "die" })]);
}
