//! The names of requests, and of what they are about.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    reason::Reason,
    refusal::{Answer, Refusal},
};

/// What a request is about. Each subject has its own stream and receipt chain.
///
/// Its text form is `gate`, `grants`, `scenario/NAME` or `tool/NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Subject {
    /// The gate itself: its policy and its freeze switch.
    Gate,
    /// A group of bounded settings.
    Scenario(String),
    /// Something that agents call with JSON arguments.
    Tool(String),
    /// The grants that approvers make.
    Grants,
}

/// Grants come before all that they can cover, which is the order of an audit.
impl Ord for Subject {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |subject: &Self| match subject {
            Self::Gate => 0,
            Self::Grants => 1,
            Self::Scenario(_) => 2,
            Self::Tool(_) => 3,
        };
        (rank(self), self.name()).cmp(&(rank(other), other.name()))
    }
}

impl PartialOrd for Subject {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Subject {
    /// The scenario's or tool's name, or else its text form.
    pub fn name(&self) -> &str {
        match self {
            Self::Gate => "gate",
            Self::Grants => "grants",
            Self::Scenario(name) | Self::Tool(name) => name,
        }
    }

    /// A scenario's name has no hyphen, which keeps the forms of a request id apart.
    pub(crate) fn is_well_named(&self) -> bool {
        match self {
            Self::Gate | Self::Grants => true,
            Self::Scenario(name) => is_made_of(name, "_"),
            Self::Tool(name) => is_made_of(name, "_.-"),
        }
    }
}

/// Refuses a subject that no policy can have, as one that this policy lacks.
pub fn check_subject(subject: &Subject) -> Answer<()> {
    if subject.is_well_named() { Ok(()) } else { Err(unknown(subject)) }
}

pub(crate) fn unknown(subject: &Subject) -> Refusal {
    let (reason, kind) = match subject {
        Subject::Tool(_) => (Reason::UnknownTool, "tool"),
        _ => (Reason::UnknownScenario, "scenario"),
    };
    reason.because(format!("the policy has no {kind} {:.140}", format!("{:?}", subject.name())))
}

/// Whether `name` has 1 to 128 ASCII letters, digits and `marks`.
pub(super) fn is_made_of(name: &str, marks: &str) -> bool {
    (1..=128).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Whether `name` can be an agent's or an approver's.
pub fn check_name(name: &str) -> Result<(), String> {
    if (1..=128).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || "._:@+-".contains(c))
    {
        return Ok(());
    }
    Err(format!(
        "{:.140} is no name: use up to 128 letters, digits and ._:@+-",
        format!("{name:?}")
    ))
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gate | Self::Grants => f.write_str(self.name()),
            Self::Scenario(name) => write!(f, "scenario/{name}"),
            Self::Tool(name) => write!(f, "tool/{name}"),
        }
    }
}

impl FromStr for Subject {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        match text.split_once('/') {
            Some(("scenario", name)) => Some(Self::Scenario(name.into())),
            Some(("tool", name)) => Some(Self::Tool(name.into())),
            _ => [Self::Gate, Self::Grants].into_iter().find(|it| it.name() == text),
        }
        .filter(Self::is_well_named)
        .ok_or_else(|| {
            Reason::InvalidInput.because("a subject is gate, grants, scenario/NAME or tool/NAME")
        })
    }
}

/// The gate's name for a request, and for its effect: `release-1m3v9x0q2k7ab`, say.
///
/// Treat the text as opaque. It is no secret, and grants nothing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct RequestId {
    /// Milliseconds since 1970, then random bits: so ids, and keys, sort by age.
    number: u64,
    subject: Subject,
}

const RANDOM_BITS: u32 = 20;
const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH: usize = 13;

impl RequestId {
    /// An id made at `unix_ms`, whose number is above `floor`.
    #[doc(hidden)]
    pub fn new(subject: Subject, unix_ms: i64, random: u32, floor: u64) -> Self {
        let number =
            (unix_ms.max(0) as u64) << RANDOM_BITS | u64::from(random >> (32 - RANDOM_BITS));
        Self { number: number.max(floor.saturating_add(1)), subject }
    }

    /// What the request is about.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    /// When the request was made.
    #[doc(hidden)]
    pub fn unix_ms(&self) -> i64 {
        (self.number >> RANDOM_BITS) as i64
    }

    /// The part that tells it from the subject's other requests.
    pub(crate) fn suffix(&self) -> String {
        self.after(&[])
    }

    /// The suffix, after `parts`. Ids and their keys are spelt out dozens of times in a commit.
    pub(crate) fn after(&self, parts: &[&str]) -> String {
        let mut text = String::with_capacity(64);
        parts.iter().for_each(|part| text.push_str(part));
        text.extend(
            (0..LENGTH)
                .rev()
                .map(|place| char::from(DIGITS[(self.number >> (5 * place)) as usize & 31])),
        );
        text
    }

    fn text(&self) -> String {
        match &self.subject {
            Subject::Gate => self.after(&["gate-thaw-"]),
            Subject::Grants => self.after(&["gate-grant-"]),
            Subject::Scenario(name) => self.after(&[name, "-"]),
            Subject::Tool(name) => self.after(&["call-", name, "-"]),
        }
    }

    pub(crate) fn from_parts(subject: Subject, suffix: &str) -> Option<Self> {
        let push = |number: u64, byte| {
            Some(number.checked_mul(32)? | DIGITS.iter().position(|digit| *digit == byte)? as u64)
        };
        let number = suffix.bytes().try_fold(0, push).filter(|_| suffix.len() == LENGTH)?;
        subject.is_well_named().then_some(Self { number, subject })
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl Serialize for RequestId {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&self.text())
    }
}

impl fmt::Debug for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that cannot be an id is refused like the id of no request.
impl FromStr for RequestId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let parse = |(prefix, suffix): (&str, &str)| {
            let subject = match prefix.strip_prefix("call-") {
                Some(tool) => Subject::Tool(tool.into()),
                None if prefix == "gate-thaw" => Subject::Gate,
                None if prefix == "gate-grant" => Subject::Grants,
                None => Subject::Scenario(prefix.into()),
            };
            Self::from_parts(subject, suffix)
        };
        text.rsplit_once('-').and_then(parse).ok_or_else(|| not_found(text))
    }
}

pub(crate) fn not_found(id: impl fmt::Display) -> Refusal {
    let id = id.to_string();
    Reason::NotFound
        .because(format!("there is no request {:.160}; check the id", format!("{id:?}")))
}

macro_rules! as_string {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Refusal;

            fn try_from(text: String) -> Result<Self, Refusal> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )*};
}

as_string!(Subject, RequestId);
