//! Other MCP servers behind the gate.

use super::*;

#[test]
fn twenty_reads_and_one_write_make_one_prompt() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    for _ in 0..20 {
        assert_eq!(
            agent.call("docs_read", json!({ "path": "a" }))["result"]["content"][0]["text"],
            "from upstream"
        );
    }
    agent.ok("docs_write", json!({ "path": "a" }));
    assert_eq!((site.pawl(&["list"]).as_array().unwrap().len(), site.calls().len()), (1, 20));
}

#[test]
fn unlisted_tools_are_hidden_and_an_upstreams_hints_are_dropped() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    assert_eq!(agent.names()[4..], ["docs_act", "docs_read", "docs_write"]);
    assert!(agent.tools()[4..].iter().all(|tool| tool["annotations"].is_null()));
    assert_eq!(agent.call("docs_hidden", json!({}))["error"]["code"], -32602);
    assert_eq!(site.calls(), [] as [Value; 0]);
}

#[test]
fn exactly_the_approved_arguments_are_sent_once_and_the_rationale_never() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    let request = agent.ok(
        "docs_write",
        json!({ "path": "a", "n": [1.5, null], "rationale": "Private.", "request_id": "r1" }),
    );
    assert_eq!(site.calls().len(), 0);
    assert_eq!(site.approve(&request)["content"]["rationale"], "Private.");

    let result = agent.call("get_request", json!({ "id": request["id"] }))["result"].take();
    assert_eq!(
        [&result["structuredContent"]["status"], &result["content"][1]["text"]],
        ["done", "from upstream"]
    );
    assert_eq!(site.calls(), [json!({ "path": "a", "n": [1.5, null] })]);
}

#[test]
fn what_a_rule_or_the_schema_forbids_never_reaches_the_upstream() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    for tool in ["docs_read", "docs_write"] {
        assert_eq!(
            agent.refused(tool, json!({ "path": "prod.env" }))["policy_code"],
            "SECRET_FILE"
        );
    }
    assert_eq!(agent.refused("docs_read", json!({ "path": 7 }))["policy_code"], "RULE_FAILED");
    for arguments in
        [json!({}), json!({ "path": 7 }), json!({ "path": "a", "n": 9_007_199_254_740_993_u64 })]
    {
        assert_eq!(agent.refused("docs_write", arguments)["reason"], "INVALID_ARGUMENTS");
    }
    assert_eq!(site.calls().len(), 0);
}

#[test]
fn an_error_result_is_errored_and_the_agent_sees_it() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    let request = agent.ok("docs_act", json!({ "then": "fail" }));
    assert_eq!(site.approve(&request)["status"], "errored");

    let result = agent.call("get_request", json!({ "id": request["id"] }))["result"].take();
    assert_eq!(
        (&result["isError"], text(&result["content"][1]["text"])),
        (&json!(true), "out of paper")
    );
    assert_ne!(agent.ok("docs_act", json!({ "then": "fail" }))["id"], request["id"]);
}

#[test]
fn an_upstream_that_dies_or_hangs_leaves_the_call_unknown_and_blocked_and_is_started_again() {
    for (then, timeout) in [("die", "30s"), ("hang", "3s")] {
        let site =
            Site::new(&UPSTREAM.replace("pass =", &format!("timeout = \"{timeout}\"\npass =")))
                .with_mock();
        let mut agent = site.mcp();
        let request = agent.ok("docs_act", json!({ "then": then, "request_id": "first" }));
        assert_eq!(site.approve(&request)["status"], "unknown");

        let again = agent.refused("docs_act", json!({ "then": then, "request_id": "second" }));
        assert_eq!([&again["id"], &again["status"]], [&request["id"], &json!("unknown")]);
        let mut other = Piped::start(site.command(&["mcp", "--agent", "other"]));
        assert_eq!(other.refused("docs_act", json!({ "then": then }))["reason"], "BLOCKED");

        assert_eq!(
            agent.call("docs_read", json!({}))["result"]["content"][0]["text"],
            "from upstream"
        );
        assert_eq!(site.calls(), [json!({ "then": then }), json!({})]);
    }
}

