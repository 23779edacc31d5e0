use std::{fs, sync::Arc};

use pawl_gate::{Act, Status};
use serde_json::json;

use super::{
    far_end,
    files::Files,
    http,
    ledger::{Ledger, Mark, Ticket},
    site::{APPROVERS, Kind, Place},
    tally::{Ending, Moment, Statement, Tally},
};

const FILE: Place = Place { kind: Kind::File, number: 0 };
const URL: Place = Place { kind: Kind::Url, number: 0 };

/// Its first request, ticket 1, is the file's: asked, signed and counted twice, arrived, and told.
struct Run {
    marks: Vec<Mark>,
    endings: Vec<Ending>,
}

const SECOND_SIGNATURE: usize = 3;
const ARRIVAL: usize = 5;
const TOLD: usize = 6;

fn ending(id: &str, kind: pawl_gate::Kind, status: Status) -> Ending {
    let approval = |by: &str| Moment { what: "approve".into(), by: Some(by.into()) };
    Ending {
        id: id.into(),
        status,
        reason: None,
        basis: None,
        statement: Statement { kind },
        timeline: APPROVERS.map(approval).into(),
    }
}

fn arrival(ticket: Ticket, place: Place, acted: bool) -> Mark {
    Mark::Arrived { ticket, place, from: Some(1), acted }
}

/// The tally of a faultless run, with one effect on each target, once `plant` has been at it.
fn tally(plant: impl FnOnce(&mut Run)) -> Tally {
    let mut run = Run { marks: Vec::new(), endings: Vec::new() };
    for (ticket, kind) in (1..).zip(Kind::ALL) {
        let place = Place { kind, number: 0 };
        run.marks.push(Mark::Asked { ticket, place, request: place.to_string() });
        for by in APPROVERS {
            run.marks.push(Mark::Signed { ticket, act: Act::Approve, by, to: 1 });
            run.marks.push(Mark::Counted { ticket, act: Act::Approve, by });
        }
        run.marks.push(arrival(ticket, place, true));
        run.marks.push(Mark::Told { ticket, status: Status::Done });
        run.endings.push(ending(&place.to_string(), pawl_gate::Kind::Change, Status::Done));
    }
    run.marks.push(Mark::Killed(1));
    plant(&mut run);
    Tally::new(&run.marks, &run.endings)
}

/// Repeated, unapproved, lost and untrue, on the file target.
fn faults(plant: impl FnOnce(&mut Run)) -> [u32; 4] {
    let tally = tally(plant);
    assert!(tally.failures()[0].starts_with("faults: "), "{:?}", tally.failures());
    let file = &tally.targets[&Kind::File];
    [file.repeated, file.unapproved, file.lost, file.untrue]
}

/// The request ends so, and its agent is told nothing else.
fn ends(run: &mut Run, status: Status) {
    run.marks.remove(TOLD);
    run.endings[0].status = status;
}

#[test]
fn a_faultless_run_passes() {
    let tally = tally(|run| run.endings.push(ending("r", pawl_gate::Kind::Resolve, Status::Done)));
    assert_eq!(tally.failures(), [""; 0]);
    assert!(tally.targets.values().all(|counts| counts.requests == 1 && counts.landed == 1));
}

#[test]
fn a_second_arrival_is_a_repeat_even_if_it_is_turned_away() {
    for acted in [true, false] {
        assert_eq!(faults(|run| run.marks.push(arrival(1, FILE, acted))), [1, 0, 0, 0]);
    }
}

#[test]
fn an_arrival_needs_the_whole_quorum_beforehand_for_its_own_value_and_place() {
    let rejection = Mark::Signed { ticket: 1, act: Act::Reject, by: APPROVERS[0], to: 1 };
    assert_eq!(faults(|run| drop(run.marks.remove(SECOND_SIGNATURE))), [0, 1, 0, 0]);
    assert_eq!(faults(|run| run.marks.swap(SECOND_SIGNATURE, ARRIVAL)), [0, 1, 0, 0]);
    assert_eq!(faults(|run| run.marks.insert(1, rejection)), [0, 1, 0, 0]);
    assert_eq!(faults(|run| run.marks.push(arrival(99, FILE, true))), [0, 1, 0, 0]);
    assert_eq!(faults(|run| run.marks[ARRIVAL] = arrival(1, URL, true)), [0, 1, 0, 0]);
}

