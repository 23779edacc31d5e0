//! Mistakes in the policy file, each shown with its line, a caret and the likely fix.

use std::{fmt, ops::Range, path::Path};

use pawl_gate::text::visible;
use serde::Serialize;

/// More would scroll the first away, and usually follow from it.
const MAX_SHOWN: usize = 50;

/// A mistake at a range of bytes.
pub(crate) struct Found {
    pub(crate) span: Range<usize>,
    pub(crate) message: String,
    pub(crate) help: String,
}

/// The first 50 mistakes in a policy file.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Mistakes(Vec<Mistake>);

/// One mistake.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Mistake {
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: String,
    /// The text of its line before, at and after it, with hidden characters made visible.
    #[serde(skip)]
    #[doc(hidden)]
    pub excerpt: [String; 3],
}

impl Mistakes {
    pub(crate) fn new(path: &Path, text: &str, mut found: Vec<Found>) -> Self {
        found.sort_by_key(|found| found.span.start);
        found.dedup_by(|a, b| a.span == b.span && a.message == b.message);
        let place = |Found { span, message, help }| {
            let (head, tail) = text.split_at(text.floor_char_boundary(span.start));
            let (before, rest) = (
                head.rsplit('\n').next().unwrap_or_default(),
                tail.lines().next().unwrap_or_default(),
            );
            let (at, after) = rest.split_at(rest.floor_char_boundary(span.len()));
            let near = &before[before.floor_char_boundary(before.len().saturating_sub(100))..];
            Mistake {
                file: path.display().to_string(),
                line: head.matches('\n').count() + 1,
                column: before.chars().count() + 1,
                message,
                help,
                excerpt: [near, at, after]
                    .map(|part| visible(&format!("{:.100}", part.replace('\t', " "))).into_owned()),
            }
        };
        Self(found.into_iter().take(MAX_SHOWN).map(place).collect())
    }

    /// Each of them, in the order of the file.
    pub fn iter(&self) -> impl Iterator<Item = &Mistake> {
        self.0.iter()
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tell = |it: &Mistake| {
            format!("{}:{}:{}: {} ({})", it.file, it.line, it.column, it.message, it.help)
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(tell)).join("; "))
    }
}

impl std::error::Error for Mistakes {}
