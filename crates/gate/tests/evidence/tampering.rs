//! What an audit notices, even from someone who holds the gate's key.

use std::collections::BTreeMap;

use pawl_gate::evidence::NAMESPACE;
use pawl_receipts::{Checkpoint, Digest, Entry, Receipt, canonical_json};
use pawl_store::{Commit, Read, Store};

use super::*;

fn text(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// The line that the audit names, and what it says of it.
pub fn first_bad(result: Result<Report, AuditError>) -> (u64, String) {
    match result {
        Err(AuditError::Row { line: Some(line), fault, .. }) => (line, fault),
        other => panic!("expected a bad row, got {other:?}"),
    }
}

/// Hashes every chain again and signs the result, as a dishonest gate could.
pub fn forge(lines: &mut [Value], signer: &str) -> String {
    let (header, rows) = lines.split_first_mut().unwrap();
    let mut chains = BTreeMap::<String, Checkpoint>::new();
    for row in rows {
        let old: Receipt = serde_json::from_value(row["receipt"].clone()).unwrap();
        let entry = Entry::new(
            old.tool().to_owned(),
            old.ts(),
            Digest::of_json(&row["input"]),
            Digest::of_json(&row["result"]),
        );
        row["receipt"] = json!(
            chains
                .entry(row["input"]["stream"].as_str().unwrap().into())
                .or_default()
                .append(entry)
        );
    }
    header["checkpoint"]["chains"] = json!(chains);
    header["signature"] = json!(
        key(signer).sign(NAMESPACE, &canonical_json(&header["checkpoint"]).unwrap()).unwrap()
    );
    text(lines)
}

fn leaves(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, it)| leaves(it, format!("{at}/{}", key.replace('/', "~1")), found)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, it)| leaves(it, format!("{at}/{index}"), found)),
        _ => found.push(at),
    }
}

fn nudge(leaf: &mut Value) {
    *leaf = match leaf.take() {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_u64().unwrap() + 1),
        Value::String(mut text) => {
            let last = text.pop();
            json!(format!("{text}{}", if last == Some('0') { '1' } else { '0' }))
        }
        _ => json!("something"),
    }
}

#[tokio::test]
async fn an_edit_to_any_value_of_any_line_is_found_at_that_line() {
    let world = World::with(policy(&["lead"])).await;
    world.finish(banner("value"), "lead").await;
    let honest = lines(&world.export(true).await);
    let mut edits = 0;
    for (index, line) in honest.iter().enumerate() {
        let mut pointers = Vec::new();
        leaves(line, String::new(), &mut pointers);
        for pointer in pointers {
            let mut edited = honest.clone();
            nudge(edited[index].pointer_mut(&pointer).unwrap());
            match audit(&text(&edited)) {
                Err(AuditError::Checkpoint(_)) if index == 0 => {}
                other => assert_eq!(first_bad(other).0, index as u64 + 1, "{pointer}"),
            }
            edits += 1;
        }
    }
    assert!(edits > 250, "{edits}");
}

#[tokio::test]
async fn a_deleted_repeated_swapped_or_cut_row_is_named() {
    let honest = lines(&World::used().await.export(false).await);
    let after = |edit: &dyn Fn(&mut Vec<Value>)| {
        let mut edited = honest.clone();
        edit(&mut edited);
        first_bad(audit(&text(&edited))).0 as usize
    };
    for index in 1..honest.len() {
        assert_eq!(after(&|rows| drop(rows.remove(index))), index + 1);
        assert_eq!(after(&|rows| rows.truncate(index)), index + 1);
        assert_eq!(after(&|rows| rows.insert(index, rows[index].clone())), index + 2);
        if index > 1 {
            assert_eq!(after(&|rows| rows.swap(index - 1, index)), index);
        }
    }
    let with_artifact = honest.iter().position(|row| row["artifacts"][0].is_object()).unwrap();
    assert_eq!(after(&|rows| rows[with_artifact]["artifacts"] = json!([])), with_artifact + 1);
}

