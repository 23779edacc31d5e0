//! Strings of a checked length or shape.

use std::{borrow::Borrow, fmt, str::FromStr};

use smol_str::SmolStr;

use crate::{
    Code, ImportError,
    wire::{Measure, Node, Read, Size},
};

/// What a kind of string must be.
pub(crate) struct Rule {
    /// The most code points. No string of the contract may be empty.
    pub most: Option<usize>,
    pub shape: Option<Shape>,
}

/// One form of string, for people, for JSON Schema and for the reader.
pub(crate) struct Shape {
    words: &'static str,
    #[cfg_attr(not(feature = "schema"), expect(dead_code, reason = "only the schema states it"))]
    pub pattern: &'static str,
    fits: fn(&str) -> bool,
}

impl Rule {
    #[inline]
    fn admits(&self, text: &str) -> bool {
        !text.is_empty()
            && self.most.is_none_or(|most| text.len() <= most || text.chars().nth(most).is_none())
            && self.shape.as_ref().is_none_or(|shape| (shape.fits)(text))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.shape.as_ref().map_or("a string", |shape| shape.words))?;
        self.most.map_or(Ok(()), |most| write!(f, " of 1 to {most} characters"))
    }
}

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident: $rule:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(SmolStr);

        impl $name {
            const RULE: Rule = $rule;

            /// Checks `text`.
            pub fn new(text: impl AsRef<str>) -> Result<Self, ImportError> {
                text.as_ref().parse()
            }

            /// The text.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = ImportError;

            fn from_str(text: &str) -> Result<Self, ImportError> {
                if Self::RULE.admits(text) {
                    return Ok(Self(text.into()));
                }
                Err(ImportError::new(Code::InvalidStructure, "", format!("expected {}", Self::RULE)))
            }
        }

        impl Read for $name {
            #[inline]
            fn read(node: Node<'_>) -> Option<Self> {
                match node.as_str() {
                    Some(text) if Self::RULE.admits(text) => Some(Self(text.into())),
                    _ => node.expected(Self::RULE),
                }
            }
        }

        impl Measure for $name {
            fn size(&self) -> Size {
                self.as_str().size()
            }
        }

        #[cfg(feature = "schema")]
        impl crate::schema::Describe for $name {
            fn describe(defs: &mut crate::schema::Defs) -> serde_json::Value {
                defs.name(stringify!($name), crate::schema::string(&Self::RULE))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.as_str())
            }
        }

        deserialize_by_reading!($name);

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self.as_str()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self.as_str()
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, other: &str) -> bool {
                self.as_str() == other
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.as_str().fmt(f)
            }
        }
    };
}

checked_text! {
    /// An identifier, version or code: 1 to 512 code points.
    Id: Rule { most: Some(512), shape: None }
}

checked_text! {
    /// Prose for people: 1 to 4,096 code points.
    Description: Rule { most: Some(4096), shape: None }
}

checked_text! {
    /// `sha256:` and 64 lowercase hexadecimal digits. A digest is not a signature.
    Digest: Rule {
        most: None,
        shape: Some(Shape {
            words: "\"sha256:\" and 64 lowercase hexadecimal digits",
            pattern: "^sha256:[0-9a-f]{64}$",
            fits: is_digest,
        }),
    }
}

checked_text! {
    /// An [`Id`] of the form `namespace:name`, such as `shop.example:note`.
    ExtensionId: Rule {
        most: Id::RULE.most,
        shape: Some(Shape {
            words: "an ASCII namespace:name, such as \"shop.example:note\",",
            pattern: "^[0-9A-Za-z.-]+:[0-9A-Za-z._/-]+$",
            fits: is_namespaced,
        }),
    }
}

fn is_digest(text: &str) -> bool {
    // With no early exit, the digits are tested many at a time.
    let hex = |all, byte| all & matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:")
        .is_some_and(|rest| rest.len() == 64 && rest.bytes().fold(true, hex))
}

fn is_namespaced(text: &str) -> bool {
    let made_of = |part: &str, marks: &[u8]| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || marks.contains(&b))
    };
    text.split_once(':')
        .is_some_and(|(space, name)| made_of(space, b".-") && made_of(name, b"._/-"))
}
