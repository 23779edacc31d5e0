//! A call goes to the session in which it was asked for, or else to one that nobody has used.

use std::sync::{Arc, Mutex};

use pawl_protocol::step::Route;
use tokio::time::sleep;

use crate::rig::*;

/// Notes which session each call arrives in: its process's, or `fresh`.
#[derive(Clone)]
struct Sessions(&'static str, Arc<Mutex<Vec<&'static str>>>);

#[async_trait]
impl Executor for Sessions {
    fn target(&self) -> Target {
        Target::new("the database")
    }

    fn session(&self, route: Route) -> Option<Arc<dyn Executor>> {
        Some(Arc::new(Self(if route == Route::Fresh { "fresh" } else { self.0 }, self.1.clone())))
    }

    async fn dispatch(&self, _: Claim, _: &Effect) -> Observation {
        self.1.lock().unwrap().push(self.0);
        Observation::Done(None)
    }
}

struct Processes {
    staging: Desk,
    production: Desk,
    arrived: Arc<Mutex<Vec<&'static str>>>,
}

async fn processes() -> Processes {
    let began = tokio::time::Instant::now();
    let store = store::MemoryStore::with_clock(move || {
        1_800_000_000_000 + began.elapsed().as_millis() as i64
    });
    let arrived = Arc::<Mutex<_>>::default();
    let open = |name| {
        let tool = Tool::new("refund", Risk::High, Sessions(name, arrived.clone()));
        let policy = Policy::builder().approver("ann", "key-a").tool(tool).build().unwrap();
        Desk::open(Gate::builder(store.clone(), policy).verifier(Asserted))
    };
    Processes { staging: open("staging").await, production: open("production").await, arrived }
}

#[tokio::test(start_paused = true)]
async fn only_the_proposing_process_sends_while_it_lives_however_slow_it_is() {
    let Processes { staging, production, arrived } = processes().await;
    let _slow = background(staging.dispatcher().poll(MINUTE));
    let _quick = background(production.dispatcher());
    sleep(Duration::from_secs(1)).await;
    for order in 0..3 {
        let request = staging.ask(refund(order)).await;
        sleep(2 * MINUTE).await;
        production.approve("ann", &request).await.granted();
        assert_eq!(production.wait(&request.id, 5 * MINUTE).await.granted().status, Status::Done);
    }
    assert_eq!(*arrived.lock().unwrap(), ["staging"; 3]);
}

#[tokio::test(start_paused = true)]
async fn after_it_has_stopped_or_died_another_sends_on_a_fresh_session() {
    for is_killed in [false, true] {
        let Processes { staging, production, arrived } = processes().await;
        let (stop, dispatcher) = background(staging.dispatcher());
        sleep(Duration::from_secs(1)).await;
        let request = staging.ask(refund(1)).await;
        if is_killed {
            dispatcher.abort()
        } else {
            drop(stop)
        }
        assert_eq!(dispatcher.await.is_err(), is_killed);

        production.approve("ann", &request).await.granted();
        let at_once = if is_killed { Status::Approved } else { Status::Done };
        assert_eq!(production.send(&request).await.status, at_once);
        let _running = background(production.dispatcher());
        let ended = production.wait(&request.id, Duration::from_secs(10)).await.granted();
        assert_eq!((ended.status, arrived.lock().unwrap().clone()), (Status::Done, vec!["fresh"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_process_with_no_dispatcher_keeps_no_call_from_others() {
    let Processes { staging, production, arrived } = processes().await;
    assert_eq!(staging.cycle(refund(1)).await.status, Status::Done);
    assert_eq!(production.send(&staging.approved(refund(2)).await).await.status, Status::Done);
    assert_eq!(*arrived.lock().unwrap(), ["staging", "fresh"]);
}
