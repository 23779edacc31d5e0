//! A power cut at each sync of a change's life, on SQLite and with a file as the target.
//!
//! A killed process leaves the page cache behind, so only this notices a missing sync. The commands
//! run once, under `shim.c`. Then each disk that a cut could have left is rebuilt, and recovered.

mod disk;
mod recorder;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::Path,
    thread,
    time::Duration,
};

use disk::{Bytes, Image, Synced};
use pawl_store::SqliteStore;
use recorder::{Moment, Recorder, paths_in};

use super::*;

// In folders of their own, or a sync of one's folder would hide a missing sync of the other's.
const STORE: &str = "store/pawl.db";
const TARGET: &str = "target/release.toml";
const LEASE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    /// The target holds neither its old text nor its new.
    HalfWritten,
    /// The store does not open, or its receipts do not verify.
    Damaged,
    /// The store is behind what a command had printed.
    AnswerLost,
    /// The effect had left, and the store holds no claim.
    Unclaimed,
    /// The change is `done`, and not in the target.
    DoneButAbsent,
    /// Recovery wrote an effect that had left already, even if the cut or a person undid it.
    WrittenTwice,
}

/// What `pawl` makes of one disk.
struct Recovery {
    /// The request as the cut left it, or null.
    found: Value,
    /// The same after `pawl run`.
    settled: Value,
    is_sound: bool,
    wrote: bool,
    target: Bytes,
}

struct Trial {
    site: Site,
    moments: Vec<Moment>,
    old: Bytes,
    new: Bytes,
    recoveries: BTreeMap<Image, Recovery>,
}

impl Trial {
    fn record() -> Self {
        let site = Site::new("");
        for folder in ["store", "target"] {
            fs::create_dir(site.path(folder)).unwrap();
        }
        fs::rename(site.path("release.toml"), site.path(TARGET)).unwrap();
        site.edit(|policy| {
            let policy = policy.replace("\"pawl.db\"", &format!("{STORE:?}"));
            let policy = policy.replace("\"release.toml\"", &format!("{TARGET:?}"));
            format!("lease = \"{LEASE:?}\"\n{policy}")
        });

        let mut recorder = Recorder::new(site.path(""));
        let request = recorder.run(site.command(&[
            "propose",
            "release",
            "max_parallel",
            "3",
            "--why",
            "Busy.",
        ]));
        // The last to close a store syncs it all, which would hide a commit that was not synced.
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let bystander = runtime.block_on(SqliteStore::open(site.path(STORE))).unwrap();
        let approve = ["approve", text(&request["id"]), "--digest", text(&request["digest"])];
        assert_eq!(recorder.run(site.command(&approve))["status"], "done");
        drop(bystander);
        // So that every claim on every disk has lapsed.
        thread::sleep(LEASE);

        let moments = recorder.moments;
        let old = moments[0].live.read(TARGET).unwrap().clone();
        let new = moments.last().unwrap().live.read(TARGET).unwrap().clone();
        assert_ne!(old, new);
        Self { site, moments, old, new, recoveries: BTreeMap::new() }
    }

    /// Describes the first cut that does a harm of interest, on a disk that ignores some syncs.
    fn find(
        &mut self,
        is_ignored: impl Fn(&Synced) -> bool,
        is_of_interest: impl Fn(Harm) -> bool,
    ) -> Option<String> {
        let mut durable = self.moments[0].live.clone();
        let mut cuts = Vec::new();
        for (index, Moment { live, sync, .. }) in self.moments.iter().enumerate() {
            cuts.extend(durable.after_cut(live).into_iter().map(|image| (index, image)));
            if let Some(sync) = sync.as_ref().filter(|sync| !is_ignored(sync)) {
                durable.sync(sync, live);
            }
        }
        // The latest first, since they have the most to lose.
        cuts.into_iter().rev().find_map(|(index, image)| {
            let harm = self.harms(index, &image).into_iter().find(|harm| is_of_interest(*harm))?;
            let files = image
                .iter()
                .filter(|(path, _)| path.starts_with("store") || path.starts_with("target"));
            let sizes = Vec::from_iter(files.map(|(path, bytes)| (path, bytes.len())));
            let sync = &self.moments[index].sync;
            Some(format!("{harm:?} at moment {index}, before {sync:?}, with {sizes:?}"))
        })
    }

