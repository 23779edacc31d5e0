//! `.env` files. A value means here what it does to a shell that sources the file, and one that a shell
//! would compute, or that readers disagree on, is refused.

use std::ops::Range;

use korni::{Entry, Error, ParseOptions, Parser};
use pawl_control::{FieldType, Scalar};

use super::{ABSENT, Found, Place, Slot, shell, switch};

const DIGITS: &switch::Words = &[["0", "1"]];
/// What means something between double quotes, unless a backslash comes first.
const SPECIAL: [char; 4] = ['"', '\\', '$', '`'];

pub(super) fn find(text: &str, slots: &[&Slot]) -> Result<Vec<Found>, String> {
    if text.split("\r\n").any(|part| part.contains('\r')) {
        return Err(
            "it has a carriage return with no line feed; end its lines with LF or CRLF".into()
        );
    }
    let names = Vec::from_iter(slots.iter().map(|slot| slot.keys.join(".")));
    let mut places = Vec::from_iter(slots.iter().map(|_| None));
    let mut near = vec![None; slots.len()];
    let options = ParseOptions { include_comments: false, track_positions: true };
    for entry in Parser::with_options(text, options).iter() {
        let (name, at, span) = match &entry {
            Entry::Comment(_) => continue,
            Entry::Pair(pair) => {
                let span = pair.value_span.map(|span| span.range()).unwrap_or_default();
                (&*pair.key, span.start, Some(span))
            }
            Entry::Error(Error::UnclosedQuote { offset, .. }) => {
                return Err(format!(
                    "the quote at line {} is never closed",
                    line_of(text, *offset)
                ));
            }
            Entry::Error(error) => (name_on_line(text, error.offset()), error.offset(), None),
        };
        for (index, wanted) in
            names.iter().enumerate().filter(|(_, it)| it.eq_ignore_ascii_case(name))
        {
            if wanted != name {
                near[index] = Some(name.to_owned());
                continue;
            }
            let found = match (&places[index], span.clone()) {
                (Some(_), _) => {
                    Err("it is set a second time, and readers may take either; remove one")
                }
                (None, Some(span)) => place(text, span, slots[index].kind),
                (None, None) => Err(
                    "it is not written as NAME=value, with no spaces around the =; an empty value is ''",
                ),
            };
            places[index] = Some(found.map_err(|why| (at, why)));
        }
    }
    let places = places.into_iter().zip(near).map(|found| match found {
        (Some(found), _) => {
            found.map_err(|(at, why)| format!("at line {}, {why}", line_of(text, at)))
        }
        (None, Some(near)) => Err(format!("{ABSENT}, but it has {near}")),
        (None, None) => Err(ABSENT.into()),
    });
    let mut places = Vec::from_iter(places);
    require_a_shell_agrees(text, &names, &mut places);
    Ok(places)
}

/// Inside another's quotes, our quoting would mean something else; and a later word may set the name again.
fn require_a_shell_agrees(text: &str, names: &[String], places: &mut [Found]) {
    for word in shell::words(text) {
        for (name, found) in names.iter().zip(&mut *places) {
            let Ok(Place { span, .. }) = found else { continue };
            let start = span.start.saturating_sub(name.len() + 1);
            let rest = text[word.clone()].strip_prefix(name.as_str());
            let why = match rest.is_some_and(|rest| rest.starts_with('=') || rest.starts_with("+="))
            {
                _ if word.start == start => continue,
                true => "sets it too, and readers may take either; remove one",
                false if word.contains(&start) => {
                    "leaves a quote, a bracket or a here-document open, so to a shell this is part of that; mend that line, or move this one above it"
                }
                false => continue,
            };
            *found = Err(format!("line {} {why}", line_of(text, word.start)));
        }
    }
}

fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The name that the line around `offset` means to set, although it is no assignment.
fn name_on_line(text: &str, offset: usize) -> &str {
    let start = text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
    let line = text[start..].trim_start_matches([' ', '\t']);
    let line = line.strip_prefix("export ").unwrap_or(line).trim_start_matches([' ', '\t']);
    line.split(|c: char| c.is_whitespace() || "=+:".contains(c)).next().unwrap_or_default()
}

fn place(text: &str, span: Range<usize>, kind: FieldType) -> Result<Place, &'static str> {
    let rest = text[span.end..].lines().next().unwrap_or_default();
    let is_comment = rest.starts_with([' ', '\t']) && rest.trim_start().starts_with('#');
    if !(rest.trim().is_empty() || is_comment) {
        return Err(
            "more follows its first word, which a shell would run or join to it; put it all in quotes",
        );
    }
    let word = unquoted(&text[span.clone()])?;
    let value = match kind {
        FieldType::String => None,
        FieldType::Boolean => {
            switch::read(switch::IN_YAML, &word).or(switch::read(DIGITS, &word)).map(Scalar::from)
        }
        _ => serde_json::from_str::<f64>(&word).ok().map(Scalar::from),
    };
    Ok(Place { value: value.unwrap_or_else(|| word.into()), span })
}

fn unquoted(word: &str) -> Result<String, &'static str> {
    const COMPUTED: &str = "a shell would compute it, or read it otherwise than other programs do; put it in single quotes";
    let between = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(literal) = between('\'') {
        return Ok(literal.into());
    }
    let Some(quoted) = between('"') else {
        let is_literal = !word.starts_with(['~', '#'])
            && !word.contains(SPECIAL)
            && !word.contains(['\'', ';', '&', '|', '<', '>', '(', ')']);
        return is_literal.then(|| word.into()).ok_or(COMPUTED);
    };
    let mut text = String::new();
    let mut chars = quoted.chars();
    while let Some(c) = chars.next() {
        text.push(match c {
            '\\' => chars.next().filter(|next| SPECIAL.contains(next)).ok_or(COMPUTED)?,
            '$' | '`' => return Err(COMPUTED),
            c => c,
        });
    }
    Ok(text)
}

pub(super) fn spell(value: &Scalar, kind: FieldType, old: &str) -> Result<String, &'static str> {
    let old_word = old.trim_matches(['\'', '"']);
    let word = match value {
        Scalar::Bool(flag) => {
            let word = switch::spell(switch::IN_YAML, *flag, old_word)
                .or(switch::spell(DIGITS, *flag, old_word));
            word.map_or_else(|| flag.to_string(), Into::into)
        }
        Scalar::Number(number) if kind == FieldType::Number && old.contains('.') => {
            format!("{number:?}")
        }
        _ => value.as_str().map_or_else(|| value.to_string(), Into::into),
    };
    if word.contains(|c: char| {
        (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
    }) {
        return Err("a line break or a control character would be another line to some readers");
    }
    Ok(quoted_like(old, word))
}

fn quoted_like(old: &str, word: String) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_./:@%+=,-".contains(c);
    let needs_no_quotes = word.starts_with(|c| c != '=') && word.chars().all(is_bare);
    if needs_no_quotes && !old.starts_with(['"', '\'']) {
        return word;
    }
    // Some readers take a backslash for an escape even between single quotes.
    let fits_single = !word.contains(['\'', '\\']);
    if fits_single && (!old.starts_with('"') || word.contains(SPECIAL)) {
        return format!("'{word}'");
    }
    let escape = |c: char| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c]);
    format!("\"{}\"", String::from_iter(word.chars().flat_map(escape)))
}
