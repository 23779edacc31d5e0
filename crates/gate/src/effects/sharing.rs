//! Tries a step in a commit that it shares with others.
//!
//! It holds its streams only while it is decided, and not while the store syncs. So one agent on
//! one tool needs no more syncs than many agents on their own.

use std::time::Duration;

use pawl_protocol::{
    fault::Halt,
    format::keys::GATE,
    step::{Decision, Step},
    writes::Writes,
};
use pawl_store::{CommitError, ErrorKind, Read};
use tokio::time::Instant;

use super::{
    driver::{Driver, Tried},
    layers::{Guess, LIFE},
    locks::Turns,
    policy::Policy,
    reading::{self, Reading},
};
use crate::error::Error;

/// A step that reads or writes more goes alone, so that it is not copied, and holds no other up.
const MAX_BYTES: usize = 64 << 10;
/// How often a step may ask for more records, or be overtaken, before it goes alone.
const ATTEMPTS: usize = 6;

/// The store's time and, unless this process's own commits tell all that the step reads, its records.
struct Fetched {
    /// The time is no older than this. With an old time, a newer record would look like a clock set back.
    asked: Instant,
    took: Duration,
    now_ms: i64,
    reading: Option<Reading>,
}

impl Fetched {
    fn since(asked: Instant, now_ms: i64, reading: Option<Reading>) -> Self {
        Self { asked, took: asked.elapsed(), now_ms, reading }
    }

    fn is_large_or_slow(&self) -> bool {
        self.took >= LIFE || self.reading.as_ref().is_some_and(|it| it.bytes() > MAX_BYTES)
    }
}

impl Driver {
    /// `read` gains whatever else the step turns out to need.
    pub(super) async fn try_shared<T>(
        &self,
        step: &Step<'_, T>,
        policy: &Policy,
        read: &mut Read,
        turns: &Turns,
    ) -> Result<Tried<T>, Error> {
        let groups = &self.shared.groups;
        let mut fetched = match groups.guess(read, None).is_some() {
            true => self.fetch_time().await?,
            false => self.fetch(read).await?,
        };
        let turn = turns.take().await;
        let admission = groups.admit().await;
        for _ in 0..ATTEMPTS {
            if fetched.is_large_or_slow() {
                break;
            }
            let guess = groups.guess(read, fetched.reading.as_ref());
            let Some(guess) = guess.filter(|_| fetched.asked.elapsed() < LIFE) else {
                fetched = self.fetch(read).await?;
                continue;
            };
            let (active, now_ms) = (reading::active_in(&guess)?, guess.time(fetched.now_ms));
            match step.decide(self.context(&guess, now_ms, &active, policy)) {
                Ok(Decision { answer: Some(answer), writes, commands })
                    if can_share(&writes, &guess) =>
                {
                    let (stream, basis) = (turns.stream(), guess.into_basis(now_ms));
                    let memory = self.memory_for(&commands, &active);
                    if let Some(memory) = memory.as_ref().filter(|_| !groups.has_checked(stream))
                        && self.notice_restore(memory, Some(stream)).await?
                    {
                        break;
                    }
                    let checked = memory.as_ref().map(|_| stream);
                    if let Some(outcome) = groups.join(self.setup(), basis, writes, checked) {
                        drop((admission, turn, fetched));
                        let commit = async move { is_applied(outcome.await) };
                        return match self.see_through(commit, commands, memory, turns).await? {
                            true => Ok(Tried::Applied(answer)),
                            false => Ok(Tried::Alone),
                        };
                    }
                }
                Ok(decision) if !decision.writes.streams.is_empty() => break,
                Err(Halt::Need(records)) => *read = reading::with(read.clone(), records),
                // With no commit to confirm the guess, only the store can say.
                Ok(_) | Err(_) => return Ok(Tried::Unwritten(fetched.reading)),
            }
            fetched = self.fetch(read).await?;
        }
        Ok(Tried::Alone)
    }

    async fn fetch(&self, read: &Read) -> Result<Fetched, Error> {
        let asked = Instant::now();
        let reading = self.read(read.clone()).await?;
        Ok(Fetched::since(asked, reading.view.now(), Some(reading)))
    }

    async fn fetch_time(&self) -> Result<Fetched, Error> {
        let asked = Instant::now();
        Ok(Fetched::since(asked, self.store().now().await?, None))
    }
}

/// Every commit relies on the gate's own stream, so a step that writes it goes alone.
fn can_share(writes: &Writes, guess: &Guess<'_>) -> bool {
    !writes.streams.is_empty()
        && writes.streams.keys().all(|stream| stream != GATE && guess.has(stream))
        && writes.bytes() <= MAX_BYTES
}

fn is_applied(outcome: Result<(), CommitError>) -> Result<bool, Error> {
    match outcome {
        // The fault may be another step's.
        Err(CommitError::NotWritten(cause)) if cause.kind() == ErrorKind::Invalid => Ok(false),
        outcome => crate::stored::is_applied(outcome),
    }
}
