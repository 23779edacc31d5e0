//! Receipts, and the chain that they form.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{Atom, Digest, Timestamp};

pub(crate) const VERSION: &str = "ceiling.receipt.v1";

/// What happened, before it has a place in a chain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    tool: Cow<'static, str>,
    at: Timestamp,
    input: Digest,
    result: Digest,
    refusal: Option<Cow<'static, str>>,
}

impl Entry {
    /// The operation `tool` took `input` and succeeded with `result`.
    pub fn new(
        tool: impl Into<Cow<'static, str>>,
        at: Timestamp,
        input: Digest,
        result: Digest,
    ) -> Self {
        Self { tool: tool.into(), at, input, result, refusal: None }
    }

    /// Marks the result as a refusal for `reason`.
    #[must_use]
    pub fn refused(self, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { refusal: Some(reason.into()), ..self }
    }
}

/// One row of a chain. Reading one checks its shape; a [`Verifier`](crate::Verifier) checks the rest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Receipt(Row);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    version: Cow<'static, str>,
    seq: u64,
    ts: Timestamp,
    tool: Cow<'static, str>,
    input_digest: Digest,
    result_digest: Digest,
    result_ok: bool,
    // Naming the function makes the key required, though it may be null.
    #[serde(deserialize_with = "Option::deserialize")]
    reason: Option<Cow<'static, str>>,
    prev_hash: Digest,
    hash: Digest,
}

impl Receipt {
    /// The row's place in its chain, from 1.
    pub fn seq(&self) -> u64 {
        self.0.seq
    }

    /// When the operation ran.
    pub fn ts(&self) -> Timestamp {
        self.0.ts
    }

    /// The operation's name.
    pub fn tool(&self) -> &str {
        &self.0.tool
    }

    /// The digest of the operation's input.
    pub fn input_digest(&self) -> Digest {
        self.0.input_digest
    }

    /// The digest of its answer.
    pub fn result_digest(&self) -> Digest {
        self.0.result_digest
    }

    /// Whether it succeeded.
    pub fn result_ok(&self) -> bool {
        self.0.result_ok
    }

    /// Why it was refused, if it was.
    pub fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }

    /// The hash of the row before, or [`Digest::ZERO`].
    pub fn prev_hash(&self) -> Digest {
        self.0.prev_hash
    }

    /// The digest of the row's other nine members, as the row claims it.
    pub fn hash(&self) -> Digest {
        self.0.hash
    }

    pub(crate) fn version(&self) -> &str {
        &self.0.version
    }

    pub(crate) fn computed_hash(&self) -> Digest {
        let row = &self.0;
        Digest::of_flat([
            ("input_digest", Atom::Plain(row.input_digest.hex().as_str())),
            ("prev_hash", Atom::Plain(row.prev_hash.hex().as_str())),
            ("reason", row.reason.as_deref().map_or(Atom::Null, Atom::Text)),
            ("result_digest", Atom::Plain(row.result_digest.hex().as_str())),
            ("result_ok", Atom::Bool(row.result_ok)),
            ("seq", Atom::Number(row.seq as f64)),
            ("tool", Atom::Text(&row.tool)),
            ("ts", Atom::Plain(row.ts.as_str())),
            ("version", Atom::Text(&row.version)),
        ])
    }
}

/// By hand, because the derived reader would take an array for the object.
impl<'de> Deserialize<'de> for Receipt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Object;

        impl<'de> Visitor<'de> for Object {
            type Value = Receipt;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a receipt object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Receipt, A::Error> {
                Row::deserialize(MapAccessDeserializer::new(map)).map(Receipt)
            }
        }

        deserializer.deserialize_map(Object)
    }
}

/// A chain's length and last hash: all that it takes to extend the chain, or to notice a cut tail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    count: u64,
    tip: Digest,
}

impl Checkpoint {
    /// The checkpoint of a chain with no rows.
    pub const EMPTY: Self = Self::new(0, Digest::ZERO);

    /// The checkpoint of a chain of `count` rows whose last has the hash `tip`.
    pub const fn new(count: u64, tip: Digest) -> Self {
        Self { count, tip }
    }

    /// How many rows the chain has.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The hash of its last row.
    pub fn tip(&self) -> Digest {
        self.tip
    }

    /// Makes `entry` the next row, and moves this checkpoint past it.
    pub fn append(&mut self, entry: Entry) -> Receipt {
        let mut receipt = Receipt(Row {
            version: VERSION.into(),
            seq: self.count.saturating_add(1),
            ts: entry.at,
            tool: entry.tool,
            input_digest: entry.input,
            result_digest: entry.result,
            result_ok: entry.refusal.is_none(),
            reason: entry.refusal,
            prev_hash: self.tip,
            hash: Digest::ZERO,
        });
        receipt.0.hash = receipt.computed_hash();
        *self = Self::new(receipt.seq(), receipt.hash());
        receipt
    }
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// A chain held in memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Chain {
    rows: Vec<Receipt>,
    end: Checkpoint,
}

impl Chain {
    /// A chain with no rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes `entry` the next row.
    pub fn append(&mut self, entry: Entry) -> &Receipt {
        self.rows.push_mut(self.end.append(entry))
    }

    /// The rows, oldest first.
    pub fn rows(&self) -> &[Receipt] {
        &self.rows
    }

    /// Where the chain ends now.
    pub fn checkpoint(&self) -> Checkpoint {
        self.end
    }
}
