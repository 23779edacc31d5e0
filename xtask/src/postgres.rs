//! A PostgreSQL server for checks: a throwaway one, or the one in `PAWL_TEST_POSTGRES_URL`.

use std::{
    env, fmt,
    fs::{self, File, Permissions},
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, Weak},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use crate::site::lock;

/// The variable that names a server to use. Its role must be able to create databases.
pub const URL_VARIABLE: &str = "PAWL_TEST_POSTGRES_URL";

/// A running server. Dropping it stops a throwaway one, and removes the databases made on any other.
pub struct Server {
    url: String,
    own: Option<Cluster>,
    databases: Mutex<Vec<String>>,
}

impl Server {
    /// Uses the server in [`URL_VARIABLE`] if that is set, and otherwise starts one.
    pub fn start() -> Result<Self> {
        let Some(url) = env::var_os(URL_VARIABLE) else { return Self::start_own() };
        let url = url.into_string().ok().filter(|url| url.contains("://"));
        let url = url.with_context(|| format!("{URL_VARIABLE} is not a postgres:// URL"))?;
        sql(&url, "SELECT 1").with_context(|| format!("reaching the server in {URL_VARIABLE}"))?;
        Ok(Self { url, own: None, databases: Mutex::default() })
    }

    /// Starts a throwaway server on a free loopback port, with a random password.
    pub fn start_own() -> Result<Self> {
        let password = random_word();
        let cluster = Cluster::create(&password).context("starting a throwaway PostgreSQL")?;
        let url = format!("postgres://pawl:{password}@127.0.0.1:{}/postgres", cluster.port);
        Ok(Self { url, own: Some(cluster), databases: Mutex::default() })
    }

    /// As [`start`](Self::start), but one server for all who hold it at the same time.
    pub fn shared() -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let mut shared = lock(&SHARED);
        let server = shared.upgrade().map_or_else(|| Self::start().map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&server);
        Ok(server)
    }

    /// The URL to create databases through.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL of a new, empty database.
    pub fn fresh_database(&self) -> Result<String> {
        let name = format!("pawl_test_{}", random_word());
        sql(&self.url, &format!("CREATE DATABASE {name}"))?;
        lock(&self.databases).push(name.clone());
        let (address, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        let server = Vec::from_iter(address.split('/').take(3)).join("/");
        Ok(format!("{server}/{name}{query}"))
    }

    /// Stops the server without a checkpoint, starts it again, and waits until it has recovered.
    pub fn crash_and_restart(&self) -> Result<()> {
        self.while_down(|| ())
    }

    /// As [`crash_and_restart`](Self::crash_and_restart), running `work` in between.
    pub fn while_down<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let cluster = self.cluster()?;
        cluster.stop()?;
        let outcome = work();
        cluster.start().map(|()| outcome)
    }

    /// Restarts the server with TLS on offer, from these PEM files.
    pub fn offer_tls(&self, certificate: &Path, key: &Path) -> Result<()> {
        let data = self.cluster()?.folder.path().join("data");
        for (source, name) in [(certificate, "server.crt"), (key, "server.key")] {
            let copy = data.join(name);
            fs::copy(source, &copy)?;
            fs::set_permissions(&copy, Permissions::from_mode(0o600))?;
            chown(&copy, Some(data.metadata()?.uid()), None)?;
        }
        sql(&self.url, "ALTER SYSTEM SET ssl = on")?;
        self.crash_and_restart()
    }

    fn cluster(&self) -> Result<&Cluster> {
        self.own.as_ref().with_context(|| {
            format!("the server in {URL_VARIABLE} is not ours to restart; unset the variable")
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.own.is_none() {
            for name in lock(&self.databases).iter() {
                if let Err(error) = sql(&self.url, &format!("DROP DATABASE {name} WITH (FORCE)")) {
                    eprintln!("the database {name} is left behind: {error:#}");
                }
            }
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("own", &self.own).finish_non_exhaustive()
    }
}

/// `psql`, set to print bare values and to stop at an error.
pub fn psql(url: &str) -> Result<Command> {
    let mut psql = Command::new(program("psql")?);
    psql.args(["-XAtqw", "--set=ON_ERROR_STOP=1", "--dbname", url]);
    Ok(psql)
}

/// Runs SQL in the database at `url`, and gives what it printed.
pub fn sql(url: &str, statements: &str) -> Result<String> {
    output(psql(url)?.args(["--command", statements]))
}

#[derive(Debug)]
struct Cluster {
    folder: TempDir,
    port: u16,
    as_root: bool,
    /// A child in our process group, so that an interrupt at the terminal stops it too.
    process: Mutex<Option<Child>>,
}

impl Cluster {
    fn create(password: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("pawl-postgres-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        fs::write(folder.path().join("password"), password)?;
        let as_root = folder.path().metadata()?.uid() == 0;
        if as_root {
            output(Command::new("chown").args(["-R", "postgres"]).arg(folder.path()))?;
        }
        // Below the ports of outgoing connections, one of which could take it during a restart.
        let port = (0..100)
            .map(|_| fastrand::u16(20_000..32_000))
            .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
            .context("no loopback port is free")?;
        let cluster = Self { folder, port, as_root, process: Mutex::default() };
        output(cluster.command("initdb")?.args([
            "--username=pawl",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]))?;
        cluster.start()?;
        Ok(cluster)
    }

    fn start(&self) -> Result<()> {
        let (log, port) = (self.folder.path().join("log"), self.port.to_string());
        let mut process = lock(&self.process);
        let child = process.insert(
            self.command("postgres")?
                .args(["-h", "127.0.0.1", "-p", &port, "-k", "", "-N", "400", "--fsync=on"])
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(File::create(&log)?)
                .spawn()?,
        );
        let mut probe = Command::new(program("pg_isready")?);
        probe.args(["-q", "-h", "127.0.0.1", "-p", &port, "-U", "pawl"]);
        let since = Instant::now();
        while !probe.status()?.success() {
            if child.try_wait()?.is_some() || since.elapsed() > Duration::from_secs(120) {
                bail!("the server did not start:\n{}", fs::read_to_string(log)?);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        if let Some(mut child) = lock(&self.process).take()
            && child.try_wait()?.is_none()
        {
            output(self.command("pg_ctl")?.args(["stop", "--mode=immediate", "--no-wait"]))?;
            child.wait()?;
        }
        Ok(())
    }

    /// One of the server's programs, which all refuse to run as root.
    fn command(&self, name: &str) -> Result<Command> {
        let program = program(name)?;
        let mut command = Command::new(if self.as_root { Path::new("runuser") } else { &program });
        if self.as_root {
            command.args(["-u", "postgres", "--"]).arg(program);
        }
        command.current_dir(self.folder.path()).env("PGDATA", "data");
        Ok(command)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            eprintln!("the PostgreSQL server on port {} may still run: {error:#}", self.port);
        }
    }
}

/// Looks in Debian's folders, newest first, and then on the `PATH`.
fn program(name: &str) -> Result<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders = Vec::from_iter(versions.map(|version| version.path().join("bin")));
    folders.sort_by(|a, b| b.cmp(a));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()).with_context(|| {
        format!("{name} is not on the PATH or in /usr/lib/postgresql/*/bin; install PostgreSQL")
    })
}

/// Runs a command to its end. An error leaves out the arguments, which may hold a password.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("running {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {}", complaint.trim());
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

fn random_word() -> String {
    format!("{:032x}", fastrand::u128(..))
}
