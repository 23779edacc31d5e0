//! What the gate says to an agent beside an answer: notifications, and an upstream's questions.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_targets::Question;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::share::lock;

/// An agent that takes no message for this long hears no more beside that answer. Otherwise it could
/// keep a large result, and the room for it, from others.
const PATIENCE: Duration = Duration::from_secs(1);
const LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// A message and its line break. A long answer counts against the agent's share until it is written.
pub(super) type Line = (String, Option<OwnedSemaphorePermit>);

pub(super) fn notification(method: &str, params: Value) -> Value {
    Value::from_iter([("jsonrpc", json!("2.0")), ("method", json!(method)), ("params", params)])
}

/// The rank of a log level. One that MCP does not have is the lowest.
pub(super) fn severity(level: &Value) -> usize {
    LEVELS.iter().position(|known| level == known).unwrap_or(0)
}

/// A name that no other process or moment gives.
pub(super) fn unique_name() -> Option<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    Some(format!("{:032x}", u128::from_be_bytes(bytes)))
}

pub(super) struct Voice {
    /// `None` would end the writer.
    lines: mpsc::Sender<Option<Line>>,
    is_mute: AtomicBool,
    may_speak: AtomicBool,
}

impl Voice {
    pub(super) fn new(lines: mpsc::Sender<Option<Line>>) -> Self {
        Self { lines, is_mute: AtomicBool::new(false), may_speak: AtomicBool::new(false) }
    }

    /// Notes that something may be said later, so that HTTP keeps a way open for it.
    pub(super) fn expect_to_speak(&self) {
        self.may_speak.store(true, Relaxed);
    }

    pub(super) fn may_speak(&self) -> bool {
        self.may_speak.load(Relaxed)
    }

    /// Gives whether it is on its way.
    pub(super) async fn say(&self, message: impl ToString) -> bool {
        let line = Some((message.to_string() + "\n", None));
        let is_sent =
            !self.is_mute.load(Relaxed) && self.lines.send_timeout(line, PATIENCE).await.is_ok();
        self.is_mute.fetch_or(!is_sent, Relaxed);
        is_sent
    }

    /// Puts a question to the agent. Its answer is awaited until what this gives is dropped.
    pub(super) async fn ask<'q>(
        &self,
        open: &'q Questions,
        question: Question,
    ) -> Option<Asked<'q>> {
        let Question { method, params, answer } = question;
        let id = unique_name()?;
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"{method}","params":{params}}}"#);
        lock(&open.0).insert(id.clone(), answer);
        let asked = Asked(open, id);
        self.say(request).await.then_some(asked)
    }
}

/// The questions that one agent has yet to answer, by their ids.
#[derive(Default)]
pub(super) struct Questions(Mutex<HashMap<String, oneshot::Sender<Result<Value, Value>>>>);

pub(super) struct Asked<'q>(&'q Questions, String);

impl Questions {
    /// An answer that nobody awaits is dropped.
    pub(super) fn answer(&self, id: &Value, answer: Result<Value, Value>) {
        if let Some(asker) = id.as_str().and_then(|id| lock(&self.0).remove(id)) {
            drop(asker.send(answer));
        }
    }
}

impl Asked<'_> {
    pub(super) fn is_open(&self) -> bool {
        lock(&self.0.0).get(&self.1).is_some_and(|asker| !asker.is_closed())
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}
