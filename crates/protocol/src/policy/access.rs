//! What each agent may use.

use std::collections::{BTreeMap, BTreeSet};

use pawl_control::Risk;
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};

use crate::model::Subject;

/// The name under which a policy's `settings` hold the digest of its [`Access`].
pub(crate) const ACCESS_SETTING: &str = "pawl-access";

/// The upstreams and the listed agents, by name, and the calls a minute that each agent may make.
/// Its JSON is digested, so these three stay tuples.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Access(pub BTreeMap<String, Offer>, pub BTreeMap<String, Listing>, pub u32);

/// An upstream's tools, each gated one with its risk; the revision of its rules; and its fingerprint.
/// A tool that stands alone is an offer of its own name, whose one tool has none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer(pub BTreeMap<String, Option<Risk>>, pub String, pub Digest);

/// The SHA-256 of an agent's token, if it has one, and the scenarios and upstreams that it may use.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listing(pub Option<Digest>, pub BTreeSet<String>);

impl Access {
    /// Whether `agent` may use the scenario or upstream called `name`. One that is not listed may:
    /// it has no token, so it runs in a process that holds the store anyway.
    pub fn may_use(&self, agent: &str, name: &str) -> bool {
        self.1.get(agent).is_none_or(|Listing(_, may_use)| may_use.contains(name))
    }

    /// The same, of a subject. A tool that is in no offer is for the host to hand out.
    pub(crate) fn allows(&self, agent: &str, subject: &Subject) -> bool {
        match subject {
            Subject::Tool(tool) => self.upstream_of(tool).is_none_or(|it| self.may_use(agent, it)),
            _ => self.may_use(agent, subject.name()),
        }
    }

    fn upstream_of(&self, tool: &str) -> Option<&str> {
        self.0.iter().find_map(|(upstream, Offer(tools, ..))| {
            let rest = tool.strip_prefix(upstream)?;
            let own_name = if rest.is_empty() { rest } else { rest.strip_prefix('_')? };
            tools.contains_key(own_name).then_some(upstream.as_str())
        })
    }

    pub(crate) fn has_token(&self, agent: &str) -> bool {
        self.1.get(agent).is_some_and(|Listing(token, _)| token.is_some())
    }

    pub(crate) fn token_holders(&self) -> impl Iterator<Item = &str> {
        self.1.keys().map(String::as_str).filter(|agent| self.has_token(agent))
    }
}
