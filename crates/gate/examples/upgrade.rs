//! A durable workbench outlives a change of its fields, its bounds and its policy.

use std::ops::RangeInclusive;

use pawl_control::{
    Adapter, AdapterBuilder, Assessment, Cause, Decision, Field, Host, Proposal, Risk,
    op::{Decide, Rebase},
};
use pawl_gate::DurableWorkbench;
use pawl_store::SqliteStore;

fn pool(workers: RangeInclusive<i64>) -> AdapterBuilder {
    Adapter::builder("pool")
        .field(Field::integer("workers", workers, 4).describe("Workers", "Jobs that run at once."))
}

fn allow_all(definition: AdapterBuilder) -> Result<Adapter, Cause> {
    Ok(definition.policy(|_| Assessment::allow(Risk::Low, "Within bounds."))?)
}

async fn approve(bench: &DurableWorkbench, id: &str) -> Result<String, Cause> {
    let change = bench.change(id).await?.ok_or("no such change")?;
    let digest = change.binding_digest(Decision::Apply).ok_or("already decided")?;
    let answer = bench.run(Decide::new(id, Decision::Apply, digest, "lead")).await?;
    Ok(answer.map_or_else(|refusal| refusal.code().into(), |_| "applied".into()))
}

#[tokio::main]
async fn main() -> Result<(), Cause> {
    let folder = tempfile::tempdir()?;
    let start = async |adapter| -> Result<_, Cause> {
        let store = SqliteStore::open(folder.path().join("pawl.db")).await?;
        Ok(DurableWorkbench::new(store, "production", adapter, Host::system())?)
    };

    let first = start(allow_all(pool(1..=16))?).await?;
    let twelve = first.run(Proposal::new("r1", "workers", 12, "The queue is long.")).await??;
    approve(&first, &twelve.id).await?;
    let waiting = first.run(Proposal::new("r2", "workers", 16, "Longer still.")).await??;

    // A release whose bounds do not fit the stored value is refused, and moves nothing.
    let narrow = start(allow_all(pool(1..=8))?).await?;
    let refusal = narrow.run(Rebase).await?.err().ok_or("12 does not fit")?;
    println!("with at most 8 workers: {refusal}");

    // The next has a new field, wider bounds and a rule. Code cannot be digested, so it names that.
    let next = pool(1..=64)
        .field(Field::boolean("paused", false).describe("Paused", "Whether new jobs wait."))
        .policy_revision("2")
        .policy(|change| match change.exceeds(32) {
            true => Assessment::deny("TOO_MANY", Risk::High, "The database takes 32 connections."),
            false => Assessment::allow(Risk::Low, "Within bounds."),
        })?;
    let second = start(next).await?;
    let forty = || Proposal::new("r3", "workers", 40, "A sale begins.");
    assert!(second.run(forty()).await.is_err(), "it decides nothing until it is rebased");
    println!("the rebase adds {:?}", second.run(Rebase).await??.added);

    let values = second.values().await?;
    assert!(values.is("workers", 12) && values.is("paused", false));
    assert_eq!(approve(&second, &waiting.id).await?, "STALE_BASELINE");
    assert!(second.run(forty()).await?.is_err(), "the new rule denies it");
    assert!(first.run(forty()).await.is_err(), "the old release now decides nothing");
    println!("one chain of {} receipts covers both releases", second.verify().await?.count());
    Ok(())
}