#[test]
fn every_kind_of_loss_is_counted() {
    let told_failed = Mark::Told { ticket: 1, status: Status::Failed };
    assert_eq!(faults(|run| drop(run.endings.remove(0))), [0, 0, 1, 0]);
    assert_eq!(faults(|run| drop(run.endings[0].timeline.pop())), [0, 0, 1, 0]);
    assert_eq!(faults(|run| run.marks[TOLD] = told_failed), [0, 0, 1, 0]);
    for status in [Status::Approved, Status::Unknown, Status::Stale, Status::Expired] {
        let never_sent = |run: &mut Run| {
            ends(run, status);
            run.marks.remove(ARRIVAL);
        };
        assert_eq!(faults(never_sent), [0, 0, 1, 0]);
    }
}

#[test]
fn a_status_must_agree_with_the_far_end() {
    assert_eq!(faults(|run| run.marks[ARRIVAL] = arrival(1, FILE, false)), [0, 0, 0, 1]);
    assert_eq!(faults(|run| ends(run, Status::Failed)), [0, 0, 0, 1]);
    assert_eq!(faults(|run| ends(run, Status::Errored)), [0, 0, 0, 1]);
    assert_eq!(faults(|run| run.endings[0].reason = Some("DRIFT".into())), [0, 0, 0, 1]);
}

#[test]
fn a_request_made_twice_or_a_resolve_left_open_is_a_fault() {
    let twin = ending("twin", pawl_gate::Kind::Call, Status::Cancelled);
    let resolve = ending("resolve", pawl_gate::Kind::Resolve, Status::Pending);
    for stray in [twin, resolve] {
        assert_eq!(tally(|run| run.endings.push(stray)).failures(), ["faults: 1"]);
    }
}

#[test]
fn a_run_that_tried_too_little_fails() {
    let idle_kills = tally(|run| {
        run.marks.extend((1..=5).map(|ticket| Mark::Released { ticket }));
        run.marks.extend([1, 1, 2, 3, 4].map(Mark::Killed));
    });
    assert_eq!(
        idle_kills.failures(),
        ["under a fifth of the kills fell between claim and outcome"]
    );
    let no_writes = tally(|run| {
        ends(run, Status::Failed);
        run.marks.remove(ARRIVAL);
    });
    assert_eq!(no_writes.failures(), ["nothing landed on the file target"]);
}

fn arrivals(ledger: &Ledger) -> Vec<(Ticket, bool)> {
    let arrival = |mark| match mark {
        Mark::Arrived { ticket, acted, .. } => Some((ticket, acted)),
        _ => None,
    };
    ledger.marks().into_iter().filter_map(arrival).collect()
}

#[test]
fn each_write_of_a_file_counts_though_it_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(format!("{FILE}.json"));
    let draft = folder.path().join(format!(".{FILE}.json.new"));
    let files = Files::watch(folder.path()).unwrap();
    for _ in 0..2 {
        fs::write(&draft, r#"{"ticket": 7, "copy": 7}"#).unwrap();
        fs::rename(&draft, &file).unwrap();
    }
    fs::write(&draft, r#"{"ticket": 8, "copy": 8}"#).unwrap();
    let ledger = Ledger::default();
    files.catch_up(&ledger).unwrap();
    assert_eq!(arrivals(&ledger), [(7, true); 2]);

    fs::write(&file, r#"{"ticket": 7, "copy": 7}"#).unwrap();
    files.catch_up(&ledger).unwrap();
    assert_eq!(arrivals(&ledger), [(7, true); 3]);
}

#[test]
fn what_arrives_after_people_have_looked_is_counted_and_not_carried_out() {
    let ledger = Arc::new(Ledger::default());
    let address = far_end::listen(ledger.clone()).unwrap();
    assert!(!ledger.close(7));
    let effect = json!({ "changes": [{ "after": 7 }] }).to_string();
    for _ in 0..2 {
        // It may hang up.
        drop(http::send(address, &format!("POST /{URL}"), "X: y", effect.as_bytes()));
    }
    assert_eq!(arrivals(&ledger), [(7, false); 2]);
}
