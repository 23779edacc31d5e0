//! A dishonest gate that claims an effect twice, or after its approval has ended.

use super::{
    tampering::{first_bad, forge},
    *,
};

/// The export of one call that was approved, claimed and done: its last three rows.
struct History {
    rows: Vec<Value>,
    request: Request,
}

impl History {
    async fn new(target: Target) -> Self {
        let tool = Tool::new("pay", Risk::High, At(target));
        let world = World::with(policy(&["lead", "oncall"]).tool(tool)).await;
        let request = world.finish(Intent::call("pay", json!({})), "lead").await;
        Self { rows: lines(&world.export(false).await), request }
    }

    /// What the audit says once these events follow the approval, each in a row of its own.
    fn fault(&self, events: &[Value]) -> Option<String> {
        self.fault_at(self.request.statement.created_at, events)
    }

    fn fault_at(&self, at: pawl_receipts::Timestamp, events: &[Value]) -> Option<String> {
        let [start @ .., claim, outcome] = &self.rows[..] else { panic!("too few rows") };
        let mut rows = start.to_vec();
        for event in events {
            let mut row = claim.clone();
            row["receipt"]["ts"] = json!(at);
            row["input"]["events"] = json!([event]);
            if event["learnt"].is_object() {
                row["artifacts"] = outcome["artifacts"].clone();
            }
            rows.push(row);
        }
        let result = audit(&forge(&mut rows, "gate"));
        result.is_err().then(|| first_bad(result).1.replace(&self.request.id.to_string(), "it"))
    }

    fn claimed(&self, attempt: u32) -> Value {
        json!({ "claimed": { "request": self.request.id, "attempt": attempt, "machine": "m" } })
    }

    fn recovering(&self) -> Value {
        json!({ "recovering": { "request": self.request.id, "attempt": 1 } })
    }

    fn learnt(&self, source: &str, observation: &str) -> Value {
        let mut event = self.rows.last().unwrap()["input"]["events"][0].clone();
        event["learnt"]["source"] = json!(source);
        event["learnt"]["observation"] = json!(observation);
        event
    }

    fn voted(&self, act: Act, approver: &str) -> Value {
        let signed = Vote::new(act, self.request.digest).signed_by(approver, &key(approver));
        json!({ "voted": { "request": self.request.id, "signed": signed.unwrap() } })
    }
}

struct At(Target);

#[async_trait]
impl Executor for At {
    fn target(&self) -> Target {
        self.0.clone()
    }

    async fn dispatch(&self, _: Claim, _: &Effect) -> Observation {
        Observation::Done(None)
    }
}

#[tokio::test]
async fn a_second_claim_needs_proof_that_the_first_was_void() {
    let no_proof =
        Some("it claims an effect again with no proof that attempt 1 was void".to_owned());
    for is_fenced in [false, true] {
        let target = Target::new("a bank");
        let it = History::new(if is_fenced { target.fenced() } else { target }).await;
        let between =
            |events: &[Value]| it.fault(&[&[it.claimed(1)], events, &[it.claimed(2)]].concat());
        let (void, absent) = (it.learnt("worker", "not-submitted"), it.learnt("look", "no-effect"));

        assert_eq!(between(std::slice::from_ref(&void)), None);
        assert_eq!(between(&[]), no_proof);
        assert_eq!(between(&[it.recovering()]), no_proof);
        assert_eq!(between(&[it.learnt("worker", "unknown")]), no_proof);
        assert_eq!(between(&[it.learnt("people", "no-effect")]), no_proof);
        assert_eq!(between(std::slice::from_ref(&absent)), no_proof);
        assert_eq!(between(&[it.recovering(), absent]), no_proof.clone().filter(|_| !is_fenced));
        assert_eq!(
            between(&[void, it.learnt("worker", "succeeded")]).unwrap(),
            "it claims an effect again that had happened"
        );
        assert_eq!(
            it.fault(&[it.claimed(1), it.claimed(1)]).unwrap(),
            "it claims attempt 1 after attempt 1"
        );
    }
}

#[tokio::test]
async fn a_claim_needs_an_approval_that_still_holds() {
    let it = History::new(Target::new("a bank")).await;
    let after = |event: Value| it.fault(&[event, it.claimed(1)]).unwrap();
    assert_eq!(it.fault(&[it.claimed(1)]), None);
    assert_eq!(
        it.fault_at(it.request.statement.expires_at, &[it.claimed(1)]).unwrap(),
        "it goes ahead after it had expired"
    );
    let withdrawn = json!({ "withdrawn": { "request": it.request.id } });
    for event in [withdrawn, it.voted(Act::Cancel, "oncall"), it.voted(Act::Reject, "oncall")] {
        assert_eq!(after(event), "it goes ahead after it was called off");
    }
    assert_eq!(after(it.voted(Act::Revoke, "lead")), "it had 0 of the 1 approvals that it needed");
    assert_eq!(
        after(json!({ "renewed": { "era": 2, "generation": null, "interface": null } })),
        "it goes ahead after its terms had changed"
    );
}
