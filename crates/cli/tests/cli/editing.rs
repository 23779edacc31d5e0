//! While the policy file is being edited, once it is applied, and in a copy of its folder.

use super::{
    mcp::client::{Client, Http},
    site::eventually,
    *,
};

#[test]
fn whatever_stops_works_with_the_file_edited_or_broken() {
    let edits: [fn(String) -> String; 4] = [
        |policy| policy.replace("proposed > 4", "proposed > 5"),
        |policy| policy + "\n[oops",
        |policy| format!("lease = \"\"\"\n{policy}"),
        |policy| policy.replace("keys/lead.pub", "keys/gone.pub"),
    ];
    for edit in edits {
        let site = Site::new("");
        let [rejected, cancelled, revoked] = ["3", "4", "5"].map(|value| site.propose(value));
        let original = site.read("pawl.toml");
        site.edit(edit);
        assert_eq!(site.expect(0, &["list", "--open"]).as_array().unwrap().len(), 3);
        assert_eq!(site.expect(0, &["reject", text(&rejected["id"])])["status"], "rejected");
        assert_eq!(site.expect(0, &["cancel", text(&cancelled["id"])])["status"], "cancelled");
        assert_eq!(site.expect(0, &["freeze"])["frozen"], true);
        assert!(site.pawl(&["approve", text(&revoked["id"]), "--digest", text(&revoked["digest"])])["reason"].is_string());

        site.write("pawl.toml", &original);
        site.approve_expecting(0, &revoked, &["--no-wait"]);
        site.edit(edit);
        assert_eq!(site.expect(0, &["revoke", text(&revoked["id"])])["status"], "cancelled");
        site.write("pawl.toml", &original);
        assert_eq!(
            site.expect(0, &["status"])["scenarios"]["release"]["desired"]["max_parallel"],
            2
        );
        site.expect(0, &["verify"]);
    }
}

#[test]
fn a_freeze_gets_past_broken_text_and_says_if_its_store_is_new() {
    let site = Site::new("");
    site.plain(&["freeze"], "").says(0, &["this store is new"]);
    site.expect(0, &["thaw"]);
    site.sh(r"printf '# caf\303' >> pawl.toml").says(0, &[]);
    assert_eq!(site.expect(0, &["freeze"])["frozen"], true);
}

#[test]
fn a_server_stops_once_another_folder_has_the_targets() {
    let site = Site::new("");
    let (mut server, _) = Http::serve(&site);
    site.sh("mkdir next && cp -r keys release.toml next").says(0, &[]);
    site.write("next/pawl.toml", &site.read("pawl.toml").replace("\"pawl.db\"", "\"../pawl.db\""));
    site.expect(0, &["--config", "next/pawl.toml", "apply-policy", "--here"]);
    eventually(|| server.0.try_wait().unwrap().is_some_and(|status| !status.success()));
}

#[test]
fn a_server_that_could_not_follow_the_policy_still_takes_a_freeze() {
    let site = Site::new("");
    let (_server, at) = Http::serve(&site);
    site.write("next.toml", &site.read("pawl.toml").replace("proposed > 4", "proposed > 5"));
    site.expect(0, &["--config", "next.toml", "apply-policy"]);
    assert_eq!(at.send("GET /readyz", b"").0, 503);
    let server = format!("http://{}", at.address);
    assert_eq!(
        site.expect(0, &["--server", &server, "freeze", "--key", "approver.key"])["frozen"],
        true
    );
}

#[test]
fn settings_that_decide_nothing_reach_a_running_server_when_they_are_applied_and_no_sooner() {
    let site = Site::new("");
    site.edit(|policy| {
        policy.replace("[approval]", "[approval]\nnotify = [\"sh\", \"-c\", \"cat >> old\"]")
    });
    let mut agent = mcp::client::Piped::start(site.command(&["mcp"]));
    let mut propose = |value: u8| {
        agent.ok("propose_release", json!({ "max_parallel": value, "rationale": "Why." }))
    };
    let digest = site.expect(0, &["check"])["policy"].take();

    site.edit(|policy| policy.replace(">> old", ">> new"));
    let waiting = propose(3);
    eventually(|| !site.read("old").is_empty());
    let applied = site.expect(0, &["apply-policy"]);
    assert_eq!([&applied["changed"], &applied["settings"]], [&json!(true), &json!(["notify"])]);
    propose(4);
    eventually(|| !site.read("new").is_empty());
    assert_eq!(site.read("old").lines().count(), 1);
    assert_eq!(
        (site.expect(0, &["check"])["policy"].take(), site.show(&waiting)["status"].take()),
        (digest, json!("pending"))
    );

    site.edit(|policy| policy.replace("How many releases", "How many rollouts"));
    assert_eq!(site.expect(0, &["apply-policy"])["changed"], false);
    eventually(|| json!(agent.tools()).to_string().contains("How many rollouts"));
}

