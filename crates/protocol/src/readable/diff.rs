//! Text with real lines: whole, as a diff, or around the places that matter.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Lines that stay in view on each side of one that matters.
const CONTEXT: usize = 3;
/// Fewer lines than this are not worth a fold.
const MIN_FOLDED: usize = 3;
/// Comparing takes time with the square of the lines, if most of them are alike.
const MAX_COMPARED: usize = 20_000;
/// How many places are looked for in an excerpt's text. With more, it is shown whole.
const MAX_PLACES: usize = 64;

/// What a run of lines is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// In view, and neither removed nor added.
    Same,
    /// Only in the old text.
    Removed,
    /// Only in the new text.
    Added,
    /// Unchanged, and far from any change. Say how many they are.
    Folded,
}

/// Lines of one side, without their line breaks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run<'a> {
    /// What they are.
    pub side: Side,
    /// The lines.
    pub lines: Vec<&'a str>,
}

/// A text, or two.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Passage<'a> {
    /// Our own words about it, such as how many lines it has.
    pub note: String,
    /// Every line, in order.
    pub runs: Vec<Run<'a>>,
}

impl Run<'_> {
    /// What stands for it while it is folded.
    pub fn summary(&self) -> String {
        format!("{} unchanged lines", self.lines.len())
    }
}

impl<'a> Passage<'a> {
    pub(super) fn whole(text: &'a str) -> Self {
        let mut passage = Self { note: count(text), runs: Vec::new() };
        passage.push(Side::Same, &lines(text));
        passage
    }

    /// From a text that the gate has seen for itself, so that what is unchanged may be folded.
    pub(super) fn diff(old: &'a str, new: &'a str) -> Self {
        Self::compare(old, new, MAX_COMPARED)
    }

    /// From a text that only the agent vouches for. Nothing is folded: all of the new one may be news.
    pub(super) fn replacement(old: &'a str, new: &'a str) -> Self {
        let mut passage = Self::compare(old, new, MAX_COMPARED / 20);
        for run in passage.runs.iter_mut().filter(|run| run.side == Side::Folded) {
            run.side = Side::Same;
        }
        passage
    }

    fn compare(old: &'a str, new: &'a str, most: usize) -> Self {
        let (old_lines, new_lines) = (lines(old), lines(new));
        let mut passage = Self { note: String::new(), runs: Vec::new() };
        let (mut shown, mut removals, mut additions) = (0, 0, 0);
        let (hunks, is_exact) = hunks(&old_lines, &new_lines, most);
        for (removed, added) in hunks {
            passage.push_unchanged(&old_lines[shown..removed.start], true);
            shown = removed.end;
            removals += removed.len();
            additions += added.len();
            passage.push(Side::Removed, &old_lines[removed]);
            passage.push(Side::Added, &new_lines[added]);
        }
        passage.push_unchanged(&old_lines[shown..], false);
        passage.note = match (removals, additions) {
            (0, 0) => "no difference".into(),
            _ => format!("{} removed, {additions} added", plural(removals)),
        };
        if !is_exact {
            passage.note += ", too many to compare one by one";
        }
        passage.note += match (old.ends_with('\n'), new.ends_with('\n')) {
            _ if old.is_empty() || new.is_empty() => "",
            (true, false) => ", and the final line break removed",
            (false, true) => ", and a final line break added",
            _ => "",
        };
        passage
    }

    /// The lines that hold any of `wanted`. If one of those is nowhere, or they are many, all of them.
    pub(super) fn excerpt(text: &'a str, wanted: &[&str]) -> Self {
        let mut places = Vec::new();
        for part in wanted.iter().take(MAX_PLACES + 1) {
            let found = text.match_indices(part).take(MAX_PLACES + 1);
            let before = places.len();
            places.extend(found.map(|(at, _)| at..at + part.len()));
            if places.len() == before {
                return Self::whole(text).noting("an old text is not in it as written");
            } else if places.len() > MAX_PLACES {
                return Self::whole(text);
            }
        }
        if places.is_empty() {
            return Self::whole(text);
        }
        let mut passage = Self { note: count(text), runs: Vec::new() };
        let (lines, mut start, mut shown) = (lines(text), 0, 0);
        for (number, line) in lines.iter().enumerate() {
            let end = start + line.len();
            if places.iter().any(|place| place.start < end && start < place.end) {
                passage.push_unchanged(&lines[shown..number], true);
                passage.push(Side::Same, &[line]);
                shown = number + 1;
            }
            start = end;
        }
        passage.push_unchanged(&lines[shown..], false);
        match places.len() > wanted.len() {
            true => passage.noting("an old text is in it more than once"),
            false => passage,
        }
    }

    pub(super) fn noting(self, remark: &str) -> Self {
        Self { note: format!("{}; {remark}", self.note), ..self }
    }

