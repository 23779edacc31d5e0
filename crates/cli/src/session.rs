//! A gate, opened as the policy file says.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use pawl_config::{Config, StoreAt};
use pawl_gate::{Gate, GateBuilder, ssh::SshVerifier};
use pawl_server::PasskeyVerifier;
use pawl_store::{PostgresStore, SqliteStore, Store};

use crate::{
    failure::{Failure, Result},
    home::{self, Settle},
    notify::Notifier,
    out::{Line, Out, Tone},
};

pub struct Session {
    pub gate: Gate,
    pub config: Config,
    pub notifier: Notifier,
    /// Why this folder's files and programs are not the store's targets, if they are not.
    away: Option<String>,
    place: Place,
}

/// A store, and this machine's name in it.
type Place = (Arc<dyn Store>, String);

/// A session whose gate is yet to be opened.
struct Opening {
    builder: GateBuilder,
    notifier: Notifier,
    away: Option<String>,
    place: Place,
}

impl Session {
    /// Opens the gate. On a new store, that activates the policy.
    pub async fn open(config: Config) -> Result<Self> {
        let Opening { builder, notifier, away, place } =
            Opening::new(&config, Settle::IfFree).await?;
        Ok(Self { gate: builder.open().await?, config, notifier, away, place })
    }

    /// Opens the gate only if its store has been used, and activates nothing.
    pub async fn existing(config: Config, settle: Settle) -> Result<Option<Self>> {
        if matches!(config.store(), StoreAt::Sqlite(path) if !path.exists()) {
            return Ok(None);
        }
        let Opening { builder, notifier, away, place } = Opening::new(&config, settle).await?;
        Ok(builder.open_existing().await?.map(|gate| Self { gate, config, notifier, away, place }))
    }

    /// The same, for a command that may write, and so must first notice a restore.
    pub async fn existing_for_use(config: Config, settle: Settle) -> Result<Option<Self>> {
        let session = Self::existing(config, settle).await?;
        if let Some(session) = &session {
            session.gate.notice_restore().await?;
        }
        Ok(session)
    }

    /// Opens the gate to find and stop things, which takes nothing from the file but its store.
    pub async fn for_stopping(path: &Path, out: &Out) -> Result<Self> {
        let mistakes = match Config::load(path) {
            Ok(config) => {
                if let Some(session) =
                    Self::existing_for_use(config.clone(), Settle::IfFree).await?
                {
                    return Ok(session);
                }
                out.aside(Line::toned(Tone::Wary, "note: ").text("this store is new. If you meant a gate that is running, check the policy file's store line"));
                return Self::open(config).await;
            }
            Err(error) => Failure::from(error),
        };
        let session = match Config::store_only(path) {
            Some(config) => Self::existing_for_use(config, Settle::Never).await?,
            None => None,
        };
        let note = match session {
            Some(_) => {
                "the policy file has mistakes, which pawl check lists; this goes by the policy in the store"
            }
            None => {
                "this needs only the store: give --config a file with the one line store = \"…\""
            }
        };
        if session.is_some() || matches!(mistakes, Failure::Policy(_)) {
            out.aside(Line::toned(Tone::Wary, "note: ").text(note));
        }
        session.ok_or(mistakes)
    }

    /// After an upgrade that has given the file a new meaning, says what that is.
    pub async fn note_corrections(&self, out: &Out) -> Result<()> {
        let corrections = &self.config.parts().corrections;
        if corrections.is_empty() || !self.gate.awaits_corrected_policy().await? {
            return Ok(());
        }
        out.aside(Line::toned(Tone::Wary, "note: ").text(
            "this version reads the policy file differently, so it takes pawl apply-policy to put it in force:",
        ));
        corrections.iter().for_each(|correction| out.aside(Line::new(format!("  {correction}"))));
        Ok(())
    }

    /// Why this machine would not notice a restore, if it would not.
    pub async fn forgetfulness(&self) -> Result<Option<String>> {
        let why = match memory_folder() {
            Some(_) => self.gate.memory_trouble().await?,
            None => Some("neither XDG_STATE_HOME nor a home folder is set".into()),
        };
        Ok(why.map(|why| format!("This machine would not notice a restored store: {why}")))
    }

    /// Tells other commands on this SQLite file that this process dispatches, until it is dropped.
    pub fn announce_dispatching(&self) -> Result<Option<File>> {
        let (StoreAt::Sqlite(store), None) = (self.config.store(), &self.away) else {
            return Ok(None);
        };
        let lock = File::options().append(true).create(true).open(dispatch_lock(store))?;
        Ok(lock.lock_shared().map(|()| Some(lock))?)
    }

    /// Completes, with the reason, once another folder has taken this one's place as the store's.
    pub async fn displaced(&self) -> String {
        let (store, machine) = &self.place;
        while self.away.is_none() {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Ok(Some(why)) = home::away(&**store, machine, &self.config, Settle::Never).await
            {
                return why;
            }
        }
        std::future::pending().await
    }

    /// For a command that dispatches: says which targets it cannot serve.
    pub fn note_unready_targets(&self, out: &Out) {
        let note = |text: String| out.aside(Line::toned(Tone::Wary, "note: ").text(text));
        if let Some(why) = &self.away {
            note(format!("effects on files and programs are left for another process: {why}"));
        }
        for (name, target) in &self.config.parts().targets {
            if let Err(cause) = target.ready() {
                note(format!("effects of {name} are left for another process: {cause}"));
            }
        }
    }

    /// An effect is this process's to run only on SQLite, and only if no long-lived process
    /// dispatches for that file: such a process is the one that has the targets' credentials.
    pub fn should_dispatch(&self) -> bool {
        let StoreAt::Sqlite(store) = self.config.store() else { return false };
        !File::open(dispatch_lock(store))
            .is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
    }
}

/// Where this machine notes its claims. The XDG specification has a relative path ignored.
fn memory_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let usual = || Some(std::env::home_dir().filter(|it| it.is_absolute())?.join(".local/state"));
    named.or_else(usual).map(|state| state.join("pawl"))
}

fn dispatch_lock(store: &Path) -> PathBuf {
    store.canonicalize().unwrap_or_else(|_| store.into()).with_added_extension("dispatch")
}

impl Opening {
    async fn new(config: &Config, settle: Settle) -> Result<Self> {
        let store = connect(config.store()).await?;
        let machine = config.machine();
        let away = home::away(&*store, &machine, config, settle).await?;
        let place = (store.clone(), machine.clone());
        let notifier = Notifier::new();
        let teller = notifier.clone();
        let mut builder = Gate::builder(store.clone(), config.policy())
            .verifier(SshVerifier)
            .verifier(PasskeyVerifier)
            .machine(machine)
            .reload(config.reloader())
            .on_attention(move |request, policy| teller.tell(request, policy, &store));
        if let Some(why) = &away {
            builder = builder.away(why);
        }
        if let Some(folder) = memory_folder() {
            builder = builder.memory(folder);
        }
        Ok(Self { builder, notifier, away, place })
    }
}

async fn connect(store: &StoreAt) -> Result<Arc<dyn Store>> {
    Ok(match store {
        StoreAt::Sqlite(path) => Arc::new(SqliteStore::open(path).await?),
        StoreAt::Postgres { variable, .. } => {
            let url = std::env::var(variable).map_err(|_| {
                Failure::Usage(format!(
                    "the policy file takes its store's URL from {variable}; set that variable"
                ))
            })?;
            Arc::new(PostgresStore::connect(&url).await?)
        }
        _ => return Err(Failure::Usage("this command cannot open that kind of store".into())),
    })
}
