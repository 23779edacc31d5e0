//! Keeping secrets out of what is stored and shown.
//!
//! There are two jobs, which err in opposite directions. A description is *masked*: it is part of
//! the policy's digest, so it changes only where its own text shows a secret. Kept output is
//! *blanked*: whatever a target was given that could be a secret is taken out of it.
//!
//! Any change to what is masked changes the digests of policies that nobody has edited.

mod blank;
mod names;
mod scan;
#[cfg(all(test, feature = "command", feature = "http"))]
mod tests;
mod url;
mod values;

use std::ops::Range;

pub(crate) use blank::Secrets;

const MASK: &str = "***";

/// The arguments joined by spaces, with each secret in them as `***`.
pub(crate) fn masked(arguments: &[String]) -> String {
    let text = arguments.join(scan::BETWEEN_ARGUMENTS);
    cover(&text, scan::find(&text)).replace(scan::BETWEEN_ARGUMENTS, " ")
}

/// `text` with one mask for each range, or for each run of ranges that touch.
fn cover(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut covered = String::new();
    let mut copied = 0;
    for range in ranges {
        if range.start > copied || covered.is_empty() {
            covered.push_str(&text[copied..range.start]);
            covered.push_str(MASK);
        }
        copied = copied.max(range.end);
    }
    covered + &text[copied..]
}

/// How many bytes at the start of `text` are characters that `belongs` accepts.
fn run_of(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// Whether `word` is in a list of words that are separated by spaces, in any case.
fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
