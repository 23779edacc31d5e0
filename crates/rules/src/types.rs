//! What is known of a value before the rule runs.

use pawl_control::{Field, FieldType};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type<'a> {
    /// Every argument is this, and so is whatever arithmetic makes of one.
    Any,
    Bool,
    Int,
    Uint,
    Double,
    Text(Texts<'a>),
    Bytes,
    List(Box<Type<'a>>),
    Map,
    /// The map of a scenario's values.
    Values(&'a [Field]),
    /// The variable `time`.
    Time,
    /// What `type()` gives.
    Name,
}

/// The strings that a value can be.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Texts<'a> {
    All,
    /// The names of the tools or fields, or a field's `enum`.
    Choices(Vec<&'a str>),
    /// Literals of the rule itself.
    Written(Vec<&'a str>),
}

impl<'a> Type<'a> {
    pub(crate) const TEXT: Self = Self::Text(Texts::All);

    pub(crate) fn of(field: &'a Field) -> Self {
        match (field.kind(), field.choices()) {
            (FieldType::Boolean, _) => Self::Bool,
            (FieldType::Integer, _) => Self::Int,
            (FieldType::String, Some(choices)) => {
                Self::Text(Texts::Choices(choices.iter().map(|it| it.as_str()).collect()))
            }
            (FieldType::String, None) => Self::TEXT,
            _ => Self::Double,
        }
    }

    /// Values whose types have different names are never equal.
    pub(crate) fn name(&self) -> Option<&'static str> {
        match self {
            Self::Any => None,
            Self::Bool => Some("a boolean"),
            Self::Int | Self::Uint | Self::Double => Some("a number"),
            Self::Text(_) => Some("a string"),
            Self::Bytes => Some("bytes"),
            Self::List(_) => Some("a list"),
            Self::Map | Self::Values(_) | Self::Time => Some("a map"),
            Self::Name => Some("a type"),
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub(crate) fn is_collection(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map | Self::Values(_))
    }

    /// The type of a value that has this type or the other.
    pub(crate) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Text(Texts::Written(these)), Self::Text(Texts::Written(those))) => {
                Self::Text(Texts::Written([these, those].concat()))
            }
            (Self::Text(_), Self::Text(_)) => Self::TEXT,
            (Self::List(these), Self::List(those)) => Self::List(Box::new(these.or(*those))),
            (this, that) if this == that => this,
            _ => Self::Any,
        }
    }
}

/// The variables that a condition may name. A later one hides an earlier one.
pub(crate) type Scope<'a> = Vec<(&'a str, Type<'a>)>;
