//! The RFC 8785 form of a value.

mod formatter;

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::Value;

/// A value that has no JSON form, such as a map whose keys are lists, or that repeats one.
#[derive(Debug, thiserror::Error)]
#[error("the value has no JSON form: {0}")]
pub struct NotJson(String);

/// The RFC 8785 form of `value`.
///
/// As the RFC demands, every number is an IEEE double: integers past 2^53 are rounded. A NaN or an
/// infinity is written as `null`. Refuse both beforehand wherever two
/// inputs must never share a digest.
pub fn canonical_json(value: &impl Serialize) -> Result<Vec<u8>, NotJson> {
    formatter::to_vec(value).map_err(|error| NotJson(error.to_string()))
}

/// JSON that borrows its keys and texts, for [`Digest::of_atom`](crate::Digest::of_atom).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Atom<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number. One that is not finite is written as `null`.
    Number(f64),
    /// A string.
    Text(&'a str),
    /// A string that is known to need no escape, and so is not searched for one.
    Plain(&'a str),
    /// An object. Its keys must be distinct ASCII names, and listing them in order saves a sort.
    Object(Vec<(&'a str, Atom<'a>)>),
    /// Any other value.
    Json(Value),
}

impl Atom<'_> {
    /// Writes the same bytes as [`canonical_json`] gives.
    pub(crate) fn write(&mut self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(flag) => write_bool(*flag, out),
            Self::Number(number) => write_number(*number, out),
            Self::Text(text) => write_text(text, out),
            Self::Plain(text) => write_plain(text, out),
            Self::Object(members) => write_members(members, out),
            Self::Json(value) => write_value(value, out),
        }
    }
}

impl From<Atom<'_>> for Value {
    fn from(atom: Atom<'_>) -> Self {
        match atom {
            Atom::Null => Self::Null,
            Atom::Bool(flag) => flag.into(),
            Atom::Number(number) => number.into(),
            Atom::Text(text) | Atom::Plain(text) => text.into(),
            Atom::Object(members) => members.into_iter().collect(),
            Atom::Json(value) => value,
        }
    }
}

pub(crate) fn write_members(members: &mut [(&str, Atom<'_>)], out: &mut Vec<u8>) {
    members.sort_unstable_by(|a, b| key_order(a.0, b.0));
    let members = members.iter_mut().map(|(key, atom)| (*key, atom));
    write_object(members, write_plain, Atom::write, out);
}

/// Writes the same bytes as [`canonical_json`] gives, with no buffer for each object.
pub(crate) fn write_value(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => write_bool(*flag, out),
        Value::Number(number) => write_number(number.as_f64().unwrap_or(f64::NAN), out),
        Value::String(text) => write_text(text, out),
        Value::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_value(item, out);
            }
            out.push(b']');
        }
        Value::Object(object) => {
            let members = object.iter().map(|(key, value)| (key.as_str(), value));
            if object.keys().is_sorted_by(|a, b| key_order(a, b).is_lt()) {
                return write_object(members, write_text, write_value, out);
            }
            let mut members = Vec::from_iter(members);
            members.sort_unstable_by(|a, b| key_order(a.0, b.0));
            write_object(members, write_text, write_value, out);
        }
    }
}

/// The order of their UTF-16 forms, which is that of their bytes if the first to differ are ASCII.
fn key_order(a: &str, b: &str) -> Ordering {
    match a.bytes().zip(b.bytes()).find(|(a, b)| a != b) {
        None => a.len().cmp(&b.len()),
        Some((a, b)) if a.is_ascii() || b.is_ascii() => a.cmp(&b),
        Some(_) => a.encode_utf16().cmp(b.encode_utf16()),
    }
}

fn write_object<'k, T>(
    members: impl IntoIterator<Item = (&'k str, T)>,
    write_key: impl Fn(&str, &mut Vec<u8>),
    write: impl Fn(T, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    for (index, (key, value)) in members.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_key(key, out);
        out.push(b':');
        write(value, out);
    }
    out.push(b'}');
}

fn write_bool(flag: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if flag { b"true" } else { b"false" });
}

fn write_number(number: f64, out: &mut Vec<u8>) {
    if f64::from(number as i32) == number {
        write_json(number as i32, out);
    } else if number.is_finite() {
        out.extend_from_slice(ryu_js::Buffer::new().format_finite(number).as_bytes());
    } else {
        out.extend_from_slice(b"null");
    }
}

/// `serde_json` escapes exactly the characters that RFC 8785 does, in the same way.
fn write_text(text: &str, out: &mut Vec<u8>) {
    if is_plain(text) { write_plain(text, out) } else { write_json(text, out) }
}

fn is_plain(text: &str) -> bool {
    // With no early exit, a block of a fixed length is tested at once.
    let is_plain = |block: &[u8; 16]| {
        block
            .iter()
            .fold(true, |all, &byte| all & (byte >= b' ') & (byte != b'"') & (byte != b'\\'))
    };
    let (blocks, rest) = text.as_bytes().as_chunks();
    let mut last = [b' '; 16];
    last[..rest.len()].copy_from_slice(rest);
    blocks.iter().all(is_plain) && is_plain(&last)
}

fn write_plain(text: &str, out: &mut Vec<u8>) {
    debug_assert!(is_plain(text), "{text:?} needs an escape");
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

fn write_json(value: impl Serialize, out: &mut Vec<u8>) {
    // Writing a string or an integer into a vector cannot fail.
    let _ = serde_json::to_writer(out, &value);
}
