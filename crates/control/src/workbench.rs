//! The engine with its state in this process.

use std::{collections::HashMap, sync::Arc};

use pawl_receipts::{Chain, Digest, Entry};

use crate::{
    Adapter, Answer, Change, Decision, Error, Host, NoReceipts, Proposal, Recorder, Snapshot, Text,
    Values,
    engine::{Delta, Engine, Head, Records, Request},
    op::{self, Operation},
    outcome::{
        Admitted, Adopted, Applied, Armed, GoalSet, Outcome, Rebased, Rejected, Restored,
        RolledBack,
    },
};

/// One session of an adapter, held in memory. To share it between threads, put it behind a lock.
///
/// Each operation gives `Err` if the host failed, and otherwise an [`Answer`], which may be a
/// refusal. Its cost does not depend on how many came before it.
#[derive(Debug)]
pub struct Workbench<R = NoReceipts> {
    engine: Engine,
    state: State,
    recorder: R,
    /// Tells this workbench's transactions from another's.
    identity: Arc<()>,
}

#[derive(Debug)]
struct State {
    head: Head,
    requests: HashMap<Text, Request>,
    changes: HashMap<Text, Change>,
    revision: u64,
}

impl Records for State {
    fn request(&self, id: &str) -> Option<&Request> {
        self.requests.get(id)
    }

    fn change(&self, id: &str) -> Option<&Change> {
        self.changes.get(id)
    }
}

impl State {
    fn write(&mut self, Delta { head, request, change }: Delta) {
        if let Some(head) = head {
            self.head = head;
            self.revision += 1;
        }
        if let Some(request) = request {
            self.requests.insert(request.id.clone(), request);
        }
        if let Some(change) = change {
            self.changes.insert(change.id.clone(), change);
        }
    }
}

/// An operation that has its answer, and has changed nothing yet.
#[derive(Debug, Clone)]
#[must_use = "nothing changes until the transaction is committed"]
pub struct Transaction<T> {
    answer: Answer<T>,
    delta: Delta,
    entry: Option<Entry>,
    workbench: Arc<()>,
    revision: u64,
}

impl<T> Transaction<T> {
    /// The answer that holds once the transaction is committed.
    pub fn answer(&self) -> &Answer<T> {
        &self.answer
    }
}

impl Workbench {
    /// A session at the adapter's initial values, with its session limits and no receipts.
    pub fn new(adapter: Adapter, host: Host) -> Self {
        let state = State {
            head: Head::new(&adapter),
            requests: HashMap::new(),
            changes: HashMap::new(),
            revision: 0,
        };
        let engine = Engine::new(adapter, host).with_session_limits(true);
        Self { engine, state, recorder: NoReceipts, identity: Arc::new(()) }
    }

    /// Keeps a receipt in memory for every answer from now on.
    pub fn with_receipts(self) -> Workbench<Chain> {
        self.with_recorder(Chain::new())
    }

    /// Gives `recorder` a receipt for every answer from now on.
    pub fn with_recorder<R: Recorder>(self, recorder: R) -> Workbench<R> {
        // A new identity, since a transaction prepared before this has no receipt.
        Workbench { engine: self.engine, state: self.state, recorder, identity: Arc::new(()) }
    }
}

impl<R: Recorder> Workbench<R> {
    /// Lifts the adapter's `requests` and `items` limits. Memory then grows with every request.
    #[must_use]
    pub fn without_session_limits(self) -> Self {
        Self { engine: self.engine.with_session_limits(false), ..self }
    }

    /// The adapter.
    pub fn adapter(&self) -> &Adapter {
        self.engine.adapter()
    }

    /// The recorder, and so the receipts.
    pub fn recorder(&self) -> &R {
        &self.recorder
    }

    /// The desired values.
    pub fn values(&self) -> &Values {
        self.state.head.values()
    }

    /// Rises whenever a value, the catalog or the policy changes, and never falls.
    pub fn policy_version(&self) -> u64 {
        self.state.head.policy_version()
    }

    /// The change with this id, whatever its status.
    pub fn change(&self, id: &str) -> Option<&Change> {
        self.state.change(id)
    }

