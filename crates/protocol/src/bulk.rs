//! How much memory JSON takes once it is parsed.
//!
//! Bytes are a poor measure: a megabyte of text parses to a megabyte, and one of small rows to eighty.

use serde::{Deserialize, Serialize};

/// The most keys, scalars and brackets in a message: more than a megabyte of small rows has.
const MAX_PARTS: usize = 540_000;
/// What one part takes in a parsed tree, at worst.
const BYTES_PER_PART: usize = 150;
/// Text is copied as it is parsed, digested and written out.
const COPIES_OF_TEXT: usize = 4;
/// Up to this much memory, JSON waits for nothing.
const SMALL: usize = 256 << 10;

/// How the keys begin that `serde_json` keeps for itself.
pub(crate) const RESERVED: &str = "$serde_json::private::";

/// The size of a JSON text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bulk {
    bytes: usize,
    /// Keys, scalars and brackets.
    parts: usize,
    #[serde(skip)]
    depth: usize,
    #[serde(skip)]
    has_reserved_key: bool,
}

impl Bulk {
    /// Measures `json` in one pass, without parsing it. It need not be valid.
    pub fn of(json: &[u8]) -> Self {
        let mut parts = 0;
        let mut level = 0_usize;
        let mut depth = 0;
        let mut is_in_word = false;
        let mut has_reserved_key = false;
        let mut last_text: &[u8] = b"";
        let mut rest = json.iter();
        while let Some(byte) = rest.next() {
            let was_in_word = std::mem::take(&mut is_in_word);
            match byte {
                b'"' => {
                    parts += 1;
                    let start = json.len() - rest.len() - 1;
                    while rest.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                        rest.next();
                    }
                    last_text = &json[start..json.len() - rest.len()];
                }
                b'[' | b'{' => {
                    parts += 1;
                    level += 1;
                    depth = depth.max(level);
                }
                b']' | b'}' => {
                    parts += 1;
                    level = level.saturating_sub(1);
                }
                b':' => has_reserved_key |= is_reserved(std::mem::take(&mut last_text)),
                b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => {
                    parts += usize::from(!was_in_word);
                    is_in_word = true;
                }
            }
        }
        Self { bytes: json.len(), parts, depth, has_reserved_key }
    }

    /// Whether it may be parsed at all.
    pub fn fits(self) -> bool {
        self.parts <= MAX_PARTS && self.is_shallow() && !self.has_reserved_key
    }

    /// `serde_json` takes such a key for a marker of its own, and may parse the text after it as
    /// more JSON, which is not measured.
    pub fn has_reserved_key(self) -> bool {
        self.has_reserved_key
    }

    /// Whether it nests no deeper than `serde_json` reads.
    pub fn is_shallow(self) -> bool {
        self.depth < 128
    }

    /// Whether it can be parsed without waiting for room.
    pub fn is_small(self) -> bool {
        self.memory() <= SMALL && !self.has_reserved_key
    }

    pub(crate) fn bytes(self) -> usize {
        self.bytes
    }

    /// How many bytes it takes once it is parsed, at worst.
    pub fn memory(self) -> usize {
        self.parts * BYTES_PER_PART + self.bytes * COPIES_OF_TEXT
    }
}

/// Whether a key, as it is quoted in JSON, is reserved. Any of its characters may be escaped.
fn is_reserved(quoted: &[u8]) -> bool {
    matches!(quoted.get(1), Some(b'$' | b'\\'))
        && serde_json::from_slice::<String>(quoted).is_ok_and(|key| key.starts_with(RESERVED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_counted_outside_strings_only() {
        let parts = |json: &str| Bulk::of(json.as_bytes()).parts;
        assert_eq!(parts(r#"{"a": [1.5e3, true, null]}"#), 8);
        assert_eq!(parts(r#"["[1, 2] \" {}", "\\", 0]"#), 5);
        assert_eq!(parts(r#"["unfinished \"#), 2);
    }

    #[test]
    fn a_reserved_key_is_seen_however_it_is_spelt() {
        let fits = |json: &str| Bulk::of(json.as_bytes()).fits();
        assert!(!fits(r#"{"a": {"$serde_json::private::RawValue" : "[]"}}"#));
        assert!(!fits(r#"{"\u0024serde_json:\u003aprivate::RawValue": "[]"}"#));
        assert!(fits(r#"{"$ref": "$serde_json::private::RawValue", "b": 1}"#));
    }
}
