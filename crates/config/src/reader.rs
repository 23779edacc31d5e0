//! Typed access to parsed TOML that notes each mistake with its place, and reads on.

use std::{
    cell::RefCell,
    ops::{Range, RangeInclusive},
    time::Duration,
};

use pawl_control::{Risk, Scalar};
use serde_json::{Value, json};
use toml::{Spanned, de::DeValue};

use crate::mistakes::Found;

pub type Notes = RefCell<Vec<Found>>;

/// A value of the file, and the key that it stands under.
#[derive(Clone)]
pub struct Node<'a> {
    notes: &'a Notes,
    value: &'a Spanned<DeValue<'a>>,
    pub key: &'a str,
    key_span: Range<usize>,
}

/// The likely fix for `name`, which is not among `known`.
pub fn suggest<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let known = Vec::from_iter(known);
    let distance = |known: &&&str| strsim::damerau_levenshtein(known, &name.to_lowercase());
    match known.iter().min_by_key(distance).filter(|near| distance(near) <= 1 + name.len() / 4) {
        Some(near) => format!("did you mean {near}?"),
        None if known.is_empty() => "define it first".into(),
        None => format!("use one of {:.300}", known.join(", ")),
    }
}

/// Whether it could name an environment variable.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl<'a> Node<'a> {
    pub fn root(notes: &'a Notes, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { notes, value, key: "the policy file", key_span: 0..0 }
    }

    pub fn span(&self) -> Range<usize> {
        self.value.span()
    }

    /// Notes a mistake in the value. It gives `None`, so that a reader can return it.
    pub fn mistake<T>(&self, message: impl ToString, help: impl ToString) -> Option<T> {
        self.note(self.span(), message.to_string(), help.to_string())
    }

    /// Notes a mistake in the key, or in the table as a whole.
    pub fn key_mistake<T>(&self, message: impl ToString, help: impl ToString) -> Option<T> {
        self.note(self.key_span.clone(), message.to_string(), help.to_string())
    }

    fn note<T>(&self, span: Range<usize>, message: String, help: String) -> Option<T> {
        self.notes.borrow_mut().push(Found { span, message, help });
        None
    }

    /// `result`'s value, or else its error noted as a mistake in this value.
    pub fn check<T>(&self, result: Result<T, impl ToString>, help: &str) -> Option<T> {
        result.map_or_else(|error| self.mistake(error, help), Some)
    }

    fn expected<T>(&self, what: &str, example: &str) -> Option<T> {
        self.mistake(
            format!(
                "{} must be {what}, and this is of type {}",
                self.key,
                self.value.get_ref().type_str()
            ),
            format!("write it like {example}"),
        )
    }

    pub fn is_text(&self) -> bool {
        self.value.get_ref().is_str()
    }

    pub fn is_array(&self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn is_false(&self) -> bool {
        matches!(self.value.get_ref(), DeValue::Boolean(false))
    }

    pub fn text(&self) -> Option<&'a str> {
        self.value.get_ref().as_str().or_else(|| self.expected("a string", "\"text\", in quotes"))
    }

    pub fn flag(&self) -> Option<bool> {
        self.scalar()?.as_bool().or_else(|| {
            self.mistake(format!("{} is true or false", self.key), "write it with no quotes")
        })
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self.value.get_ref() {
            DeValue::Boolean(flag) => Some((*flag).into()),
            DeValue::String(text) => Some((**text).into()),
            DeValue::Integer(whole) => self
                .check(i64::from_str_radix(whole.as_str(), whole.radix()), "use a smaller number")
                .map(Into::into),
            DeValue::Float(number) => match number.as_str().parse::<f64>() {
                Ok(number) if number.is_finite() => Some(number.into()),
                _ => self.mistake("a number must be finite", "write a real bound or value"),
            },
            _ => self.expected("a boolean, a number or a string", "true, 3 or \"text\""),
        }
    }

    pub fn json(&self) -> Option<Value> {
        match self.value.get_ref() {
            DeValue::Table(_) => {
                let members = self.members();
                members.iter().map(|member| Some((member.key, member.json()?))).collect()
            }
            DeValue::Array(_) => self.each("[]", Self::json).map(Value::from),
            _ => Some(json!(self.scalar()?)),
        }
    }

    pub fn whole<T: TryFrom<i64>>(&self, range: RangeInclusive<i64>) -> Option<T> {
        let whole = self
            .scalar()?
            .as_i64()
            .filter(|whole| range.contains(whole))
            .and_then(|whole| whole.try_into().ok());
        whole.or_else(|| {
            self.mistake(
                format!(
                    "{} takes a whole number from {} to {}",
                    self.key,
                    range.start(),
                    range.end()
                ),
                "write one, without quotes",
            )
        })
    }

    /// From a millisecond to `most`.
    pub fn duration(&self, most: &str) -> Option<Duration> {
        let Some(text) = self.value.get_ref().as_str() else {
            return self.expected("a duration", "\"30s\", \"15m\" or \"1h\"");
        };
        let duration = self.check(
            humantime::parse_duration(text).map_err(|_| "this is not a duration"),
            "write it like \"500ms\", \"30s\", \"15m\", \"1h\" or \"7d\"",
        )?;
        let fits = duration >= Duration::from_millis(1)
            && humantime::parse_duration(most).is_ok_and(|most| duration <= most);
        fits.then_some(duration).or_else(|| {
            self.mistake(
                format!("{} is from 1ms to {most}", self.key),
                "write a duration in that range",
            )
        })
    }

    pub fn risk(&self) -> Option<Risk> {
        let text = self.text()?;
        let help = || suggest(text, Risk::ALL.map(Risk::as_str));
        Risk::ALL
            .into_iter()
            .find(|risk| risk.as_str() == text)
            .or_else(|| self.mistake(format!("there is no risk {text:?}"), help()))
    }

    /// The name of an environment variable.
    pub fn variable(&self) -> Option<&'a str> {
        Some(self.text()?).filter(|name| is_variable(name)).or_else(|| {
            self.mistake(
                "this is not the name of an environment variable",
                "give the variable's name, such as FLAGS_TOKEN, and never its value",
            )
        })
    }

    pub fn items(&self, example: &str) -> Vec<Self> {
        let items = self.value.get_ref().as_array().or_else(|| self.expected("an array", example));
        items
            .into_iter()
            .flatten()
            .map(|value| Self { value, key_span: value.span(), ..self.clone() })
            .collect()
    }

    /// Each item as `read` gives it. All are read, so that all mistakes are noted.
    pub fn each<T>(&self, example: &str, read: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        let all = Vec::from_iter(self.items(example).iter().map(read));
        all.into_iter().collect::<Option<_>>().filter(|_| self.value.get_ref().is_array())
    }

    /// The members of a table whose keys are the user's own, in the order of the file.
    pub fn members(&self) -> Vec<Self> {
        let table = self
            .value
            .get_ref()
            .as_table()
            .or_else(|| self.expected("a table", "{ key = value }, or under a [heading]"));
        let node = |(key, value): (&'a Spanned<toml::de::DeString<'a>>, _)| Self {
            notes: self.notes,
            value,
            key: key.get_ref(),
            key_span: key.span(),
        };
        let mut members = Vec::from_iter(table.into_iter().flatten().map(node));
        members.sort_by_key(|member| member.key_span.start);
        members
    }

    /// A table that may have only these keys.
    pub fn table(&self, keys: &[&str]) -> Table<'a> {
        let members = self.members();
        let strays = Vec::from_iter(members.iter().filter(|member| !keys.contains(&member.key)));
        for stray in &strays {
            stray.key_mistake::<()>(
                format!("{} has no key {:?}", self.key, stray.key),
                suggest(stray.key, keys.iter().copied()),
            );
        }
        let is_clean = strays.is_empty() && self.value.get_ref().is_table();
        Table { node: self.clone(), members, is_clean }
    }
}

