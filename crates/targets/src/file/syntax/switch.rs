//! The pairs of words in which files write a boolean.

pub(super) type Words = [[&'static str; 2]];

pub(super) const IN_YAML: &Words = &[
    ["false", "true"],
    ["False", "True"],
    ["FALSE", "TRUE"],
    ["no", "yes"],
    ["No", "Yes"],
    ["NO", "YES"],
    ["off", "on"],
    ["Off", "On"],
    ["OFF", "ON"],
];

pub(super) fn read(words: &Words, word: &str) -> Option<bool> {
    words.iter().find(|pair| pair.contains(&word)).map(|[_, on]| *on == word)
}

/// The word from the same pair as `old`, since the file's reader knows that one.
pub(super) fn spell(words: &Words, flag: bool, old: &str) -> Option<&'static str> {
    words.iter().find(|pair| pair.contains(&old)).map(|pair| pair[usize::from(flag)])
}
