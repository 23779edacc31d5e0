//! Races between real processes.

use std::{
    env, fs,
    io::{self, BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

const READY: &str = "racer is ready";

/// Runs the calling test again in eight child processes, which all start `work` at one moment, and
/// gives what each returned. In a child it gives `None`, since only the parent judges.
pub async fn in_eight_processes(
    folder: &Path,
    work: impl AsyncFnOnce(&Path, usize) -> String,
) -> Option<Vec<String>> {
    if let (Ok(racer), Some(folder)) = (env::var("PAWL_RACER"), env::var_os("PAWL_RACE_FOLDER")) {
        println!("{READY}");
        io::read_to_string(io::stdin()).unwrap();
        let folder = Path::new(&folder);
        fs::write(folder.join(&racer), work(folder, racer.parse().unwrap()).await).unwrap();
        return None;
    }
    let start = |racer: usize| {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env("PAWL_RACER", racer.to_string())
            .env("PAWL_RACE_FOLDER", folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(READY)));
        child
    };
    let mut children = Vec::from_iter((0..8).map(start));
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    for child in children {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    Some((0..8).map(|racer| fs::read_to_string(folder.join(racer.to_string())).unwrap()).collect())
}
