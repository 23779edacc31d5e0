//! A gate, opened as the policy file says.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_gate::{Gate, GateBuilder, ssh::SshVerifier};
use pawl_server::PasskeyVerifier;
use pawl_store::{PostgresStore, SqliteStore, Store};

use crate::{
    config::{Config, StoreAt},
    failure::{Failure, Result},
    notify::Notifier,
    out::{Line, Out, Tone},
};

pub struct Session {
    pub gate: Gate,
    pub config: Arc<Config>,
    pub notifier: Notifier,
}

impl Session {
    /// Opens the gate. On a new store, that activates the policy.
    pub async fn open(config: Arc<Config>) -> Result<Self> {
        let notifier = Notifier::new();
        Ok(Self { gate: builder(&config, &notifier).await?.open().await?, config, notifier })
    }

    /// Opens the gate only if its store has been used, and so changes nothing.
    pub async fn existing(config: Arc<Config>) -> Result<Option<Self>> {
        if matches!(&config.store, StoreAt::Sqlite(path) if !path.exists()) {
            return Ok(None);
        }
        let notifier = Notifier::new();
        Ok(builder(&config, &notifier).await?.open_existing().await?.map(|gate| Self {
            gate,
            config,
            notifier,
        }))
    }

    /// Tells other commands on this SQLite file that this process dispatches, until it is dropped.
    pub fn announce_dispatching(&self) -> Result<Option<File>> {
        let StoreAt::Sqlite(store) = &self.config.store else { return Ok(None) };
        let lock = File::options().append(true).create(true).open(dispatch_lock(store))?;
        Ok(lock.lock_shared().map(|()| Some(lock))?)
    }

    /// For a command that dispatches: says which targets it cannot serve.
    pub fn note_unready_targets(&self, out: &Out) {
        for (name, target) in &self.config.parts.targets {
            if let Err(cause) = target.ready() {
                out.aside(
                    Line::toned(Tone::Wary, "note: ")
                        .text(format!("effects of {name} are left for another process: {cause}")),
                );
            }
        }
    }

    /// An effect is this process's to run only on SQLite, and only if no long-lived process
    /// dispatches for that file: such a process is the one that has the targets' credentials.
    pub fn should_dispatch(&self) -> bool {
        let StoreAt::Sqlite(store) = &self.config.store else { return false };
        !File::open(dispatch_lock(store))
            .is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
    }
}

fn dispatch_lock(store: &Path) -> PathBuf {
    store.canonicalize().unwrap_or_else(|_| store.into()).with_added_extension("dispatch")
}

async fn builder(config: &Arc<Config>, notifier: &Notifier) -> Result<GateBuilder> {
    let (store, machine): (Arc<dyn Store>, _) = match &config.store {
        // A SQLite file is on one machine, whatever that is called today.
        StoreAt::Sqlite(path) => (Arc::new(SqliteStore::open(path).await?), Some("local")),
        StoreAt::Postgres { variable } => {
            let unset = |_| {
                Failure::Usage(format!(
                    "the policy file takes its store's URL from {variable}; set that variable"
                ))
            };
            (
                Arc::new(PostgresStore::connect(&std::env::var(variable).map_err(unset)?).await?),
                None,
            )
        }
    };
    let (path, notifier) = (config.path.clone(), notifier.clone());
    let builder = Gate::builder(store.clone(), config.policy.clone())
        .verifier(SshVerifier)
        .verifier(PasskeyVerifier)
        .lease(config.lease)
        .reload(move || {
            Ok(Config::load(&path).map_err(|_| "the policy file has mistakes")?.policy.clone())
        })
        .on_attention(move |request, policy| notifier.tell(request, policy, &store));
    Ok(match config.machine.as_deref().or(machine) {
        Some(name) => builder.machine(name),
        None => builder,
    })
}
