//! Running another program: no shell, little environment, bounded time and output.

use std::{
    env, fmt, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use pawl_control::{Cause, Digest};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, Command},
    time::timeout,
};

use crate::{
    InvalidTarget,
    secrets::{Secrets, masked},
    wire::{DEFAULT_TIMEOUT, MAX_OUTPUT, secret},
};

/// What every program inherits.
const INHERITED: [&str; 3] = ["PATH", "HOME", "LANG"];
/// How long output is still read after the exit: a daemon that it started may hold the pipes for good.
const LINGER: Duration = Duration::from_millis(200);
/// At least this many bytes are kept of the end of error output.
const MAX_TAIL: usize = 64 << 10;
/// The gate keeps the first 240 characters of why an outcome is unknown, and 500 of other texts.
const MAX_STORY: usize = 240;
#[cfg(any(feature = "mcp", test))]
const LAST_WORDS: usize = 360;

/// A list of arguments, run in a folder and a process group of its own, with only `PATH`, `HOME`,
/// `LANG` and the variables that you name.
///
/// Approvers see the arguments, with whatever is recognised as a secret masked. Pass secrets through
/// [`env`](Self::env), which needs no recognising.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Program {
    pub(crate) arguments: Vec<String>,
    pub(crate) env: Vec<String>,
    pub(crate) timeout: Duration,
    folder: PathBuf,
    /// The first argument, masked.
    name: String,
}

pub(crate) enum Ended {
    /// So it did nothing.
    NeverStarted(String),
    /// It timed out, or was lost track of.
    Lost(String),
    Exited {
        status: ExitStatus,
        stdout: Vec<u8>,
        story: String,
    },
}

/// The leaders of the process groups that this process has running.
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn running() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn kill(leader: Pid) {
    // It fails only if the group is gone already.
    let _ = kill_process_group(leader, Signal::KILL);
}

/// Ends a process group when dropped, so that a dropped call leaves nothing running.
pub(crate) struct Group(Option<Pid>);

impl Group {
    pub(crate) fn of(child: &tokio::process::Child) -> Self {
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        running().extend(leader);
        Self(leader)
    }

    /// Asks each of its processes to end.
    #[cfg(feature = "mcp")]
    pub(crate) fn terminate(&self) {
        // It fails only if the group is gone already.
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::TERM));
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn has_processes(&self) -> bool {
        self.0.is_some_and(|leader| rustix::process::test_kill_process_group(leader).is_ok())
    }

    /// Gives the group up, and leaves it running.
    fn release(&mut self) -> Option<Pid> {
        self.0.take().inspect(|leader| running().retain(|other| other != leader))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.release().into_iter().for_each(kill);
    }
}

