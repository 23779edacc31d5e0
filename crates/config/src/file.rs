//! The file as a whole, and its top-level keys.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use pawl_control::Cause;
use pawl_gate::Policy;
use pawl_protocol::policy::DEFAULT_LEASE;
use pawl_rules::Zone;
use serde_json::json;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{
    mistakes::{Found, Mistakes},
    reader::{Node, Notes, Table},
    reading::{Notices, Parts, Reading},
    text::{MAX_BYTES, folder_of, read_text},
};

/// Why a policy file gave no policy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is missing, cannot be read, is not UTF-8, or is larger than 4 MiB.
    #[error("{}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    /// It has mistakes.
    #[error(transparent)]
    Mistakes(Mistakes),
}

/// The store that a policy file names.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreAt {
    /// A SQLite file.
    Sqlite(PathBuf),
    /// A PostgreSQL database.
    #[non_exhaustive]
    Postgres {
        /// The environment variable that holds its URL.
        variable: String,
    },
}

/// A policy file that has been read and checked. Reading it starts no program, and opens no store or target.
#[derive(Debug, Clone)]
pub struct Config {
    path: PathBuf,
    store: StoreAt,
    signing_key: Option<PathBuf>,
    machine: Option<String>,
    public_url: Option<String>,
    policy: Policy,
    parts: Parts,
    /// The examples that did not turn out as the file expects.
    failed_examples: Option<Mistakes>,
}

impl Config {
    /// Reads the file. Paths in it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_after(path.as_ref(), &Parts::default())
    }

    /// The policy. It has the same digest as in the `pawl` command.
    pub fn policy(&self) -> Policy {
        self.policy.clone()
    }

    /// Fails unless each of the file's `examples` has the verdict that it expects. `pawl apply-policy`
    /// asks this first, and so should a program that applies the policy.
    pub fn check_examples(&self) -> Result<(), Error> {
        self.failed_examples.clone().map_or(Ok(()), |mistakes| Err(Error::Mistakes(mistakes)))
    }

    /// For `GateBuilder::reload`: reads the file again. An upstream that is as it was keeps its session.
    pub fn reloader(&self) -> impl Fn() -> Result<Policy, Cause> + Send + Sync + use<> {
        let path = self.path.clone();
        let last = Mutex::new(self.parts.clone());
        move || {
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            let config = Self::load_after(&path, &last)?;
            *last = config.parts;
            Ok(config.policy)
        }
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its `store`.
    pub fn store(&self) -> &StoreAt {
        &self.store
    }

    /// For `GateBuilder::machine`: its `machine`, or else the name that the command would take.
    pub fn machine(&self) -> String {
        match (self.machine.as_deref(), &self.store) {
            (Some(""), _) => "unnamed".into(),
            (Some(name), _) => name.into(),
            // A SQLite file is on one machine, whatever that is called today.
            (None, StoreAt::Sqlite(_)) => "local".into(),
            (None, _) => gethostname::gethostname().to_string_lossy().into_owned(),
        }
    }

    /// Its `signing_key`: where the key is that signs exports.
    pub fn signing_key(&self) -> Option<&Path> {
        self.signing_key.as_deref()
    }

    /// Its `public_url`: the origin under which others reach the server.
    pub fn public_url(&self) -> Option<&str> {
        self.public_url.as_deref()
    }

    #[doc(hidden)]
    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    /// The store that a file with mistakes names, if that much can be read, with a policy that is never active.
    #[doc(hidden)]
    pub fn store_only(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let folder = folder_of(path);
        let store_in = |text| {
            let root =
                Spanned::new(0..0, DeValue::Table(DeTable::parse_recoverable(text).0.into_inner()));
            let notes = Notes::default();
            let members = Node::root(&notes, &root).members();
            store(members.iter().find(|member| member.key == "store")?, &folder)
        };
        // An open quote or bracket above it swallows its line.
        let store = store_in(text).or_else(|| text.lines().find_map(store_in))?;
        Some(Self {
            path: path.into(),
            store,
            signing_key: None,
            machine: None,
            public_url: None,
            policy: Policy::none(),
            parts: Parts::default(),
            failed_examples: None,
        })
    }

    fn load_after(path: &Path, earlier: &Parts) -> Result<Self, Error> {
        let text = read_text(path).map_err(|error| Error::Unreadable(path.into(), error))?;
        // A checkout on Windows must not be another policy.
        let text = text.replace("\r\n", "\n");
        let fail = |found| Error::Mistakes(Mistakes::new(path, &text, found));
        let (root, errors) = DeTable::parse_recoverable(&text);
        if !errors.is_empty() {
            let found = |error: toml::de::Error| Found {
                span: error.span().unwrap_or_default(),
                message: format!("this is not valid TOML: {}", error.message()),
                help: "check the quotes, brackets and commas here, and that no key is given twice"
                    .into(),
            };
            return Err(fail(errors.into_iter().map(found).collect()));
        }
        let (notes, root) =
            (Notes::default(), Spanned::new(0..0, DeValue::Table(root.into_inner())));
        let config = Self::read(path, &text, &Node::root(&notes, &root), earlier);
        let found = notes.take();
        config.filter(|_| found.is_empty()).ok_or_else(|| fail(found))
    }

    fn read(path: &Path, text: &str, root: &Node<'_>, earlier: &Parts) -> Option<Self> {
        let file = root.table(&[
            "store",
            "signing_key",
            "lease",
            "machine",
            "public_url",
            "timezone",
            "limits",
            "budgets",
            "approval",
            "approvers",
            "agents",
            "scenarios",
            "tools",
            "upstreams",
        ]);
        let folder = folder_of(path);
        let mut reading = Reading {
            folder: &folder,
            earlier,
            approvers: Vec::new(),
            policy: Policy::builder(),
            parts: Parts::default(),
            notify: BTreeMap::new(),
            homes: BTreeMap::new(),
            failed_examples: Vec::new(),
            calls_per_minute: None,
            zone: file.get("timezone").and_then(zone).unwrap_or_default(),
            budgeted: Vec::new(),
        };
        let store = file.need("store", "\"pawl.db\"").and_then(|node| store(node, &folder));
        let signing_key =
            file.get("signing_key").and_then(Node::text).map(|name| folder.join(name));
        let lease = file.get("lease").and_then(|node| node.duration("1d")).unwrap_or(DEFAULT_LEASE);
        let machine = file.get("machine").and_then(Node::text).map(Into::into);

        let has_approvers = reading.people(&file);
        for scenario in &file.members_of("scenarios") {
            reading.scenario(scenario);
        }
        let budgets = file.members_of("budgets");
        for budget in &budgets {
            reading.budget(budget);
        }
        reading.upstreams_and_agents(&file);
        let public_url = file.get("public_url").and_then(origin);

        let Reading { policy, mut parts, notify, homes, failed_examples, .. } = reading;
        let told = notify.iter().map(|(subject, program)| (subject, program.fingerprint()));
        let policy = policy
            .lease(lease)
            .tuning("notify", &json!(BTreeMap::from_iter(told)))
            .tuning("public_url", &json!(public_url))
            .attach(Notices { programs: notify, public_url: public_url.clone() });
        let policy = policy.build().inspect_err(|error| {
            // Without all of its approvers, every quorum would be a further mistake.
            for (subject, fault) in error.faults().filter(|_| has_approvers) {
                let (message, help) = fault.split_once("; ").unwrap_or((fault, "change it here"));
                let budget =
                    budgets.iter().find(|it| fault.starts_with(&format!("the budget {} ", it.key)));
                budget.or(homes.get(subject)).unwrap_or(root).key_mistake::<()>(message, help);
            }
        });
        parts.corrections.extend(policy.iter().flat_map(|policy| policy.corrections()));
        let failed_examples =
            (!failed_examples.is_empty()).then(|| Mistakes::new(path, text, failed_examples));
        Some(Self {
            path: path.into(),
            store: store?,
            signing_key,
            machine,
            public_url,
            policy: policy.ok()?,
            parts,
            failed_examples,
        })
    }
}

