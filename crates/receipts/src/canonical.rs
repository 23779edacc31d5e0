//! The RFC 8785 form of a value.

mod formatter;

use serde::Serialize;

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

/// A member of a flat object, for [`Digest::of_flat`](crate::Digest::of_flat).
#[derive(Debug, Clone, Copy, PartialEq)]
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
}

/// The same bytes as [`canonical_json`] gives for a flat object, without building or buffering it.
pub(crate) fn write_flat(members: &mut [(&str, Atom<'_>)], out: &mut Vec<u8>) {
    // Byte order is UTF-16 order as long as the keys are ASCII.
    if !members.is_sorted_by(|a, b| a.0.is_ascii() && a.0.bytes().lt(b.0.bytes())) {
        members.sort_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
    }
    out.push(b'{');
    for (index, (key, value)) in members.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_text(key, out);
        out.push(b':');
        match *value {
            Atom::Text(text) => write_text(text, out),
            Atom::Bool(true) => out.extend_from_slice(b"true"),
            Atom::Bool(false) => out.extend_from_slice(b"false"),
            Atom::Number(number) if f64::from(number as i32) == number => {
                write_json(number as i32, out)
            }
            Atom::Number(number) if number.is_finite() => {
                out.extend_from_slice(ryu_js::Buffer::new().format_finite(number).as_bytes());
            }
            Atom::Null | Atom::Number(_) => out.extend_from_slice(b"null"),
        }
    }
    out.push(b'}');
}

/// `serde_json` escapes exactly the characters that RFC 8785 does, in the same way.
fn write_text(text: &str, out: &mut Vec<u8>) {
    // With no early exit, the bytes are tested many at a time.
    if text.bytes().fold(true, |all, byte| all & (byte >= b' ') & (byte != b'"') & (byte != b'\\'))
    {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    } else {
        write_json(text, out);
    }
}

fn write_json(value: impl Serialize, out: &mut Vec<u8>) {
    // Writing a string or an integer into a vector cannot fail.
    let _ = serde_json::to_writer(out, &value);
}
