//! A call's arguments: their order, their secrets, and what their size may cost.

use pawl_store::{Commit, Read, Scan, Store};

use crate::rig::*;

fn call(json: &str) -> Intent {
    Intent::call("refund", serde_json::from_str(json).unwrap())
}

fn arguments(request: &Request) -> &Value {
    request.content.as_ref().unwrap().arguments.as_ref().unwrap()
}

async fn active(rig: &Rig) -> (Value, u64) {
    let view = rig.store.read(&Read::new().record("gate", "active")).await.unwrap();
    (serde_json::from_slice(view.record("gate", "active").unwrap()).unwrap(), view.revision("gate"))
}

async fn export_format(rig: &Rig) -> Value {
    let key = ssh::PrivateKey::from_seed(&[1; 32]);
    let mut export = Vec::new();
    evidence::Export::new(&key).with_values(true).write(rig, &mut export).await.unwrap();
    evidence::Audit::new()
        .gate_key(key.public_key())
        .verifier(Asserted)
        .export(&export[..])
        .unwrap();
    let first = export.split(|byte| *byte == b'\n').next().unwrap();
    serde_json::from_slice::<Value>(first).unwrap()["checkpoint"]["format"].take()
}

/// A program without `preserve_order` has sorted the keys before the gate sees them.
#[tokio::test(start_paused = true)]
async fn keys_are_shown_and_sent_as_they_were_given_and_only_a_nested_order_marks_the_store() {
    let rig = Rig::new().await;
    let given = |json| serde_json::from_str::<Value>(json).unwrap().to_string();
    let flat = r#"{"path":"a","content":"b"}"#;
    let nested = r#"{"sort":{"priority":1,"age":-1}}"#;
    for (json, is_marked) in [(flat, false), (nested, given(nested) == nested)] {
        let request = rig.cycle(call(json)).await;
        assert_eq!(arguments(&request).to_string(), given(json));
        assert_eq!(rig.plan.payments.writes().pop().unwrap().arguments.to_string(), given(json));
        assert_eq!(active(&rig).await.0.get("features").is_some(), is_marked);
        assert_eq!(export_format(&rig).await, if is_marked { 2 } else { 1 });
    }
}

#[tokio::test(start_paused = true)]
async fn request_ids_open_requests_and_repeats_are_blind_to_the_order() {
    let rig = Rig::new().await;
    let (one, other) = (r#"{"b":{"y":1,"x":2},"a":0}"#, r#"{"a":0,"b":{"x":2,"y":1}}"#);
    let first = rig.ask(call(one).request_id("r")).await;
    assert_eq!(rig.ask(call(other).request_id("r")).await.id, first.id);
    assert_eq!(rig.ask(call(other)).await.id, first.id);
    rig.send(&rig.approve("ann", &first).await.granted()).await;
    assert_eq!(rig.ask(call(other)).await.repeats.unwrap().request, first.id);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_a_later_release_has_marked_is_neither_read_nor_written() {
    let rig = Rig::new().await;
    let request = rig.approved(refund(1)).await;
    let (mut active, revision) = active(&rig).await;
    active["features"] = json!(["yet_to_come"]);
    let mut commit = Commit::new();
    commit.write("gate", revision).put("active", active.to_string());
    rig.store.commit(&commit).await.unwrap();
    let errors = [
        rig.dispatch(&request.id).await.unwrap_err(),
        rig.propose(&bot(), &rate(20)).await.unwrap_err(),
        rig.plan.gate(rig.store.clone()).open().await.unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("newer version")), "{errors:?}");
    assert_eq!(rig.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_masked_in_lists_and_notices_and_is_shown_to_approvers_and_sent() {
    let rig = Rig::new().await;
    let (tell, told) = std::sync::mpsc::channel();
    let hook = move |request: &Request, _: &Policy| tell.send(request.clone()).unwrap();
    let desk = Desk::open(rig.plan.gate(rig.store.clone()).on_attention(hook)).await;
    for padding in [0, 100_000] {
        let given = json!({ "login": { "pin": "4711" }, "note": "x".repeat(padding) });
        let request = desk.ask(Intent::call("refund", given.clone()).secret("/login/pin")).await;
        let listed = desk.list(&Filter::new()).await.unwrap().requests.remove(0);
        for abridged in [listed, told.recv().unwrap()] {
            assert_eq!(arguments(&abridged)["login"], json!({ "pin": "***" }));
            assert!(abridged.abridged && abridged.draft().is_none());
        }
        assert_eq!(*arguments(&desk.now(&request).await), given);
        desk.send(&desk.approve("ann", &request).await.granted()).await;
        assert_eq!(rig.plan.payments.writes().pop().unwrap().arguments, given);

        desk.erase(&request.id).await.granted();
        assert_eq!(desk.list(&Filter::new()).await.unwrap().requests[0].content, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_ends_early_at_large_arguments_and_a_brief_one_never_holds_them() {
    let rig = Rig::new().await;
    for order in 0..5 {
        rig.ask(Intent::call("refund", json!({ "order": order, "rows": vec![0; 150_000] }))).await;
    }
    let (mut filter, mut sizes) = (Filter::new().open(), Vec::new());
    loop {
        let page = rig.list(&filter).await.unwrap();
        assert!(page.requests.iter().all(|it| it.draft().unwrap().digest() == Some(it.digest)));
        sizes.push(page.requests.len());
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    assert_eq!(sizes, [2, 2, 1]);

    let brief = rig.brief().list(&Filter::new().open()).await.unwrap();
    assert_eq!((brief.requests.len(), brief.next), (5, None));
    assert_eq!(
        arguments(&brief.requests[0])["rows"].as_array().unwrap().last().unwrap(),
        "… 149963 more"
    );
}

#[tokio::test(start_paused = true)]
async fn of_a_large_call_that_is_denied_only_the_start_is_kept() {
    let never = |_: &CallQuestion<'_>| Assessment::deny("NO", Risk::Low, "Never.");
    let tool = Tool::new("put", Risk::Low, Fake::new(Target::new("the disk"))).policy("1", never);
    let policy = Plan::default().builder().tool(tool).build().unwrap();
    let store = store::MemoryStore::default();
    let desk = Desk::open(Gate::builder(store.clone(), policy)).await;
    let request = desk.ask(Intent::call("put", json!({ "text": "x".repeat(900_000) }))).await;
    assert_eq!(request.draft().unwrap().digest(), Some(request.digest));
    assert!(request.content.unwrap().reasons[1].contains("900011 bytes"));
    let records = store.records(&Scan::stream("tool/put")).await.unwrap();
    assert!(records.iter().map(|record| record.value.len()).sum::<usize>() < 8 << 10);
}

#[tokio::test(start_paused = true)]
async fn an_agent_stores_only_so_many_bytes_of_large_arguments_an_hour() {
    let rig =
        Rig::with(Plan { limits: Limits::default().per_minute(200), ..Plan::default() }).await;
    let large = |order: i32| {
        Intent::call("refund", json!({ "order": order, "text": "x".repeat(1_040_000) }))
    };
    for order in 0..64 {
        rig.ask(large(order)).await;
    }
    let refusal = rig.propose(&bot(), &large(64)).await.unwrap().unwrap_err();
    assert!(refusal.message().contains("64 MiB"), "{refusal}");
    rig.ask(refund(1)).await;
    rig.propose(&Agent::new("other"), &large(64)).await.granted();
    rig.jump(Duration::from_millis(refusal.retry_after_ms().unwrap()));
    rig.ask(large(64)).await;
}
