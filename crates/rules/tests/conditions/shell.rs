//! `runs_only`, on generated lines, and in bash itself.

use std::{path::Path, process::Command};

use fastrand::Rng;
use serde_json::json;

use super::*;

const WHEN: &str =
    "runs_only(args.line, ['git status', 'git diff *', 'git log *', 'ls *', 'cat *', 'sort *'])";
const COMMANDS: [&str; 6] = ["git diff", "git log", "ls", "cat", "sort", "g'i't \"diff\""];
const WORDS: [&str; 8] =
    ["a.txt", "HEAD~1", "'b c'", "sub/", "\"; touch x\"", "'$(touch x)'", "é=1", "'>x'"];
const JOINTS: [&str; 5] = [" && ", " || ", "|", "; ", "\n"];
const OTHER_COMMANDS: [&str; 6] =
    ["touch x", "X=1 ls", "git status -s", "git -c a=b diff", "(ls)", "eval ls"];
const OTHER_WORDS: [&str; 18] = [
    ">x",
    "2>>x",
    "<(touch x)",
    "$(touch x)",
    "`touch x`",
    "\"$(touch x)\"",
    "${X:=1}",
    "--output=x",
    "'-ox'",
    "\"\"-ox",
    "../secret",
    "/etc/hostname",
    "~",
    "*",
    "{-ox,a.txt}",
    "\\-ox",
    "& touch x",
    "#'\ntouch x #'",
];

/// Each with whether it is made only of what the rule means to allow, and whether it is accepted.
fn lines() -> Vec<(String, bool, bool)> {
    let (rules, mut dice) = (compile(WHEN).unwrap(), Rng::with_seed(13));
    let line = |_| {
        let (mut line, mut is_plain) = (String::new(), true);
        for index in 0..dice.u8(1..4) {
            line += if index == 0 { "" } else { JOINTS[dice.usize(..JOINTS.len())] };
            for place in 0..dice.u8(1..4) {
                let is_other = dice.u8(..7) == 0;
                let parts: &[&str] = match (place, is_other) {
                    (0, false) => &COMMANDS,
                    (0, true) => &OTHER_COMMANDS,
                    (_, false) => &WORDS,
                    (_, true) => &OTHER_WORDS,
                };
                line += &format!(" {}", parts[dice.usize(..parts.len())]);
                is_plain &= !is_other;
            }
        }
        let is_accepted = answer(&assess(&rules, &json!({ "line": line }))).unwrap();
        (line, is_plain, is_accepted)
    };
    (0..600).map(line).collect()
}

#[test]
fn a_line_is_accepted_just_if_all_of_it_is_plain() {
    let lines = lines();
    assert!((150..450).contains(&lines.iter().filter(|(_, is_plain, _)| *is_plain).count()));
    for (line, is_plain, is_accepted) in lines {
        assert_eq!(is_accepted, is_plain, "{line}");
    }
}

/// What it prints, and bash's trace of each command that it starts.
fn bash(folder: &Path, line: &str) -> (String, Vec<String>) {
    let script = format!("PS4=$'\\1'; set -x\n{line}");
    let mut bash = Command::new("bash");
    bash.args(["-c", &script])
        .current_dir(folder)
        .env("HOME", folder)
        .env("GIT_OPTIONAL_LOCKS", "0");
    let output = bash.output().unwrap();
    let trace =
        String::from_utf8_lossy(&output.stderr).split('\u{1}').skip(1).map(Into::into).collect();
    (String::from_utf8_lossy(&output.stdout).into(), trace)
}

#[test]
#[ignore = "it needs bash and git; cargo xtask e2e rules runs it"]
fn what_is_accepted_writes_nothing_and_starts_nothing_else() {
    let outside = tempfile::tempdir().unwrap();
    let commit = "git add . && git -c user.name=T -c user.email=t@example.com commit -qm.";
    bash(
        outside.path(),
        &format!(
            "echo hidden > secret; mkdir -p work/sub; cd work; git init -q; echo 1 > a.txt; touch -t 202001010000 a.txt; {commit}; echo 2 > 'b c'; touch -t 202001010000 'b c'; {commit}"
        ),
    );
    let work = outside.path().join("work");
    let state = || bash(outside.path(), "find . -type f | sort | xargs -d '\\n' cksum").0;
    let before = state();
    for (line, ..) in lines().into_iter().filter(|(.., is_accepted)| *is_accepted) {
        let (printed, started) = bash(&work, &line);
        let is_allowed = |it: &String| {
            ["git diff", "git log", "ls", "cat", "sort"].iter().any(|name| it.starts_with(name))
        };
        assert!(
            !started.is_empty() && started.iter().all(is_allowed) && !printed.contains("hidden"),
            "{line}: {started:?}"
        );
    }
    assert_eq!(state(), before);
    bash(&work, "git diff --output=x");
    assert_ne!(state(), before, "the check sees no write");
}
