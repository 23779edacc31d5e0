//! What a step is: a subject, the records that it expects to need, and a rule.

use std::{borrow::Cow, fmt};

use crate::{
    context::Context,
    fault::Halt,
    format::keys::{self, ACTIVE, GATE, HEAD},
    lifecycle,
    model::{Detail, RequestId, Subject},
    transaction::{Command, Stop, Tx},
    writes::Writes,
};

type Rule<'a, T> = dyn Fn(&mut Tx<'_>) -> Result<T, Stop> + Send + Sync + 'a;

/// One decision and its input, ready to be taken on any view. Taking it changes nothing, so it may
/// be taken many times: only the run whose writes are applied counts.
#[must_use]
pub struct Step<'a, T> {
    subject: Cow<'a, Subject>,
    /// Its name in a receipt. One that has none only reads.
    operation: Option<&'static str>,
    is_out_of_turn: bool,
    agent_stream: Option<String>,
    keys: Vec<String>,
    elsewhere: Vec<(String, String)>,
    /// The request whose values it needs only to show them.
    shown: Option<&'a RequestId>,
    rule: Box<Rule<'a, T>>,
}

/// What a step decided.
#[derive(Debug)]
#[must_use = "apply the writes, and only then use the rest"]
pub struct Decision<T> {
    /// `None` if it met a request that has lapsed. The writes store that; then take the step again.
    pub answer: Option<T>,
    /// What to store. There may be nothing.
    pub writes: Writes,
    /// What to do once that is stored.
    pub commands: Vec<Command>,
}

impl<'a, T> Step<'a, T> {
    pub(super) fn on(
        subject: Cow<'a, Subject>,
        rule: impl Fn(&mut Tx<'_>) -> Result<T, Stop> + Send + Sync + 'a,
    ) -> Self {
        Self {
            subject,
            operation: None,
            is_out_of_turn: false,
            agent_stream: None,
            keys: Vec::new(),
            elsewhere: Vec::new(),
            shown: None,
            rule: Box::new(rule),
        }
    }

    /// A step that reads the record of one request.
    pub(super) fn about(
        id: &'a RequestId,
        rule: impl Fn(&mut Tx<'_>) -> Result<T, Stop> + Send + Sync + 'a,
    ) -> Self {
        Self::on(Cow::Borrowed(id.subject()), rule).reading([keys::record(id)])
    }

    pub(super) fn writing(self, operation: &'static str) -> Self {
        Self { operation: Some(operation), ..self }
    }

    /// It may be taken in the midst of another step, which may hold its stream.
    pub(super) fn out_of_turn(self) -> Self {
        Self { is_out_of_turn: true, ..self }
    }

    pub(super) fn also_writing(self, agent_stream: String) -> Self {
        Self { agent_stream: Some(agent_stream), ..self }
    }

    pub(super) fn reading(mut self, keys: impl IntoIterator<Item = String>) -> Self {
        self.keys.extend(keys);
        self
    }

    pub(super) fn reading_in(mut self, stream: &str, keys: impl Iterator<Item = String>) -> Self {
        self.elsewhere.extend(keys.map(|key| (stream.into(), key)));
        self
    }

    pub(super) fn reading_anywhere(
        mut self,
        records: impl Iterator<Item = (String, String)>,
    ) -> Self {
        self.elsewhere.extend(records);
        self
    }

    pub(super) fn showing(self, id: &'a RequestId) -> Self {
        Self { shown: Some(id), ..self }
    }

    /// Whose stream it decides on.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Whether it means to write. Any other still stores a lapse that it meets.
    pub fn writes(&self) -> bool {
        self.operation.is_some()
    }

    /// Whether it waits for this process's other writers of its stream.
    pub fn takes_turns(&self) -> bool {
        self.writes() && !self.is_out_of_turn
    }

    /// The stream of an agent, if it waits for the writers of that too.
    pub fn agent_stream(&self) -> Option<&str> {
        self.agent_stream.as_deref()
    }

    /// The records to read first, by stream and key. It asks for any others that it needs.
    pub fn reads(&self, detail: Detail) -> Vec<(String, String)> {
        // A call's content is read later, if no outline stands in for it.
        let values = self.shown.and_then(|id| match (detail, id.subject()) {
            (Detail::Bare, _) => None,
            (Detail::Masked | Detail::Brief, Subject::Tool(_)) => Some(keys::outline(id)),
            _ => Some(keys::content(id)),
        });
        let stream = self.subject.to_string();
        let own = self.keys.iter().cloned().chain(values).chain([HEAD.into()]);
        let mut reads = Vec::from_iter(own.map(|key| (stream.clone(), key)));
        reads.push((GATE.into(), ACTIVE.into()));
        reads.extend(self.elsewhere.iter().cloned());
        reads
    }

    /// Takes the step.
    pub fn decide(&self, context: Context<'_>) -> Result<Decision<T>, Halt> {
        let mut tx = Tx::begin(context, &self.subject)?;
        let (answer, operation) = match (self.rule)(&mut tx) {
            Ok(answer) => (Some(answer), self.operation.unwrap_or("read")),
            Err(Stop::Lapsed(id, lapse)) => {
                tx = Tx::begin(context, &self.subject)?;
                lifecycle::store_lapse(&mut tx, &id, *lapse)?;
                (None, "lapse")
            }
            Err(Stop::Halt(halt)) => return Err(halt),
        };
        let (writes, commands) = tx.seal(operation);
        Ok(Decision { answer, writes, commands })
    }
}

impl<T> fmt::Debug for Step<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.subject).field(&self.operation).finish()
    }
}
