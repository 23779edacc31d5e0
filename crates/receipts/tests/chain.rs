//! What verification notices.
#![allow(clippy::unwrap_used)]

use pawl_receipts::{Broken, Chain, Checkpoint, Digest, Entry, Fault, Timestamp, Verifier};
use serde_json::{Value, json};

fn chain(tools: &[&'static str]) -> Chain {
    let mut chain = Chain::new();
    for (index, tool) in tools.iter().enumerate() {
        let digest = Digest::of(&index).unwrap();
        let entry = Entry::new(*tool, Timestamp::from_unix_ms(0).unwrap(), digest, digest);
        chain.append(if index == 2 { entry.refused("NOT_FOUND") } else { entry });
    }
    chain
}

const TOOLS: [&str; 4] = ["propose", "arm", "apply", "rollback"];

fn check(verifier: Verifier, rows: &[Value]) -> Result<Checkpoint, Broken> {
    let mut verifier = verifier;
    for row in rows {
        verifier.push_json(row.to_string().as_bytes())?;
    }
    verifier.finish()
}

fn fault_after(edit: impl FnOnce(&mut Vec<Value>)) -> (u64, Fault) {
    let chain = chain(&TOOLS);
    let mut rows: Vec<Value> = chain.rows().iter().map(|row| json!(row)).collect();
    assert_eq!(check(Verifier::ending_at(chain.checkpoint()), &rows), Ok(chain.checkpoint()));
    edit(&mut rows);
    let broken = check(Verifier::ending_at(chain.checkpoint()), &rows).unwrap_err();
    (broken.row, broken.fault)
}

#[test]
fn a_rows_hash_is_the_digest_of_its_other_members() {
    for receipt in chain(&TOOLS).rows() {
        let mut row = json!(receipt);
        row.as_object_mut().unwrap().remove("hash");
        assert_eq!(Digest::of(&row).unwrap(), receipt.hash());
    }
}

#[test]
fn a_change_to_any_member_is_found_at_its_row() {
    let other = json!(Digest::of_bytes(b"other"));
    for (key, value) in [
        ("seq", json!(9)),
        ("ts", json!("2026-01-01T00:00:00.000Z")),
        ("tool", json!("reject")),
        ("input_digest", other.clone()),
        ("result_digest", other.clone()),
        ("result_ok", json!(false)),
        ("reason", json!("WHY")),
        ("prev_hash", other.clone()),
        ("hash", other),
    ] {
        assert_eq!(fault_after(|rows| rows[1][key] = value), (2, Fault::Changed), "{key}");
    }
    assert_eq!(fault_after(|rows| rows[1]["version"] = json!("v2")), (2, Fault::UnknownVersion));
}

#[test]
fn missing_added_and_reordered_rows_are_found() {
    assert_eq!(fault_after(|rows| drop(rows.remove(1))), (2, Fault::Misplaced(3)));
    assert_eq!(fault_after(|rows| rows.insert(2, rows[1].clone())), (3, Fault::Misplaced(2)));
    assert_eq!(fault_after(|rows| rows.swap(2, 3)), (3, Fault::Misplaced(4)));
    let foreign = json!(chain(&["set_goal", "arm"]).rows()[1]);
    assert_eq!(fault_after(|rows| rows[1] = foreign), (2, Fault::Unlinked));
}

#[test]
fn a_row_of_another_shape_is_found() {
    let edits: [fn(&mut Value); 3] = [
        |row| row["note"] = json!("extra"),
        |row| drop(row.as_object_mut().unwrap().remove("reason")),
        |row| *row = row.as_object().unwrap().values().cloned().collect(),
    ];
    for edit in edits {
        assert!(matches!(fault_after(|rows| edit(&mut rows[0])), (1, Fault::Malformed(_))));
    }
}

#[test]
fn a_checkpoint_exposes_a_cut_grown_or_rewritten_tail() {
    assert_eq!(fault_after(|rows| rows.truncate(2)), (3, Fault::Cut));

    let earlier = chain(&TOOLS[..2]).checkpoint();
    let whole = chain(&TOOLS);
    assert_eq!(Verifier::new().through(earlier).verify(whole.rows()), Ok(whole.checkpoint()));
    assert_eq!(Verifier::ending_at(earlier).verify(whole.rows()).unwrap_err().fault, Fault::Added);

    let rewritten = chain(&["propose", "reject", "apply"]);
    let broken = Verifier::new().through(earlier).verify(rewritten.rows()).unwrap_err();
    assert_eq!((broken.row, broken.fault), (2, Fault::Rewritten));
}