#[test]
fn an_upstreams_timeout_and_wait_follow_too_and_its_session_goes_on() {
    let site = Site::new(mcp::UPSTREAM).with_mock();
    let mut agent = site.mcp();
    let session = agent.call("docs_read", json!({ "then": "who" }));
    site.edit(|policy| policy.replace("pass =", "timeout = \"3s\"\nwait = \"10ms\"\npass ="));
    assert_eq!(
        site.expect(0, &["apply-policy"])["settings"],
        json!(["timeout", "upstream timeout", "wait"])
    );
    assert_eq!(agent.call("docs_read", json!({ "then": "who" })), session);
    assert!(
        text(&agent.refused("docs_read", json!({ "then": "hang" }))["message"])
            .contains("within 3s")
    );
}

#[test]
fn a_risk_with_no_quorum_of_its_own_takes_no_fewer_than_a_lower_one() {
    let all = "quorum = { low = 1, medium = 1, high = 1, critical = 1 }";
    let own = "\n[scenarios.release.approval]\nquorum = { medium = 2 }";
    for (default, more, quorum) in
        [("quorum = { medium = 2 }", "", 2), (all, own, 2), ("quorum = { medium = 0 }", "", 1)]
    {
        let site = Site::new(more).with_two_approvers();
        site.edit(|policy| policy.replace(&all.replace("high = 1", "high = 2"), default));
        assert_eq!(site.propose("6")["statement"]["quorum"], quorum, "{default}{more}");
    }
    let falling = Site::new("").with_two_approvers();
    falling
        .plain(&["check"], "")
        .says(0, &["the quorum for critical risk is 1, but for high risk 2"]);
}

#[test]
fn a_risk_rule_that_only_passed_tools_can_match_is_a_mistake() {
    let rule = "[[upstreams.docs.rules]]\nwhen = \"tool == 'read' && args.deep\"\nrisk = \"high\"\nreason = \"Slow.\"";
    Site::new(&format!("{}{rule}", mcp::UPSTREAM)).plain(&["check"], "").says(2, &["gate"]);
}

#[test]
fn a_copy_of_the_folder_is_not_the_target_but_a_moved_one_is() {
    let site = Site::empty();
    site.expect(0, &["--config", "site/pawl.toml", "init", "--name", "lead"]);
    site.write(
        "site/pawl.toml",
        &site.read("site/pawl.toml").replace("\"pawl.db\"", "\"../shared.db\""),
    );
    let approve_in = |folder: &str, value: &str| {
        let config = format!("{folder}/pawl.toml");
        let request = site.expect(
            0,
            &["--config", &config, "propose", "release", "max_parallel", value, "--why", "More."],
        );
        site.plain(
            &[
                "--config",
                &config,
                "approve",
                text(&request["id"]),
                "--digest",
                text(&request["digest"]),
            ],
            "",
        )
    };
    let holds = |folder: &str, value: u8| {
        site.read(&format!("{folder}/release.toml")).contains(&format!("max_parallel = {value}"))
    };
    approve_in("site", "3").says(0, &["done"]);

    site.sh("cp -r site copy").says(0, &[]);
    approve_in("copy", "4").says(3, &["this folder is a copy"]);
    site.plain(&["--config", "copy/pawl.toml", "adopt", "release"], "")
        .says(1, &["this folder is a copy"]);
    site.expect(0, &["--config", "site/pawl.toml", "run"]);
    assert!(holds("site", 4) && holds("copy", 3));

    site.sh("mv site moved && cp -r moved next").says(0, &[]);
    approve_in("moved", "5").says(0, &["done"]);
    site.sh("cp moved/release.toml next").says(0, &[]);
    site.expect(0, &["--config", "next/pawl.toml", "apply-policy", "--here"]);
    approve_in("next", "6").says(0, &["done"]);
    assert!(holds("moved", 5) && holds("next", 6));
}

#[test]
fn a_server_whose_store_is_deleted_is_not_ready_and_acknowledges_nothing() {
    let site = Site::new("");
    let token = mcp::http::enrol(&site, "bot", &["release"]);
    let (_server, at) = Http::serve(&site);
    eventually(|| at.send("GET /readyz", b"").0 == 200);
    site.sh("rm pawl.db pawl.db-wal pawl.db-shm").says(0, &[]);
    assert_eq!(at.send("GET /readyz", b"").0, 503);
    assert_eq!(at.bearing(&token).send("POST /mcp", b"{}").0, 503);
}
