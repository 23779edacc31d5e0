//! Shared strings, and the shapes that strings must have.

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

/// An immutable string that is cheap to clone. Use it as a `&str`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(Arc<str>);

impl Text {
    /// The string itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whether `text` has at most `limit` code points. The cost is bounded by the limit.
pub(crate) fn fits(text: &str, limit: usize) -> bool {
    text.len() <= limit || text.chars().nth(limit).is_none()
}

/// Whether `text` has from 1 to `limit` code points.
pub(crate) fn is_filled(text: &str, limit: usize) -> bool {
    !text.is_empty() && fits(text, limit)
}

/// `[a-z][a-z0-9_]{0,63}`
pub(crate) fn is_name(text: &str) -> bool {
    is_word(text, u8::is_ascii_lowercase)
}

/// `[A-Z][A-Z0-9_]{0,63}`
pub(crate) fn is_code(text: &str) -> bool {
    is_word(text, u8::is_ascii_uppercase)
}

fn is_word(text: &str, is_letter: impl Fn(&u8) -> bool) -> bool {
    text.len() <= 64
        && text.as_bytes().first().is_some_and(&is_letter)
        && text.bytes().all(|byte| is_letter(&byte) || byte.is_ascii_digit() || byte == b'_')
}

/// `[A-Za-z0-9._:-]{1,limit}`
pub(crate) fn is_token(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b':' | b'-'))
}

/// Whether `text` is all ECMAScript white space, which is what the generated schema's `\S` means.
pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}
