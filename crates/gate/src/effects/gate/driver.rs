//! Runs a transaction until it commits or is refused.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use pawl_store::{Commit, Read};
use tokio::sync::Notify;

use super::Gate;
use crate::{
    Answer, Error, RequestId, Subject,
    effects::{
        outline::Detail,
        records::{ACTIVE, Active, GATE, change_key, content_key, outline_key, record_key},
        tx::{Aftermath, Sight, Stop, Tx},
    },
    stored::{HEAD, try_commit},
};

/// What this process's tasks share about one stream.
#[derive(Default)]
pub(super) struct Post {
    /// Writers queue here instead of racing: of two commits on one revision, one is wasted.
    pub(super) turn: tokio::sync::Mutex<()>,
    pub(super) changed: Notify,
}

/// The posts that are in use, by stream.
#[derive(Default)]
pub(super) struct Posts(Mutex<HashMap<String, Weak<Post>>>);

impl Posts {
    pub(super) fn of(&self, stream: &str) -> Arc<Post> {
        let mut posts = lock(&self.0);
        posts.get(stream).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Names come from outside, so the map sheds the unused before it grows.
            if posts.len() == posts.capacity() {
                posts.retain(|_, post| post.strong_count() > 0);
            }
            let post = Arc::default();
            posts.insert(stream.into(), Arc::downgrade(&post));
            post
        })
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Where a transaction runs, and what it is expected to read.
pub(crate) struct Scope<'a> {
    subject: &'a Subject,
    stream: String,
    pub(super) read: Read,
    /// Its name in a receipt. One that has none only reads, and waits for no writer.
    operation: Option<&'static str>,
}

impl<'a> Scope<'a> {
    pub(crate) fn of(subject: &'a Subject) -> Self {
        let stream = subject.to_string();
        Self {
            subject,
            read: Read::new().record(GATE, ACTIVE).record(&stream, HEAD),
            stream,
            operation: None,
        }
    }

    pub(crate) fn request(id: &'a RequestId) -> Self {
        Self::of(id.subject()).with([record_key(id), content_key(id)])
    }

    /// Enough to show the request. A call's content is read later, if no outline stands in for it.
    pub(crate) fn showing(id: &'a RequestId, detail: Detail) -> Self {
        let record = Self::of(id.subject()).with([record_key(id)]);
        match (detail, id.subject()) {
            (Detail::Bare, _) => record,
            (Detail::Masked | Detail::Brief, Subject::Tool(_)) => record.with([outline_key(id)]),
            _ => record.with([content_key(id)]),
        }
    }

    pub(crate) fn vote(id: &'a RequestId) -> Self {
        Self::request(id).with(matches!(id.subject(), Subject::Scenario(_)).then(|| change_key(id)))
    }

    pub(crate) fn with(self, keys: impl IntoIterator<Item = String>) -> Self {
        Self {
            read: keys.into_iter().fold(self.read, |read, key| read.record(&self.stream, key)),
            ..self
        }
    }

    pub(crate) fn writing(self, operation: &'static str) -> Self {
        Self { operation: Some(operation), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stored {
    Nothing,
    Applied,
    Conflict,
}

impl Gate {
    /// `rule` may run many times, and only its last run counts. A conflict means that another
    /// process has got somewhere, so contention is never an error.
    pub(crate) async fn transact<T>(
        &self,
        scope: Scope<'_>,
        rule: impl Fn(&mut Tx<'_>) -> Result<T, Stop>,
    ) -> Result<Answer<T>, Error> {
        let Scope { subject, stream, mut read, operation } = scope;
        let post = self.0.posts.of(&stream);
        let _turn = match operation {
            Some(_) => Some(post.turn.lock().await),
            None => None,
        };
        if let Some(operation) = operation
            && let Some(memo) = self.0.memos.take(&stream, &read)
        {
            let ((read, view), policy) =
                (memo.into_reading(&stream, self.0.store.now().await?), self.policy());
            let sight = Sight {
                setup: &self.0.setup,
                policy: &policy,
                read: &read,
                view: &view,
                active: Active::of(&view)?,
                detail: self.1,
            };
            let mut tx = Tx::begin(&sight, subject, self.0.setup.commit())?;
            if let Ok(output) = rule(&mut tx)
                && self.store_tx(tx.seal(operation), &sight, &stream, &post).await?
                    == Stored::Applied
            {
                return Ok(Ok(output));
            }
        }
        loop {
            let view = self.0.store.read(&read).await?;
            let (policy, active) = self.policy_for(&view)?;
            let sight = Sight {
                setup: &self.0.setup,
                policy: &policy,
                read: &read,
                view: &view,
                active,
                detail: self.1,
            };
            let begin = || Tx::begin(&sight, subject, self.0.setup.commit());
            let mut tx = begin()?;
            let (output, operation) = match rule(&mut tx) {
                Err(Stop::Lapsed(id)) => {
                    tx = begin()?;
                    (tx.lapse(&id).map(|()| None), "lapse")
                }
                output => (output.map(Some), operation.unwrap_or("read")),
            };
            let output = match output {
                Ok(output) => output,
                Err(Stop::Need(stream, key)) => {
                    drop(tx);
                    read = read.record(stream, key);
                    continue;
                }
                Err(Stop::Refused(refusal)) => return Ok(Err(refusal)),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Lapsed(id)) => {
                    return Err(Error::missing(&stream, &format!("a way to end {id}")));
                }
            };
            let stored = self.store_tx(tx.seal(operation), &sight, &stream, &post).await?;
            if let Some(output) = output.filter(|_| stored != Stored::Conflict) {
                return Ok(Ok(output));
            }
        }
    }

    async fn store_tx(
        &self,
        (commit, aftermath): (Commit, Aftermath),
        sight: &Sight<'_>,
        stream: &str,
        post: &Post,
    ) -> Result<Stored, Error> {
        if commit.writes().next().is_none() {
            return Ok(Stored::Nothing);
        }
        if !try_commit(&*self.0.store, &commit).await? {
            return Ok(Stored::Conflict);
        }
        self.0.memos.note(stream, (sight.read, sight.view), &commit);
        self.announce(post, aftermath);
        Ok(Stored::Applied)
    }

    fn announce(&self, post: &Post, Aftermath { attention, work_is_due, transitions }: Aftermath) {
        for moved in &transitions {
            tracing::info!(request = %moved.request, status = %moved.status, reason = moved.reason, "request moved");
        }
        if !transitions.is_empty() {
            post.changed.notify_waiters();
        }
        if work_is_due {
            self.0.work.notify_one();
        }
        for request in attention {
            if request.status == crate::Status::Unknown {
                tracing::warn!(request = %request.id, reason = request.reason, "an effect's outcome is unknown");
            }
            // The commit stands whatever the hook does.
            if let Some(hook) = &self.0.setup.on_attention
                && catch_unwind(AssertUnwindSafe(|| hook(&request, &self.policy()))).is_err()
            {
                tracing::error!(request = %request.id, "the attention hook panicked");
            }
        }
    }
}