impl Program {
    /// The first argument is looked up on `PATH`, or in `folder` if it has a slash. The timeout is 30 s.
    pub fn new(
        folder: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, InvalidTarget> {
        let arguments = Vec::from_iter(arguments.into_iter().map(Into::into));
        if arguments.first().is_none_or(String::is_empty)
            || arguments.iter().any(|it| it.contains('\0'))
        {
            return Err(InvalidTarget(
                "a command is a program and its arguments, with no NUL".into(),
            ));
        }
        let folder = std::path::absolute(folder.into().join("."))
            .map_err(|error| InvalidTarget(error.to_string()))?;
        let name = masked(&arguments[..1]);
        Ok(Self { arguments, env: Vec::new(), timeout: DEFAULT_TIMEOUT, folder, name })
    }

    /// Also passes these environment variables on. They must be set. Each value that could be a
    /// secret is blanked in whatever is kept of the program's error output.
    pub fn env(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { env: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// After this its whole process group is killed.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// A digest of how it is run, wherever that is.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Digest {
        Digest::of_json(&json!([self.arguments, self.env, self.timeout]))
    }

    /// Runs it with `input` on standard input, for a job such as a notification: its output is
    /// discarded, and it is left to finish if this process ends first.
    #[doc(hidden)]
    pub async fn tell(&self, input: &[u8]) -> Result<(), Cause> {
        let name = self.name();
        let mut child = self.command()?.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let run = async {
            feed(child.stdin.take(), input).await;
            child.wait().await
        };
        match timeout(self.timeout, run).await {
            Ok(status) => status.map(|it| {
                it.success().then_some(()).ok_or(format!("{name} ended with {it}").into())
            })?,
            Err(_) => {
                drop(Group::of(&child));
                Err(format!("{name} was killed after {:?}, its timeout", self.timeout).into())
            }
        }
    }

    /// Kills every command and upstream that this process has running, with their process groups.
    /// Call it just before exiting, since neither a signal nor `process::exit` runs destructors.
    #[doc(hidden)]
    pub fn kill_all() {
        running().drain(..).for_each(kill);
    }

    /// Its standard output, if it exits with 0.
    pub(crate) async fn output(&self) -> Result<Vec<u8>, Cause> {
        match self.run(b"").await {
            Ended::Exited { status, stdout, .. } if status.success() => Ok(stdout),
            Ended::Exited { story, .. } | Ended::NeverStarted(story) | Ended::Lost(story) => {
                Err(story.into())
            }
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    fn path(&self) -> PathBuf {
        let first = self.arguments.first().map_or("", String::as_str);
        if first.contains('/') { self.folder.join(first) } else { first.into() }
    }

    /// Whether its secrets are set, and it is there if it is named by a path.
    pub(crate) fn ready(&self) -> Result<(), String> {
        let path = self.path();
        if path.is_absolute() && !path.is_file() {
            return Err(format!("there is no program {}", self.name()));
        }
        self.env.iter().try_for_each(|name| secret(name).map(drop))
    }

    pub(crate) fn command(&self) -> Result<Command, String> {
        self.ready()?;
        let passed = INHERITED.into_iter().chain(self.env.iter().map(String::as_str));
        let mut command = std::process::Command::new(self.path());
        command.args(self.arguments.iter().skip(1)).current_dir(&self.folder).process_group(0);
        command.env_clear().envs(passed.filter_map(|name| Some((name, env::var_os(name)?))));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command.into())
    }

    /// The system says "No such file" of a missing folder, program and interpreter alike.
    fn why_not_started(&self, error: &io::Error) -> String {
        match error.kind() {
            io::ErrorKind::NotFound if !self.folder.is_dir() => "its folder is gone".into(),
            io::ErrorKind::NotFound if self.path().is_absolute() => {
                "the interpreter that it names is missing".into()
            }
            io::ErrorKind::NotFound => "it is not on PATH, or its interpreter is missing".into(),
            _ => error.to_string(),
        }
    }

    pub(crate) async fn run(&self, input: &[u8]) -> Ended {
        let name = self.name();
        let mut child = match self
            .command()
            .and_then(|mut command| command.spawn().map_err(|error| self.why_not_started(&error)))
        {
            Ok(child) => child,
            Err(why) => return Ended::NeverStarted(format!("{name} could not be started: {why}")),
        };
        let mut group = Group::of(&child);
        let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let exit = {
            let mut pipes = std::pin::pin!(async {
                tokio::join!(
                    feed(stdin, input),
                    capture(out, &mut stdout),
                    capture_tail(err, &mut stderr)
                )
            });
            let exit = async {
                tokio::select! {
                    status = child.wait() => (status, false),
                    _ = &mut pipes => (child.wait().await, true),
                }
            };
            let exit = timeout(self.timeout, exit).await;
            if let Ok((Ok(_), drained)) = exit {
                group.release();
                if !drained {
                    drop(timeout(LINGER, pipes).await);
                }
            }
            exit
        };
        match exit {
            Ok((Ok(status), _)) => Ended::Exited {
                status,
                stdout,
                story: self.story(format_args!("ended with {status}"), &stderr),
            },
            Ok((Err(error), _)) => Ended::Lost(format!("{name} could not be waited for: {error}")),
            Err(_) => {
                drop(group);
                drop(timeout(LINGER, child.wait()).await);
                let limit = self.timeout;
                Ended::Lost(
                    self.story(format_args!("was killed after {limit:?}, its timeout"), &stderr),
                )
            }
        }
    }

    /// The end of `stderr` after a colon, or nothing if it is empty.
    #[cfg(any(feature = "mcp", test))]
    pub(crate) fn last_words(&self, stderr: &[u8]) -> String {
        self.last_words_within(stderr, LAST_WORDS)
    }

    /// Secrets are blanked before it is cut, so no part of one is left.
    fn last_words_within(&self, stderr: &[u8], room: usize) -> String {
        let text = String::from_utf8_lossy(stderr);
        let may_be_cut = stderr.len() >= MAX_TAIL;
        let text = if may_be_cut { self.secrets().blank_tail(&text) } else { self.blank(&text) };
        match text.trim() {
            "" => String::new(),
            text => format!(": {}", ending(text, room.saturating_sub(": ".len()))),
        }
    }

    /// What became of it, and as much of its error output as the gate will keep.
    fn story(&self, what: fmt::Arguments<'_>, stderr: &[u8]) -> String {
        let told = format!("{} {what}", ending(self.name(), MAX_STORY / 4));
        let room = MAX_STORY.saturating_sub(told.chars().count());
        told + &self.last_words_within(stderr, room)
    }

    /// Its arguments as approvers, notices and exports show them: with secrets masked.
    pub(crate) fn description(&self) -> String {
        masked(&self.arguments)
    }

    /// `text`, with `***` for each secret in its arguments or in the variables that it is passed.
    pub(crate) fn blank(&self, text: &str) -> String {
        self.secrets().blank(text)
    }

    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_arguments(&self.arguments);
        for name in &self.env {
            if let Ok(value) = secret(name) {
                secrets.add_named(name, &value);
            }
        }
        secrets
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("arguments", &self.description())
            .field("env", &self.env)
            .field("timeout", &self.timeout)
            .field("folder", &self.folder)
            .finish()
    }
}

/// The end of `text`, in at most `room` characters. A last line that is too long loses its middle,
/// since it begins with the kind of error.
fn ending(text: &str, room: usize) -> String {
    let last = |count: usize| {
        let start = text.char_indices().rev().take(count).last().map_or(text.len(), |(at, _)| at);
        &text[start..]
    };
    let line = text.lines().last().unwrap_or_default();
    if last(room).len() == text.len() {
        text.into()
    } else if line.chars().count() < room {
        format!("…{}", last(room - 1))
    } else {
        let head = room / 2;
        format!("{line:.head$}…{}", last((room - head).saturating_sub(1)))
    }
}

async fn feed(stdin: Option<ChildStdin>, input: &[u8]) {
    if let Some(mut stdin) = stdin {
        // A program need not read its input.
        drop(stdin.write_all(input).await);
    }
}

/// Keeps one byte more than is allowed, and drains the rest so that the writer never blocks.
pub(crate) async fn capture(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        drop((&mut pipe).take(MAX_OUTPUT as u64 + 1).read_to_end(kept).await);
        drop(tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await);
    }
}

/// Reads to the end, and keeps the last 64 to 128 KiB. What is kept is whole whenever it is dropped.
pub(crate) async fn capture_tail(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = vec![0; 8 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        if kept.len() + length > 2 * MAX_TAIL {
            kept.drain(..kept.len() - MAX_TAIL);
        }
        kept.extend_from_slice(&chunk[..length]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(arguments: &[&str]) -> Program {
        Program::new(".", arguments.iter().copied()).unwrap()
    }

    async fn tail_of(output: &str) -> Vec<u8> {
        let mut kept = Vec::new();
        capture_tail(Some(output.as_bytes()), &mut kept).await;
        kept
    }

    #[tokio::test]
    async fn the_last_line_of_any_amount_of_error_output_is_kept_in_bounded_memory() {
        for frames in [0, 20, 200_000] {
            let output = "  File \"é.py\", line 1\n".repeat(frames) + "KeyError: 'HOST'\n";
            let kept = tail_of(&output).await;
            let words = program(&["server"]).last_words(&kept);
            assert!(kept.len() <= 2 * MAX_TAIL && words.chars().count() <= LAST_WORDS);
            assert!(words.ends_with("KeyError: 'HOST'"), "{words}");
        }
    }

    #[test]
    fn a_last_line_that_is_too_long_keeps_both_its_ends() {
        let output = format!("first\nValueError: {} is too long", "é".repeat(999));
        let words = program(&["server"]).last_words(output.as_bytes());
        assert!(words.starts_with(": ValueError: é") && words.ends_with("é is too long"));
        assert_eq!(words.chars().count(), LAST_WORDS);
    }

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        let secret = "ZZZéZZZZZZZZ";
        let program = program(&["server", "--password", secret]);
        for padding in LAST_WORDS - 20..LAST_WORDS {
            let output = format!("before {secret}\n{}", "-".repeat(padding));
            assert!(!program.last_words(output.as_bytes()).contains('Z'));
        }
        for lost in 0..secret.len() {
            let tail = [&secret.as_bytes()[lost..], &[b' '; MAX_TAIL]].concat();
            assert!(!program.last_words(&tail).contains('Z'));
        }
    }

    #[tokio::test]
    async fn errors_and_debugging_show_no_secret_of_the_arguments() {
        let program = program(&["TOKEN=hunter2 ./deploy"]);
        let error = program.output().await.unwrap_err();
        assert!(!format!("{program:?} {error}").contains("hunter2"), "{program:?} {error}");
    }
}
