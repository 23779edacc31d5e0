//! JSON, which may have comments and trailing commas.

use std::{borrow::Cow, fmt};

use jsonc_parser::{Scanner, ScannerOptions, tokens::Token};
use pawl_control::{FieldType, Scalar};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{ABSENT, Found, NO_SCALAR, Place, Slot};

pub(super) fn find(text: &str, slots: &[&Slot]) -> Result<Vec<Found>, String> {
    let text = &plain(text);
    let root: &RawValue =
        serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
    slots.iter().map(|slot| place(text, root, &slot.keys)).collect()
}

pub(super) fn spell(value: &Scalar, kind: FieldType, old: &str) -> String {
    match value {
        Scalar::Number(number) if kind == FieldType::Number && old.contains('.') => {
            format!("{number:?}")
        }
        _ => value.to_string().replace('\u{7f}', "\\u007f"),
    }
}

/// The text with spaces for its comments and trailing commas, so that all else stays in its place.
/// From a fault on it is left as it is, for the reader of JSON to name.
fn plain(text: &str) -> String {
    let mut plain = Vec::from(text);
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut comma = None;
    let mut follows_value = false;
    while let Ok(Some(token)) = scanner.scan() {
        let span = scanner.token_start()..scanner.token_end();
        match token {
            Token::CommentLine(_) | Token::CommentBlock(_) => {
                plain[span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
                continue;
            }
            Token::CloseBrace | Token::CloseBracket => {
                comma.into_iter().for_each(|at| plain[at] = b' ')
            }
            _ => {}
        }
        comma = (token == Token::Comma && follows_value).then_some(span.start);
        follows_value =
            !matches!(token, Token::Comma | Token::Colon | Token::OpenBrace | Token::OpenBracket);
    }
    String::from_utf8_lossy(&plain).into_owned()
}

fn place<'t>(text: &'t str, mut at: &'t RawValue, path: &[String]) -> Result<Found, String> {
    for key in path {
        let next = if let Ok(Members(members)) = serde_json::from_str(at.get()) {
            let mut named =
                members.into_iter().filter(|(name, _)| name == key).map(|(_, value)| value);
            let first = named.next();
            if named.next().is_some() {
                return Err(format!(
                    "it has the key {key:?} twice, and its readers may take either; remove one"
                ));
            }
            first
        } else {
            serde_json::from_str::<Vec<&RawValue>>(at.get())
                .ok()
                .and_then(|items| items.get(key.parse::<usize>().ok()?).copied())
        };
        let Some(next) = next else { return Ok(Err(ABSENT.into())) };
        at = next;
    }
    // A raw value borrows from the text, so its address gives its place.
    let start = at.get().as_ptr().addr() - text.as_ptr().addr();
    let value = serde_json::from_str(at.get()).map_err(|_| NO_SCALAR.into());
    Ok(value.map(|value| Place { value, span: start..start + at.get().len() }))
}

/// An object's members, repeated keys included.
struct Members<'t>(Vec<(Cow<'t, str>, &'t RawValue)>);

impl<'t> Deserialize<'t> for Members<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'t> Visitor<'t> for Members<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
