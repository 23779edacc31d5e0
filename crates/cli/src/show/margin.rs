//! Others' text stands behind a margin, in pieces that fit a narrow terminal. So no line of it,
//! however it wraps, can pass for one of ours.

use std::borrow::Cow;

use pawl_gate::text::visible;
use pawl_protocol::readable::{Body, Entry, Passage, Piece, Reading, Side, pieces};

use crate::out::{Line, Tone};

/// The columns that are left of 80, after a label.
const WIDTH: usize = 66;

pub fn label(name: &str) -> Line {
    Line::toned(Tone::Faint, format!("  {name:<11}"))
}

/// Puts `name` before the first line, and its width of space before the others.
pub fn labelled(name: &str, lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let names = [name].into_iter().chain(std::iter::repeat(""));
    names.zip(lines).map(|(name, line)| label(name).then(line)).collect()
}

/// Cuts text that is safe to show. It gives at least one piece.
fn wrap(mut text: &str, width: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        // A character outside ASCII may be two columns wide.
        let mut columns = 0;
        let Some((end, _)) = text.char_indices().find(|(_, c)| {
            columns += if c.is_ascii() { 1 } else { 2 };
            columns > width
        }) else {
            pieces.push(text);
            return pieces;
        };
        let word_end = text[..end].rfind(' ').filter(|at| *at > end / 2);
        let piece;
        (piece, text) = text.split_at(word_end.map_or(end, |at| at + 1));
        pieces.push(piece);
    }
}

/// Somebody's own words.
pub fn prose(name: &str, words: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    for line in words.lines() {
        let line =
            String::from_iter(pieces(line, Reading::Prose).into_iter().map(|piece| match piece {
                Piece::Plain(text) => text.into(),
                Piece::Escaped(text) => text,
            }));
        let behind_margin = |piece| Line::toned(Tone::Faint, "│ ").prose(piece);
        lines.extend(wrap(&line, WIDTH - 2).into_iter().map(behind_margin));
    }
    labelled(name, lines)
}

/// One line that begins with our own words. What does not fit goes on behind a margin.
pub fn flowing(indent: usize, head: &str, rest: &str) -> Vec<Line> {
    let (head, rest) = (visible(head), visible(rest));
    let (line, space) = (format!("{head}{rest}"), " ".repeat(indent));
    let pieces = wrap(&line, WIDTH - 4 - indent).into_iter().enumerate();
    let piece = |(index, piece): (usize, &str)| match (index, piece.strip_prefix(&*head)) {
        (0, Some(rest)) => Line::new(&space).tone(Tone::Strong, &head).text(rest),
        (0, None) => Line::new(&space).text(piece),
        _ => Line::new(&space).tone(Tone::Faint, "  │…").text(piece),
    };
    pieces.map(piece).collect()
}

/// The sign of a diff stands before the margin, and a line that goes on has `…` after it. One
/// that holds hidden characters has `!` there, and its own backslashes doubled.
pub fn passage(indent: usize, passage: &Passage<'_>, unfolds: bool) -> Vec<Line> {
    let (mut lines, space) = (Vec::new(), " ".repeat(indent));
    for run in &passage.runs {
        let (sign, tone) = match run.side {
            Side::Folded if !unfolds => {
                lines.push(Line::toned(Tone::Faint, format!("{space}  … {}", run.summary())));
                continue;
            }
            Side::Same | Side::Folded => (' ', Tone::Plain),
            Side::Removed => ('-', Tone::Removed),
            Side::Added => ('+', Tone::Good),
        };
        for line in &run.lines {
            let ends_in_space = sign != ' ' && line.ends_with(' ');
            let (first, mut shown) = match visible(line) {
                Cow::Borrowed(plain) if !ends_in_space => ("│ ", plain.to_owned()),
                _ => ("│!", visible(&line.replace('\\', "\\\\")).into_owned()),
            };
            if ends_in_space {
                shown.replace_range(shown.len() - 1.., "\\u{20}");
            }
            for (index, piece) in wrap(&shown, WIDTH - 4 - indent).into_iter().enumerate() {
                let margin = if index == 0 { first } else { "│…" };
                let start = Line::toned(tone, format!("{space}{sign} ")).tone(Tone::Faint, margin);
                lines.push(start.tone(tone, piece));
            }
        }
    }
    lines
}

pub fn entries(name: &str, entries: &[Entry<'_>], unfolds: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    for Entry { depth, name, body } in entries {
        let (indent, head) = (2 * depth, format!("{name}:"));
        match body {
            Body::Json(json) => lines.extend(flowing(indent, &head, &format!(" {json}"))),
            Body::Moved(before, after) => {
                lines.extend(flowing(indent, &head, &format!(" {before} → {after}")));
            }
            Body::Group => lines.extend(flowing(indent, &head, "")),
            Body::Lines(text) => {
                lines.extend(flowing(indent, &head, &format!(" ({})", text.note)));
                lines.extend(passage(indent, text, unfolds));
            }
        }
    }
    labelled(name, lines)
}
