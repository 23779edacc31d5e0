//! Which characters of a text could mislead, and so are shown as escapes.

use std::borrow::Cow;

use crate::text::is_hidden;

/// What a text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// A value, in which every character counts.
    Exact,
    /// Somebody's own words. What their script or an emoji needs is ordinary there.
    Prose,
}

/// A stretch of one line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Show it as it is.
    Plain(&'a str),
    /// These escapes stand for hidden characters.
    Escaped(Cow<'a, str>),
}

/// All of `line`, in pieces that are safe to show.
pub fn pieces(line: &str, reading: Reading) -> Vec<Piece<'_>> {
    let piece = |text, hides| match hides {
        true => Piece::Escaped(crate::text::visible(text)),
        false => Piece::Plain(text),
    };
    let mut pieces = Vec::new();
    let (mut start, mut hid) = (0, false);
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let hides = is_hidden(c) && !(reading == Reading::Prose && is_ordinary(before, c, after));
        if hides != hid && at > start {
            pieces.push(piece(&line[start..at], hid));
            start = at;
        }
        hid = hides;
    }
    pieces.extend((start < line.len()).then(|| piece(&line[start..], hid)));
    pieces
}

/// Whether this invisible character does its usual work here. A run of them never does.
fn is_ordinary(before: &str, c: char, after: &str) -> bool {
    const EMOJI_STYLE: char = '\u{fe0f}';
    let (last, next) = (before.chars().next_back(), after.chars().next());
    let is_in_word = last.is_some_and(joins) && next.is_some_and(joins);
    match c {
        '\u{a0}' | '\u{202f}' | '\u{3000}' => true,
        '\u{200c}' => is_in_word,
        '\u{200d}' => {
            let base = before.strip_suffix(EMOJI_STYLE).unwrap_or(before).chars().next_back();
            is_in_word || (base.is_some_and(is_picture) && next.is_some_and(is_picture))
        }
        EMOJI_STYLE => last.is_some_and(is_picture) || next == Some('\u{20e3}'),
        _ => false,
    }
}

/// The Arabic and Indic scripts, whose spelling needs joiners.
fn joins(c: char) -> bool {
    matches!(c, '\u{620}'..='\u{dff}' | '\u{fb50}'..='\u{fdff}') && !is_hidden(c)
}

/// The blocks that emoji come from.
fn is_picture(c: char) -> bool {
    let is_in_block = matches!(
        c,
        '©' | '®' | '‼' | '⁉' | '\u{2100}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}'
    );
    is_in_block && !is_hidden(c)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::text::visible;

    fn shown(text: &str, reading: Reading) -> String {
        let text_of = |piece| match piece {
            Piece::Plain(text) => text.into(),
            Piece::Escaped(text) => text,
        };
        pieces(text, reading).into_iter().map(text_of).collect()
    }

    #[test]
    fn prose_keeps_what_its_script_needs_and_nothing_else() {
        let ordinary = [
            "👩\u{200d}💻 ❤\u{fe0f} 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3}",
            "می\u{200c}خواهم",
            "क्\u{200d}ष",
            "10\u{a0}€",
        ];
        for text in ordinary {
            assert_eq!(shown(text, Reading::Prose), text);
            assert_ne!(shown(text, Reading::Exact), text);
        }
        let odd = ["a\u{200d}b", "a\u{fe0f}", "می\u{200c}\u{200c}خ", "🙂\u{e0041}", "م\u{202e}خ"];
        for text in odd {
            assert_eq!(shown(text, Reading::Prose), visible(text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_value_shows_whole_with_nothing_hidden(text in "([a \u{202e}\u{200d}\n🙂]|.){0,40}") {
            prop_assert_eq!(shown(&text, Reading::Exact), visible(&text));
        }
    }
}
