//! Finding a value's bytes in a TOML or JSON text, so that only they are replaced.

use std::{borrow::Cow, fmt, ops::Range};

use pawl_control::Scalar;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Toml,
    Json,
}

/// A value, and where its bytes are.
pub(super) struct Place {
    pub(super) value: Scalar,
    pub(super) span: Range<usize>,
}

/// The keys of a path like `rollout.limits."a.b".0`. A number also indexes an array.
pub(super) fn keys(mut path: &str) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    loop {
        let (key, rest) = match path.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => Some(path.split_at(path.find('.').unwrap_or(path.len())))
                .filter(|(key, _)| !key.is_empty())?,
        };
        keys.push(key.to_owned());
        match rest {
            "" => return Some(keys),
            rest => path = rest.strip_prefix('.')?,
        }
    }
}

impl Syntax {
    /// For each path, the scalar that is there, if one is. Errors never quote the text.
    pub(super) fn find<'p>(
        self,
        text: &str,
        paths: impl Iterator<Item = &'p [String]>,
    ) -> Result<Vec<Option<Place>>, String> {
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut places = match self {
            Self::Toml => {
                let root = DeTable::parse(body).map_err(|error| {
                    let line = body
                        .as_bytes()
                        .iter()
                        .take(error.span().unwrap_or_default().start)
                        .filter(|byte| **byte == b'\n')
                        .count();
                    format!("it is not valid TOML at line {}: {}", line + 1, error.message())
                })?;
                let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
                Vec::from_iter(paths.map(|path| in_toml(&root, path)))
            }
            Self::Json => {
                let root: &RawValue = serde_json::from_str(body)
                    .map_err(|error| format!("it is not valid JSON: {error}"))?;
                paths.map(|path| in_json(body, root, path)).collect::<Result<_, _>>()?
            }
        };
        let mark = text.len() - body.len();
        for Place { span, .. } in places.iter_mut().flatten() {
            *span = span.start + mark..span.end + mark;
        }
        Ok(places)
    }

    /// How to write `value` in place of `old`. A float stays a float, and a literal string literal
    /// if it can, so that the file's readers see the same type and its diff stays small.
    pub(super) fn spell(self, value: &Scalar, is_float: bool, old: &str) -> String {
        match (self, value) {
            (_, Scalar::Number(number))
                if is_float && (self == Self::Toml || old.contains('.')) =>
            {
                format!("{number:?}")
            }
            (Self::Toml, Scalar::Text(text))
                if old.starts_with('\'')
                    && !text.contains(|c: char| c == '\'' || c.is_control()) =>
            {
                format!("'{text}'")
            }
            // JSON's escapes are TOML's too, but TOML also forbids a bare DEL.
            _ => value.to_string().replace('\u{7f}', "\\u007f"),
        }
    }
}

fn in_toml(root: &Spanned<DeValue<'_>>, path: &[String]) -> Option<Place> {
    let found = path.iter().try_fold(root, |at, key| match at.get_ref() {
        DeValue::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key.as_str()),
    })?;
    let value = match found.get_ref() {
        DeValue::Boolean(flag) => Scalar::from(*flag),
        DeValue::String(text) => Scalar::from(&**text),
        DeValue::Integer(whole) => i64::from_str_radix(whole.as_str(), whole.radix()).ok()?.into(),
        DeValue::Float(number) => {
            number.as_str().parse().ok().filter(|number: &f64| number.is_finite())?.into()
        }
        _ => return None,
    };
    Some(Place { value, span: found.span() })
}

fn in_json<'t>(
    text: &'t str,
    mut at: &'t RawValue,
    path: &[String],
) -> Result<Option<Place>, String> {
    for key in path {
        let next = if let Ok(Members(members)) = serde_json::from_str(at.get()) {
            let mut named =
                members.into_iter().filter(|(name, _)| name == key).map(|(_, value)| value);
            let first = named.next();
            if named.next().is_some() {
                return Err(format!(
                    "it has the key {key:?} twice, and its readers may take either; remove one"
                ));
            }
            first
        } else {
            serde_json::from_str::<Vec<&RawValue>>(at.get())
                .ok()
                .and_then(|items| items.get(key.parse::<usize>().ok()?).copied())
        };
        let Some(next) = next else { return Ok(None) };
        at = next;
    }
    // A raw value borrows from the text, so its address gives its place.
    let start = at.get().as_ptr().addr() - text.as_ptr().addr();
    Ok(serde_json::from_str(at.get())
        .ok()
        .map(|value| Place { value, span: start..start + at.get().len() }))
}

/// An object's members, repeated keys included.
struct Members<'t>(Vec<(Cow<'t, str>, &'t RawValue)>);

impl<'t> Deserialize<'t> for Members<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'t> Visitor<'t> for Members<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
