//! Gates a setting: an agent proposes, a person approves, and only then does the file change.

use std::{fs, path::PathBuf};

use pawl_control::{Adapter, Assessment, Cause, Field, Risk, Values};
use pawl_gate::{
    Act, Agent, Asserted, Claim, Effect, Executor, Gate, Intent, Observation, Policy, Scenario,
    Status, Target, Vote, async_trait,
};
use pawl_store::SqliteStore;

/// A file that holds one number.
struct NumberFile(PathBuf);

#[async_trait]
impl Executor for NumberFile {
    fn target(&self) -> Target {
        Target::new("the file max_parallel").local()
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        match fs::write(&self.0, effect.changes[0].after.to_string()) {
            Ok(()) => Observation::Done(None),
            Err(error) => Observation::Unknown(error.to_string()),
        }
    }

    // With this the gate sees drift, and can find an effect whose worker died.
    async fn observe(&self) -> Result<Option<Values>, Cause> {
        let held: i64 = fs::read_to_string(&self.0)?.trim().parse()?;
        Ok(Some(Values::default().with("max_parallel", held)))
    }
}

#[tokio::main]
async fn main() -> Result<(), Cause> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("max_parallel");
    fs::write(&file, "2")?;

    let adapter = Adapter::builder("release")
        .field(Field::integer("max_parallel", 1..=8, 2).describe("Parallel", "Releases at once."))
        .policy(|change| match change.exceeds(4) {
            true => Assessment::deny("TOO_MANY", Risk::High, "Four at most."),
            false => Assessment::allow(Risk::Medium, "Within the limit."),
        })?;
    let policy = Policy::builder()
        .approver("lead", "user-17")
        .scenario(Scenario::new(adapter).target(NumberFile(file.clone())))
        .build()?;
    let store = SqliteStore::open(folder.path().join("pawl.db")).await?;
    // `Asserted` takes this program's word for who approves. SSH signatures are a feature away.
    let gate = Gate::builder(store, policy).verifier(Asserted).open().await?;

    let agent = Agent::new("release_bot");
    let ask = |value: i64| Intent::change("release", "max_parallel", value).because("Long queue.");
    println!("8 is {}", gate.propose(&agent, &ask(8)).await??.status);
    let request = gate.propose(&agent, &ask(3)).await??;
    println!("3 is {}; the file holds {}", request.status, fs::read_to_string(&file)?);

    // The person approves the digest of what they were shown.
    let vote = Vote::new(Act::Approve, request.digest).asserted_by("lead");
    gate.decide(&request.id, &vote).await??;
    let request = gate.dispatch(&request.id).await??;
    println!("3 is {}; the file holds {}", request.status, fs::read_to_string(&file)?);

    assert_eq!((request.status, fs::read_to_string(&file)?.as_str()), (Status::Done, "3"));
    Ok(())
}
