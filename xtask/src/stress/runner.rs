//! Plays turns on a workbench and on the model, and stops at their first difference.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Barrier, Mutex},
    thread,
};

use anyhow::{Context, anyhow, ensure};
use pawl_control::{
    Adapter, Answer, Clock, Decision, Digest, Host, Workbench, json, op, outcome::Outcome,
};
use pawl_receipts::{Chain, Receipt, Verifier};
use serde_json::{Value, json};

use super::{
    generator::{Generator, moves_together, revise},
    model::{Model, Reply, Safeguard},
    report::{Failure, Run, Tally},
    rules::iso,
    turn::{Action, BrokenClock, Moment, Op, Turn},
};
use crate::site::{Backend, Session, Site, lock};

const RACERS: usize = 3;
const TURNS_SHOWN: usize = 8;

/// A snapshot costs as much as the history, so after this turn they grow ever further apart.
pub const SNAPSHOT_EVERY_TURN_UNTIL: usize = 500;

/// Evaluates `$body` with `$it` bound to the engine's own type for `$op`.
macro_rules! typed {
    ($op:expr, |$it:ident| $body:expr) => {
        typed!(@arms $op, $it, $body;
            Op::Propose(p) => p.typed(),
            Op::Arm(id, decision) => op::Arm(id, *decision),
            Op::UseArm(id, Decision::Apply) => op::Apply(id),
            Op::UseArm(id, Decision::Reject) => op::Reject(id),
            Op::UseArm(id, _) => op::Rollback(id),
            Op::SetGoal(goal) => op::SetGoal(goal),
            Op::Decide { id, decision, digest, actor } => op::Decide::new(id, *decision, *digest, actor),
            Op::Restore(id) => op::Restore(id),
            Op::Adopt(values) => op::Adopt(values))
    };
    (@arms $op:expr, $it:ident, $body:expr; $($pattern:pat => $typed:expr),*) => {
        match $op {
            $($pattern => {
                let $it = $typed;
                $body
            })*
        }
    };
}

/// Plays one seed. A difference is part of the result; `Err` means that the run could not start.
pub fn play(
    backend: Backend,
    sample: &Adapter,
    seed: u64,
    turns: usize,
    without: Option<Safeguard>,
) -> anyhow::Result<Run> {
    // One seed in four has session limits, set to run out near its end.
    let limited = seed.is_multiple_of(4) && (100..=7_000).contains(&turns);
    let mut limits = sample.limits();
    if limited {
        (limits.requests, limits.items) = (turns / 7, turns / 11);
    }
    let adapter = revise(sample, limits, None, 0, moves_together(seed))?;
    let (site, world) = (Site::open(backend)?, World::default());
    let open = if limited { Site::session } else { Site::unlimited_session };
    let mut runner = Runner {
        session: open(&site, adapter.clone(), world.host())?,
        model: Model::new(adapter, limited, without),
        world,
        writes: 0,
        prepared: VecDeque::new(),
        receipts: Vec::new(),
        tally: Tally::default(),
    };
    let mut generator = Generator::new(seed, sample.clone(), backend == Backend::InProcess);
    let (mut recent, mut next_snapshot, mut failure) = (VecDeque::new(), 1, None);
    for number in 1..=turns {
        let turn = generator.next(&runner.model)?;
        // A panic in the engine is a failure like any other, and needs its seed printed.
        let mut checked = catch_unwind(AssertUnwindSafe(|| runner.turn(&turn)))
            .unwrap_or_else(|_| Err(anyhow!("the turn panicked")));
        if number == next_snapshot || number == turns {
            checked = checked.and_then(|()| runner.check_state(&turn.moment));
            next_snapshot += if number < SNAPSHOT_EVERY_TURN_UNTIL { 1 } else { number / 20 };
        }
        if number == turns {
            checked = checked.and_then(|()| runner.check_chain());
        }
        if recent.len() == TURNS_SHOWN {
            recent.pop_front();
        }
        recent.push_back((number, turn));
        if let Err(problem) = checked {
            let describe =
                |(n, turn): &(_, Turn)| format!("{n}: {}", turn.describe(sample.scenario()));
            failure = Some(Failure {
                turn: number,
                problem: format!("{problem:#}"),
                recent: recent.iter().map(describe).collect(),
                repeat: format!(
                    "cargo xtask stress --seed {seed} --turns {turns} --store {backend}"
                ),
            });
            break;
        }
    }
    let (adapter, store) = (sample.scenario().into(), backend.to_string());
    Ok(Run { adapter, store, seed, tally: runner.tally, failure })
}

/// The host's surroundings, which stand still during a turn.
#[derive(Clone, Default)]
struct World(Arc<Mutex<Moment>>);

impl World {
    fn host(&self) -> Host {
        let world = self.clone();
        Host::new(self.clone(), move || lock(&world.0).new_id.clone())
    }
}

