use std::collections::BTreeMap;

use pawl_gate::Status;

use super::{
    allowances::{CALLS_PER_ROUND, USES},
    marks::{Mark, Phase, Span},
    people::APPROVERS,
    tally::{Ending, Tally},
    target::{Kind, Write},
};

const FENCED: &str = "fenced_tool_0-1";
const CONTAINED: &str = "contained_tool_0-2";

struct Run {
    marks: Vec<Mark>,
    writes: Vec<Write>,
    endings: BTreeMap<String, Ending>,
}

fn span(worker: u32, phase: Phase, request: &str) -> Span {
    Span { worker, phase, request: Some(request.into()) }
}

fn acknowledged(what: &str, status: Status) -> Mark {
    Mark::Acknowledged { request: FENCED.into(), what: what.into(), by: "first".into(), status }
}

/// The tally of a faultless run, with one effect for each executor, once `plant` has been at it.
fn tally(plant: impl FnOnce(&mut Run)) -> Tally {
    let mut run = Run { marks: Vec::new(), writes: Vec::new(), endings: BTreeMap::new() };
    for id in [FENCED, CONTAINED] {
        let approve = |by: &str| Mark::Approving { request: id.into(), by: by.into(), value: 7 };
        run.marks.extend(APPROVERS.map(approve));
        run.marks.push(Mark::Began(span(1, Phase::ClaimToOutcome, id)));
        run.writes.push(Write { request: id.into(), value: 7 });
        let timeline = vec![("approve".into(), Some("first".into())), ("approved".into(), None)];
        run.endings.insert(
            id.into(),
            Ending {
                status: Status::Done,
                reason: None,
                attested: false,
                grant: None,
                round: None,
                timeline,
            },
        );
    }
    run.marks.extend([acknowledged("approve", Status::Pending), Mark::Killed(1)]);
    plant(&mut run);
    Tally::new(&run.marks, &run.writes, &run.endings)
}

/// Duplicated, unapproved and lost.
fn faults(plant: impl FnOnce(&mut Run)) -> (u32, u32, u32) {
    let tally = tally(plant);
    assert!(!tally.failures().is_empty());
    assert!(tally.faults.iter().all(|fault| fault.starts_with(FENCED)), "{:?}", tally.faults);
    let fenced = &tally.executors[&Kind::Fenced];
    (fenced.duplicated, fenced.unapproved, fenced.lost)
}

fn ends(status: Status) -> impl FnOnce(&mut Run) {
    move |run| run.endings.get_mut(FENCED).unwrap().status = status
}

#[test]
fn a_faultless_run_passes() {
    let tally = tally(|_| {});
    assert_eq!((tally.kills, tally.all.effects, tally.all.done), (1, 2, 2));
    assert_eq!((tally.failures(), tally.faults), (vec![], vec![]));
}

#[test]
fn a_second_write_is_a_duplicate() {
    assert_eq!(
        faults(|run| run.writes.push(Write { request: FENCED.into(), value: 7 })),
        (1, 0, 0)
    );
}

#[test]
fn a_write_needs_the_whole_quorum_beforehand_for_its_own_value() {
    assert_eq!(faults(|run| drop(run.marks.remove(1))), (0, 1, 0));
    assert_eq!(faults(|run| run.marks.swap(1, 2)), (0, 1, 0));
    assert_eq!(faults(|run| run.writes[0].value = 8), (0, 1, 0));
    for status in [Status::Pending, Status::Rejected, Status::Cancelled] {
        assert_eq!(faults(ends(status)), (0, 1, 0));
    }
}

#[test]
fn every_kind_of_loss_is_counted() {
    assert_eq!(faults(|run| drop(run.writes.remove(0))), (0, 0, 1));
    assert_eq!(faults(ends(Status::Failed)), (0, 0, 1));
    assert_eq!(faults(ends(Status::Approved)), (0, 0, 1));
    assert_eq!(faults(|run| run.marks.push(acknowledged("cancel", Status::Approved))), (0, 0, 1));
    assert_eq!(faults(|run| run.marks.push(acknowledged("approve", Status::Stale))), (0, 0, 1));
    assert_eq!(faults(|run| drop((run.writes.remove(0), run.endings.remove(FENCED)))), (0, 0, 1));
}

#[test]
fn only_a_contained_effect_may_need_a_person() {
    for (id, failures) in [(CONTAINED, 0), (FENCED, 1)] {
        let tally = tally(|run| run.endings.get_mut(id).unwrap().attested = true);
        assert_eq!((tally.all.done, tally.all.held, tally.failures().len()), (1, 1, failures));
    }
}

#[test]
fn a_kill_is_between_claim_and_outcome_only_while_no_outcome_can_be_stored() {
    let sending = |worker| span(worker, Phase::ClaimToOutcome, FENCED);
    let tally = tally(|run| {
        run.marks.extend([
            Mark::Killed(2),
            Mark::Ready(3),
            Mark::Began(sending(3)),
            Mark::Ended(sending(3)),
            Mark::Killed(3),
            Mark::Ready(4),
            Mark::Began(sending(4)),
            Mark::Began(span(5, Phase::Recovering, FENCED)),
            Mark::Killed(4),
            Mark::Killed(5),
            Mark::Killed(6),
        ]);
    });
    let phases = [
        (Phase::ClaimToOutcome, 1),
        (Phase::Recovering, 1),
        (Phase::Starting, 2),
        (Phase::Other, 2),
    ];
    assert_eq!(tally.phases, phases.into());
    assert_eq!(tally.failures(), ["under a fifth of the kills fell between claim and outcome"]);
}

#[test]
fn one_request_beyond_a_grant_or_a_budget_fails_the_run() {
    for (grant, round, most) in
        [(Some("gate-grant-1"), None, USES), (None, Some(7), CALLS_PER_ROUND)]
    {
        let with = |count| {
            tally(|run| {
                for number in 0..count {
                    let (grant, timeline) = (grant.map(Into::into), Vec::new());
                    let ending = Ending {
                        status: Status::Unknown,
                        reason: None,
                        attested: false,
                        grant,
                        round,
                        timeline,
                    };
                    run.endings.insert(format!("{CONTAINED}{number}"), ending);
                }
            })
        };
        assert_eq!(with(most).failures(), [""; 0]);
        assert_eq!(with(most + 1).failures(), ["a grant or a budget was overspent"]);
    }
}
