//! A target that is a file of settings.

mod access;
mod disk;
mod mark;
mod syntax;

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use access::Access;
use disk::{Draft, Locked, MAX_BYTES, Version, beside, during, sync_folder_of};
use mark::Mark;
use pawl_control::{Cause, Field, FieldChange, Values};
use pawl_gate::{Claim, Effect, Executor, Finding, Observation, Target, async_trait};
use serde_json::json;
pub use syntax::Format;
use syntax::{Found, Slot};
use tokio::task::spawn_blocking;

use crate::{InvalidTarget, place};

/// Changes values in a UTF-8 file of at most 16 MiB, and keeps every other byte and any symbolic
/// link to it. The file is replaced atomically, and synced. It keeps its owner, group, mode and
/// extended attributes, which on Linux hold its access list, or else the change fails.
///
/// It is fenced by a lock on `.NAME.pawl-lock` beside the file, so its folder must be writable. An
/// attempt leaves `.NAME.SCENARIO.pawl-mark` there before it lands, and is never repeated after that.
/// Editors do not take that lock: an edit saved in the very instant of the replacement can be lost.
#[derive(Debug, Clone)]
#[must_use]
pub struct FileTarget {
    name: String,
    path: PathBuf,
    format: Format,
    slots: BTreeMap<String, Slot>,
}

impl FileTarget {
    /// The file `name` in `folder`, whose ending says its [format](Format::named); `.env.production`
    /// and the like are `env`. Approvers are shown only `name`, so that moving the folder does not
    /// change the policy.
    pub fn new(folder: impl AsRef<Path>, name: &str) -> Result<Self, InvalidTarget> {
        let format = Format::of_file(name).ok_or_else(|| {
            InvalidTarget(
                "a file target's name ends in .toml, .json, .jsonc, .yaml, .yml or .env".into(),
            )
        })?;
        Ok(Self::with_format(folder, name, format))
    }

    /// The same, for a file whose name does not say its format.
    pub fn with_format(folder: impl AsRef<Path>, name: &str, format: Format) -> Self {
        let path = folder.as_ref().join(name);
        Self { name: name.trim_start_matches("./").into(), path, format, slots: BTreeMap::new() }
    }

    /// Where the file is.
    #[doc(hidden)]
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Says where `field` lives: keys joined by dots, such as `rollout.max_parallel`. Quote a key
    /// that has a dot; a number also indexes an array. The value must be there already.
    pub fn field(mut self, field: &Field, at: &str) -> Result<Self, InvalidTarget> {
        let keys = place::keys(at)?;
        if let Some((other, _)) = self.slots.iter().find(|(_, slot)| slot.keys == keys) {
            return Err(InvalidTarget(format!("{other} lives in the same place")));
        }
        self.slots.insert(field.name().into(), Slot { keys, kind: field.kind() });
        Ok(self)
    }

    fn fault(&self, why: impl Display) -> String {
        format!("{}: {why}", self.name)
    }

    /// What is in each field's place.
    fn places(&self, text: &str) -> Result<BTreeMap<&str, Found>, String> {
        let slots = Vec::from_iter(self.slots.values());
        let places = self.format.find(text, &slots).map_err(|why| self.fault(why))?;
        Ok(self.slots.keys().map(String::as_str).zip(places).collect())
    }

    fn values_in(&self, text: &str) -> Result<Values, String> {
        let places = self.places(text)?.into_iter();
        Ok(places.filter_map(|(field, place)| Some((field, place.ok()?.value))).collect())
    }

    fn read(&self, path: &Path) -> Result<(String, Values), String> {
        let text = disk::read(path).map_err(|error| self.fault(error))?;
        self.values_in(&text).map(|values| (text, values))
    }

    /// Why each field that has no value has none.
    fn gaps_now(&self) -> Option<BTreeMap<String, String>> {
        let places = self.places(&disk::read(&self.path).ok()?).ok()?;
        let gap = |(field, place): (&str, Found)| {
            let at = self.slots.get(field)?.keys.join(".");
            Some((field.into(), self.fault(format_args!("{at}: {}", place.err()?))))
        };
        Some(places.into_iter().filter_map(gap).collect())
    }

    fn edit(&self, text: &str, changes: &[FieldChange]) -> Result<String, String> {
        let mut places = self.places(text)?;
        let mut edits = Vec::new();
        for FieldChange { field, after, .. } in changes {
            let unwritable = |why: &str| {
                self.fault(format_args!("that value of {field} cannot be written: {why}"))
            };
            let (Some(slot), Some(Ok(place))) =
                (self.slots.get(field.as_str()), places.remove(field.as_str()))
            else {
                return Err(unwritable("it has no place"));
            };
            let old = text.get(place.span.clone()).ok_or_else(|| unwritable("it has no place"))?;
            edits.push((place.span, self.format.spell(after, slot.kind, old).map_err(unwritable)?));
        }
        // From the end, so that no edit moves the place of the next.
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        let mut text = text.to_owned();
        for (span, spelling) in edits {
            text.replace_range(span, &spelling);
        }
        Ok(text)
    }

    /// The file's text with the effect's changes, or why there is to be no write.
    fn edited(&self, locked: &Locked, effect: &Effect) -> Result<String, Observation> {
        let refused = |why: &str| Observation::NoEffect(self.fault(why));
        let (text, held) = self.read(&locked.path).map_err(Observation::NotSubmitted)?;
        if let Some(drift) = effect.drift_in(&held) {
            return Err(Observation::Drift(drift));
        } else if effect.changes.is_empty() {
            return Err(refused("a file takes changes, and no calls"));
        }
        let text = self.edit(&text, &effect.changes).map_err(Observation::NoEffect)?;
        // What is about to be written must read back as just this change.
        if self.values_in(&text) != Ok(held.with_changes(&effect.changes)) {
            return Err(refused("the new values would not read back as written"));
        }
        if text.len() > MAX_BYTES {
            return Err(refused("it would grow to over 16 MiB"));
        }
        Ok(text)
    }

