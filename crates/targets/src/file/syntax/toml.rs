//! TOML.

use pawl_control::{FieldType, Scalar};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{ABSENT, Found, NO_SCALAR, Place, Slot};

pub(super) fn find(text: &str, slots: &[&Slot]) -> Result<Vec<Found>, String> {
    let root = DeTable::parse(text).map_err(|error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("it is not valid TOML at line {line}: {}", error.message())
    })?;
    let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
    Ok(slots.iter().map(|slot| place(&root, &slot.keys)).collect())
}

fn place(root: &Spanned<DeValue<'_>>, keys: &[String]) -> Found {
    let found = keys.iter().try_fold(root, |at, key| match at.get_ref() {
        DeValue::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key.as_str()),
    });
    let found = found.ok_or(ABSENT)?;
    Ok(Place { value: scalar(found.get_ref()).ok_or(NO_SCALAR)?, span: found.span() })
}

fn scalar(value: &DeValue<'_>) -> Option<Scalar> {
    Some(match value {
        DeValue::Boolean(flag) => Scalar::from(*flag),
        DeValue::String(text) => Scalar::from(&**text),
        DeValue::Integer(whole) => i64::from_str_radix(whole.as_str(), whole.radix()).ok()?.into(),
        DeValue::Float(number) => {
            number.as_str().parse().ok().filter(|number: &f64| number.is_finite())?.into()
        }
        _ => return None,
    })
}

/// A float stays a float, and a literal string literal if it can.
pub(super) fn spell(value: &Scalar, kind: FieldType, old: &str) -> String {
    match value {
        Scalar::Number(number) if kind == FieldType::Number => format!("{number:?}"),
        Scalar::Text(text)
            if old.starts_with('\'') && !text.contains(|c: char| c == '\'' || c.is_control()) =>
        {
            format!("'{text}'")
        }
        // JSON's escapes are TOML's too, but TOML also forbids a bare DEL.
        _ => value.to_string().replace('\u{7f}', "\\u007f"),
    }
}