impl Clock for World {
    fn wall_ms(&self) -> f64 {
        let now = lock(&self.0);
        if now.broken == Some(BrokenClock::Wall) { 8.64e15 } else { now.wall_ms as f64 }
    }

    fn monotonic_ms(&self) -> f64 {
        let now = lock(&self.0);
        if now.broken == Some(BrokenClock::Monotonic) { f64::NAN } else { now.monotonic_ms }
    }

    fn origin(&self) -> u64 {
        0
    }

    fn iso(&self) -> Option<String> {
        (lock(&self.0).broken == Some(BrokenClock::Iso)).then(|| "2025-02-30T00:00:00.000Z".into())
    }
}

type Commit = Box<dyn FnOnce(&mut Workbench<Chain>) -> anyhow::Result<Reply>>;

struct Prepared {
    op: Op,
    moment: Moment,
    reply: Reply,
    /// The model afterwards, unless the operation changes nothing.
    after: Option<Model>,
    writes: u64,
    commit: Commit,
}

struct Runner {
    session: Session,
    model: Model,
    world: World,
    /// How many turns have changed the model.
    writes: u64,
    prepared: VecDeque<Prepared>,
    receipts: Vec<Receipt>,
    tally: Tally,
}

impl Runner {
    fn turn(&mut self, Turn { moment: now, action }: &Turn) -> anyhow::Result<()> {
        *lock(&self.world.0) = now.clone();
        let before = self.model.mark();
        let rows = match action {
            Action::Run(op) => {
                let expected = self.model.run(op, now);
                self.agree(op.tool(), &run(&self.session, op)?, &expected)?;
                Vec::from_iter(self.row(op, now, &expected))
            }
            Action::Race(op) => self.race(op, now)?,
            Action::Prepare(op) => self.prepare(op, now).map(|()| Vec::new())?,
            Action::Commit => Vec::from_iter(self.commit()?),
            Action::Rebase(next) => {
                let expected = self.model.rebase(next, now);
                let got = reply(self.session.rebase(next.clone(), self.world.host()))?;
                self.agree("rebase", &got, &expected)?;
                let input = json!({ "fingerprint": next.fingerprint() });
                Vec::from_iter(row("rebase", &input, now, &expected))
            }
            Action::Assess { field, previous, proposed, values } => {
                let input = json!({ "field": field, "previous": previous, "proposed": proposed, "values": values });
                let expected = self.model.assess(field, previous, proposed, values);
                self.agree(
                    "assess",
                    &Ok(json::assess(&self.model.adapter, &input)),
                    &Ok(expected),
                )?;
                Vec::new()
            }
        };
        self.writes += u64::from(self.model.mark() != before);
        lock(&self.world.0).broken = None;
        self.check_receipts(&rows)
    }

    fn agree(&mut self, what: &str, got: &Reply, expected: &Reply) -> anyhow::Result<()> {
        ensure!(got == expected, "{what} gave {}, and the model {}", show(got), show(expected));
        self.tally.count(what, got);
        for data in
            got.iter().map(|answer| &answer["data"]).filter(|it| it["fields"][1].is_object())
        {
            let ending =
                ["applied", "rolled_back", "restored"].into_iter().find(|it| data[it] == true);
            ending.into_iter().for_each(|ending| self.tally.count("several", &Err(ending)));
        }
        Ok(())
    }

    fn row(&self, op: &Op, now: &Moment, reply: &Reply) -> Option<Value> {
        row(op.tool(), &op.input(self.model.adapter.scenario()), now, reply)
    }

    /// The racers all ask the same, so whoever is first, the answers are those of asking in turn.
    fn race(&mut self, op: &Op, now: &Moment) -> anyhow::Result<Vec<Value>> {
        let twins = (0..RACERS).map(|_| self.session.twin(self.world.host()));
        let (twins, start) = (twins.collect::<Result<Vec<_>, _>>()?, &Barrier::new(RACERS));
        let mut got = thread::scope(|scope| {
            let racers = Vec::from_iter(twins.iter().map(|twin| {
                scope.spawn(move || {
                    start.wait();
                    run(twin, op)
                })
            }));
            let join =
                racers.into_iter().map(|it| it.join().map_err(|_| anyhow!("a racer panicked"))?);
            join.collect::<anyhow::Result<Vec<_>>>()
        })?;
        let winners = got.iter().flatten().filter(|answer| answer["ok"] == true).count();
        ensure!(winners <= 1, "{winners} racers won");
        let mut expected = Vec::from_iter((0..RACERS).map(|_| self.model.run(op, now)));
        let rows = expected.iter().filter_map(|reply| self.row(op, now, reply)).collect();
        got.sort_by_cached_key(show);
        expected.sort_by_cached_key(show);
        for (got, expected) in got.iter().zip(&expected) {
            self.agree("race", got, expected)?;
        }
        Ok(rows)
    }

