//! Strict readers over a tape. A node's path is worked out only when it has a fault.

use std::{fmt, ops::RangeInclusive};

use serde_json::{Map, Value};

use super::{
    Read,
    tape::{Entry, Tape, Token},
};
use crate::{Code, error::clipped};

const MAX_KEY_SHOWN: usize = 64;
const REPEATED_KEY: &str = "expected each key once, found this one again";

/// One value of a document.
#[derive(Debug, Clone, Copy)]
pub struct Node<'t> {
    tape: &'t Tape<'t>,
    at: usize,
}

impl<'t> Node<'t> {
    pub(super) fn root(tape: &'t Tape<'t>) -> Self {
        Self { tape, at: 0 }
    }

    #[inline]
    fn entry(self) -> &'t Entry<'t> {
        &self.tape.entries[self.at]
    }

    #[inline]
    fn end(self) -> usize {
        self.entry().end as usize
    }

    #[inline]
    fn children(self) -> impl Iterator<Item = Self> {
        let (mut at, end) = (self.at + 1, self.end());
        std::iter::from_fn(move || {
            let child = (at < end).then_some(Self { at, ..self })?;
            at = child.end();
            Some(child)
        })
    }

    /// Whether this is `null`.
    pub fn is_null(self) -> bool {
        matches!(self.entry().token, Token::Null)
    }

    /// The text, if this is a string. Reports nothing.
    #[inline]
    pub fn as_str(self) -> Option<&'t str> {
        match &self.entry().token {
            Token::String(text) => Some(text),
            _ => None,
        }
    }

    /// The member called `key`, if this is an object with one. Reports nothing.
    pub fn get(self, key: &str) -> Option<Self> {
        let Token::Object { .. } = self.entry().token else { return None };
        self.children().find(|child| child.entry().key == key)
    }

    /// Reads the value that stands beside this node's word.
    #[inline]
    pub fn one_of<T: Copy>(self, words: &[(&str, T)]) -> Option<T> {
        let text = self.as_str();
        let found = words.iter().find(|(word, _)| Some(*word) == text);
        found.map(|(_, value)| *value).or_else(|| {
            self.expected(fmt::from_fn(|f| {
                let mut words =
                    words.iter().zip([""].into_iter().chain([" or "].into_iter().cycle()));
                words.try_for_each(|((word, _), joint)| write!(f, "{joint}{word:?}"))
            }))
        })
    }

    /// Reads a whole number, however it is spelled: `2.0` is one.
    pub fn integer(self, range: RangeInclusive<u32>) -> Option<u32> {
        if let Token::Number(number) = &self.entry().token
            && let Some(number) = number.as_f64()
            && f64::from(number as u32) == number
            && range.contains(&(number as u32))
        {
            return Some(number as u32);
        }
        self.expected(format_args!("an integer from {} to {}", range.start(), range.end()))
    }

    /// Reads an array whose length is in `range`.
    pub fn list<T: Read>(self, range: RangeInclusive<usize>) -> Option<Vec<T>> {
        let wanted =
            fmt::from_fn(|f| write!(f, "an array of {} to {} items", range.start(), range.end()));
        let Token::Array { len } = self.entry().token else { return self.expected(wanted) };
        let mut items = Vec::with_capacity(len);
        items.extend(self.children().filter_map(T::read));
        if !range.contains(&len) {
            return self.expected(wanted);
        }
        (items.len() == len).then_some(items)
    }

    /// Begins to read a closed object.
    #[inline]
    pub fn object(self) -> Option<Object<'t>> {
        match self.entry().token {
            Token::Object { len } => {
                Some(Object { node: self, next: self.at + 1, end: self.end(), untaken: len })
            }
            _ => self.expected("an object"),
        }
    }

    /// Reports that this value is not `what`, and returns `None`. The value is never quoted.
    #[cold]
    pub fn expected<T>(self, what: impl fmt::Display) -> Option<T> {
        let found = fmt::from_fn(|f| match &self.entry().token {
            Token::Null => f.write_str("null"),
            Token::Bool(value) => write!(f, "{value}"),
            Token::Number(number) => write!(f, "the number {number}"),
            Token::String(text) => write!(f, "a string of length {}", text.chars().count()),
            Token::Array { len } => write!(f, "an array of length {len}"),
            Token::Object { .. } => f.write_str("an object"),
        });
        self.report(None, format_args!("expected {what}, found {found}"));
        None
    }

    /// Reports a fault here, or at the `missing` key of this object.
    #[cold]
    fn report(self, missing: Option<&str>, message: impl fmt::Display) {
        let path = fmt::from_fn(|f| {
            let mut steps = self.steps();
            steps.extend(missing.map(String::from));
            f.write_str(&steps.join("."))
        });
        self.tape.faults.borrow_mut().add(Code::InvalidStructure, path, message);
    }

    /// The keys and indexes that lead here from the root.
    fn steps(self) -> Vec<String> {
        let (mut steps, mut parent) = (Vec::new(), Self::root(self.tape));
        while parent.at != self.at
            && let Some((index, child)) =
                parent.children().enumerate().find(|(_, child)| self.at < child.end())
        {
            steps.push(match parent.entry().token {
                Token::Array { .. } => index.to_string(),
                _ => clipped(&child.entry().key, MAX_KEY_SHOWN),
            });
            parent = child;
        }
        steps
    }
}

