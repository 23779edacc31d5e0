//! Mistakes in the policy file, each shown with its line, a caret and the likely fix.

use std::{fmt, ops::Range, path::Path};

use pawl_gate::text::visible;
use serde::Serialize;

use crate::out::{Line, Tone};

/// More would scroll the first away, and usually follow from it.
const MAX_SHOWN: usize = 50;

/// A mistake at a range of bytes.
pub struct Found {
    pub span: Range<usize>,
    pub message: String,
    pub help: String,
}

#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Mistakes(Vec<Mistake>);

#[derive(Debug, Serialize)]
struct Mistake {
    file: String,
    line: usize,
    column: usize,
    message: String,
    help: String,
    /// The text of its line before, at and after it.
    #[serde(skip)]
    excerpt: [String; 3],
}

impl Mistakes {
    pub fn new(path: &Path, text: &str, mut found: Vec<Found>) -> Self {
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

    pub fn lines(&self) -> impl Iterator<Item = Line> {
        self.0.iter().flat_map(|Mistake { file, line, column, message, help, excerpt }| {
            let margin = " ".repeat(line.to_string().len());
            let [before, at] = [&excerpt[0], &excerpt[1]].map(|part| part.chars().count());
            [
                Line::toned(Tone::Bad, "error: ").tone(Tone::Strong, message),
                Line::toned(Tone::Faint, format!("{margin}--> "))
                    .text(format!("{file}:{line}:{column}")),
                Line::toned(Tone::Faint, format!("{line} | ")).text(excerpt.concat()),
                Line::toned(Tone::Faint, format!("{margin} | {:before$}", ""))
                    .tone(Tone::Bad, "^".repeat(at.max(1))),
                Line::toned(Tone::Faint, format!("{margin} = help: ")).text(help),
                Line::default(),
            ]
        })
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