    fn prepare(&mut self, op: &Op, now: &Moment) -> anyhow::Result<()> {
        let bench = self.session.in_process().context("only a workbench in process prepares")?;
        let (got, commit): (_, Commit) = typed!(op, |it| {
            let transaction = bench.prepare(it)?;
            let got = json::answer(transaction.answer());
            (got, Box::new(|bench| reply(bench.commit(transaction).map_err(Into::into))))
        });
        drop(bench);
        let mut after = self.model.clone();
        let reply = after.run(op, now);
        self.agree("prepare", &Ok(got), &reply)?;
        let after = Some(after).filter(|after| after.mark() != self.model.mark());
        let (op, moment, writes) = (op.clone(), now.clone(), self.writes);
        self.prepared.push_back(Prepared { op, moment, reply, after, writes, commit });
        Ok(())
    }

    fn commit(&mut self) -> anyhow::Result<Option<Value>> {
        let Prepared { op, moment, mut reply, after, writes, commit } =
            self.prepared.pop_front().context("nothing was prepared")?;
        match after {
            Some(_) if writes != self.writes => reply = Err("STALE_AUTHORITY_STATE"),
            Some(after) => self.model = after,
            None => {}
        }
        let got = commit(&mut *self.session.in_process().context("nothing can be committed")?)?;
        self.agree("commit", &got, &reply)?;
        Ok(self.row(&op, &moment, &reply))
    }

    /// Checks that the chain has grown by exactly `rows`.
    fn check_receipts(&mut self, rows: &[Value]) -> anyhow::Result<()> {
        let tail = self.session.last_receipts(rows.len() + 1)?;
        let (count, due) = (tail.last().map_or(0, Receipt::seq), self.receipts.len() + rows.len());
        ensure!(count == due as u64, "there are {count} receipts, and the model has {due}");
        let new = tail.len().checked_sub(rows.len()).context("receipts are missing")?;
        ensure!(tail[..new].last() == self.receipts.last(), "an earlier receipt changed");
        for (receipt, row) in tail[new..].iter().zip(rows) {
            let mut expected = row.clone();
            expected["seq"] = json!(self.receipts.len() + 1);
            expected["prev_hash"] = json!(self.receipts.last().map_or(Digest::ZERO, Receipt::hash));
            expected["hash"] = json!(Digest::of_json(&expected));
            let got = json!(receipt);
            ensure!(got == expected, "the receipt is {got}, and the model's {expected}");
            self.receipts.push(receipt.clone());
        }
        Ok(())
    }

    fn check_state(&self, now: &Moment) -> anyhow::Result<()> {
        let mut got = json::snapshot(&self.session.snapshot()?);
        for (name, expected) in self.model.lists() {
            let list = got.as_object_mut().and_then(|got| got.remove(name)).unwrap_or_default();
            let list = list.as_array().with_context(|| format!("there is no list {name}"))?;
            for index in 0..list.len().max(expected.len()) {
                let (got, expected) = (list.get(index), expected.get(index).map(AsRef::as_ref));
                ensure!(
                    got == expected,
                    "{name}[{index}] is {}, and the model's {}",
                    json!(got),
                    json!(expected)
                );
            }
        }
        let expected = self.model.summary(now);
        ensure!(got == expected, "the state is {got}, and the model's {expected}");
        Ok(())
    }

    /// Verifies every receipt as it was first read, and reads back as many as one call gives.
    fn check_chain(&self) -> anyhow::Result<()> {
        Verifier::new().verify(&self.receipts)?;
        let kept = &self.receipts[self.receipts.len().saturating_sub(10_000)..];
        ensure!(self.session.last_receipts(10_000)? == kept, "the stored receipts have changed");
        Ok(())
    }
}

fn run(session: &Session, op: &Op) -> anyhow::Result<Reply> {
    typed!(op, |it| reply(session.run(it)))
}

/// The model foresees the engine's errors. A store's error ends the run.
fn reply<T: Clone + Into<Outcome>>(
    result: Result<Answer<T>, pawl_gate::Error>,
) -> anyhow::Result<Reply> {
    match result {
        Ok(answer) => Ok(Ok(json::answer(&answer))),
        Err(pawl_gate::Error::Engine(error)) => Ok(Err(error.code())),
        Err(error) => Err(error.into()),
    }
}

/// The receipt that `reply` is due, but for its place in the chain. An error gets none.
fn row(tool: &str, input: &Value, now: &Moment, reply: &Reply) -> Option<Value> {
    reply.as_ref().ok().map(|answer| {
        json!({
            "version": "ceiling.receipt.v1",
            "ts": iso(now.wall_ms),
            "tool": tool,
            "input_digest": Digest::of_json(input),
            "result_digest": Digest::of_json(answer),
            "result_ok": answer["ok"],
            "reason": answer["reason"],
        })
    })
}

fn show(reply: &Reply) -> String {
    reply.as_ref().map_or_else(|code| format!("the error {code}"), Value::to_string)
}