/// An object being read. Ask for every member, [`close`](Self::close) it, and only then use `?` on
/// the members, so that every fault is reported.
#[derive(Debug)]
#[must_use = "unknown and repeated keys are found only by `close`"]
pub struct Object<'t> {
    node: Node<'t>,
    /// The member after the last one taken. Writers mostly keep our order, so it is tried first.
    next: usize,
    end: usize,
    /// Never too low, so at zero no key is unknown or repeated.
    untaken: usize,
}

impl<'t> Object<'t> {
    /// The member called `key`, which is from now on a known one. Reports nothing.
    #[inline]
    pub fn take(&mut self, key: &str) -> Option<Node<'t>> {
        let guess = Node { at: self.next, ..self.node };
        let member = if self.next < self.end && guess.entry().key == key {
            guess
        } else {
            self.node.get(key)?
        };
        self.next = member.end();
        self.untaken -= usize::from(!member.entry().taken.replace(true));
        Some(member)
    }

    /// Reads a member that must be present.
    #[inline]
    pub fn required<T: Read>(&mut self, key: &str) -> Option<T> {
        self.required_with(key, T::read)
    }

    /// Reads, with `reader`, a member that must be present.
    #[inline]
    pub fn required_with<T>(
        &mut self,
        key: &str,
        reader: impl FnOnce(Node<'t>) -> Option<T>,
    ) -> Option<T> {
        let Some(member) = self.take(key) else {
            self.node.report(Some(key), "expected this key, which is required");
            return None;
        };
        reader(member)
    }

    /// Reads a member that may be absent, but not `null`.
    #[inline]
    pub fn optional<T: Read>(&mut self, key: &str) -> Option<Option<T>> {
        match self.take(key) {
            Some(member) => T::read(member).map(Some),
            None => Some(None),
        }
    }

    /// Reads a member that may be `null`, but not absent.
    pub fn nullable<T: Read>(&mut self, key: &str) -> Option<Option<T>> {
        self.required_with(
            key,
            |node| if node.is_null() { Some(None) } else { T::read(node).map(Some) },
        )
    }

    /// Refuses every member that was not asked for.
    #[inline]
    pub fn close(self) -> Option<()> {
        if self.untaken == 0 { Some(()) } else { self.refuse_the_rest() }
    }

    /// All unknown keys make one fault, so that they cannot crowd out the faults that follow.
    fn refuse_the_rest(self) -> Option<()> {
        let is_taken = |member: &Node<'_>| member.entry().taken.get();
        if self.node.children().all(|member| is_taken(&member)) {
            return Some(());
        }
        let (known, rest): (Vec<_>, Vec<_>) = self.node.children().partition(is_taken);
        let (repeated, unknown): (Vec<_>, Vec<_>) = rest
            .into_iter()
            .partition(|member| known.iter().any(|known| known.entry().key == member.entry().key));
        for member in repeated {
            member.report(None, REPEATED_KEY);
        }
        match unknown[..] {
            [] => {}
            [only] => only.report(None, "expected no such key"),
            [first, ref others @ ..] => first.report(
                None,
                format_args!("expected no such key, nor {} more in this object", others.len()),
            ),
        }
        None
    }
}

impl Read for bool {
    fn read(node: Node<'_>) -> Option<Self> {
        match node.entry().token {
            Token::Bool(value) => Some(value),
            _ => node.expected("true or false"),
        }
    }
}

/// Any JSON that repeats no key. The tape has bounded the depth of this recursion.
impl Read for Value {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(match &node.entry().token {
            Token::Null => Self::Null,
            Token::Bool(value) => Self::Bool(*value),
            Token::Number(number) => Self::Number(number.clone()),
            Token::String(text) => Self::String(text.as_ref().into()),
            Token::Array { .. } => Self::Array(node.list(0..=usize::MAX)?),
            Token::Object { .. } => {
                let (mut members, mut sound) = (Map::new(), true);
                for member in node.children() {
                    let value = Self::read(member);
                    sound &= value.is_some();
                    let key = member.entry().key.as_ref().into();
                    if members.insert(key, value.unwrap_or_default()).is_some() {
                        member.report(None, REPEATED_KEY);
                        sound = false;
                    }
                }
                sound.then_some(Self::Object(members))?
            }
        })
    }
}
