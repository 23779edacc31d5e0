//! Where values are kept, and where they never go.

use std::{
    fmt::{Debug, Write},
    sync::Mutex,
};

use pawl_contracts::Importer;
use pawl_store::{Scan, Store};
use tracing::{Event, Metadata, Subscriber, field, span};

use crate::rig::*;

const SECRET: &str = "hunter2";

/// Takes `SECRET` through every kind of ending, as a value, argument, rationale, result and error.
async fn secretive() -> (Rig, Vec<Request>) {
    let motto = Field::text("motto", 1..=40, "none").describe("Motto", "Shown to all.");
    let plan = Plan { adapter: adapter("1", [rate_field(1_000), motto]), ..Plan::default() };
    let rig = Rig::with(plan).await;
    let mut requests = Vec::new();
    for play in [
        Play::Land,
        Play::LoseReply,
        Play::Say(Observation::Errored(json!(SECRET))),
        Play::Say(Observation::NoEffect(SECRET.into())),
        Play::Say(Observation::NotSubmitted(SECRET.into())),
    ] {
        rig.plan.payments.will(play);
        let call = Intent::call("refund", json!({ "card": SECRET, "order": requests.len() }));
        requests.push(rig.cycle(call.because(SECRET)).await);
    }
    let resolve = Motion::resolve(requests[1].id.clone(), true);
    let draft = rig.draft("bob", &resolve, SECRET).await.granted();
    requests.push(rig.submit(&draft, &sign("bob", &draft)).await.granted());
    requests.push(rig.cycle(rate(20).because(SECRET)).await);
    let motto = Intent::change("limits", "motto", SECRET).because(SECRET);
    requests.push(rig.cycle(motto.clone()).await);
    requests.push(rig.cast(Act::Reject, "ann", &rig.ask(motto).await).await.granted());
    (rig, requests)
}

async fn rows(rig: &Rig) -> Vec<Value> {
    let mut rows = Vec::new();
    for subject in rig.chains().await.unwrap().keys() {
        let log = rig.store.log(&subject.to_string(), 0, 1_000).await.unwrap();
        rows.extend(log.iter().map(|row| serde_json::from_slice::<Value>(&row.bytes).unwrap()));
    }
    rows
}

/// The records that hold `SECRET`.
async fn holders(rig: &Rig) -> Vec<String> {
    let mut holders = Vec::new();
    for stream in rig.store.streams("", None, 100).await.unwrap() {
        for record in rig.store.records(&Scan::stream(stream.name)).await.unwrap() {
            let text = String::from_utf8(record.value).unwrap();
            holders.extend(
                text.contains(SECRET).then(|| format!("{} {}: {text}", record.stream, record.key)),
            );
        }
    }
    holders
}

#[tokio::test(start_paused = true)]
async fn every_artifact_in_the_log_passes_the_importer() {
    let (rig, _) = secretive().await;
    let rows = rows(&rig).await;
    let artifacts =
        Vec::from_iter(rows.iter().flat_map(|row| row["artifacts"].as_array().unwrap()));
    // Seven effects each have a decision, and all but one of them a receipt or more.
    assert!(artifacts.len() >= 13, "{}", artifacts.len());
    for artifact in artifacts {
        Importer::new().import_bytes(artifact.to_string().as_bytes()).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_chain_holds_no_value_argument_result_or_rationale() {
    let (rig, _) = secretive().await;
    assert!(!holders(&rig).await.is_empty());
    assert!(!json!(rows(&rig).await).to_string().contains(SECRET));
}

#[tokio::test(start_paused = true)]
async fn erasing_removes_every_copy_and_keeps_what_was_signed() {
    let (rig, requests) = secretive().await;
    for request in requests {
        let erased = rig.erase(&request.id).await.granted();
        assert_eq!((&erased.content, erased.statement.digest()), (&None, request.digest));
        assert_eq!(rig.erase(&request.id).await.granted(), erased);
        assert_eq!(rig.result(&request.id).await.granted(), None);
    }
    assert_eq!(holders(&rig).await, [""; 0]);
    assert_eq!(rig.erase(&rig.ask(refund(1)).await.id).await.refused(), "STILL_OPEN");
}

#[tokio::test(start_paused = true)]
async fn erasing_a_change_that_was_never_decided_removes_its_value() {
    let motto = Field::text("motto", 1..=40, "none").describe("Motto", "Shown to all.");
    let rig = Rig::with(Plan { adapter: adapter("1", [motto]), ..Plan::default() }).await;
    let request = rig.ask(Intent::change("limits", "motto", SECRET).because(SECRET)).await;
    rig.jump(EXPIRY);
    rig.erase(&request.id).await.granted();
    assert_eq!(holders(&rig).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_erased_call_is_still_known_as_a_repeat() {
    let rig = Rig::with(Plan::default().quorum(0)).await;
    let done = rig.send(&rig.ask(refund(1)).await).await;
    rig.erase(&done.id).await.granted();
    assert_eq!(rig.ask(refund(1)).await.status, Status::Pending);
}

static TRACED: Mutex<String> = Mutex::new(String::new());

/// Writes down every field of every span and event.
struct Scribe;

impl field::Visit for Scribe {
    fn record_debug(&mut self, field: &field::Field, value: &dyn Debug) {
        writeln!(TRACED.lock().unwrap(), "{field}={value:?}").unwrap();
    }
}

impl Subscriber for Scribe {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        span.record(&mut Self);
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, values: &span::Record<'_>) {
        values.record(&mut Self);
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut Self);
    }

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[tokio::test(start_paused = true)]
async fn tracing_names_requests_and_holds_none_of_their_values() {
    // Global, since all threads share the cache of which call sites are enabled.
    tracing::subscriber::set_global_default(Scribe).unwrap();
    let (_, requests) = secretive().await;
    let traced = TRACED.lock().unwrap().clone();
    assert!(requests.iter().all(|request| traced.contains(&request.id.to_string())));
    assert!(!traced.contains(SECRET));
}
