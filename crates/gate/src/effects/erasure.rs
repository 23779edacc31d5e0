//! Finding the requests to erase, and what erasing them would leave. It reads one request at a time.

use pawl_protocol::{
    format::keys::{self, AGENTS, HEAD, REQUESTS},
    model::{RequestId, Subject},
    state::Record,
};
use pawl_receipts::Timestamp;
use pawl_store::{Read, Record as Stored, Scan};
use serde::Serialize;
use serde_json::Value;

use super::gate::Gate;
use crate::{
    error::Error,
    stored::{PAGE, decode, load},
};

const BATCH: usize = 100;

/// Which requests to erase.
#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    /// Those that hold this text, letter for letter.
    Matching(&'a str),
    /// Those that were made before this time.
    Before(Timestamp),
}

/// What a search found.
#[derive(Debug, Default)]
pub struct Erasable {
    /// Ended requests that still have their values.
    pub requests: Vec<RequestId>,
    /// What erasing those would leave.
    pub left: Vec<Leftover>,
}

/// Something that cannot be erased.
#[derive(Debug, Serialize)]
pub struct Leftover {
    /// A request, a scenario or an agent.
    pub place: String,
    /// Why it stays.
    pub why: String,
}

impl Erasable {
    fn leave(&mut self, place: impl ToString, why: &str) {
        self.left.push(Leftover { place: place.to_string(), why: why.into() });
    }
}

impl Gate {
    /// Searches the whole store, and changes nothing.
    #[doc(hidden)]
    pub async fn erasable(&self, selection: Selection<'_>) -> Result<Erasable, Error> {
        let (mut found, mut scan) =
            (Erasable::default(), Scan::listed().prefix(REQUESTS).limit(BATCH));
        loop {
            let page = self.store().records(&scan).await?;
            for stored in &page {
                self.consider(stored, selection, &mut found).await?;
            }
            let Some(last) = page.last() else { break };
            scan = scan.after(last);
        }
        if let Selection::Matching(text) = selection {
            self.find_in_scenarios(text, &mut found).await?;
            self.find_in_votes(text, &mut found).await?;
            self.find_in_own_ids(text, &mut found).await?;
        }
        Ok(found)
    }

    async fn consider(
        &self,
        stored: &Stored,
        selection: Selection<'_>,
        found: &mut Erasable,
    ) -> Result<(), Error> {
        let record: Record = decode(&stored.stream, &stored.key, &stored.value)?;
        let (id, stream) = (record.id(), &*stored.stream);
        if matches!(selection, Selection::Before(time) if record.created_at() >= time) {
            return Ok(());
        }
        let (content, result) = (keys::content(id), keys::result(id));
        let read = Read::new().record(stream, &content).record(stream, &result);
        let view = self.store().read(&read).await?;
        let Some(mut content) = load::<serde_json::Map<String, Value>>(&view, stream, &content)?
        else {
            return Ok(());
        };
        if let Selection::Matching(text) = selection {
            let is_signed = record.vote_reasons().any(|reason| reason.contains(text));
            content.remove("salt");
            let result: Option<Value> = load(&view, stream, &result)?;
            let is_in_values = content.values().chain(&result).any(|value| holds(value, text));
            if !is_in_values && !is_signed && !record.detail().is_some_and(|it| it.contains(text)) {
                return Ok(());
            }
        }
        match record.status().is_open() {
            true => found.leave(id, "it is still open; end it, and erase again"),
            false => found.requests.push(id.clone()),
        }
        Ok(())
    }

    async fn find_in_scenarios(&self, text: &str, found: &mut Erasable) -> Result<(), Error> {
        for subject in self.chains().await?.keys().filter(|it| matches!(it, Subject::Scenario(_))) {
            let stream = subject.to_string();
            let view = self.store().read(&Read::new().record(&stream, HEAD)).await?;
            let head: Option<Value> = load(&view, &stream, HEAD)?;
            if head.is_some_and(|head| holds(&head["engine"]["values"], text)) {
                found.leave(subject, "a desired value has it; change the value, and erase again");
            }
        }
        Ok(())
    }

    async fn find_in_votes(&self, text: &str, found: &mut Erasable) -> Result<(), Error> {
        for (subject, end) in self.chains().await? {
            for after in (0..end.count()).step_by(BATCH) {
                for row in self.log(&subject, after, BATCH).await? {
                    let votes =
                        row.input["events"].as_array().into_iter().flatten().map(|it| &it["voted"]);
                    for vote in votes.filter(|vote| holds(&vote["signed"]["vote"]["reason"], text))
                    {
                        let place = vote["request"].as_str().unwrap_or("a freeze");
                        found.leave(
                            place,
                            "an approver's reason has it, and that is signed and part of the chain",
                        );
                    }
                }
            }
        }
        Ok(())
    }

    async fn find_in_own_ids(&self, text: &str, found: &mut Erasable) -> Result<(), Error> {
        let prefix = keys::binding("");
        for agent in self.agents().await? {
            let mut scan = Scan::stream(format!("{AGENTS}{agent}")).prefix(&prefix).limit(PAGE);
            loop {
                let page = self.store().records(&scan).await?;
                if page.iter().any(|stored| stored.key[prefix.len()..].contains(text)) {
                    let why = "one of its own request ids has it, and those are kept so that none runs twice";
                    found.leave(format!("agent {agent}"), why);
                    break;
                }
                let Some(last) = page.last() else { break };
                scan = scan.after(last);
            }
        }
        Ok(())
    }
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Number(number) => number.to_string().contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(members) => {
            members.iter().any(|(key, value)| key.contains(text) || holds(value, text))
        }
        Value::Null | Value::Bool(_) => false,
    }
}
