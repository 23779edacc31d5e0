//! What a request asks, in one line that tells it from the others in its list.

use std::collections::HashMap;

use pawl_control::FieldChange;
use serde_json::Value;

use super::{
    allowance::subjects,
    sheet::{is_short, name},
};
use crate::model::{Kind, Request, Subject, outline::MAX_CHARACTERS};

/// The characters of one value, and of the whole line.
const VALUE: usize = 48;
const LINE: usize = 160;
/// What is kept of the start that several texts share.
const LEAD: usize = 16;

/// What the calls in one list have in common.
#[derive(Debug, Default)]
pub struct Gists<'a>(HashMap<(&'a Subject, &'a str), Common<'a>>);

#[derive(Debug)]
struct Common<'a> {
    first: &'a Value,
    differs: bool,
    /// The bytes with which all of them begin, if they are texts.
    shared: usize,
}

fn arguments(request: &Request) -> impl Iterator<Item = (&String, &Value)> {
    let arguments = request.content.as_ref().and_then(|it| it.arguments.as_ref()?.as_object());
    arguments.into_iter().flatten()
}

impl<'a> Gists<'a> {
    /// For the rows of these requests.
    pub fn among(requests: impl IntoIterator<Item = &'a Request>) -> Self {
        let mut gists = Self::default();
        for request in requests {
            for (key, value) in arguments(request) {
                let fresh = Common { first: value, differs: false, shared: usize::MAX };
                let common = gists.0.entry((request.id.subject(), key)).or_insert(fresh);
                if common.first != value {
                    let [first, this] = [common.first, value].map(|it| it.as_str().unwrap_or(""));
                    let shared =
                        first.bytes().zip(this.bytes()).take_while(|(a, b)| a == b).count();
                    common.differs = true;
                    common.shared = common.shared.min(shared);
                }
            }
        }
        gists
    }

    /// The line for one of them. A cut ends in `…`.
    pub fn of(&self, request: &Request) -> String {
        let Request { statement, content, .. } = request;
        let about = statement.about.as_ref().map(ToString::to_string).unwrap_or_default();
        let Some(content) = content else { return format!("{} (erased)", statement.kind.as_str()) };
        let change = |it: &FieldChange| format!("{}: {} → {}", it.field, it.before, it.after);
        let changes = Vec::from_iter(content.changes.iter().map(change)).join(", ");
        let line = match (statement.kind, content.happened) {
            (Kind::Change, _) => changes,
            (Kind::Call, _) => self.call(request),
            (Kind::Resolve, Some(true)) => format!("attest that {about} happened"),
            (Kind::Resolve, _) => format!("attest that {about} did not happen"),
            (Kind::Grant, _) => statement.grant.as_deref().map_or_else(String::new, |scope| {
                let condition = content.condition.as_ref().map(|it| format!(" if {it}"));
                format!(
                    "{} may use {}{}",
                    scope.agent,
                    subjects(scope),
                    condition.unwrap_or_default()
                )
            }),
            (Kind::Thaw, _) => "let dispatch resume".into(),
            (kind, _) => format!("{} {changes}", kind.as_str()),
        };
        cut(&line, LINE)
    }

    /// Arguments that differ from row to row come first, and short ones before long ones.
    fn call(&self, request: &Request) -> String {
        let common = |key: &str| {
            self.0.get(&(request.id.subject(), key)).filter(|it| it.differs).map(|it| it.shared)
        };
        let mut arguments = Vec::from_iter(arguments(request));
        // An outline's text is cut to a little more than this.
        let is_long = |value: &Value| {
            !is_short(value) || value.as_str().is_some_and(|it| it.len() > MAX_CHARACTERS)
        };
        arguments.sort_by_key(|(key, value)| (common(key).is_none(), is_long(value)));
        let part = |(key, value): &(&String, &Value)| {
            let value = match value {
                Value::String(text) => format!("\"{}\"", telling(text, common(key).unwrap_or(0))),
                other => cut(&other.to_string(), VALUE),
            };
            format!("{}: {value}", name(key))
        };
        match Vec::from_iter(arguments.iter().take(LINE).map(part)).join(", ") {
            none if none.is_empty() => "no arguments".into(),
            line => line,
        }
    }
}

/// The part of `text` that tells it from others with which it shares that many bytes.
fn telling(text: &str, shared: usize) -> String {
    let is_long = text.chars().nth(VALUE).is_some();
    let is_path = text.contains('/') && !text.contains(char::is_whitespace);
    let start = match shared {
        _ if !is_long => 0,
        0..=LEAD if is_path => text.len() - VALUE,
        _ => shared.min(text.len()).saturating_sub(LEAD),
    };
    let rest = &text[text.ceil_char_boundary(start)..];
    let rest = cut(rest, VALUE).replace('"', "\\\"");
    if start == 0 { rest } else { format!("…{rest}") }
}

fn cut(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