#[tokio::test]
async fn an_export_signed_afresh_under_another_key_is_refused() {
    let mut rows = lines(&World::used().await.export(false).await);
    audit(&forge(&mut rows, "gate")).unwrap();
    assert!(matches!(audit(&forge(&mut rows, "impostor")), Err(AuditError::Checkpoint(_))));
    assert!(matches!(
        Audit::new().export(forge(&mut rows, "gate").as_bytes()),
        Err(AuditError::Checkpoint(_))
    ));
}

#[tokio::test]
async fn a_chain_with_its_tail_cut_off_fails_against_an_earlier_checkpoint() {
    let export = World::used().await.export(false).await;
    let earlier = SignedCheckpoint::read(export.as_bytes()).unwrap();
    for cut in [1, 5] {
        let mut rows = lines(&export);
        rows.truncate(rows.len() - cut);
        let forged = forge(&mut rows, "gate");

        audit(&forged).unwrap();
        let error = auditor().since(earlier.clone()).export(forged.as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("row {} of tool/mail", 6 - cut)), "{error}");
    }
}

#[tokio::test]
async fn a_gate_that_only_grew_passes_an_earlier_checkpoint_and_another_gate_does_not() {
    let world = World::used().await;
    let earlier = SignedCheckpoint::read(world.export(false).await.as_bytes()).unwrap();
    world.finish(banner("later"), "lead").await;

    assert_eq!(auditor().since(earlier.clone()).store(&world.gate).await.unwrap().rows, 15);
    let other = World::used().await;
    assert!(matches!(
        auditor().since(earlier).store(&other.gate).await,
        Err(AuditError::Checkpoint(_))
    ));
}

#[tokio::test]
async fn the_gates_key_cannot_stand_in_for_an_approvers() {
    let honest = lines(&World::used().await.export(false).await);
    let index = honest.iter().position(|row| row["receipt"]["tool"] == "approve").unwrap();
    let digest = serde_json::from_value(
        honest[index]["input"]["events"][0]["voted"]["signed"]["vote"]["digest"].clone(),
    )
    .unwrap();
    let with_vote = |vote: Option<pawl_gate::SignedVote>| {
        let mut rows = honest.clone();
        let events = rows[index]["input"]["events"].as_array_mut().unwrap();
        match vote {
            Some(vote) => events[0]["voted"]["signed"] = json!(vote),
            None => drop(events.remove(0)),
        }
        let (line, fault) = first_bad(audit(&forge(&mut rows, "gate")));
        assert_eq!(line as usize, index + 1);
        fault
    };
    let approval = |digest, name, signer| {
        Some(Vote::new(Act::Approve, digest).signed_by(name, &key(signer)).unwrap())
    };

    assert!(
        with_vote(approval(digest, "lead", "gate"))
            .contains("not signed with the key that lead had")
    );
    assert!(
        with_vote(approval(digest, "stranger", "stranger")).contains("no approver at the time")
    );
    assert!(with_vote(approval(Digest::ZERO, "lead", "lead")).contains("another statement"));
    assert!(with_vote(None).contains("0 of the 1 approvals"));
}

#[tokio::test]
async fn a_value_rewritten_in_the_store_is_found() {
    let world = World::with(policy(&["lead"])).await;
    let request = world.finish(banner("honest"), "lead").await;
    let (stream, id) = ("scenario/site", request.id.to_string());
    let key = format!("request/{}/content", id.rsplit('-').next().unwrap());

    let view = world.store.read(&Read::new().record(stream, &key)).await.unwrap();
    let rewritten =
        String::from_utf8_lossy(view.record(stream, &key).unwrap()).replace("honest", "forged");
    let mut commit = Commit::new();
    commit.write(stream, view.revision(stream)).put(&key, rewritten);
    world.store.commit(&commit).await.unwrap();

    let error = Audit::new().store(&world.gate).await.unwrap_err();
    assert_eq!(error.to_string(), "row 2 of scenario/site: its request's values were changed");
}