    /// A copy of the whole state.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        self.engine.snapshot(self.state.head.clone(), self.state.changes.values().cloned())
    }

    /// Answers `operation` without changing anything.
    pub fn prepare<O: Operation>(&self, operation: O) -> Result<Transaction<O::Output>, Error> {
        self.prepare_on(&self.engine, operation)
    }

    fn prepare_on<O: Operation>(
        &self,
        engine: &Engine,
        operation: O,
    ) -> Result<Transaction<O::Output>, Error> {
        let plan = engine.plan(operation);
        let (answer, delta) = plan.run(&self.state.head, &self.state)?;
        let entry = R::ENABLED.then(|| plan.entry(&answer)).transpose()?;
        Ok(Transaction {
            answer,
            delta,
            entry,
            workbench: self.identity.clone(),
            revision: self.state.revision,
        })
    }

    /// Commits a transaction of this workbench together with its receipt, or neither. It fails if
    /// the state has changed since it was prepared, unless the transaction itself changes nothing.
    pub fn commit<T>(&mut self, transaction: Transaction<T>) -> Result<Answer<T>, Error> {
        let Transaction { answer, delta, entry, workbench, revision } = transaction;
        if !Arc::ptr_eq(&workbench, &self.identity)
            || (delta.head.is_some() && revision != self.state.revision)
        {
            return Err(Error::StaleAuthorityState);
        }
        if let Some(entry) = entry {
            self.recorder.record(entry).map_err(Error::Recorder)?;
        }
        self.state.write(delta);
        Ok(answer)
    }

    /// Prepares `operation` and commits it.
    pub fn run<O: Operation>(&mut self, operation: O) -> Result<Answer<O::Output>, Error> {
        self.commit(self.prepare(operation)?)
    }

    /// Runs a [`Proposal`].
    pub fn propose(&mut self, proposal: Proposal<'_>) -> Result<Answer<Admitted>, Error> {
        self.run(proposal)
    }

    /// Runs [`op::Arm`].
    pub fn arm(&mut self, id: &str, decision: Decision) -> Result<Answer<Armed>, Error> {
        self.run(op::Arm(id, decision))
    }

    /// Runs [`op::Apply`].
    pub fn apply(&mut self, id: &str) -> Result<Answer<Applied>, Error> {
        self.run(op::Apply(id))
    }

    /// Runs [`op::Reject`].
    pub fn reject(&mut self, id: &str) -> Result<Answer<Rejected>, Error> {
        self.run(op::Reject(id))
    }

    /// Runs [`op::Rollback`].
    pub fn rollback(&mut self, id: &str) -> Result<Answer<RolledBack>, Error> {
        self.run(op::Rollback(id))
    }

    /// Runs [`op::SetGoal`].
    pub fn set_goal(&mut self, goal: &str) -> Result<Answer<GoalSet>, Error> {
        self.run(op::SetGoal(goal))
    }

    /// Runs [`op::Decide`].
    pub fn decide(
        &mut self,
        id: &str,
        decision: Decision,
        digest: Digest,
        actor: &str,
    ) -> Result<Answer<Outcome>, Error> {
        self.run(op::Decide::new(id, decision, digest, actor))
    }

    /// Runs [`op::Restore`].
    pub fn restore(&mut self, id: &str) -> Result<Answer<Restored>, Error> {
        self.run(op::Restore(id))
    }

    /// Runs [`op::Adopt`].
    pub fn adopt(&mut self, observed: &Values) -> Result<Answer<Adopted>, Error> {
        self.run(op::Adopt(observed))
    }

    /// Runs [`op::Rebase`] onto `adapter`, which is the workbench's from then on unless refused.
    pub fn rebase(&mut self, adapter: Adapter) -> Result<Answer<Rebased>, Error> {
        let engine = self.engine.clone().with_adapter(adapter);
        let answer = self.commit(self.prepare_on(&engine, op::Rebase)?)?;
        if answer.is_ok() {
            self.engine = engine;
        }
        Ok(answer)
    }
}
