//! Taking the secrets that a target was given out of what it says.

use std::{collections::BTreeSet, ops::Range};

use percent_encoding::percent_decode_str;

use super::{
    cover,
    names::Name,
    scan,
    values::{auth_scheme, is_path, is_random},
};

/// A secret shorter than this is blanked only where it stands alone, or it would shred other words.
const SHORT: usize = 4;

/// The texts to blank.
#[derive(Default)]
pub(crate) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds a secret, as it is and as it would be quoted, and each part that could be one alone.
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        self.add_spellings(secret);
        self.add_spellings(&secret[auth_scheme(secret)..]);
        for part in secret.split(|c: char| c.is_whitespace() || ";,=\"".contains(c)) {
            let has_digit = part.contains(|c: char| c.is_ascii_digit());
            if (has_digit && could_be_secret(part)) || is_random(part) {
                self.add_spellings(part);
            }
        }
    }

    fn add_spellings(&mut self, secret: &str) {
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        let json = serde_json::Value::from(secret).to_string();
        let spellings = [secret, decoded.trim(), &json[1..json.len() - 1]];
        self.0.extend(spellings.into_iter().filter(|it| !it.is_empty()).map(String::from));
    }

    /// Adds whatever would be masked in a description of `text`.
    fn add_found(&mut self, text: &str) {
        scan::find(text).into_iter().for_each(|secret| self.add(&text[secret]));
    }

    #[cfg(feature = "command")]
    pub(crate) fn add_arguments(&mut self, arguments: &[String]) {
        self.add_found(&arguments.join(scan::BETWEEN_ARGUMENTS));
    }

    /// Adds the value of a variable or parameter, unless it is plainly a setting.
    pub(crate) fn add_named(&mut self, name: &str, value: &str) {
        let value = value.trim();
        let is_url = value.contains("://") && !value.contains(char::is_whitespace);
        let is_secret = match Name::of(name) {
            Name::Secret => true,
            _ if is_url || is_path(value) => false,
            Name::Doubtful if !Name::is_switch(name) => true,
            Name::Setting if !Name::hints_at_secret(name) => is_random(value),
            Name::Setting | Name::Doubtful | Name::Other => could_be_secret(value),
        };
        if is_secret {
            self.add(value);
        }
        if is_url {
            self.add_url(value);
        } else {
            self.add_found(value);
        }
    }

    /// Adds more than a description masks: here a long id may be taken for a token at no cost.
    pub(crate) fn add_url(&mut self, url: &str) {
        self.add_found(url);
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        for segment in address.split('/').skip(3) {
            if segment.len() >= 20 && segment.contains(|c: char| c.is_ascii_digit()) {
                self.add_spellings(segment);
            }
        }
        for parameter in query.split(['&', '#']) {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            if !value.contains("://") {
                self.add_named(name, value);
            }
        }
    }

    /// `text`, with each secret as `***`.
    pub(crate) fn blank(&self, text: &str) -> String {
        cover(text, self.places(text))
    }

    /// The same for a text that has lost its start, and so may begin in the middle of a secret.
    #[cfg(feature = "command")]
    pub(crate) fn blank_tail(&self, text: &str) -> String {
        let mut places = self.places(text);
        if let Some(longest) = self.0.iter().map(String::len).max() {
            // What is left of a character that was cut in two grows as it is decoded.
            let slack = 3 * char::REPLACEMENT_CHARACTER.len_utf8();
            places.push(0..text.ceil_char_boundary(longest + slack));
        }
        cover(text, places)
    }

    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for secret in &self.0 {
            for (start, _) in text.match_indices(secret) {
                let end = start + secret.len();
                let is_in_word = text[..start].ends_with(char::is_alphanumeric)
                    || text[end..].starts_with(char::is_alphanumeric);
                if secret.len() >= SHORT || !is_in_word {
                    places.push(start..end);
                }
            }
        }
        places
    }
}

/// Whether a value whose name says nothing could be a secret: it is no plain word or small number.
fn could_be_secret(value: &str) -> bool {
    let after_first = value.get(1..).unwrap_or_default();
    let is_word = value.bytes().all(|byte| byte.is_ascii_uppercase())
        || after_first.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    match value.len() {
        0..6 => false,
        6..16 if is_number => value.len() >= 8 && !value.contains('.'),
        6..16 => !is_word,
        _ => true,
    }
}