    fn harms(&mut self, moment: usize, image: &Image) -> Vec<Harm> {
        let target = image.get(Path::new(TARGET));
        if target != Some(&self.old) && target != Some(&self.new) {
            return vec![Harm::HalfWritten];
        }
        let Moment { live, answers, .. } = &self.moments[moment];
        let mut reverted = image.clone();
        reverted.insert(TARGET.into(), self.old.clone());
        for image in [image, &reverted] {
            self.recoveries.entry(image.clone()).or_insert_with(|| recover(&self.site, image));
        }
        let Recovery { found, settled, is_sound, wrote, target: recovered } =
            &self.recoveries[image];
        let had_left = live.read(TARGET) == Some(&self.new);
        let is_kept = |answer: &Value| {
            found["id"] == answer["id"] && (answer["status"] != "done" || found["status"] == "done")
        };
        let is_absent =
            |request: &Value, target| request["status"] == "done" && target != Some(&self.new);
        [
            (Harm::Damaged, !*is_sound),
            (Harm::AnswerLost, !answers.iter().all(is_kept)),
            (Harm::Unclaimed, had_left && found["attempts"].as_u64().unwrap_or(0) == 0),
            (Harm::DoneButAbsent, is_absent(found, target) || is_absent(settled, Some(recovered))),
            (Harm::WrittenTwice, had_left && (*wrote || self.recoveries[&reverted].wrote)),
        ]
        .into_iter()
        .filter_map(|(harm, is_done)| is_done.then_some(harm))
        .collect()
    }
}

/// Rebuilds the disk where the site has always been, since a copy need not count as the same site.
fn recover(site: &Site, image: &Image) -> Recovery {
    for path in paths_in(&site.path("")) {
        let place = site.path("").join(&path);
        if place.is_file() && !image.contains_key(&path) {
            fs::remove_file(place).unwrap();
        }
    }
    for (path, bytes) in image {
        fs::write(site.path("").join(path), bytes).unwrap();
    }
    // A write replaces the file, and while this one is open no other can take its number.
    let before = File::open(site.path(TARGET)).unwrap();

    let listed = site.pawl(&["list"]);
    let found = listed[0].clone();
    let mut settled = found.clone();
    if found["status"] == "approved" || found["status"] == "unknown" {
        site::eventually(|| {
            site.pawl(&["run"]);
            settled = site.show(&found);
            settled["status"] != "approved"
        });
    }
    let verifies = || site.command(&["verify"]).output().unwrap().status.success();
    Recovery {
        is_sound: listed.is_array() && (found.is_null() || verifies()),
        wrote: before.metadata().unwrap().ino() != site.path(TARGET).metadata().unwrap().ino(),
        target: fs::read(site.path(TARGET)).unwrap().into(),
        found,
        settled,
    }
}

#[test]
fn no_power_cut_does_harm_unless_a_sync_is_taken_away() {
    let mut trial = Trial::record();
    assert_eq!(trial.find(|_| false, |_| true), None);

    type Plant = fn(&Synced) -> bool;
    let wal: Plant =
        |sync| matches!(sync, Synced::File(_, path) if *path == format!("{STORE}-wal"));
    let database: Plant = |sync| matches!(sync, Synced::File(_, path) if path == STORE);
    let store_folder: Plant = |sync| matches!(sync, Synced::Folder(path) if path == "store");
    let new_file: Plant =
        |sync| matches!(sync, Synced::File(_, path) if path.starts_with("target"));
    let target_folder: Plant = |sync| matches!(sync, Synced::Folder(path) if path == "target");
    for (name, plant, harm) in [
        ("the WAL", wal, Harm::AnswerLost),
        ("the WAL", wal, Harm::Unclaimed),
        ("the database", database, Harm::Damaged),
        ("the store's folder", store_folder, Harm::AnswerLost),
        ("the new file", new_file, Harm::HalfWritten),
        ("the target's folder", target_folder, Harm::DoneButAbsent),
        ("the target's folder", target_folder, Harm::WrittenTwice),
    ] {
        let caught = trial.find(plant, |found| found == harm);
        assert!(caught.is_some(), "with no sync of {name}, no cut ends in {harm:?}");
        println!("with no sync of {name}: {}", caught.unwrap());
    }
    println!("{} moments, {} disks", trial.moments.len(), trial.recoveries.len());
}
