//! CEL's values. Arguments are borrowed where they lie, and cloning any value takes constant time.

use std::{cmp::Ordering, ops::Deref, sync::Arc};

use serde_json::Value as Json;

use super::{Number, cannot_take};
use crate::budget::{Budget, Outcome, fail};

/// Finding a key hashes it, or compares it with several.
const LOOKUP_STEPS: usize = 3;

#[derive(Debug, Clone)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Text<'a>),
    Bytes(Arc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Type(&'static str),
}

#[derive(Debug, Clone)]
pub(crate) enum Text<'a> {
    Borrowed(&'a str),
    Built(Arc<String>),
}

#[derive(Debug, Clone)]
pub(crate) enum List<'a> {
    Json(&'a [Json]),
    Built(Arc<Vec<Value<'a>>>),
}

#[derive(Debug, Clone)]
pub(crate) enum Map<'a> {
    Json(&'a serde_json::Map<String, Json>),
    /// In the order of the keys.
    Built(Arc<Vec<(Value<'a>, Value<'a>)>>),
}

/// A value as a map's key. Equal numbers are one key, whatever their types.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Bool(bool),
    Whole(i128),
    Text(&'a str),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Built(text) => text,
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Text::Borrowed(text))
    }
}

impl<'a> From<&'a Json> for Value<'a> {
    fn from(json: &'a Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(Number::argument(number)),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(List::Json(items)),
            Json::Object(members) => Self::Map(Map::Json(members)),
        }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn built_text(text: String) -> Self {
        Self::Text(Text::Built(Arc::new(text)))
    }

    pub(crate) fn list(items: Vec<Self>) -> Self {
        Self::List(List::Built(Arc::new(items)))
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Number(number) => number.type_name(),
            Self::Text(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Type(_) => "type",
        }
    }

    fn key(&self) -> Option<Key<'_>> {
        match self {
            Self::Bool(flag) => Some(Key::Bool(*flag)),
            Self::Number(number) => number.whole().map(Key::Whole),
            Self::Text(text) => Some(Key::Text(text)),
            _ => None,
        }
    }

    /// Values of different types are unequal, but for numbers.
    pub(crate) fn equals(&self, other: &Self, budget: &mut Budget) -> Outcome<bool> {
        budget.spend(1)?;
        Ok(match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(this), Self::Bool(other)) => this == other,
            (Self::Type(this), Self::Type(other)) => this == other,
            (Self::Number(this), Self::Number(other)) => {
                this.compare(*other) == Some(Ordering::Equal)
            }
            (Self::Text(this), Self::Text(other)) => {
                same_bytes(this.as_bytes(), other.as_bytes(), budget)?
            }
            (Self::Bytes(this), Self::Bytes(other)) => same_bytes(this, other, budget)?,
            (Self::List(this), Self::List(other)) => this.equals(other, budget)?,
            (Self::Map(this), Self::Map(other)) => this.equals(other, budget)?,
            _ => false,
        })
    }

    pub(crate) fn order(&self, other: &Self, budget: &mut Budget) -> Outcome<Ordering> {
        let mut of_bytes = |this: &[u8], other: &[u8]| {
            budget.scan(this.len().min(other.len()))?;
            Ok(this.cmp(other))
        };
        match (self, other) {
            (Self::Bool(this), Self::Bool(other)) => Ok(this.cmp(other)),
            (Self::Number(this), Self::Number(other)) => {
                this.compare(*other).map_or_else(|| fail("NaN has no order"), Ok)
            }
            (Self::Text(this), Self::Text(other)) => of_bytes(this.as_bytes(), other.as_bytes()),
            (Self::Bytes(this), Self::Bytes(other)) => of_bytes(this, other),
            _ => cannot_take("an ordering", &[self.type_name(), other.type_name()]),
        }
    }
}

fn same_bytes(this: &[u8], other: &[u8], budget: &mut Budget) -> Outcome<bool> {
    if this.len() != other.len() {
        return Ok(false);
    }
    budget.scan(this.len())?;
    Ok(this == other)
}

impl<'a> List<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Built(items) => items.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<Value<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Value::from),
            Self::Built(items) => items.get(index).cloned(),
        }
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = Value<'a>> {
        (0..self.len()).map_while(|index| self.get(index))
    }

    pub(crate) fn contains(&self, wanted: &Value<'a>, budget: &mut Budget) -> Outcome<bool> {
        for index in 0..self.len() {
            // A rule's own list is shared between threads, so its items are best not cloned.
            let is_wanted = match self {
                Self::Json(items) => Value::from(&items[index]).equals(wanted, budget)?,
                Self::Built(items) => items[index].equals(wanted, budget)?,
            };
            if is_wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn equals(&self, other: &Self, budget: &mut Budget) -> Outcome<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        for (this, other) in self.items().zip(other.items()) {
            budget.spend(1)?;
            if !this.equals(&other, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<'a> Map<'a> {
    pub(crate) fn new(mut entries: Vec<(Value<'a>, Value<'a>)>) -> Outcome<Self> {
        for (key, _) in &entries {
            if !matches!(key.type_name(), "string" | "int" | "uint" | "bool") {
                return cannot_take("a map's key", &[key.type_name()]);
            }
        }
        entries.sort_by(|(this, _), (other, _)| this.key().cmp(&other.key()));
        if entries.windows(2).any(|pair| pair[0].0.key() == pair[1].0.key()) {
            return fail("a map has one key twice");
        }
        Ok(Self::Built(Arc::new(entries)))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(members) => members.len(),
            Self::Built(entries) => entries.len(),
        }
    }

    pub(crate) fn get(&self, key: &Value<'_>, budget: &mut Budget) -> Outcome<Option<Value<'a>>> {
        let key = match key.key() {
            Some(key) => key,
            None if matches!(key, Value::Number(_)) => return Ok(None),
            None => return cannot_take("a map's key", &[key.type_name()]),
        };
        let length = if let Key::Text(text) = key { text.len() } else { 0 };
        // A large map is out of the processor's cache, or many levels deep.
        let levels = self.len().max(1).ilog2() as usize;
        budget.spend(LOOKUP_STEPS + levels + length / 8)?;
        Ok(match (self, key) {
            (Self::Json(members), Key::Text(name)) => members.get(name).map(Value::from),
            (Self::Json(_), _) => None,
            (Self::Built(entries), key) => entries
                .binary_search_by(|(known, _)| known.key().as_ref().cmp(&Some(&key)))
                .ok()
                .map(|index| entries[index].1.clone()),
        })
    }

    pub(crate) fn entries(&self) -> Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + '_> {
        match self {
            Self::Json(members) => {
                Box::new(members.iter().map(|(name, value)| (name.as_str().into(), value.into())))
            }
            Self::Built(entries) => Box::new(entries.iter().cloned()),
        }
    }

    fn equals(&self, other: &Self, budget: &mut Budget) -> Outcome<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        budget.spend(LOOKUP_STEPS)?;
        for (key, this) in self.entries() {
            match other.get(&key, budget)? {
                Some(other) if this.equals(&other, budget)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}
