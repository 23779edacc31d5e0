//! One bounded pass over a document, into a flat list that borrows its strings.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    fmt,
};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

use super::{
    Node,
    size::{Excess, utf16_units},
};
use crate::{Code, ImportError, MAX_BYTES, MAX_DEPTH, MAX_TEXT_UNITS, MAX_VALUES, error::Faults};

/// A document within the JSON bounds, and the faults that readers have found in it.
#[derive(Debug)]
pub struct Tape<'a> {
    /// Every value, each followed at once by all that it contains.
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) faults: RefCell<Faults>,
}

#[derive(Debug)]
pub(super) struct Entry<'a> {
    /// Empty unless the parent is an object.
    pub key: Cow<'a, str>,
    pub token: Token<'a>,
    /// The index past this value and its contents.
    pub end: u32,
    /// Whether a reader has asked for this member.
    pub taken: Cell<bool>,
}

#[derive(Debug)]
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    Array { len: usize },
    Object { len: usize },
}

impl<'a> Tape<'a> {
    /// Lays out JSON text in UTF-8. A byte-order mark is ignored, as RFC 8259 allows.
    pub fn of_bytes(bytes: &'a [u8]) -> Result<Self, ImportError> {
        if bytes.len() > MAX_BYTES {
            return Err(Excess::Bytes.into());
        }
        let text = str::from_utf8(bytes).map_err(|error| malformed("UTF-8 text", error))?;
        let mut json =
            serde_json::Deserializer::from_str(text.strip_prefix('\u{feff}').unwrap_or(text));
        // An artifact spends more than 16 bytes on a value, so the list seldom has to grow.
        let mut writer = Writer::with_capacity((bytes.len() / 16).min(MAX_VALUES));
        let outcome = writer.write(&mut json).and_then(|()| json.end());
        writer.finish(outcome)
    }

    /// Lays out a parsed value, going no deeper into it than the bound.
    pub fn of_value(value: &'a Value) -> Result<Self, ImportError> {
        let mut writer = Writer::default();
        let outcome = writer.write(value);
        writer.finish(outcome)
    }

    pub(super) fn of_deserializer<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        let mut writer = Writer::default();
        writer.write(from)?;
        writer.finish(Ok(())).map_err(de::Error::custom)
    }

    /// The whole document.
    pub fn root(&self) -> Node<'_> {
        Node::root(self)
    }

    /// Runs `reader` on the root. Any fault is an error, whatever the reader returns.
    pub fn read<T>(&self, reader: impl FnOnce(Node<'_>) -> Option<T>) -> Result<T, ImportError> {
        let value = reader(self.root());
        self.faults.take().verdict()?;
        value.ok_or_else(|| ImportError::new(Code::InvalidStructure, "", "the input is malformed"))
    }
}

fn malformed(expected: &str, cause: impl fmt::Display) -> ImportError {
    ImportError::new(Code::InvalidStructure, "", format_args!("expected {expected}: {cause}"))
}

#[derive(Default)]
struct Writer<'a> {
    entries: Vec<Entry<'a>>,
    /// The key of the value that comes next.
    key: Cow<'a, str>,
    depth: usize,
    /// UTF-8 bytes in all keys and strings. A UTF-16 unit takes one to three, so units need
    /// counting only in a document that is near the bound.
    text_bytes: usize,
    /// Why writing stopped, since a deserializer's error cannot carry it.
    excess: Option<Excess>,
}

impl<'a> Writer<'a> {
    fn with_capacity(values: usize) -> Self {
        Self { entries: Vec::with_capacity(values), ..Self::default() }
    }

    fn write<D: Deserializer<'a>>(&mut self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }

    fn finish(self, outcome: serde_json::Result<()>) -> Result<Tape<'a>, ImportError> {
        if let Some(excess) = self.excess {
            return Err(excess.into());
        }
        outcome.map_err(|error| malformed("JSON", error))?;
        let units = |entry: &Entry<'_>| match &entry.token {
            Token::String(text) => utf16_units(&entry.key) + utf16_units(text),
            _ => utf16_units(&entry.key),
        };
        if self.text_bytes > MAX_TEXT_UNITS
            && self.entries.iter().map(units).sum::<usize>() > MAX_TEXT_UNITS
        {
            return Err(Excess::Text.into());
        }
        Ok(Tape { entries: self.entries, faults: RefCell::default() })
    }

    #[cold]
    fn stop<E: de::Error>(&mut self, excess: Excess) -> E {
        self.excess = Some(excess);
        E::custom(ImportError::from(excess))
    }

    #[inline]
    fn count<E: de::Error>(&mut self, text: &str) -> Result<(), E> {
        self.text_bytes += text.len();
        if self.text_bytes > 3 * MAX_TEXT_UNITS { Err(self.stop(Excess::Text)) } else { Ok(()) }
    }

    #[inline]
    fn push<E: de::Error>(&mut self, token: Token<'a>) -> Result<(), E> {
        if self.depth > MAX_DEPTH {
            return Err(self.stop(Excess::Depth));
        }
        if self.entries.len() == MAX_VALUES {
            return Err(self.stop(Excess::Values));
        }
        let key = std::mem::replace(&mut self.key, Cow::Borrowed(""));
        let end = self.entries.len() as u32 + 1;
        self.entries.push(Entry { key, token, end, taken: Cell::new(false) });
        Ok(())
    }

    /// Holds a place for an array or object, whose length is not yet known.
    #[inline]
    fn open<E: de::Error>(&mut self) -> Result<usize, E> {
        self.push(Token::Null)?;
        self.depth += 1;
        Ok(self.entries.len() - 1)
    }

    #[inline]
    fn close(&mut self, at: usize, token: Token<'a>) {
        self.depth -= 1;
        self.entries[at].end = self.entries.len() as u32;
        self.entries[at].token = token;
    }
}

impl<'a> DeserializeSeed<'a> for &mut Writer<'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, from: D) -> Result<(), D::Error> {
        self.write(from)
    }
}

impl<'a> Visitor<'a> for &mut Writer<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.push(Token::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.push(Token::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.push(Token::Number(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.push(Token::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        let number = Number::from_f64(value).ok_or_else(|| E::custom("a number is not finite"))?;
        self.push(Token::Number(number))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'a str) -> Result<(), E> {
        self.count(text)?;
        self.push(Token::String(Cow::Borrowed(text)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.count(text)?;
        self.push(Token::String(Cow::Owned(text.into())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        let (at, mut len) = (self.open()?, 0);
        while items.next_element_seed(&mut *self)?.is_some() {
            len += 1;
        }
        self.close(at, Token::Array { len });
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        let (at, mut len) = (self.open()?, 0);
        while members.next_key_seed(Key(self))?.is_some() {
            members.next_value_seed(&mut *self)?;
            len += 1;
        }
        self.close(at, Token::Object { len });
        Ok(())
    }
}

/// Takes the key of the writer's next value.
struct Key<'w, 'a>(&'w mut Writer<'a>);

impl<'a> DeserializeSeed<'a> for Key<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_str(self)
    }
}

impl<'a> Visitor<'a> for Key<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string as a key")
    }

    fn visit_borrowed_str<E: de::Error>(self, key: &'a str) -> Result<(), E> {
        self.0.count(key).map(|()| self.0.key = Cow::Borrowed(key))
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<(), E> {
        self.0.count(key).map(|()| self.0.key = Cow::Owned(key.into()))
    }
}
