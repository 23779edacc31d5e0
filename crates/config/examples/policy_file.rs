//! A Rust program on the same policy file and store as the `pawl` command.

use std::{error::Error, fs};

use pawl_config::{Config, StoreAt};
use pawl_gate::{
    Act, Agent, Gate, Intent, Status, Vote,
    ssh::{PrivateKey, SshVerifier},
};
use pawl_store::SqliteStore;

const POLICY: &str = r#"
store = "pawl.db"

[approvers]
lead = { key_file = "lead.pub" }

[scenarios.release.fields.max_parallel]
label = "Parallel releases"
description = "How many roll out at once."
type = "integer"
minimum = 1
maximum = 8
initial = 2

[[scenarios.release.rules]]
when = "proposed > 4"
deny = "TOO_MANY"
reason = "The cluster takes four at most."

[scenarios.release.target]
file = "release.toml"
"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let file = |name| folder.path().join(name);
    // A real approver has a key of their own, and this program never sees it.
    let key = PrivateKey::from_seed(&[7; 32]);
    fs::write(file("lead.pub"), key.public_key().to_string())?;
    fs::write(file("release.toml"), "max_parallel = 2\n")?;
    fs::write(file("pawl.toml"), POLICY)?;

    let config = Config::load(file("pawl.toml"))?;
    config.check_examples()?;
    let StoreAt::Sqlite(path) = config.store() else { return Err("it is not SQLite".into()) };
    let gate = Gate::builder(SqliteStore::open(path).await?, config.policy())
        .verifier(SshVerifier)
        .machine(config.machine())
        .reload(config.reloader())
        .open()
        .await?;

    let agent = Agent::new("scheduler");
    let set =
        |value: i64| Intent::change("release", "max_parallel", value).because("A long queue.");
    let denied = gate.propose(&agent, &set(6)).await??;
    println!("6 is {} with {}", denied.status, denied.statement.code);
    assert_eq!(denied.status, Status::Denied);

    // From here on, `pawl approve` in that folder would do as well.
    let request = gate.propose(&agent, &set(3)).await??;
    let vote = Vote::new(Act::Approve, request.digest).signed_by("lead", &key)?;
    let request = gate.decide_and_dispatch(&request.id, &vote).await??;
    let written = fs::read_to_string(file("release.toml"))?;
    print!("3 is {}, and the file says {written}", request.status);
    assert_eq!(written, "max_parallel = 3\n");
    Ok(())
}