fn store(node: &Node<'_>, folder: &Path) -> Option<StoreAt> {
    if !node.is_text() {
        let table: Table<'_> = node.table(&["url_env"]);
        return Some(StoreAt::Postgres {
            variable: table.need("url_env", "\"DATABASE_URL\"")?.variable()?.into(),
        });
    }
    match node.text()? {
        name if name.is_empty() || name.contains("://") => node.key_mistake(
            "a store is a SQLite file, or a URL in the environment",
            "write \"pawl.db\", or { url_env = \"DATABASE_URL\" } for PostgreSQL",
        ),
        name => Some(StoreAt::Sqlite(folder.join(name))),
    }
}

fn zone(node: &Node<'_>) -> Option<Zone> {
    node.check(Zone::named(node.text()?), "write it like \"Europe/Berlin\"")
}

fn origin(node: &Node<'_>) -> Option<String> {
    // Whatever else a URL can hold, such as a path, shows as more than its origin and a slash.
    let url = reqwest::Url::parse(node.text()?).ok().filter(|url| url.scheme().starts_with("http"));
    let origin = url.as_ref().map(|url| url.origin().ascii_serialization());
    origin.filter(|origin| url.is_some_and(|url| url.as_str() == format!("{origin}/"))).or_else(
        || {
            node.mistake(
                "public_url is a scheme and a host, with no path",
                "write it like \"https://pawl.example.com\"",
            )
        },
    )
}
