//! Finding requests, and waiting for them.

use tokio::time::{Instant, sleep};

use crate::rig::*;

type Admits = fn(&Request) -> bool;

async fn all_pages(gate: &Gate, filter: Filter, limit: usize) -> Vec<RequestId> {
    let (mut ids, mut filter) = (Vec::new(), filter.limit(limit));
    loop {
        let page = gate.list(&filter).await.unwrap();
        assert!(page.requests.len() <= limit);
        ids.extend(page.requests.into_iter().map(|request| request.id));
        let Some(next) = page.next else { return ids };
        filter = filter.after(next);
    }
}

#[tokio::test(start_paused = true)]
async fn pages_give_each_match_once_and_newest_first() {
    for limit in [1, 4, 200] {
        let rig = Rig::new().await;
        let mut made = Vec::new();
        for number in 0..24 {
            // The first ten expire, and only the listing finds that out.
            rig.jump(if number == 10 { EXPIRY } else { Duration::from_secs(1) });
            let agent = Agent::new(["bot", "bot2"][number as usize % 2]);
            let intent = if number % 3 == 0 { rate(20 + number) } else { refund(number) };
            let mut request = rig.propose(&agent, &intent).await.granted();
            if number % 5 == 0 {
                request = rig.cast(Act::Reject, "ann", &request).await.granted();
            } else if number < 10 {
                request.status = Status::Expired;
            }
            made.insert(0, request);
        }
        let tool = Subject::Tool("refund".into());
        let cases: [(Filter, Admits); 7] = [
            (Filter::new().open().agent("bot"), |it| {
                it.status.is_open() && it.is_from_agent("bot")
            }),
            (Filter::new().status(Status::Expired), |it| it.status == Status::Expired),
            (Filter::new().status(Status::Pending), |it| it.status == Status::Pending),
            (Filter::new().agent("bot2"), |it| it.is_from_agent("bot2")),
            (Filter::new().subject(tool), |it| it.statement.kind == Kind::Call),
            (Filter::new().open().agent("a/\0"), |_| false),
            (Filter::new(), |_| true),
        ];
        for (filter, admits) in cases {
            let expected =
                Vec::from_iter(made.iter().filter(|it| admits(it)).map(|it| it.id.clone()));
            assert_eq!(all_pages(&rig, filter.clone(), limit).await, expected, "{filter:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_ends_at_once_for_this_process_and_soon_for_another() {
    let rig = Rig::new().await;
    for (decider, slack_ms) in [(rig.desk.clone(), 0), (rig.peer("there").await, 250)] {
        let (request, began) = (rig.ask(refund(slack_ms)).await, Instant::now());
        let (waited, _) = tokio::join!(rig.wait(&request.id, Duration::MAX), async {
            sleep(MINUTE).await;
            decider.send(&decider.approve("ann", &request).await.granted()).await
        });
        assert_eq!(waited.granted().status, Status::Done);
        assert!((began.elapsed() - MINUTE).as_millis() as i64 <= slack_ms);
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_past_ones_patience_gives_the_request_as_it_stands() {
    let rig = Rig::new().await;
    let (request, began) = (rig.ask(refund(1)).await, Instant::now());
    assert_eq!(rig.wait(&request.id, MINUTE).await.granted(), request);
    assert_eq!(began.elapsed(), MINUTE);
}

#[tokio::test(start_paused = true)]
async fn a_request_awaits_only_those_whose_approval_would_count() {
    let own = Approval::new().approvers(["ann", "bob", "di"]);
    let mut plan = Plan { own, ..Plan::default().quorum(2) };
    plan.approvers.push(("di", "key-d"));
    let rig = Rig::with(plan).await;
    let (fresh, approved, revoked) =
        (rig.ask(refund(1)).await, rig.approved(refund(2)).await, rig.approved(refund(3)).await);
    rig.cast(Act::Revoke, "ann", &revoked).await.granted();
    let bobs = rig.propose(&Agent::new("bob"), &refund(4)).await.granted();
    for (who, expected) in
        [("ann", vec![&bobs, &fresh]), ("bob", vec![&revoked, &approved, &fresh]), ("cy", vec![])]
    {
        let expected = Vec::from_iter(expected.iter().map(|it| it.id.clone()));
        assert_eq!(all_pages(&rig, Filter::new().awaiting(who), 1).await, expected, "{who}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_chains_tail_holds_only_if_it_is_whole_and_leads_to_its_end() {
    let rig = Rig::new().await;
    let subject = rig.cycle(refund(1)).await.id.subject().clone();
    let mut end = rig.chains().await.unwrap()[&subject];
    for rows in [1, 3, 1_000] {
        assert_eq!(rig.check_tail(&subject, end, rows).await.unwrap(), Ok(()));
    }
    let mut row = rig.log(&subject, end.count() - 1, 1).await.unwrap().remove(0);
    let entry = pawl_receipts::Entry::new(
        "observe",
        row.receipt.ts(),
        row.receipt.input_digest(),
        row.receipt.result_digest(),
    );
    row.receipt = end.append(entry);
    assert_eq!(rig.check_tail(&subject, end, 3).await.unwrap().unwrap_err().row, end.count());

    row.result[0]["status"] = json!("failed");
    let (stream, mut commit) = (subject.to_string(), pawl_store::Commit::new());
    let view = rig.store().read(&pawl_store::Read::new().stream(&stream)).await.unwrap();
    commit.write(&stream, view.revision(&stream)).append(json!(row).to_string());
    rig.store().commit(&commit).await.unwrap();
    assert_eq!(
        rig.check_tail(&subject, end, 3).await.unwrap().unwrap_err().fault,
        pawl_receipts::Fault::Changed
    );
}