pub struct Table<'a> {
    pub node: Node<'a>,
    members: Vec<Node<'a>>,
    /// If not, a key that is missing is probably the misspelt one, and is not a second mistake.
    pub is_clean: bool,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.members.iter().find(|member| member.key == key)
    }

    pub fn need(&self, key: &str, example: &str) -> Option<&Node<'a>> {
        let missing = || {
            self.node.key_mistake(
                format!("{} lacks the key {key}", self.node.key),
                format!("add {key} = {example}"),
            )
        };
        self.get(key).or_else(|| self.is_clean.then(missing)?)
    }

    /// The value under `key` if there is one, and otherwise the table itself.
    pub fn mistake_at<T>(
        &self,
        key: &str,
        message: impl ToString,
        help: impl ToString,
    ) -> Option<T> {
        match self.get(key) {
            Some(node) => node.mistake(message, help),
            None => self.node.key_mistake(message, help),
        }
    }

    /// The members of the table under `key`, if there is one.
    pub fn members_of(&self, key: &str) -> Vec<Node<'a>> {
        self.get(key).map(Node::members).unwrap_or_default()
    }

    /// The tables of the array under `key`, if there is one.
    pub fn tables_of(&self, key: &str, keys: &[&str]) -> Vec<Self> {
        let items = self
            .get(key)
            .map(|node| node.items(&format!("[[….{key}]], with two brackets")))
            .unwrap_or_default();
        items.iter().map(|item| item.table(keys)).collect()
    }
}
