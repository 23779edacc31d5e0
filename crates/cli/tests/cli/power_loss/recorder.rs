//! Looking at a site's files at each sync of the commands that run in it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{ErrorKind, Read, Seek, Write},
    os::unix::{fs::MetadataExt, net::UnixListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

use super::disk::{Inode, Synced, Tree};

/// A point at which the power may go.
pub struct Moment {
    /// The files as programs see them.
    pub live: Tree,
    /// The sync that is about to begin, if any.
    pub sync: Option<Synced>,
    /// What the commands that have ended printed.
    pub answers: Vec<Value>,
}

pub struct Recorder {
    root: PathBuf,
    tools: TempDir,
    listener: UnixListener,
    /// Every file ever seen stays open, so that no two share a number.
    files: BTreeMap<Inode, File>,
    answers: Vec<Value>,
    /// The first is the site as it was found.
    pub moments: Vec<Moment>,
}

impl Recorder {
    pub fn new(root: PathBuf) -> Self {
        let tools = tempfile::tempdir().unwrap();
        fs::write(tools.path().join("shim.c"), include_str!("shim.c")).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", "shim.so", "shim.c"]).current_dir(&tools);
        assert!(compiler.status().unwrap().success());
        let listener = UnixListener::bind(tools.path().join("socket")).unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut recorder = Self {
            root,
            tools,
            listener,
            files: BTreeMap::new(),
            answers: Vec::new(),
            moments: Vec::new(),
        };
        recorder.note(None);
        recorder
    }

    /// Runs a command that must succeed, and gives the JSON that it printed.
    pub fn run(&mut self, mut command: Command) -> Value {
        let printed = self.tools.path().join("printed");
        command.env("LD_PRELOAD", self.tools.path().join("shim.so"));
        command.env("POWER_LOSS_SOCKET", self.tools.path().join("socket"));
        command.stdout(File::create(&printed).unwrap()).stderr(Stdio::inherit());
        let mut child = command.spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            match self.listener.accept() {
                Ok((mut shim, _)) => {
                    let mut inode = [0; 8];
                    shim.read_exact(&mut inode).unwrap();
                    self.note(Some(Inode::from_ne_bytes(inode)));
                    shim.write_all(b"!").unwrap();
                }
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::WouldBlock);
                    thread::sleep(Duration::from_millis(1));
                }
            }
        }
        let printed = fs::read_to_string(printed).unwrap();
        assert!(child.wait().unwrap().success(), "{command:?}: {printed}");
        let answer: Value = serde_json::from_str(&printed).unwrap();
        self.answers.push(answer.clone());
        self.note(None);
        answer
    }

    fn note(&mut self, syncing: Option<Inode>) {
        let mut live = Tree::default();
        let mut sync = None;
        for path in paths_in(&self.root) {
            let Ok(found) = fs::metadata(self.root.join(&path)) else { continue };
            let inode = found.ino();
            if syncing == Some(inode) {
                let path = path.clone();
                sync = Some(if found.is_dir() {
                    Synced::Folder(path)
                } else {
                    Synced::File(inode, path)
                });
            }
            // SQLite's index of its WAL is shared memory, which the first to open it rebuilds.
            if found.is_file() && !path.to_string_lossy().ends_with("-shm") {
                let open = || File::open(self.root.join(&path)).unwrap();
                self.files.entry(inode).or_insert_with(open);
                live.names.insert(path, inode);
            }
        }
        for (inode, file) in &mut self.files {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            live.contents.insert(*inode, bytes.into());
        }
        self.moments.push(Moment { live, sync, answers: self.answers.clone() });
    }
}

/// Every file and folder, relative to `root`. The empty path is `root` itself.
pub fn paths_in(root: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        let entries = fs::read_dir(root.join(&path)).into_iter().flatten();
        paths.extend(entries.map(|entry| path.join(entry.unwrap().file_name())));
        next += 1;
    }
    paths
}
