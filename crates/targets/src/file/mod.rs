//! A target that is a TOML or JSON file.

mod disk;
mod syntax;

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
};

use disk::{Failed, Locked};
use pawl_control::{Cause, Field, FieldChange, FieldType, Values};
use pawl_gate::{Claim, Effect, Executor, Finding, Observation, Target, async_trait};
use serde_json::json;
use syntax::Syntax;
use tokio::task::spawn_blocking;

use crate::InvalidTarget;

/// Changes values in a UTF-8 file of at most 16 MiB, and keeps every other byte, its mode and group,
/// and any symbolic link to it. The file is replaced atomically, and synced.
///
/// It is fenced by a lock on `.NAME.pawl-lock` beside the file, so its folder must be writable.
/// Editors do not take that lock: an edit saved during the few milliseconds of a write can be lost.
#[derive(Debug, Clone)]
#[must_use]
pub struct FileTarget {
    name: String,
    path: PathBuf,
    syntax: Syntax,
    slots: BTreeMap<String, Slot>,
}

#[derive(Debug, Clone)]
struct Slot {
    keys: Vec<String>,
    is_float: bool,
}

impl FileTarget {
    /// The file `name` in `folder`; its ending says its syntax. Approvers are shown only `name`, so
    /// that moving the folder does not change the policy.
    pub fn new(folder: impl AsRef<Path>, name: &str) -> Result<Self, InvalidTarget> {
        let syntax =
            match name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).as_deref() {
                Some("toml") => Syntax::Toml,
                Some("json") => Syntax::Json,
                _ => {
                    return Err(InvalidTarget(
                        "a file target's name ends in .toml or .json".into(),
                    ));
                }
            };
        let path = folder.as_ref().join(name);
        Ok(Self {
            name: name.trim_start_matches("./").into(),
            path,
            syntax,
            slots: BTreeMap::new(),
        })
    }

    /// Says where `field` lives: keys joined by dots, such as `rollout.max_parallel`. Quote a key
    /// that has a dot; a number also indexes an array. The value must be there already.
    pub fn field(mut self, field: &Field, at: &str) -> Result<Self, InvalidTarget> {
        let keys = syntax::keys(at).ok_or_else(|| {
            InvalidTarget("a place is keys joined by dots, such as rollout.max_parallel".into())
        })?;
        if let Some((other, _)) = self.slots.iter().find(|(_, slot)| slot.keys == keys) {
            return Err(InvalidTarget(format!("{other} lives in the same place")));
        }
        self.slots.insert(
            field.name().into(),
            Slot { keys, is_float: field.kind() == FieldType::Number },
        );
        Ok(self)
    }

    fn fault(&self, why: impl Display) -> String {
        format!("{}: {why}", self.name)
    }

    fn values_in(&self, text: &str) -> Result<Values, String> {
        let places = self
            .syntax
            .find(text, self.slots.values().map(|slot| &slot.keys[..]))
            .map_err(|why| self.fault(why))?;
        Ok(self
            .slots
            .keys()
            .zip(places)
            .filter_map(|(field, place)| Some((field.as_str(), place?.value)))
            .collect())
    }

    fn read(&self, path: &Path) -> Result<(String, Values), String> {
        let text = disk::read(path).map_err(|error| self.fault(error))?;
        self.values_in(&text).map(|values| (text, values))
    }

    fn edit(
        &self,
        mut text: String,
        FieldChange { field, after, .. }: &FieldChange,
    ) -> Option<String> {
        let slot = self.slots.get(field.as_str())?;
        let span = self.syntax.find(&text, [&slot.keys[..]].into_iter()).ok()?.pop()??.span;
        let spelling = self.syntax.spell(after, slot.is_float, text.get(span.clone())?);
        text.replace_range(span, &spelling);
        Some(text)
    }

    fn write(&self, locked: &Locked, effect: &Effect) -> Observation {
        let (text, before) = match self.read(&locked.path) {
            Ok(read) => read,
            Err(why) => return Observation::NotSubmitted(why),
        };
        if let Some(drift) = effect.drift_in(&before) {
            return Observation::Drift(drift);
        }
        // What is about to be written must read back as just this change.
        let wanted = effect
            .changes
            .iter()
            .fold(before, |values, it| values.with(it.field.clone(), it.after.clone()));
        let edited = effect.changes.iter().try_fold(text, |text, change| self.edit(text, change));
        let Some(text) = edited.filter(|text| {
            !effect.changes.is_empty() && self.values_in(text).as_ref() == Ok(&wanted)
        }) else {
            return Observation::NoEffect(self.fault("it cannot hold that value"));
        };
        match locked.replace(&text) {
            Ok(()) => Observation::Done(None),
            Err(Failed::Untouched(error)) => Observation::NotSubmitted(self.fault(error)),
            Err(Failed::Unsynced(error)) => Observation::Unknown(self.fault(error)),
        }
    }
}

#[async_trait]
impl Executor for FileTarget {
    fn target(&self) -> Target {
        let places =
            BTreeMap::from_iter(self.slots.iter().map(|(field, slot)| (field, &slot.keys)));
        Target::new(format!("file {}", self.name)).settings(&json!(places)).local().fenced()
    }

    fn ready(&self) -> Result<(), Cause> {
        std::fs::metadata(&self.path).map(drop).map_err(|error| self.fault(error).into())
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        let locked = match Locked::take(self.path.clone()).await {
            Ok(locked) => locked,
            Err(error) => return Observation::NotSubmitted(self.fault(error)),
        };
        // The fence: whoever recovers has ended the claim first, and looks only under this lock.
        if !claim.is_live().await {
            return Observation::NotSubmitted("its claim was over before it could write".into());
        }
        // The thread owns the lock, so it is held to the end even if this call is dropped.
        let (this, effect) = (self.clone(), effect.clone());
        spawn_blocking(move || this.write(&locked, &effect))
            .await
            .unwrap_or_else(|error| Observation::Unknown(error.to_string()))
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        let this = self.clone();
        Ok(Some(spawn_blocking(move || this.read(&this.path)).await??.1))
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        let look = async {
            let (this, locked) = (
                self.clone(),
                Locked::take(self.path.clone()).await.map_err(|error| self.fault(error))?,
            );
            // The lost worker may have died between its rename and its sync.
            let look = move || {
                locked
                    .sync_folder()
                    .map_err(|error| this.fault(error))
                    .and_then(|()| this.read(&locked.path))
            };
            spawn_blocking(look).await.map_err(|error| error.to_string())?
        };
        look.await.map_or_else(Finding::Inconclusive, |(_, values)| effect.find_in(&values))
    }
}