#[test]
fn a_changed_schema_makes_a_waiting_call_stale_whoever_notices() {
    let site = Site::new(UPSTREAM).with_mock();
    let listed = site.mcp().ok("docs_write", json!({ "path": "a" }));
    site.write("schema.json", &SCHEMA.replace("\"string\"", "\"string\",\"maxLength\":9"));
    let mut agent = site.mcp();
    agent.tools();
    assert_eq!(agent.ok("get_request", json!({ "id": listed["id"] }))["status"], "stale");

    // With no server running, the approver's own process looks before it sends.
    let approved = agent.ok("docs_write", json!({ "path": "a" }));
    drop(agent);
    site.write("schema.json", SCHEMA);
    assert_eq!(site.approve(&approved)["status"], "stale");
    assert_eq!(site.calls().len(), 0);
}

#[test]
fn a_held_call_gives_its_result_if_it_is_approved_in_time() {
    let site = Site::new(&UPSTREAM.replace("pass =", "wait = \"2m\"\npass =")).with_mock();
    let mut agent = site.mcp();
    let result = std::thread::scope(|threads| {
        threads.spawn(|| {
            eventually(|| site.pawl(&["list"]) != json!([]));
            site.approve(&site.pawl(&["list"])[0])
        });
        agent.call("docs_write", json!({ "path": "a" }))["result"].take()
    });
    assert_eq!(
        [&result["structuredContent"]["status"], &result["content"][1]["text"]],
        ["done", "from upstream"]
    );
}

#[test]
fn a_broken_upstream_takes_no_other_tool_down() {
    let broken = "[upstreams.gone]\ncommand = [\"no-such-program\"]\npass = [\"read\"]\n\
                  [upstreams.junk]\ncommand = [\"echo\", \"not a protocol\"]\ngate = { write = \"low\" }\n";
    let site = Site::new(&format!("{UPSTREAM}{broken}")).with_mock();
    let mut agent = site.mcp();
    assert_eq!(agent.names().len(), 7);
    for tool in ["gone_read", "junk_write"] {
        assert_eq!(agent.refused(tool, json!({}))["reason"], "UPSTREAM_UNAVAILABLE");
    }
    assert_eq!(agent.call("docs_read", json!({}))["result"]["content"][0]["text"], "from upstream");
}

#[test]
fn an_upstream_can_be_a_url_with_a_secret_header() {
    let far = Site::new("");
    let token = http::enrol(&far, "near", &["release"]);
    let (_server, at) = Http::serve(&far);
    let site = Site::new(&format!(
        "[upstreams.far]\nurl = \"http://{}/mcp\"\nheaders_env = {{ Authorization = \"FAR_AUTH\" }}\n\
         pass = [\"get_settings\"]\ngate = {{ propose_release = \"low\" }}\n",
        at.address
    ));
    let mut command = site.command(&["mcp"]);
    command.env("FAR_AUTH", format!("Bearer {token}"));
    let mut agent = Piped::start(command);
    assert_eq!(
        agent.call("far_get_settings", json!({}))["result"]["structuredContent"]["settings"][0]["value"],
        2
    );

    // The tool has a `rationale` of its own, which is an argument like any other. The approver has no
    // credentials, and needs none.
    let request = agent.ok(
        "far_propose_release",
        json!({ "max_parallel": 3, "rationale": "Theirs.", "pawl_rationale": "Ours." }),
    );
    assert_eq!(site.approve(&request)["status"], "done");
    assert_eq!(far.pawl(&["list"])[0]["content"]["rationale"], "Theirs.");
    assert!(!site.pawl(&["export", "--with-values"]).to_string().contains(&token));
}

