//! The policy file.

mod approval;
mod field;
mod mistakes;
mod reader;
mod rules;
mod scenario;
mod target;
mod upstream;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use mistakes::Found;
pub use mistakes::Mistakes;
use pawl_gate::{Executor, Policy, PolicyBuilder, Subject};
use pawl_server::Links;
use pawl_targets::{Program, Upstream};
pub use reader::is_variable;
use reader::{Node, Notes, Table};
use serde_json::json;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
pub use upstream::tool_subject;

use crate::{
    failure::{Failure, Result},
    notify::Notices,
};

const MAX_BYTES: u64 = 4 << 20;

pub enum StoreAt {
    Sqlite(PathBuf),
    Postgres { variable: String },
}

pub struct Config {
    pub path: PathBuf,
    /// What paths in the file are relative to.
    pub folder: PathBuf,
    pub store: StoreAt,
    pub signing_key: Option<PathBuf>,

    pub machine: Option<String>,
    /// The origin under which others reach `pawl serve`.
    pub public_url: Option<String>,
    pub policy: Policy,
    pub parts: Parts,
    /// The examples that did not turn out as the file expects.
    failed_examples: Option<Mistakes>,
}

/// What reading gathers beside the policy.
#[derive(Default)]
pub struct Parts {
    pub targets: Vec<(String, Box<dyn Executor>)>,
    pub examples: usize,
    pub upstreams: BTreeMap<String, Upstream>,
    pub agents: usize,
    /// Where the first release read the same file differently.
    pub corrections: Vec<String>,
}

/// What the readers of the file's sections share.
struct Reading<'a> {
    folder: &'a Path,
    /// What an earlier reading of the file gathered.
    earlier: &'a Parts,
    approvers: Vec<&'a str>,
    policy: PolicyBuilder,
    parts: Parts,
    notify: BTreeMap<Subject, Program>,
    /// Where to point if the gate finds fault with a subject's terms.
    homes: BTreeMap<Subject, Node<'a>>,
    failed_examples: Vec<Found>,
    calls_per_minute: Option<u32>,
}

/// A UTF-8 file of at most 4 MiB, without its byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(MAX_BYTES + 1))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn folder_of(path: &Path) -> PathBuf {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).into()
}

impl Config {
    pub fn load(path: &Path) -> Result<Arc<Self>> {
        Self::load_after(path, &Parts::default())
    }

    pub fn reload(&self) -> Result<Arc<Self>> {
        Self::load_after(&self.path, &self.parts)
    }

    /// The store that a file with mistakes names, if that much can be read, with a policy that is never active.
    pub fn store_only(path: &Path) -> Option<Arc<Self>> {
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
        Some(Arc::new(Self {
            path: path.into(),
            folder,
            store,
            signing_key: None,
            machine: None,
            public_url: None,
            policy: Policy::none(),
            parts: Parts::default(),
            failed_examples: None,
        }))
    }

    fn load_after(path: &Path, earlier: &Parts) -> Result<Arc<Self>> {
        let text = read_text(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::file(
                path,
                "there is no such policy file; write one with pawl init, or name it with --config",
            ),
            _ => Failure::file(path, error),
        })?;
        // A checkout on Windows must not be another policy.
        let text = text.replace("\r\n", "\n");
        let fail = |found| Failure::Policy(Mistakes::new(path, &text, found));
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
        config.filter(|_| found.is_empty()).map(Arc::new).ok_or_else(|| fail(found))
    }

    fn read(path: &Path, text: &str, root: &Node<'_>, earlier: &Parts) -> Option<Self> {
        let file = root.table(&[
            "store",
            "signing_key",
            "lease",
            "machine",
            "public_url",
            "limits",
            "approval",
            "approvers",
            "agents",
            "scenarios",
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
        };
        let store = file.need("store", "\"pawl.db\"").and_then(|node| store(node, &folder));
        let signing_key =
            file.get("signing_key").and_then(Node::text).map(|name| folder.join(name));
        let lease = file
            .get("lease")
            .and_then(|node| node.duration("1d"))
            .unwrap_or(Duration::from_secs(30));
        let machine = file.get("machine").and_then(Node::text).map(Into::into);

        let has_approvers = reading.people(&file);
        for scenario in &file.members_of("scenarios") {
            reading.scenario(scenario);
        }
        reading.upstreams_and_agents(&file);
        let public_url = file.get("public_url").and_then(origin);

        let Reading { policy, mut parts, notify, homes, failed_examples, .. } = reading;
        let notices = Notices { programs: notify, links: Links::new(public_url.as_deref()) };
        let policy = policy
            .lease(lease)
            .tuning("notify", &notices.settings())
            .tuning("public_url", &json!(public_url))
            .attach(notices);
        let policy = policy.build().inspect_err(|error| {
            // Without all of its approvers, every quorum would be a further mistake.
            for (subject, fault) in error.faults().filter(|_| has_approvers) {
                let (message, help) = fault.split_once("; ").unwrap_or((fault, "change it here"));
                homes.get(subject).unwrap_or(root).key_mistake::<()>(message, help);
            }
        });
        parts.corrections.extend(policy.iter().flat_map(Policy::corrections));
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
            folder,
        })
    }

    /// Loads the file, and fails unless its examples hold.
    pub fn load_proven(path: &Path) -> Result<Arc<Self>> {
        let mut config = Self::load(path)?;
        match Arc::get_mut(&mut config).and_then(|config| config.failed_examples.take()) {
            Some(mistakes) => Err(Failure::Policy(mistakes)),
            None => Ok(config),
        }
    }
}

impl Reading<'_> {
    fn note_corrections(&mut self, owner: &str, corrections: Vec<String>) {
        self.parts.corrections.extend(corrections.iter().map(|it| format!("{owner}: {it}")));
    }

    fn amend(&mut self, amend: impl FnOnce(PolicyBuilder) -> PolicyBuilder) {
        self.policy = amend(std::mem::take(&mut self.policy));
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
