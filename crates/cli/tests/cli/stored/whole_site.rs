//! A site that the first release left with work under way is taken over with no step.

use super::{passkey::Browser, *};
use crate::{mcp::client::Client, site::eventually};

const POLICY: &str = "1680febdc8deccae1329e37d381e0b8e373e16759a9bd8e3e69944f3c88aed4c";

#[test]
fn a_site_on_sqlite_keeps_its_policy_and_finishes_its_work() {
    take_over(restored("format-1-site"));
}

#[test]
fn so_it_does_after_a_migration() {
    take_over(migrated("format-1-site"));
}

#[test]
#[ignore = "needs PostgreSQL, with the fixture's dump restored; run by cargo xtask e2e"]
fn a_site_on_postgresql_keeps_its_policy_and_finishes_its_work() {
    let mut site = restored("format-1-postgres");
    site.env.push(("DATABASE_URL", std::env::var("PAWL_TEST_FORMAT_1_URL").unwrap()));
    assert_eq!(site.expect(0, &["migrate"])["migrated"], false);
    take_over(site);
}

/// The requests that were left open.
struct Waiting {
    change: Value,
    call: Value,
    half_approved: Value,
    unsent: Value,
    unknown: Value,
}

impl Waiting {
    fn at(site: &Site) -> Self {
        let open = site.expect(0, &["list", "--open"]);
        let open = open.as_array().unwrap();
        assert_eq!(open.len(), 5);
        let find = |subject: &str, status: &str, approvals: &[&str]| {
            let listed = open
                .iter()
                .find(|it| text(&it["id"]).starts_with(subject) && it["status"] == status);
            let request = site.show(listed.unwrap());
            assert_eq!(request["approvals"], json!(approvals), "{request}");
            request
        };
        Self {
            change: find("release", "pending", &[]),
            call: find("call-tickets_create", "pending", &[]),
            half_approved: find("call-tickets_purge", "pending", &["oncall"]),
            unsent: find("flags", "approved", &["lead"]),
            unknown: find("call-tickets_create", "unknown", &["lead"]),
        }
    }
}

fn nested_arguments() -> Value {
    let hosts = json!([{ "name": "db-1", "free": 0.05 }, { "name": "büro", "free": null }]);
    json!({ "title": "Disk is filling", "details": { "severity": 2, "hosts": hosts, "ack": false } })
}

fn take_over(mut site: Site) {
    site.env.push(("FLAGS_TOKEN", "a-token-for-tests".into()));
    assert_eq!(site.expect(0, &["check"])["policy"], POLICY);
    assert_eq!(site.expect(0, &["apply-policy", "--dry-run"])["changed"], false);
    assert_eq!(verify_against_the_export(&site)["requests"], 8);
    let waiting = Waiting::at(&site);

    let (_server, at) = Http::serve(&site);
    let mut agent = at.bearing(&format!("pawl_{}", "05".repeat(32)));
    ids_are_remembered(&mut agent, &waiting);
    finish(&site, &at, &waiting);
    each_effect_landed_once(&site);
    rules_and_notify_still_hold(&site, &mut agent);

    assert_eq!(site.expect(0, &["list", "--open"]), json!([]));
    assert_eq!(site.expect(0, &["apply-policy", "--dry-run"])["changed"], false);
    let report = site.expect(0, &["verify", "--checkpoint", "evidence.jsonl"]);
    assert_eq!(report["attested_votes"], 4, "two of the passkey's from before, and two since");
}

/// Asking again, with the old id or with none, makes no second request.
fn ids_are_remembered(agent: &mut Http, waiting: &Waiting) {
    let mut again = nested_arguments();
    assert_eq!(agent.ok("tickets_create", again.clone())["id"], waiting.call["id"]);
    again["rationale"] = json!("It will be full by night.");
    again["request_id"] = json!("pending-call");
    assert_eq!(agent.ok("tickets_create", again)["id"], waiting.call["id"]);

    let done = json!({ "title": "First", "request_id": "done-call" });
    assert_eq!(agent.ok("tickets_create", done)["status"], "done");
}

fn finish(site: &Site, server: &Http, waiting: &Waiting) {
    let is_done = |request: &Value| eventually(|| site.show(request)["status"] == "done");
    is_done(&waiting.unsent);

    let mut browser = Browser::logged_in(site, server);
    for request in [&waiting.change, &waiting.half_approved] {
        browser.approve(request);
        is_done(request);
    }
    site.approve_expecting(0, &waiting.call, &["--key", "oncall.key"]);
    is_done(&waiting.call);

    let unknown = text(&waiting.unknown["id"]);
    site.expect(0, &["resolve", unknown, "happened", "--why", "I looked.", "--key", "lead.key"]);
    is_done(&waiting.unknown);
}

fn each_effect_landed_once(site: &Site) {
    assert_eq!(
        site.read("release.toml"),
        "channel = \"stable\"\n\n[rollout]\nmax_parallel = 4 # this comment stays\n"
    );
    assert_eq!(site.read("flags.json"), "{\"dark_mode\": true}\n");
    assert_eq!(json_lines(site, "applied.log").len(), 1);

    let calls = json_lines(site, "calls.log");
    let calls = Vec::from_iter(calls.iter().map(|call| call["params"]["arguments"].clone()));
    let before = [json!({ "title": "First" }), json!({ "title": "Fatal" })];
    let since = [json!({ "queue": "spam" }), nested_arguments()];
    assert_eq!(calls, [before, since].concat());
}

fn rules_and_notify_still_hold(site: &Site, agent: &mut Http) {
    let change = |value: u32| json!({ "max_parallel": value, "rationale": "More." });
    assert_eq!(agent.refused("propose_release", change(7))["policy_code"], "TOO_MANY_AT_ONCE");
    let shouted = agent.refused("tickets_create", json!({ "title": "URGENT: disk" }));
    assert_eq!(shouted["policy_code"], "NO_SHOUTING");
    let passed = agent.call("tickets_search", json!({ "text": "disk" }));
    assert_eq!(passed["result"]["content"][0]["text"], "noted");

    let request = agent.ok("propose_release", change(5));
    eventually(|| site.read("notified.log").contains(text(&request["id"])));
    agent.ok("withdraw_request", json!({ "id": request["id"] }));
}