#[test]
fn init_gates_every_tool_and_prints_a_configuration_that_works_from_anywhere() {
    let site = Site::empty().with_mock();
    let mut made = site.pawl(&["init", "--upstream", "--", "sh", "upstream.sh"]);
    assert!(site.read("pawl.toml").ends_with(
        "act = \"medium\"\nhidden = \"medium\"\nread = \"medium\"\nwrite = \"medium\"\n"
    ));
    assert_eq!(site.pawl(&["init", "--upstream", "--", "sh", "upstream.sh"])["reason"], "USAGE");
    site.pawl(&["init", "--upstream", "more", "--", "sh", "upstream.sh"]);
    assert_eq!(site.pawl(&["check"])["upstreams"], 2);

    let client = made["client"]["mcpServers"]["pawl"].take();
    let mut command = Command::new(text(&client["command"]));
    command.args(client["args"].as_array().unwrap().iter().map(text)).current_dir("/");
    let mut agent = Piped::start(command);
    agent.begin(2, "upstream_read", json!({}));
    agent.hear("notifications/progress");
    site.approve(&site.pawl(&["list"])[0]);
    assert_eq!(agent.reply()["result"]["content"][0]["text"], "from upstream");
    assert!(
        site.read("pawl.toml").contains("\n# pass = [\"act\", \"hidden\", \"read\", \"write\"]\n")
    );
}

#[test]
fn init_takes_a_url_and_its_headers() {
    let (web, mut site) = (web::Web::start(), Site::empty());
    site.env.push(("AUTH", "Bearer made-up".into()));
    site.pawl(&["init", "--upstream", &web.url, "--header", "Authorization=AUTH"]);
    site.pawl(&["init", "--upstream", "named", "--", &web.url]);
    assert!(site.read("pawl.toml").contains("headers_env = { \"Authorization\" = \"AUTH\" }"));
    assert!(site.read("pawl.toml").contains("[upstreams.upstream.gate]"));
    assert!(site.read("pawl.toml").ends_with("pay = \"medium\"\nread = \"medium\"\n"));
    assert_eq!(site.pawl(&["check"])["upstreams"], 2);
    assert_eq!(site.pawl(&["init", "--upstream", "nowhere"])["reason"], "USAGE");
}

#[test]
fn a_tool_name_that_could_mean_two_things_is_a_mistake_in_the_policy_file() {
    for (more, fault) in [
        ("[upstreams.get]\ncommand = [\"x\"]\npass = [\"request\"]", "get_request is taken"),
        (
            "[upstreams.a]\ncommand = [\"x\"]\npass = [\"b_c\"]\n[upstreams.a_b]\ncommand = [\"x\"]\npass = [\"c\"]",
            "a_b_c is taken",
        ),
        (
            "[upstreams.a]\ncommand = [\"x\"]\npass = [\"b\"]\ngate = { b = \"low\" }",
            "under both pass and gate",
        ),
        (
            "[upstreams.a]\ncommand = [\"x\"]\nprefix = \"\"\npass = [\"b_c\"]\n[upstreams.b]\ncommand = [\"x\"]\npass = [\"c\"]",
            "b_c is taken",
        ),
        ("[upstreams.a]\ncommand = [\"x\"]\nrelay = [\"sampling\"]", "stateful = true"),
        ("[upstreams.a]\ncommand = [\"x\"]\nrelay = [\"resource\"]", "did you mean resources?"),
        ("[agents.bot]\nmay_use = [\"relase\"]", "did you mean release?"),
    ] {
        let refusal = Site::new(more).pawl(&["check"]);
        assert!(text(&refusal["message"]).contains(fault), "{refusal}");
    }
}

#[test]
fn a_secret_that_an_upstreams_error_quotes_reaches_nobody() {
    let mut site = Site::new(&UPSTREAM.replace("pass =", "env = [\"TOKEN\"]\npass =")).with_mock();
    site.env.push(("TOKEN", "hunter2".into()));
    let mut agent = site.mcp();
    assert_eq!(
        agent.call("docs_read", json!({ "then": "leak" }))["result"]["content"][0]["text"],
        "bad ***"
    );
    let request = site.approve(&agent.ok("docs_act", json!({ "then": "leak" })));
    assert_eq!(site.show(&request)["result"]["content"][0]["text"], "bad ***");
}

#[test]
fn an_upstream_that_is_still_starting_ends_with_the_server() {
    let site =
        Site::new(&format!("[upstreams.slow]\ncommand = [\"sh\", \"-c\", \"{}\"]", site::LINGERER));
    let mut agent = site.mcp();
    site.lingerer_ends_after(|| assert!(agent.0.terminate().success()));
}
