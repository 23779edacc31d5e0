//! What an export adds to a stored row, and what it leaves out.

use pawl_receipts::Timestamp;
use serde_json::{Value, json};

use super::{
    journal::{Event, Row, result_digest},
    keys,
};
use crate::{
    fault::Fault,
    json::digest_of,
    model::Content,
    view::{View, load},
};

impl Row {
    /// Leaves out the artifacts whose retention is over.
    pub fn drop_expired(&mut self, now: Timestamp) {
        for cited in self.input.events.iter().filter_map(Event::artifact) {
            if cited.retain_until <= now {
                self.artifacts.retain(|artifact| digest_of(artifact) != cited.digest);
            }
        }
    }

    /// The keys of the records that hold its values.
    pub fn value_keys(&self) -> impl Iterator<Item = String> {
        self.input.events.iter().flat_map(|event| match event {
            Event::Requested { statement } => vec![keys::content(&statement.request)],
            Event::Learnt { request, result: Some(_), .. } => {
                vec![keys::content(request), keys::result(request)]
            }
            _ => Vec::new(),
        })
    }

    /// Adds the content of the request that it made and the result that it names, from a view of
    /// those records, unless their retention is over.
    pub fn add_values(
        &mut self,
        view: &dyn View,
        stream: &str,
        now: Timestamp,
    ) -> Result<(), Fault> {
        for event in &self.input.events {
            match event {
                Event::Requested { statement } if now < statement.retain_until => {
                    self.content = load(view, stream, &keys::content(&statement.request))?;
                }
                Event::Learnt { request, result: Some(digest), artifact, .. }
                    if now < artifact.retain_until =>
                {
                    let content: Option<Content> = load(view, stream, &keys::content(request))?;
                    let result: Option<Value> = load(view, stream, &keys::result(request))?;
                    // A late answer may have replaced it since.
                    if let (Some(Content { salt, .. }), Some(result)) = (content, result)
                        && result_digest(&salt, &result) == *digest
                    {
                        self.output = Some(json!({ "salt": salt, "result": result }));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