    /// The file that is to replace it, complete and synced.
    fn draft(&self, path: &Path, text: &str, access: &Access) -> Result<Draft, Observation> {
        let unwritten = |error| self.untouched(during("its new copy cannot be written")(error));
        let draft = Draft::write(beside(path, ".pawl-new"), text).map_err(unwritten)?;
        access.give_to(&draft.file).map_err(|why| Observation::NoEffect(self.fault(why)))?;
        draft.file.sync_all().map_err(unwritten)?;
        Ok(draft)
    }

    fn untouched(&self, error: io::Error) -> Observation {
        Observation::NotSubmitted(self.fault(error))
    }

    fn write(&self, locked: &Locked, effect: &Effect) -> Result<(), Observation> {
        let version = Version::of(&locked.path).map_err(|error| self.untouched(error))?;
        let text = self.edited(locked, effect)?;
        let old = File::open(&locked.path).map_err(|error| self.untouched(error))?;
        let access = Access::of(&old).map_err(|why| Observation::NoEffect(self.fault(why)))?;
        let draft = self.draft(&locked.path, &text, &access)?;
        // A worker that dies between its mark and its rename needs a person, so all else is done by now.
        Mark::of(effect, locked).leave().map_err(|error| self.untouched(error))?;
        version.require_at(&locked.path).map_err(|error| self.untouched(error))?;
        draft
            .rename_to(&locked.path)
            .map_err(|error| self.untouched(during("it cannot be replaced")(error)))?;
        sync_folder_of(&locked.path).map_err(|error| Observation::Unknown(self.fault(error)))
    }

    fn look(&self, locked: &Locked, effect: &Effect) -> Result<Finding, String> {
        // The lost worker may have died between its rename and its sync.
        sync_folder_of(&locked.path).map_err(|error| self.fault(error))?;
        let (_, values) = self.read(&locked.path)?;
        let finding = effect.find_in(&values);
        if finding == Finding::Absent
            && let Some(mark) =
                Mark::of(effect, locked).find().map_err(|error| self.fault(error))?
        {
            return Err(self.fault(format_args!(
                "it holds the old value, but the attempt left its mark, so it may have landed and \
                 been undone; see {mark}"
            )));
        }
        Ok(finding)
    }
}

#[async_trait]
impl Executor for FileTarget {
    fn target(&self) -> Target {
        let places =
            BTreeMap::from_iter(self.slots.iter().map(|(field, slot)| (field, &slot.keys)));
        let settings = match Format::of_file(&self.name) == Some(self.format) {
            true => json!(places),
            false => json!([places, self.format.as_str()]),
        };
        Target::new(format!("file {}", self.name)).settings(&settings).local().fenced().together()
    }

    fn ready(&self) -> Result<(), Cause> {
        std::fs::metadata(&self.path).map(drop).map_err(|error| self.fault(error).into())
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        let locked = match Locked::take(self.path.clone()).await {
            Ok(locked) => locked,
            Err(error) => return self.untouched(error),
        };
        // The fence: whoever recovers has ended the claim first, and looks only under this lock.
        if !claim.is_live().await {
            return Observation::NotSubmitted("its claim was over before it could write".into());
        }
        // The thread owns the lock, so it is held to the end even if this call is dropped.
        let (this, effect) = (self.clone(), effect.clone());
        match spawn_blocking(move || this.write(&locked, &effect)).await {
            Ok(Ok(())) => Observation::Done(None),
            Ok(Err(observation)) => observation,
            Err(error) => Observation::Unknown(error.to_string()),
        }
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        let this = self.clone();
        Ok(Some(spawn_blocking(move || this.read(&this.path)).await??.1))
    }

    async fn gaps(&self) -> BTreeMap<String, String> {
        let this = self.clone();
        spawn_blocking(move || this.gaps_now()).await.ok().flatten().unwrap_or_default()
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        let locked = match Locked::take(self.path.clone()).await {
            Ok(locked) => locked,
            Err(error) => return Finding::Inconclusive(self.fault(error)),
        };
        let (this, effect) = (self.clone(), effect.clone());
        match spawn_blocking(move || this.look(&locked, &effect)).await {
            Ok(looked) => looked.unwrap_or_else(Finding::Inconclusive),
            Err(error) => Finding::Inconclusive(error.to_string()),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_edit_in_place_or_by_a_new_file_is_another_version() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.toml");
        std::fs::write(&path, "v = 1").unwrap();
        let first = Version::of(&path).unwrap();
        first.require_at(&path).unwrap();

        std::fs::write(&path, "v = 16").unwrap();
        assert!(first.require_at(&path).is_err());
        let second = Version::of(&path).unwrap();
        Draft::write(beside(&path, ".swap"), "v = 17").unwrap().rename_to(&path).unwrap();
        assert!(second.require_at(&path).is_err());
    }

    #[test]
    fn access_that_cannot_be_kept_fails_the_change_and_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let target = FileTarget::new(folder.path(), "a.toml").unwrap();
        let mut access = Access::of(&File::create(&target.path).unwrap()).unwrap();
        // No user may set this, root included.
        access.attributes.insert(b"system.posix_acl_access".into(), b"no list".into());

        let Err(Observation::NoEffect(why)) = target.draft(&target.path, "v = 7", &access) else {
            unreachable!("it was not refused")
        };
        assert!(why.contains("its attribute system.posix_acl_access cannot be kept: "), "{why}");
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    }
}
