//! Gates a refund whose reply is lost. The agent asks again, and the customer is still paid once.

use std::sync::{Arc, Mutex};

use pawl_control::{Cause, Risk};
use pawl_gate::{
    Act, Agent, Asserted, Claim, Effect, Executor, Gate, Intent, Motion, Observation, Policy,
    Status, Target, Tool, Vote, async_trait,
};
use pawl_store::SqliteStore;
use serde_json::{Value, json};

/// A payment service that pays, and then drops the connection.
#[derive(Clone, Default)]
struct Payments(Arc<Mutex<Vec<Value>>>);

#[async_trait]
impl Executor for Payments {
    fn target(&self) -> Target {
        Target::new("the payment service")
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        if let Ok(mut ledger) = self.0.lock() {
            ledger.push(effect.arguments.clone());
        }
        Observation::Unknown("the connection closed before the reply".into())
    }
}

#[tokio::main]
async fn main() -> Result<(), Cause> {
    let folder = tempfile::tempdir()?;
    let payments = Payments::default();
    let policy = Policy::builder()
        .approver("finance", "user-42")
        .tool(Tool::new("refund", Risk::High, payments.clone()))
        .build()?;
    let store = SqliteStore::open(folder.path().join("pawl.db")).await?;
    let gate = Gate::builder(store, policy).verifier(Asserted).open().await?;
    let approve = |digest| Vote::new(Act::Approve, digest).asserted_by("finance");

    let agent = Agent::new("support_bot");
    let refund = Intent::call("refund", json!({ "order": 81, "cents": 2500 }));
    let request = gate.propose(&agent, &refund.clone().request_id("first")).await??;
    gate.decide(&request.id, &approve(request.digest)).await??;
    println!("the refund is {}", gate.dispatch(&request.id).await??.status);

    // The agent heard nothing, so it plans again. It gets the same request, and others get none.
    let again = gate.propose(&agent, &refund.clone().request_id("second")).await??;
    assert_eq!((&again.id, again.status), (&request.id, Status::Unknown));
    if let Err(refusal) = gate.propose(&Agent::new("other_bot"), &refund).await? {
        println!("another agent is told: {refusal}");
    }

    // A person checks the ledger, and attests what they found.
    let motion = Motion::resolve(request.id.clone(), true);
    let draft = gate.draft("finance", &motion, "It is on the ledger.").await??;
    gate.submit(&draft, &approve(draft.statement.digest())).await??;

    let status = gate.request(&request.id).await??.status;
    let paid = payments.0.lock().map_or(0, |ledger| ledger.len());
    println!("the refund is {status}, and was paid {paid} time");
    assert_eq!((status, paid), (Status::Done, 1));
    Ok(())
}
