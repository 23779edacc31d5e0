//! `export` and `verify`.

use pawl_gate::{evidence::NAMESPACE, ssh::PrivateKey};
use pawl_receipts::{Checkpoint, Digest, Entry, Receipt, canonical_json};

use super::*;

/// A site with one change done, and the lines of its export.
pub fn used() -> (Site, Vec<String>) {
    let site = Site::new("").with_two_approvers();
    site.approve_expecting(0, &site.propose("3"), &[]);
    site.sh("pawl export > evidence.jsonl").says(0, &[]);
    let lines = site.read("evidence.jsonl").lines().map(Into::into).collect();
    (site, lines)
}

fn verify(site: &Site, code: i32, lines: &[String], more: &[&str]) -> Value {
    site.write("edited.jsonl", &lines.join("\n"));
    site.expect(
        code,
        &[
            &["--config", "nowhere.toml", "verify", "edited.jsonl", "--gate-key", "gate.key.pub"],
            more,
        ]
        .concat(),
    )
}

/// Hashes the scenario's chain again and signs the result, as whoever holds `key` could.
fn forge(site: &Site, lines: &[String], key: &str) -> Vec<String> {
    let mut rows =
        Vec::from_iter(lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let mut chain = Checkpoint::EMPTY;
    for row in &mut rows[2..] {
        let old: Receipt = serde_json::from_value(row["receipt"].take()).unwrap();
        row["receipt"] = json!(chain.append(Entry::new(
            old.tool().to_owned(),
            old.ts(),
            Digest::of_json(&row["input"]),
            Digest::of_json(&row["result"])
        )));
    }
    rows[0]["checkpoint"]["chains"]["scenario/release"] = json!(chain);
    let message = canonical_json(&rows[0]["checkpoint"]).unwrap();
    rows[0]["signature"] = json!(
        PrivateKey::from_openssh(&site.read(key)).unwrap().sign(NAMESPACE, &message).unwrap()
    );
    rows.iter().map(Value::to_string).collect()
}

#[test]
fn the_first_bad_row_is_named_after_an_edit_deletion_reordering_or_cut() {
    let (site, lines) = used();
    assert_eq!(verify(&site, 0, &lines, &[])["votes"][0]["own_signature"], true);
    let edits: [fn(&mut Vec<String>); 4] = [
        |lines| lines[4] = lines[4].replace("approved", "rejected"),
        |lines| drop(lines.remove(4)),
        |lines| lines.swap(4, 5),
        |lines| lines.truncate(4),
    ];
    for edit in edits {
        let mut edited = lines.clone();
        edit(&mut edited);
        let refusal = verify(&site, 1, &edited, &[]);
        assert_eq!((text(&refusal["subject"]), &refusal["row"]), ("scenario/release", &json!(3)));
    }
    site.plain(&["verify", "edited.jsonl"], "").says(1, &["row 3 of scenario/release"]);
}

#[test]
fn another_gate_key_a_forged_approval_and_a_shortened_history_are_refused() {
    let (site, lines) = used();
    verify(&site, 0, &forge(&site, &lines, "gate.key"), &[]);
    assert!(
        text(&verify(&site, 1, &forge(&site, &lines, "oncall/gate.key"), &[])["message"])
            .contains("not the pinned gate key's")
    );

    let reassigned = Vec::from_iter(
        lines.iter().map(|line| line.replace("\"approver\":\"lead\"", "\"approver\":\"oncall\"")),
    );
    assert!(
        text(&verify(&site, 1, &forge(&site, &reassigned, "gate.key"), &[])["message"])
            .contains("not signed with the key that oncall had")
    );

    let shortened = forge(&site, &lines[..4], "gate.key");
    verify(&site, 0, &shortened, &[]);
    assert_eq!(verify(&site, 1, &shortened, &["--checkpoint", "evidence.jsonl"])["row"], 3);
}

#[test]
fn a_departed_approvers_approvals_still_verify_and_a_restored_store_does_not() {
    let (site, _) = used();
    site.sh("cp pawl.db backup.db").says(0, &[]);
    site.edit(|policy| policy.replace("lead = {", "# lead = {").replace("high = 2", "high = 1"));
    site.expect(0, &["apply-policy"]);
    site.sh(
        "pawl export > later.jsonl; pawl verify later.jsonl --checkpoint evidence.jsonl --votes",
    )
    .says(0, &["approve by lead", "only grown"]);
    site.sh("cp backup.db pawl.db; pawl verify --checkpoint later.jsonl")
        .says(1, &["row 2 of gate"]);
}

#[test]
fn values_are_exported_only_on_request_and_json_gives_one_value_that_verifies() {
    let (site, lines) = used();
    assert!(!lines.concat().contains("The queue is long."));
    let export = site.expect(0, &["export", "--with-values"]);
    assert!(
        export.as_array().unwrap().len() == lines.len()
            && export.to_string().contains("The queue is long.")
    );
    site.sh("pawl --json export --with-values > one.json; pawl verify one.json").says(0, &["ok: "]);
}
