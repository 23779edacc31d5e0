//! Finding a value's bytes in a file, so that only they are replaced. Nothing here quotes the file's values.

mod env;
mod json;
mod shell;
mod switch;
mod toml;
mod yaml;
mod yaml_scalar;

use std::ops::Range;

use pawl_control::{FieldType, Scalar};

/// The syntax of a file target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// TOML.
    Toml,
    /// JSON, which may have comments and trailing commas.
    Json,
    /// YAML, as both version 1.1 and 1.2 read it.
    Yaml,
    /// Lines of `NAME=value`, as a shell reads them.
    Env,
}

/// Where a field lives, and its type.
#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub(super) keys: Vec<String>,
    pub(super) kind: FieldType,
}

/// A value, and where its bytes are.
pub(super) struct Place {
    pub(super) value: Scalar,
    pub(super) span: Range<usize>,
}

/// A field's place, or why it has none that can be edited.
pub(super) type Found = Result<Place, String>;

const ABSENT: &str = "the file has no such key";
const NO_SCALAR: &str = "it is not a boolean, a number or a string";

impl Format {
    /// The format of this name or ending: `toml`, `json`, `jsonc`, `yaml`, `yml` or `env`.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "toml" => Some(Self::Toml),
            "json" | "jsonc" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "env" => Some(Self::Env),
            _ => None,
        }
    }

    pub(super) fn of_file(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        Self::named(name.rsplit_once('.')?.1).or(name.starts_with(".env.").then_some(Self::Env))
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Toml => "toml",
            Self::Json => "json",
            Self::Yaml => "yaml",
            Self::Env => "env",
        }
    }

    /// What is in each slot, unless the text as a whole cannot be read.
    pub(super) fn find(self, text: &str, slots: &[&Slot]) -> Result<Vec<Found>, String> {
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut places = match self {
            Self::Toml => toml::find(body, slots),
            Self::Json => json::find(body, slots),
            Self::Yaml => yaml::find(body, slots),
            Self::Env => env::find(body, slots),
        }?;
        for (found, slot) in places.iter_mut().zip(slots) {
            if let Err(why) = found
                && why == ABSENT
                && slot.keys.len() > 1
                && self != Self::Env
            {
                why.push_str(r#" (a key that has a dot goes in quotes, as in at = '"a.b"')"#);
            }
        }
        let mark = text.len() - body.len();
        for Place { span, .. } in places.iter_mut().flatten() {
            *span = span.start + mark..span.end + mark;
        }
        Ok(places)
    }

    /// How to write `value` in place of the bytes `old`. It keeps their style where it can, so that
    /// the file's readers see the same type and its diff stays small.
    pub(super) fn spell(
        self,
        value: &Scalar,
        kind: FieldType,
        old: &str,
    ) -> Result<String, &'static str> {
        match self {
            Self::Toml => Ok(toml::spell(value, kind, old)),
            Self::Json => Ok(json::spell(value, kind, old)),
            Self::Yaml => Ok(yaml_scalar::spell(value, kind, old)),
            Self::Env => env::spell(value, kind, old),
        }
    }
}
