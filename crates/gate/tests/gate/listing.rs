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
