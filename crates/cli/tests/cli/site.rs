//! A folder with a policy file, and a home of its own.

use std::{fs, io::Write, path::PathBuf, time::Duration};

use tempfile::TempDir;

use super::*;

pub struct Site {
    folder: TempDir,
    pub env: Vec<(&'static str, String)>,
}

/// How a command ended, and all that it printed.
pub struct Ran {
    pub code: Option<i32>,
    pub text: String,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, got {value}"))
}

/// A script whose grandchild holds a pipe open for as long as it lives.
pub const LINGERER: &str = "mkfifo pipe; (echo yes > started; exec sleep 600) <> pipe & wait";

/// Waits for something that is bound to come, however busy the machine.
pub fn eventually(mut holds: impl FnMut() -> bool) {
    assert!((0..3_000).any(|_| holds() || {
        std::thread::sleep(Duration::from_millis(20));
        false
    }));
}

impl Site {
    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    /// As `pawl init` writes it, for the approver `lead`, with `more` added to the policy file.
    pub fn new(more: &str) -> Self {
        let site = Self::empty();
        site.expect(0, &["init", "--name", "lead"]);
        site.edit(|policy| policy + more);
        site
    }

    /// With another target for `release`, and a short lease.
    pub fn with_target(target: &str) -> Self {
        let site = Self::new("");
        site.edit(|policy| {
            format!("lease = \"500ms\"\n{}", policy.replace("file = \"release.toml\"", target))
        });
        site
    }

    /// Adds the approver `oncall`, whose key is `oncall/approver.key`, and makes high risk take two.
    pub fn with_two_approvers(self) -> Self {
        self.expect(0, &["--config", "oncall/pawl.toml", "init", "--name", "oncall"]);
        let approver = "[approvers]\noncall = { key_file = \"oncall/approver.key.pub\" }";
        self.edit(|policy| policy.replace("[approvers]", approver).replace("high = 1", "high = 2"));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Any program, with `pawl` on its path.
    pub fn program(&self, program: &str) -> Command {
        let installed = std::env::var("PAWL_UNDER_TEST");
        let pawl = PathBuf::from(installed.as_deref().unwrap_or(env!("CARGO_BIN_EXE_pawl")));
        let path =
            format!("{}:{}", pawl.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .env("HOME", self.folder.path())
            .env("PATH", path);
        command
            .env_remove("SSH_AUTH_SOCK")
            .env_remove("NO_COLOR")
            .env_remove("XDG_STATE_HOME")
            .envs(self.env.iter().cloned());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program("pawl");
        command.arg("--json").args(arguments);
        command
    }

    /// The one JSON value that it prints, however it ends.
    pub fn pawl(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(&self.command(arguments).output().unwrap().stdout).unwrap()
    }

    #[track_caller]
    pub fn expect(&self, code: i32, arguments: &[&str]) -> Value {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments:?}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Without `--json`, and with `input` as its answers.
    pub fn plain(&self, arguments: &[&str], input: &str) -> Ran {
        Ran::of(self.program("pawl").args(arguments), input)
    }

    pub fn sh(&self, script: &str) -> Ran {
        Ran::of(self.program("sh").args(["-ec", script]), "")
    }

    #[track_caller]
    pub fn propose(&self, max_parallel: &str) -> Value {
        self.expect(
            0,
            &["propose", "release", "max_parallel", max_parallel, "--why", "The queue is long."],
        )
    }

    #[track_caller]
    pub fn approve_expecting(&self, code: i32, request: &Value, more: &[&str]) -> Value {
        self.expect(
            code,
            &[&["approve", text(&request["id"]), "--digest", text(&request["digest"])], more]
                .concat(),
        )
    }

    pub fn show(&self, request: &Value) -> Value {
        self.expect(0, &["show", text(&request["id"])])
    }

    /// Runs `end` once the [`LINGERER`] has started, and returns when that is gone.
    pub fn lingerer_ends_after(&self, end: impl FnOnce()) {
        eventually(|| !self.read("started").is_empty());
        end();
        self.sh("exec 3<> pipe 4< pipe 3>&-; cat <&4").says(0, &[]);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn edit(&self, edit: impl FnOnce(String) -> String) {
        self.write("pawl.toml", &edit(self.read("pawl.toml")));
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(child.stdin.take().unwrap().write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }

    #[track_caller]
    pub fn says(&self, code: i32, phrases: &[&str]) {
        assert!(
            self.code == Some(code) && phrases.iter().all(|it| self.text.contains(it)),
            "{:?}: {}",
            self.code,
            self.text
        );
    }
}
