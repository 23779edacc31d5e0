//! A site that uses all that marks a store is taken over with no step.

use super::*;
use crate::{mcp::client::Client, site::eventually};

#[test]
fn on_sqlite_it_verifies_and_its_work_is_finished() {
    take_over(restored("features"));
}

#[test]
#[ignore = "needs PostgreSQL, with the fixture's dump restored; run by cargo xtask e2e"]
fn on_postgresql_it_verifies_and_its_work_is_finished() {
    let mut site = restored("features-postgres");
    site.env.push(("DATABASE_URL", std::env::var("PAWL_TEST_FEATURES_URL").unwrap()));
    take_over(site);
}

fn take_over(site: Site) {
    assert_eq!(site.expect(0, &["apply-policy", "--dry-run"])["changed"], false);
    assert_eq!(site.expect(0, &["migrate"])["migrated"], false);
    verify_against_the_export(&site);
    assert_eq!(site.expect(0, &["list"]), json_lines(&site, "requests.json")[0]);

    let (_server, at) = Http::serve(&site);
    let mut agent = at.bearing(&format!("pawl_{}", "05".repeat(32)));
    let open = site.expect(0, &["list", "--open"]);
    let approve = |subject: &str| {
        let request =
            open.as_array().unwrap().iter().find(|it| text(&it["id"]).starts_with(subject));
        let request = site.show(request.unwrap());
        site.approve_expecting(0, &request, &["--key", "lead.key", "--no-wait"]);
        request
    };
    for request in ["web", "call-notes_write"].map(approve) {
        eventually(|| site.show(&request)["status"] == "done");
    }
    assert_eq!(site.read("values.yaml"), "min: 7\nmax: 12 # the quota is 50\n");
    assert_eq!(site.read("note.txt"), "third\n");

    let run = approve("call-deploy");
    let claim = format!("POST /agent/v1/requests/{}/claim", text(&run["id"]));
    let claimed = agent.with("Content-Type", "application/json").send(&claim, b"{}").1;
    let claimed: Value = serde_json::from_str(&claimed).unwrap();
    assert_eq!(claimed["arguments"], json!({ "version": "2" }));

    let again = json!({
        "order": "A1",
        "amount": 20,
        "rationale": "It is needed.",
        "request_id": "first-refund",
    });
    assert_eq!(agent.ok("refund", again)["status"], "done");
    assert_eq!(json_lines(&site, "refunds.log").len(), 3);
    site.expect(0, &["verify", "--checkpoint", "evidence.jsonl"]);
}
