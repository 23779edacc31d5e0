//! Previews: signed with the request, taken again before the claim, and never overtaken.

use std::sync::{Arc, Mutex};

use pawl_control::Cause;
use pawl_protocol::{
    model::{PreviewAnswer, PreviewCall},
    policy::Previewing,
};
use pawl_store::MemoryStore;
use tokio::time::sleep;

use crate::rig::*;

/// One file, which takes a second to read and a second to write. `None` cannot be reached.
#[derive(Clone)]
struct Disk(Arc<Mutex<Option<String>>>);

impl Disk {
    fn set(&self, text: Option<&str>) {
        *self.0.lock().unwrap() = text.map(Into::into);
    }

    fn get(&self) -> Option<String> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl Executor for Disk {
    fn target(&self) -> Target {
        Target::new("a file")
    }

    async fn preview(&self, _: &PreviewCall) -> Result<PreviewAnswer, Cause> {
        let text = self.get().ok_or("it holds a secret, and is gone")?;
        sleep(Duration::from_secs(1)).await;
        Ok(PreviewAnswer { text, is_error: false })
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        sleep(Duration::from_secs(1)).await;
        self.set(effect.arguments["text"].as_str());
        Observation::Done(None)
    }
}

/// Two processes with `write`, which is previewed, and `overwrite`, which is not.
async fn open() -> (Desk, Desk, Disk) {
    let (disk, store) = (Disk(Arc::new(Mutex::new(Some("old".into())))), MemoryStore::new());
    let preview = Previewing {
        tool: "read".into(),
        against: Some("text".into()),
        revision: "1".into(),
        plan: Arc::new(|call| {
            let verdict = match call.arguments["text"] == "peek" {
                true => Assessment::deny("NO_PEEKING", Risk::High, "Not that."),
                false => Assessment::allow(Risk::Low, "It only reads."),
            };
            Ok((json!({}), verdict))
        }),
    };
    let tool =
        |name, preview| Tool::new(name, Risk::Medium, disk.clone()).taking_turns("disk", preview);
    let policy =
        Plan::default().builder().tool(tool("write", Some(preview))).tool(tool("overwrite", None));
    let gate = || {
        Desk::open(Gate::builder(store.clone(), policy.clone().build().unwrap()).verifier(Asserted))
    };
    (gate().await, gate().await, disk)
}

fn call(tool: &str, text: &str) -> Intent {
    Intent::call(tool, json!({ "text": text }))
}

fn answer(request: &Request) -> Option<&str> {
    Some(&request.content.as_ref()?.preview.as_ref()?.answer)
}

#[tokio::test(start_paused = true)]
async fn only_the_request_itself_has_the_answer_and_its_digest_binds_it() {
    let (desk, ..) = open().await;
    let asked = desk.ask(call("write", "new")).await;
    let listed = desk.list(&Filter::new()).await.unwrap().requests.remove(0);
    let own = desk.own_request(&bot(), &asked.id).await.granted();
    for request in [&asked, &listed, &own] {
        assert!(request.abridged && answer(request).is_none());
    }
    let whole = desk.now(&asked).await;
    assert_eq!(answer(&whole), Some("old"));
    let mut draft = whole.draft().unwrap();
    assert_eq!(draft.digest(), Some(asked.digest));
    draft.content.preview.as_mut().unwrap().answer.push('!');
    assert_eq!(draft.digest(), None);
}

#[tokio::test(start_paused = true)]
async fn a_preview_that_is_denied_denies_and_one_with_no_answer_makes_no_request() {
    let (desk, _, disk) = open().await;
    disk.set(None);
    let denied = desk.ask(call("write", "peek")).await;
    assert_eq!((denied.status, &*denied.statement.code), (Status::Denied, "NO_PEEKING"));
    let refusal = desk.propose(&bot(), &call("write", "new")).await.unwrap().unwrap_err();
    assert_eq!(refusal.reason(), "NO_PREVIEW");
    assert!(!refusal.message().contains("secret"));
    assert_eq!(desk.list(&Filter::new()).await.unwrap().requests.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_unless_the_preview_is_the_same_again() {
    let (desk, _, disk) = open().await;
    let [changed, unseen] =
        [desk.approved(call("write", "a")).await, desk.approved(call("write", "b")).await];
    disk.set(Some("edited"));
    assert_eq!(state(&desk.send(&changed).await), "stale PREVIEW_CHANGED");
    disk.set(None);
    assert_eq!(state(&desk.send(&unseen).await), "approved");
    assert_eq!(disk.get(), None);
}

#[tokio::test(start_paused = true)]
async fn a_preview_that_has_changed_is_told_before_a_vote_and_is_not_merged_into() {
    let (desk, _, disk) = open().await;
    let old = desk.now(&desk.ask(call("write", "new")).await).await;
    assert_eq!(desk.ask(call("write", "new")).await.id, old.id);
    disk.set(Some("edited"));
    let warning = desk.drift_before(&old.statement, old.content.as_ref().unwrap()).await.unwrap();
    assert_eq!(warning.unwrap().reason(), "PREVIEW_CHANGED");
    let new = desk.now(&desk.ask(call("write", "new")).await).await;
    assert_eq!((answer(&new), &*desk.state(&old).await), (Some("edited"), "stale PREVIEW_CHANGED"));
}

#[tokio::test(start_paused = true)]
async fn of_two_writes_the_one_approved_second_is_stale_whichever_process_is_quicker() {
    for first in ["write", "overwrite"] {
        let (here, there, disk) = open().await;
        let [one, two] = [here.ask(call(first, "one")).await, here.ask(call("write", "two")).await];
        for request in [&one, &two] {
            here.approve("ann", request).await.granted();
        }
        let (two, one) = tokio::join!(there.send(&two), here.send(&one));
        assert_eq!([state(&one), state(&two)], ["done", "stale PREVIEW_CHANGED"]);
        assert_eq!(disk.get().unwrap(), "one");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_claimed_during_the_second_preview_voids_that() {
    let (here, there, disk) = open().await;
    let [one, two] =
        [here.approved(call("write", "one")).await, here.approved(call("overwrite", "two")).await];
    // Nobody sends the first for so long that the second gives up its place behind it.
    let late = async {
        sleep(Duration::from_millis(4_900)).await;
        here.send(&one).await
    };
    let (one, two) = tokio::join!(late, there.send(&two));
    assert_eq!([state(&one), state(&two)], ["stale PREVIEW_CHANGED", "done"]);
    assert_eq!(disk.get().unwrap(), "two");
}
