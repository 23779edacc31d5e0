//! The mark that an attempt leaves before it replaces the file.
//!
//! The lock shows that a lost attempt can no longer land, but not that it never did: someone may have
//! put the old value back. So the old value is proof only if the attempt left no mark.
//!
//! A scenario has one unfinished effect at a time, and so one mark, which its next attempt replaces.
//! Nothing removes it, since a worker may die before it has reported even a success.

use std::{
    fs::Permissions,
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use pawl_control::Digest;
use pawl_gate::Effect;
use serde_json::{Value, json};

use super::disk::{self, Draft, Locked, beside, during, sync_folder_of};

/// What file systems allow, in bytes.
const MAX_NAME: usize = 255;

pub(super) struct Mark {
    content: Value,
    /// Beside the file itself.
    own: Place,
    /// Beside the name that leads to the file, if that is a link: an editor may replace the link.
    by_link: Option<Place>,
}

struct Place {
    mark: PathBuf,
    draft: PathBuf,
}

impl Mark {
    pub(super) fn of(effect: &Effect, locked: &Locked) -> Self {
        let scenario = effect.id.subject().name();
        Self {
            content: json!({ "attempt": effect.attempt, "effect_id": effect.id }),
            own: Place::beside(&locked.path, scenario),
            by_link: locked.link.as_ref().map(|link| Place::beside(link, scenario)),
        }
    }

    /// Returns once the mark would survive a loss of power.
    pub(super) fn leave(&self) -> io::Result<()> {
        let text = format!("{}\n", self.content);
        let leave = || {
            // Both are written before either is in place, to keep the time in doubt short.
            let mut drafts = vec![(self.own.write(&text)?, &self.own.mark)];
            if let Some(place) = &self.by_link {
                match place.write(&text) {
                    Ok(draft) => drafts.push((draft, &place.mark)),
                    // Only the folder of the file itself has to be writable.
                    Err(error) if is_closed(&error) => {}
                    Err(error) => return Err(error),
                }
            }
            drafts.into_iter().try_for_each(|(draft, mark)| {
                draft.rename_to(mark)?;
                sync_folder_of(mark)
            })
        };
        leave().map_err(during("its mark cannot be written"))
    }

    /// The mark's name, if this very attempt left it.
    pub(super) fn find(&self) -> io::Result<Option<String>> {
        for Place { mark, .. } in [&self.own].into_iter().chain(&self.by_link) {
            let name = mark.file_name().unwrap_or_default().display().to_string();
            let held = disk::read(mark).and_then(|text| Ok(serde_json::from_str::<Value>(&text)?));
            match held {
                Ok(held) if held == self.content => return Ok(Some(name)),
                Ok(held) if held["effect_id"].is_string() && held["attempt"].is_u64() => {}
                Ok(_) => return Err(io::Error::other(format!("{name} is not a mark"))),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(during(&format!("{name} cannot be read"))(error)),
            }
        }
        Ok(None)
    }
}

impl Place {
    fn beside(file: &Path, scenario: &str) -> Self {
        let mut mark = beside(file, &format!(".{scenario}.pawl-mark"));
        let name = mark.file_name().unwrap_or_default();
        if name.len() > MAX_NAME {
            let digest = Digest::of_json(&json!(name.as_encoded_bytes())).to_string();
            mark.set_file_name(format!(".{}.pawl-mark", digest.replace(':', "-")));
        }
        Self { mark, draft: beside(file, ".pawl-tmp") }
    }

    /// A new file each time, since the old mark may be another user's.
    fn write(&self, text: &str) -> io::Result<Draft> {
        let draft = Draft::write(self.draft.clone(), text)?;
        // Whoever recovers may be another user too. Some file systems have no modes to set.
        drop(draft.file.set_permissions(Permissions::from_mode(0o644)));
        draft.file.sync_all()?;
        Ok(draft)
    }
}

fn is_closed(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}
