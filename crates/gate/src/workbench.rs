//! The control engine with its state on a store.

use std::sync::Arc;

use pawl_control::{
    Adapter, Answer, Change, Host, Snapshot, Values,
    engine::{Engine, Head},
    op::Operation,
};
use pawl_receipts::{Checkpoint, Receipt, Verifier};
use pawl_store::{Commit, Read, Scan, Store, View};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::{
    error::Error,
    stored::{
        CHANGES, HEAD, PAGE, Wanted, change_key, decode, encode, load, put_records, try_commit,
    },
};

/// One instance of an adapter, kept on a store. Cheap to clone.
///
/// Every answer is committed with its receipt before it is given. Any number of tasks and
/// processes may share an instance, and none gets an error from contention. Between processes use
/// [`Decide`](pawl_control::op::Decide): an arm counts only under the clock that made it.
///
/// If the instance was made under another [fingerprint](Adapter::fingerprint), every operation but
/// [`Rebase`](pawl_control::op::Rebase) fails.
#[derive(Debug, Clone)]
pub struct DurableWorkbench {
    store: Arc<dyn Store>,
    stream: Arc<str>,
    engine: Engine,
    /// Clones queue here instead of racing: of two commits on one revision, one is wasted.
    queue: Arc<Mutex<Option<Written>>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    engine: Head,
    chain: Checkpoint,
}

/// A state with its stored form. Most operations leave the engine's part as it is, and most find
/// the state that the last one wrote, so neither is translated again.
struct Written {
    state: State,
    engine: Vec<u8>,
    bytes: Vec<u8>,
}

/// It holds the instance's values, which belong in no log.
impl std::fmt::Debug for Written {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        to.debug_struct("Written").finish_non_exhaustive()
    }
}

impl Written {
    /// `engine` is the stored form of the state's, if that is at hand.
    fn new(state: State, engine: Option<Vec<u8>>) -> Self {
        let (engine, chain) =
            (engine.unwrap_or_else(|| encode(&state.engine)), encode(&state.chain));
        let bytes = [b"{\"engine\":", &engine[..], b",\"chain\":", &chain, b"}"].concat();
        Self { state, engine, bytes }
    }
}

impl DurableWorkbench {
    /// The instance called `key`, which begins at the adapter's initial values if it is new. It has
    /// no lifetime limit. A key has at most 1,000 bytes, and no NUL.
    pub fn new(store: impl Store, key: &str, adapter: Adapter, host: Host) -> Result<Self, Error> {
        let stream = format!("workbench/{key}");
        Read::new().stream(&stream).check()?;
        let engine = Engine::new(adapter, host);
        Ok(Self { store: Arc::new(store), stream: stream.into(), engine, queue: Arc::default() })
    }

    /// Enforces the adapter's `requests` and `items` limits, which end the instance for good.
    #[must_use]
    pub fn with_session_limits(self) -> Self {
        Self { engine: self.engine.with_session_limits(true), ..self }
    }

    /// The adapter.
    pub fn adapter(&self) -> &Adapter {
        self.engine.adapter()
    }

    /// Runs one of [the engine's operations](pawl_control::op), and commits it with its receipt.
    pub async fn run<O: Operation>(&self, operation: O) -> Result<Answer<O::Output>, Error> {
        let plan = self.engine.plan(operation);
        let wanted = Wanted::by(&plan);
        let read = wanted.add_to(self.head(), &self.stream);
        let mut last = self.queue.lock().await;
        // A conflict means that another process got its turn, so the instance always moves on.
        loop {
            let view = self.store.read(&read).await?;
            let is_stored = |it: &Written| view.record(&self.stream, HEAD) == Some(&it.bytes);
            let (State { engine: head, mut chain }, engine) = match last.take().filter(is_stored) {
                Some(written) => (written.state, Some(written.engine)),
                None => (self.state(&view)?, None),
            };
            let (answer, delta) = plan.run(&head, &wanted.find(&view, &self.stream)?)?;
            let receipt = chain.append(plan.entry(&answer)?);

            let mut commit = Commit::new();
            let write = commit.write(&*self.stream, view.revision(&self.stream));
            put_records(write, &delta);
            let engine = engine.filter(|_| delta.head.is_none());
            let written = Written::new(State { engine: delta.head.unwrap_or(head), chain }, engine);
            write.put(HEAD, last.insert(written).bytes.clone()).append(encode(&receipt));
            if try_commit(&*self.store, &commit).await? {
                return Ok(answer);
            }
        }
    }

    /// The desired values.
    pub async fn values(&self) -> Result<Values, Error> {
        Ok(self.read_state().await?.engine.values().clone())
    }

    /// The change with this id, whatever its status.
    pub async fn change(&self, id: &str) -> Result<Option<Change>, Error> {
        let key = change_key(id);
        let read = Read::new().record(&*self.stream, &key);
        if read.check().is_err() {
            return Ok(None);
        }
        load(&self.store.read(&read).await?, &self.stream, &key)
    }

    /// The whole state at one moment, even while others write. It reads every change ever admitted.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let head = self.read_state().await?.engine;
        let mut changes = Vec::new();
        let mut scan = Scan::stream(&*self.stream).prefix(CHANGES).limit(PAGE);
        loop {
            let page = self.store.records(&scan).await?;
            for record in &page {
                changes.push(decode(&record.stream, &record.key, &record.value)?);
            }
            match page.get(PAGE - 1) {
                Some(last) => scan = scan.after(last),
                None => return Ok(self.engine.snapshot(head, changes)?),
            }
        }
    }

    /// Where the receipt chain ends now. Keep it elsewhere, to notice a store that was rolled back.
    pub async fn checkpoint(&self) -> Result<Checkpoint, Error> {
        Ok(self.read_state().await?.chain)
    }

    /// Up to `limit` receipts (at most 10,000) that follow number `after`, oldest first.
    pub async fn receipts(&self, after: u64, limit: usize) -> Result<Vec<Receipt>, Error> {
        let page = self.store.log(&self.stream, after, limit).await?;
        page.iter()
            .map(|entry| decode(&self.stream, &format!("receipt {}", entry.seq), &entry.bytes))
            .collect()
    }

    /// Checks, in constant memory, that the stored receipts are the chain that the stored state ends.
    pub async fn verify(&self) -> Result<Checkpoint, Error> {
        let end = self.checkpoint().await?;
        let mut verifier = Verifier::ending_at(end);
        for after in (0..end.count()).step_by(PAGE) {
            // Later rows may be arriving, and are not this checkpoint's.
            let limit = (end.count() - after).min(PAGE as u64) as usize;
            for entry in self.store.log(&self.stream, after, limit).await? {
                verifier.push_json(&entry.bytes)?;
            }
        }
        Ok(verifier.finish()?)
    }

    fn head(&self) -> Read {
        Read::new().record(&*self.stream, HEAD)
    }

    async fn read_state(&self) -> Result<State, Error> {
        self.state(&self.store.read(&self.head()).await?)
    }

    fn state(&self, view: &View) -> Result<State, Error> {
        match load(view, &self.stream, HEAD)? {
            Some(state) => Ok(state),
            None if view.revision(&self.stream) == 0 => {
                Ok(State { engine: Head::new(self.adapter()), chain: Checkpoint::EMPTY })
            }
            None => Err(Error::missing(&self.stream, HEAD)),
        }
    }
}
