//! Your own struct as the settings. Its fields are declared once, and two of them move as one.

use std::sync::{Arc, Mutex, PoisonError};

use pawl_control::{Adapter, Assessment, Cause, Risk, Values};
use pawl_gate::{
    Act, Agent, Asserted, Claim, Effect, Executor, Gate, Intent, Observation, Policy, Scenario,
    Status, Target, Vote, async_trait, testkit,
};
use pawl_store::MemoryStore;
use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Scaling {
    /// The fewest replicas.
    #[schemars(range(min = 1, max = 50))]
    floor: u32,
    /// The most replicas.
    #[schemars(range(min = 1, max = 50))]
    ceiling: u32,
    /// What the number of replicas follows.
    metric: Metric,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Metric {
    Cpu,
    /// Jobs that wait.
    Queue,
}

const INITIAL: Scaling = Scaling { floor: 2, ceiling: 4, metric: Metric::Cpu };

#[derive(Clone)]
struct Autoscaler(Arc<Mutex<Scaling>>);

impl Autoscaler {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(INITIAL)))
    }

    fn held(&self) -> Scaling {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Executor for Autoscaler {
    fn target(&self) -> Target {
        Target::new("the autoscaler").together().writes_all_fields()
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        match effect.desired.to_struct() {
            Ok(next) => *self.0.lock().unwrap_or_else(PoisonError::into_inner) = next,
            Err(error) => return Observation::NoEffect(error.to_string()),
        }
        Observation::Done(None)
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        Ok(Some(Values::from_struct(&self.held())?))
    }
}

#[tokio::main]
async fn main() -> Result<(), Cause> {
    let adapter = Adapter::builder("web")
        .fields_of(schema_for!(Scaling).as_value(), &INITIAL)
        .together()
        .try_policy(|change| {
            let next: Scaling = change.after().to_struct()?;
            Ok(match next.floor <= next.ceiling {
                true => Assessment::allow(Risk::Medium, "The bounds are in order."),
                false => Assessment::deny("CROSSED", Risk::High, "The floor is above the ceiling."),
            })
        })?;

    // What a test of yours would do: try the adapter, and the executor on a target of its own.
    pawl_control::testkit::check(&adapter).into_result()?;
    let spare = Autoscaler::new();
    let wanted = Values::from_struct(&Scaling { floor: 3, ceiling: 5, ..INITIAL })?;
    let report = testkit::check_scenario(spare.clone(), &adapter, &wanted, async || spare.held());
    println!("{}", report.await.into_result()?);

    let autoscaler = Autoscaler::new();
    let scenario = Scenario::new(adapter).target(autoscaler.clone());
    let policy = Policy::builder().approver("lead", "user-17").scenario(scenario).build()?;
    let gate = Gate::builder(MemoryStore::new(), policy).verifier(Asserted).open().await?;
    let ask = async |next: Scaling| -> Result<_, Cause> {
        let intent = Intent::values("web", Values::from_struct(&next)?).because("A sale begins.");
        Ok(gate.propose(&Agent::new("bot"), &intent).await??)
    };

    let now: Scaling = gate.scenario("web").await??.desired.to_struct()?;
    assert_eq!(ask(Scaling { floor: 6, ..now }).await?.status, Status::Denied);
    let next = Scaling { floor: 6, ceiling: 10, ..now };
    let request = ask(next).await?;
    let vote = Vote::new(Act::Approve, request.digest).asserted_by("lead");
    let request = gate.decide_and_dispatch(&request.id, &vote).await??;
    println!("it is {}, and the autoscaler has {:?}", request.status, autoscaler.held());
    assert_eq!(autoscaler.held(), next);
    Ok(())
}