    fn push(&mut self, side: Side, lines: &[&'a str]) {
        let bare = lines.iter().map(|line| line.strip_suffix('\n').unwrap_or(line));
        match self.runs.last_mut() {
            _ if lines.is_empty() => {}
            Some(last) if last.side == side => last.lines.extend(bare),
            _ => self.runs.push(Run { side, lines: bare.collect() }),
        }
    }

    fn push_unchanged(&mut self, lines: &[&'a str], has_sequel: bool) {
        let head = if self.runs.is_empty() { 0 } else { CONTEXT };
        let tail = if has_sequel { CONTEXT } else { 0 };
        if lines.len() < head + MIN_FOLDED + tail {
            return self.push(Side::Same, lines);
        }
        self.push(Side::Same, &lines[..head]);
        self.push(Side::Folded, &lines[head..lines.len() - tail]);
        self.push(Side::Same, &lines[lines.len() - tail..]);
    }
}

type Hunk = (Range<usize>, Range<usize>);

/// The lines that are removed and added at each place. If more than `most` lie between the first
/// difference and the last, they are one place, and it also gives false.
fn hunks(old: &[&str], new: &[&str], most: usize) -> (Vec<Hunk>, bool) {
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let tails = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = tails.take_while(|(old, new)| old == new).count();
    let (old_middle, new_middle) = (head..old.len() - tail, head..new.len() - tail);
    if old_middle.len() + new_middle.len() > most {
        let is_exact = old_middle.is_empty() || new_middle.is_empty();
        return (vec![(old_middle, new_middle)], is_exact);
    }
    let mut input = InternedInput::default();
    input.update_before(old[old_middle].iter().copied());
    input.update_after(new[new_middle].iter().copied());
    let span = |lines: Range<u32>| head + lines.start as usize..head + lines.end as usize;
    let diff = Diff::compute(Algorithm::Myers, &input);
    (diff.hunks().map(|hunk| (span(hunk.before), span(hunk.after))).collect(), true)
}

/// With their line breaks, so that a missing last one is a difference.
fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn plural(lines: usize) -> String {
    format!("{lines} {}", if lines == 1 { "line" } else { "lines" })
}

fn count(text: &str) -> String {
    match (text.split_inclusive('\n').count(), text.ends_with('\n')) {
        (0, _) => "empty".into(),
        (1, false) => format!("{} characters", text.chars().count()),
        (lines, true) => plural(lines),
        (lines, false) => format!("{lines} lines, with no final line break"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn without<'a>(passage: &Passage<'a>, side: Side) -> Vec<&'a str> {
        let runs = passage.runs.iter().filter(|run| run.side != side);
        runs.flat_map(|run| run.lines.clone()).collect()
    }

    #[test]
    fn one_changed_line_of_300_leaves_eight_in_view() {
        let old = String::from_iter((0..300).map(|number| format!("line {number}\n")));
        let new = old.replace("line 150\n", "changed\n");
        let diff = Passage::diff(&old, &new);
        assert_eq!(diff.note, "1 line removed, 1 added");
        assert_eq!(without(&diff, Side::Folded).len(), 8);
        assert_eq!(diff.runs[0].summary(), "147 unchanged lines");
        assert_eq!(without(&Passage::excerpt(&old, &["line 150"]), Side::Folded).len(), 7);
        assert_eq!(Passage::excerpt(&old, &["line 150", "absent"]).runs, Passage::whole(&old).runs);
    }

    #[test]
    fn an_agent_can_neither_fold_its_text_away_nor_make_the_comparison_long() {
        let text = "line\n".repeat(40);
        assert_eq!(without(&Passage::replacement(&text, &text), Side::Folded).len(), 40);
        let [old, new] = ["x", "y"].map(|end| format!("{end}{}{end}", "\n".repeat(250_000)));
        assert_eq!(
            Passage::diff(&old, &new).note,
            "250001 lines removed, 250001 added, too many to compare one by one"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_diff_holds_both_texts_and_calls_only_equal_ones_equal(old in "[ab\r\n\n\n]{0,60}", new in "[ab\r\n\n\n]{0,60}") {
            let diff = Passage::diff(&old, &new);
            prop_assert_eq!(without(&diff, Side::Added), Vec::from_iter(old.split_terminator('\n')));
            prop_assert_eq!(without(&diff, Side::Removed), Vec::from_iter(new.split_terminator('\n')));
            prop_assert_eq!(diff.note == "no difference", old == new);
        }

        #[test]
        fn an_excerpt_loses_no_line(text in "[abc\n\n]{0,80}", part in "[abc\n]{0,3}") {
            let excerpt = Passage::excerpt(&text, &[&part]);
            prop_assert_eq!(without(&excerpt, Side::Added), Vec::from_iter(text.split_terminator('\n')));
        }
    }
}
