//! YAML's scalars. Versions 1.1 and 1.2 give some plain ones different types, and readers of both are
//! in use. So only what the two agree on is read as a number or a string, or written plain.

use pawl_control::{FieldType, Scalar};
use saphyr_parser::ScalarStyle;

use super::switch::{self, IN_YAML};

/// The value of a scalar that the parser read as `text`, and how many bytes of `source` it takes.
pub(super) fn read(
    text: &str,
    style: ScalarStyle,
    source: &str,
    kind: FieldType,
) -> Result<(Scalar, usize), &'static str> {
    let quoted =
        |quote| Ok((text.into(), quoted_length(source, quote).ok_or("its end cannot be found")?));
    match style {
        ScalarStyle::SingleQuoted => quoted(b'\''),
        ScalarStyle::DoubleQuoted => quoted(b'"'),
        ScalarStyle::Plain if matches!(text, "" | "~" | "null" | "Null" | "NULL") => {
            Err("it is null; give it a value, or \"\" for an empty string")
        }
        ScalarStyle::Plain if source.starts_with(text) => Ok((plain(text, kind)?, text.len())),
        _ => Err("it is a block, or runs over several lines; write it in quotes"),
    }
}

fn quoted_length(source: &str, quote: u8) -> Option<usize> {
    let bytes = source.as_bytes();
    let mut at = (bytes.first() == Some(&quote)).then_some(1)?;
    loop {
        match (quote, *bytes.get(at)?, bytes.get(at + 1)) {
            (b'"', b'\\', _) | (b'\'', b'\'', Some(b'\'')) => at += 2,
            (_, byte, _) if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn plain(text: &str, kind: FieldType) -> Result<Scalar, &'static str> {
    if is_surely_string(text) {
        return Ok(text.into());
    }
    match kind {
        FieldType::Boolean => switch::read(IN_YAML, text)
            .map(Into::into)
            .ok_or("it is no boolean; write true or false"),
        FieldType::String => {
            Err("some YAML readers would not take it for a string; put it in quotes")
        }
        _ => number(text).map(Into::into).ok_or(
            "YAML readers do not agree that it is a number, or which; write it in plain decimal",
        ),
    }
}

fn number(text: &str) -> Option<f64> {
    if let Some(hex) = text.strip_prefix("0x") {
        return i64::from_str_radix(hex, 16).ok().map(|whole| whole as f64);
    }
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
    // A leading zero is octal in one version and nothing in the other.
    let is_octal = matches!(digits, [b'0', b'0'..=b'9', ..]);
    let is_float_in_both =
        |(digits, power): (&str, &str)| digits.contains('.') && power.starts_with(['-', '+']);
    let is_agreed = !is_octal && text.split_once(['e', 'E']).is_none_or(is_float_in_both);
    text.parse().ok().filter(|number: &f64| number.is_finite() && is_agreed)
}

/// Whether no version takes this plain scalar for a boolean, a null, a number, a time or a merge key.
fn is_surely_string(text: &str) -> bool {
    const WORDS: [&str; 14] = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "<<", "=", ".inf", ".nan",
    ];
    // Some readers drop every underscore before they look for a number.
    let lower = text.to_ascii_lowercase().replace('_', "");
    let unsigned = lower.strip_prefix(['-', '+']).unwrap_or(&lower);
    let is_numeric = |c: char| c.is_ascii_digit() || ":.e+-".contains(c);
    let is_number = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && unsigned.chars().all(is_numeric)
        && unsigned.matches('.').count() <= 1;
    let in_radix = |prefix| {
        let is_digits =
            |rest: &str| rest.chars().all(|c| c.is_ascii_hexdigit() || "+-".contains(c));
        unsigned.strip_prefix(prefix).is_some_and(is_digits)
    };
    let is_date = matches!(
        lower.as_bytes(),
        [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', ..]
    );
    !(WORDS.contains(&unsigned)
        || is_number
        || is_date
        || ["0x", "0o", "0b"].into_iter().any(in_radix))
}

pub(super) fn spell(value: &Scalar, kind: FieldType, old: &str) -> String {
    match value {
        Scalar::Bool(flag) => {
            switch::spell(IN_YAML, *flag, old).map_or_else(|| flag.to_string(), Into::into)
        }
        // Version 1.1 knows a float only by its point, and an exponent only with a sign.
        Scalar::Number(number) => {
            let stays_float =
                kind == FieldType::Number && (old.contains('.') || value.as_i64().is_none());
            if stays_float && number.fract() == 0.0 {
                format!("{number}.0")
            } else {
                number.to_string()
            }
        }
        Scalar::Text(text) if old.starts_with('\'') && !text.contains(needs_escape) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        Scalar::Text(text) if !old.starts_with(['\'', '"']) && may_be_plain(text, old) => {
            text.to_string()
        }
        _ => double_quoted(value.as_str().unwrap_or_default()),
    }
}

/// In a block or in a flow. Some readers take a colon only in a block, so it needs one in the `old` value.
fn may_be_plain(text: &str, old: &str) -> bool {
    let is_safe = |c: char| {
        c.is_ascii_alphanumeric() || "_./-+@= ".contains(c) || (c == ':' && old.contains(':'))
    };
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        && text.chars().all(is_safe)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && is_surely_string(text)
}

/// Line breaks of either version, and whatever is not printable.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            c if needs_escape(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}
