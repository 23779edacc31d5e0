//! Running another program: no shell, little environment, bounded time and output.

use std::{
    env,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use pawl_control::Cause;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, Command},
    time::timeout,
};

use crate::{
    InvalidTarget,
    wire::{DEFAULT_TIMEOUT, MAX_OUTPUT, secret},
};

/// What every program inherits.
const INHERITED: [&str; 3] = ["PATH", "HOME", "LANG"];
/// How long output is still read after the exit: a daemon that it started may hold the pipes for good.
const LINGER: Duration = Duration::from_millis(200);

/// A list of arguments, run in a folder and a process group of its own, with only `PATH`, `HOME`,
/// `LANG` and the variables that you name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Program {
    pub(crate) arguments: Vec<String>,
    pub(crate) env: Vec<String>,
    pub(crate) timeout: Duration,
    folder: PathBuf,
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
        Ok(Self { arguments, env: Vec::new(), timeout: DEFAULT_TIMEOUT, folder })
    }

    /// Also passes these environment variables on. They must be set, and count as secrets: their
    /// values are blanked in whatever is kept of the program's error output.
    pub fn env(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { env: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// After this its whole process group is killed.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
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
                Err(format!("{name} was killed after {:?}", self.timeout).into())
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
        self.arguments.first().map_or("", String::as_str)
    }

    fn path(&self) -> PathBuf {
        if self.name().contains('/') { self.folder.join(self.name()) } else { self.name().into() }
    }

    /// Whether its secrets are set, and it is there if it is named by a path.
    pub(crate) fn ready(&self) -> Result<(), String> {
        if self.name().contains('/') && !self.path().is_file() {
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

    pub(crate) async fn run(&self, input: &[u8]) -> Ended {
        let name = self.name();
        let mut child = match self
            .command()
            .and_then(|mut command| command.spawn().map_err(|error| error.to_string()))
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
                    capture(err, &mut stderr)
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
                story: format!("{name} ended with {status}{}", self.last_words(&stderr)),
            },
            Ok((Err(error), _)) => Ended::Lost(format!("{name} could not be waited for: {error}")),
            Err(_) => {
                drop(group);
                drop(timeout(LINGER, child.wait()).await);
                Ended::Lost(format!("{name} was killed after {:?}", self.timeout))
            }
        }
    }

    /// The start of `stderr`. Secrets are blanked before it is cut, so no part of one is left.
    pub(crate) fn last_words(&self, stderr: &[u8]) -> String {
        let text = blank(&String::from_utf8_lossy(stderr), &self.env);
        match text.trim() {
            "" => String::new(),
            text => format!(": {text:.200}"),
        }
    }
}

async fn feed(stdin: Option<ChildStdin>, input: &[u8]) {
    if let Some(mut stdin) = stdin {
        // A program need not read its input.
        drop(stdin.write_all(input).await);
    }
}

/// `text`, with the secret in each of these environment variables as `***`. The last word of a value
/// counts too, which is the token of `Bearer TOKEN`.
pub(crate) fn blank<'v>(text: &str, variables: impl IntoIterator<Item = &'v String>) -> String {
    let values = Vec::from_iter(variables.into_iter().filter_map(|name| secret(name).ok()));
    let mut secrets = Vec::from_iter(
        values
            .iter()
            .flat_map(|value| value.split_whitespace().last().map(|word| [value.trim(), word]))
            .flatten(),
    );
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
}

/// Keeps one byte more than is allowed, and drains the rest so that the writer never blocks.
pub(crate) async fn capture(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        drop((&mut pipe).take(MAX_OUTPUT as u64 + 1).read_to_end(kept).await);
        drop(tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await);
    }
}
