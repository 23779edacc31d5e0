//! What stands for a call's arguments where they are secret, or too large to be read for each row.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::statement::Content;
use crate::{bulk::Bulk, json::encode};

/// Arguments of more bytes than this are large.
pub(crate) const LARGE: usize = 8 << 10;
/// What is kept of large arguments: this many values, and this many characters of each text.
const MAX_VALUES: usize = 40;
pub(crate) const MAX_CHARACTERS: usize = 120;
/// Escapes can make a character take six bytes, so the texts together have a bound of their own.
const MAX_BYTES: usize = 3 << 10;
/// How the reason begins that says so, of a denied call whose content has only this much.
pub(crate) const CUT_NOTE: &str = "Only the start of its";
const MASK: &str = "***";

/// How much of a call's arguments an answer holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// All of them.
    Whole,
    /// All of them, unless some are secret.
    Masked,
    /// All of them, unless some are secret or they are large.
    Brief,
    /// No content at all.
    Bare,
}

/// Stored beside the content of a call that has secrets or is large, and erased with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outline {
    pub(crate) content: Content,
    pub(crate) has_secrets: bool,
    /// Of the whole content.
    pub bulk: Bulk,
}

impl Outline {
    /// `secrets` are JSON pointers into the content's arguments.
    pub(crate) fn of(content: &Content, bulk: Bulk, secrets: &BTreeSet<String>) -> Option<Self> {
        let arguments = content.arguments.as_ref()?;
        let is_large = bulk.bytes() > LARGE;
        if !is_large && secrets.is_empty() {
            return None;
        }
        let arguments =
            if is_large { shorten(arguments, secrets) } else { mask(arguments, secrets) };
        let mut outline = Content::new(String::new(), &content.rationale);
        outline.reasons.clone_from(&content.reasons);
        outline.set_arguments(arguments);
        Some(Self { content: outline, has_secrets: !secrets.is_empty(), bulk })
    }

    /// Whether an answer of this detail holds it in place of the content.
    pub fn stands_in_at(&self, detail: Detail) -> bool {
        detail == Detail::Brief || (detail == Detail::Masked && self.has_secrets)
    }
}

fn mask(arguments: &Value, secrets: &BTreeSet<String>) -> Value {
    let mut masked = arguments.clone();
    for pointer in secrets {
        if let Some(secret) = masked.pointer_mut(pointer) {
            *secret = MASK.into();
        }
    }
    masked
}

/// The start of `arguments`, with no secret. Each cut says how much it left out.
pub(crate) fn shorten(arguments: &Value, secrets: &BTreeSet<String>) -> Value {
    Shortening { secrets, room: MAX_VALUES, bytes: 0 }.copy(arguments, "")
}

struct Shortening<'a> {
    secrets: &'a BTreeSet<String>,
    room: usize,
    bytes: usize,
}

impl Shortening<'_> {
    fn copy(&mut self, value: &Value, pointer: &str) -> Value {
        self.room = self.room.saturating_sub(1);
        match value {
            _ if self.secrets.contains(pointer) => MASK.into(),
            Value::String(text) => self.cut(text).into(),
            Value::Array(items) => {
                let mut kept = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    if self.room == 0 {
                        kept.push(format!("… {} more", items.len() - index).into());
                        break;
                    }
                    kept.push(self.copy(item, &format!("{pointer}/{index}")));
                }
                kept.into()
            }
            Value::Object(members) => {
                let mut kept = Map::new();
                for (index, (key, member)) in members.iter().enumerate() {
                    if self.room == 0 {
                        kept.insert("…".into(), format!("{} more", members.len() - index).into());
                        break;
                    }
                    let token = key.replace('~', "~0").replace('/', "~1");
                    kept.insert(self.cut(key), self.copy(member, &format!("{pointer}/{token}")));
                }
                kept.into()
            }
            scalar => scalar.clone(),
        }
    }

    fn cut(&mut self, text: &str) -> String {
        let kept = match text.char_indices().nth(MAX_CHARACTERS) {
            Some((end, _)) => format!("{}… {} more bytes", &text[..end], text.len() - end),
            None => text.into(),
        };
        self.bytes += encode(&kept).len();
        if self.bytes > MAX_BYTES {
            self.room = 0;
        }
        kept
    }
}
