//! What a disk may hold after a power cut, given what was written and what was synced.
//!
//! Syncing a file keeps its bytes, and syncing a folder keeps its names. Anything else may be kept
//! or lost, each name and each file by itself, and a file may be kept in part. A new folder counts
//! as kept at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

pub type Inode = u64;
pub type Bytes = Arc<[u8]>;
/// Files by their paths within the site.
pub type Image = BTreeMap<PathBuf, Bytes>;

#[derive(Clone, Default)]
pub struct Tree {
    pub names: BTreeMap<PathBuf, Inode>,
    pub contents: BTreeMap<Inode, Bytes>,
}

#[derive(Debug)]
pub enum Synced {
    /// A file, and its path at the time.
    File(Inode, PathBuf),
    Folder(PathBuf),
}

/// One way in which what programs see is ahead of what is synced.
enum Unsynced<'a> {
    Name(&'a Path),
    Content(Inode),
}

impl Tree {
    pub fn read(&self, path: impl AsRef<Path>) -> Option<&Bytes> {
        self.contents.get(self.names.get(path.as_ref())?)
    }

    /// Takes from `live` what this sync makes durable.
    pub fn sync(&mut self, synced: &Synced, live: &Self) {
        match synced {
            Synced::File(inode, _) => self.keep(&Unsynced::Content(*inode), live),
            Synced::Folder(folder) => {
                let is_inside = |path: &Path| path.parent() == Some(folder);
                self.names.retain(|path, _| !is_inside(path));
                let inside = live.names.iter().filter(|(path, _)| is_inside(path));
                self.names.extend(inside.map(|(path, inode)| (path.clone(), *inode)));
            }
        }
    }

    /// Disks that a cut could leave, if this is what is synced: with none or all of the rest, with
    /// each part of it alone, with all but each part, and with each file half written.
    pub fn after_cut(&self, live: &Self) -> BTreeSet<Image> {
        let unsynced = self.behind(live);
        let with = |is_kept: &dyn Fn(usize) -> bool| {
            let mut tree = self.clone();
            let kept = unsynced.iter().enumerate().filter(|(index, _)| is_kept(*index));
            kept.for_each(|(_, part)| tree.keep(part, live));
            tree
        };
        let mut trees = vec![with(&|_| false), with(&|_| true)];
        for (index, part) in unsynced.iter().enumerate() {
            trees.extend([with(&|other| other == index), with(&|other| other != index)]);
            if let Unsynced::Content(inode) = part {
                let mut tree = with(&|_| true);
                tree.contents.insert(*inode, torn(&self.bytes(*inode), &live.bytes(*inode)));
                trees.push(tree);
            }
        }
        trees.iter().map(Self::image).collect()
    }

    fn behind<'a>(&'a self, live: &'a Self) -> Vec<Unsynced<'a>> {
        let paths = BTreeSet::from_iter(self.names.keys().chain(live.names.keys()));
        let names = paths.into_iter().filter(|path| self.names.get(*path) != live.names.get(*path));
        let inodes = BTreeSet::from_iter(self.names.values().chain(live.names.values()).copied());
        let contents = inodes.into_iter().filter(|inode| self.bytes(*inode) != live.bytes(*inode));
        names.map(|path| Unsynced::Name(path)).chain(contents.map(Unsynced::Content)).collect()
    }

    fn keep(&mut self, part: &Unsynced, live: &Self) {
        match *part {
            Unsynced::Name(path) => {
                self.names.remove(path);
                self.names.extend(live.names.get(path).map(|inode| (path.to_owned(), *inode)));
            }
            Unsynced::Content(inode) => drop(self.contents.insert(inode, live.bytes(inode))),
        }
    }

    /// A file that was never synced is empty.
    fn bytes(&self, inode: Inode) -> Bytes {
        self.contents.get(&inode).cloned().unwrap_or_default()
    }

    fn image(&self) -> Image {
        self.names.iter().map(|(path, inode)| (path.clone(), self.bytes(*inode))).collect()
    }
}

/// The new bytes up to the middle of what changed, and the old ones from there on.
fn torn(old: &[u8], new: &[u8]) -> Bytes {
    let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let middle = same.midpoint(new.len());
    [&new[..middle], old.get(middle..).unwrap_or_default()].concat().into()
}
