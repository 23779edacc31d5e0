//! What a release stored must open, whole, in every later one. Never regenerate a fixture.

mod every_feature;
mod passkey;
mod whole_site;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use pawl_gate::{Status, ssh::PrivateKey};

use super::{mcp::client::Http, *};

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let to = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy(&entry.path(), &to);
        } else {
            fs::copy(entry.path(), to).unwrap();
        }
    }
}

/// A copy of a folder of `fixtures/gate`, with its private keys.
fn restored(fixture: &str) -> Site {
    let site = Site::empty();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/gate");
    copy(&fixtures.join(fixture), &site.path(""));
    for (name, seed) in [("gate.key", 1), ("lead.key", 2), ("oncall.key", 3)] {
        site.write(name, &PrivateKey::from_seed(&[seed; 32]).to_openssh().unwrap());
    }
    site
}

/// The same, after `pawl migrate`.
fn migrated(fixture: &str) -> Site {
    let site = restored(fixture);
    site.plain(&["migrate"], "").says(0, &["rows are packed", "has format 2 now"]);
    assert_eq!(site.expect(0, &["migrate"])["migrated"], false);
    site
}

fn requests(site: &Site) -> Vec<Value> {
    serde_json::from_value(site.expect(0, &["list"])).unwrap()
}

/// Checks that the stored export verifies and that the store gives its very rows. Gives the report.
fn verify_against_the_export(site: &Site) -> Value {
    let report = site.expect(0, &["verify", "evidence.jsonl"]);
    assert_eq!(
        site.expect(0, &["verify", "--checkpoint", "evidence.jsonl"])["rows"],
        report["rows"]
    );
    let old = json_lines(site, "evidence.jsonl");
    assert_eq!(site.expect(0, &["export", "--with-values"]).as_array().unwrap()[1..], old[1..]);
    report
}

fn json_lines(site: &Site, file: &str) -> Vec<Value> {
    site.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_export_verifies_and_the_store_gives_the_same_rows() {
    for site in [restored("format-1"), migrated("format-1")] {
        let report = verify_against_the_export(&site);
        assert_eq!((&report["requests"], &report["attested_votes"]), (&json!(18), &json!(1)));
    }
}

#[test]
fn the_store_opens_under_its_policy_and_its_work_is_finished() {
    finish_the_work(restored("format-1"));
    finish_the_work(migrated("format-1"));
}

#[test]
fn a_store_that_is_served_is_not_migrated() {
    let site = restored("format-1");
    let _server = Http::serve(&site);
    site.plain(&["migrate"], "").says(4, &["is in use"]);
    site.expect(0, &["verify", "--checkpoint", "evidence.jsonl"]);
}

fn finish_the_work(site: Site) {
    assert_eq!(site.expect(0, &["apply-policy", "--dry-run"])["changed"], false);
    // The effect in flight is looked for, and the one that a passkey approved is sent.
    let worked = site.expect(0, &["run"]);
    let worked = BTreeMap::from_iter(
        worked.as_array().unwrap().iter().map(|it| (&text(&it["id"])[..5], &it["attempts"])),
    );
    assert_eq!(worked, BTreeMap::from([("filed", &json!(1)), ("flyin", &json!(1))]));
    assert_eq!(site.read("filed.json"), "{\"level\": 9}\n");

    let with =
        |status: &str| requests(&site).into_iter().find(|it| it["status"] == status).unwrap();
    assert_eq!(
        site.approve_expecting(0, &with("pending"), &["--key", "lead.key"])["status"],
        "done"
    );
    site.expect(
        0,
        &[
            "resolve",
            text(&with("unknown")["id"]),
            "happened",
            "--why",
            "I looked.",
            "--key",
            "lead.key",
        ],
    );
    assert_eq!(site.expect(0, &["list", "--open"]), json!([]));
    let again = [
        "propose",
        "plain",
        "level",
        "2",
        "--why",
        "It is needed.",
        "--agent",
        "bot",
        "--request-id",
        "plain-2",
    ];
    assert_eq!(site.expect(1, &again)["detail"], "Not now.");
    site.expect(0, &["verify", "--checkpoint", "evidence.jsonl"]);
}

#[test]
fn every_status_and_the_enrolled_passkey_are_there() {
    let site = restored("format-1");
    let requests = requests(&site);
    let statuses = BTreeSet::from_iter(requests.iter().map(|it| text(&it["status"])));
    assert_eq!(statuses, Status::ALL.iter().map(|it| it.as_str()).collect());

    let (_server, at) = Http::serve(&site);
    let page =
        at.with("Origin", &format!("http://{}", at.address.replace("127.0.0.1", "localhost")));
    let link = site.expect(0, &["enroll", "--key", "lead.key"]);
    let link = json!({ "link": text(&link["url"]).split_once('#').unwrap().1 });
    let options: Value =
        serde_json::from_str(&page.send("POST /enroll/start", link.to_string().as_bytes()).1)
            .unwrap();
    assert_eq!(options["credentials"].as_array().unwrap().len(), 1);
}

/// It gives `high` two approvers and `critical` none, which took one, and now takes two.
#[test]
fn a_correction_that_bears_on_the_policy_is_explained_until_that_is_applied() {
    let site = restored("format-1");
    site.edit(|policy| {
        policy + "\n[scenarios.plain.approval]\nquorum = { medium = 2, high = 2 }\n"
    });
    assert!(!site.plain(&["status"], "").text.contains("differently"));
    site.edit(|policy| {
        policy.replace(
            "[scenarios.plain.approval]",
            "[scenarios.plain]\ndefault_risk = \"critical\"\n[scenarios.plain.approval]",
        )
    });
    let note = [
        "scenario/plain: critical risk has no quorum of its own, so it takes 2",
        "pawl apply-policy",
    ];
    site.plain(&["propose", "plain", "level", "7", "--why", "More."], "").says(1, &note);
    site.plain(&["apply-policy"], "").says(0, &note);
    assert!(!site.plain(&["status"], "").text.contains("differently"));
}
