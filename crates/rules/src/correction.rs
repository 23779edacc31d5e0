//! Where a rule can answer otherwise than it did in the first release, whose reading was wrong.
//!
//! Such a rule gives its set a new revision, so that people put the new meaning in force themselves.
//! Arithmetic that used to fail for some numbers, and now answers, is no new meaning.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Correction {
    TrueDivision,
    /// A pattern that is written in the rule, and that RE2 reads differently.
    WrittenPattern,
    /// A pattern that is known only when the rule runs.
    ComputedPattern,
}

impl Correction {
    /// Part of a revision, so it never changes.
    pub(crate) fn tag(self) -> &'static str {
        match self {
            Self::TrueDivision => "true-division",
            Self::WrittenPattern | Self::ComputedPattern => "re2",
        }
    }

    /// What follows "rule 2".
    pub(crate) fn clause(self) -> &'static str {
        match self {
            Self::TrueDivision => "divides arguments, which is true division: 3 / 4 is 0.75",
            Self::WrittenPattern => {
                r"has a pattern that is now read as RE2 reads it: \d, \w, \s and \b know only ASCII, \Q quotes, and classes do not nest"
            }
            Self::ComputedPattern => {
                r"computes a pattern, which is now read as RE2 reads it: \d, \w, \s and \b know only ASCII"
            }
        }
    }
}
