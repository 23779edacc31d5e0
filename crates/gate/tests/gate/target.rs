//! A target that follows a script, and deduplicates nothing.

use std::{
    collections::VecDeque,
    future::pending,
    sync::{Arc, Mutex},
};

use pawl_control::{Cause, Scalar, Values};
use pawl_gate::{Claim, Effect, Executor, Observation, Target, async_trait};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

/// What the target does with one attempt. Past the end of its script, each lands.
pub enum Play {
    Land,
    LoseReply,
    /// Answers, and writes nothing.
    Say(Observation),
    Panic,
    Hang,
    LandAndHang,
    /// Waits for [`Fake::release`] first.
    Late(Box<Play>),
    /// Waits for [`Fake::release`], and lands only if its claim is still live.
    Careful,
}

#[derive(Clone)]
pub struct Fake {
    pub target: Target,
    /// It has its credentials until it has taken this many writes.
    pub ready_for: usize,
    state: Arc<State>,
}

struct State {
    values: Mutex<Values>,
    interface: Mutex<Option<Value>>,
    writes: Mutex<Vec<Effect>>,
    script: Mutex<VecDeque<Play>>,
    entered: Semaphore,
    released: Semaphore,
}

impl Fake {
    pub fn new(target: Target) -> Self {
        let state = State {
            values: Mutex::new(Values::default().with("rate", 10)),
            interface: Mutex::default(),
            writes: Mutex::default(),
            script: Mutex::default(),
            entered: Semaphore::new(0),
            released: Semaphore::new(0),
        };
        Self { target, ready_for: usize::MAX, state: Arc::new(state) }
    }

    pub fn will(&self, play: Play) {
        self.state.script.lock().unwrap().push_back(play);
    }

    pub fn writes(&self) -> Vec<Effect> {
        self.state.writes.lock().unwrap().clone()
    }

    pub fn rate(&self) -> i64 {
        self.state.values.lock().unwrap().get("rate").unwrap().as_i64().unwrap()
    }

    /// An edit behind the gate's back.
    pub fn set_rate(&self, rate: i64) {
        self.set("rate", rate);
    }

    pub fn set(&self, field: &str, value: impl Into<Scalar>) {
        let mut values = self.state.values.lock().unwrap();
        *values = values.clone().with(field, value);
    }

    pub fn set_interface(&self, interface: &Value) {
        *self.state.interface.lock().unwrap() = Some(interface.clone());
    }

    /// Returns once an attempt is stuck in the target.
    pub async fn stuck(&self) {
        self.state.entered.acquire().await.unwrap().forget();
    }

    pub fn release(&self) {
        self.state.released.add_permits(1);
    }

    async fn stall(&self) {
        self.state.entered.add_permits(1);
        self.state.released.acquire().await.unwrap().forget();
    }

    async fn hang(&self) -> Observation {
        self.state.entered.add_permits(1);
        pending().await
    }

    fn land(&self, effect: &Effect) -> Observation {
        effect.changes.iter().for_each(|change| self.set(&change.field, change.after.clone()));
        self.state.writes.lock().unwrap().push(effect.clone());
        Observation::Done(Some(json!({ "echo": effect.arguments })))
    }
}

#[async_trait]
impl Executor for Fake {
    fn target(&self) -> Target {
        self.target.clone()
    }

    fn ready(&self) -> Result<(), Cause> {
        if self.writes().len() < self.ready_for {
            Ok(())
        } else {
            Err("its token has expired".into())
        }
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        let mut play = self.state.script.lock().unwrap().pop_front().unwrap_or(Play::Land);
        loop {
            return match play {
                Play::Land => self.land(effect),
                Play::LoseReply => {
                    self.land(effect);
                    Observation::Unknown("the reply was lost".into())
                }
                Play::Say(observation) => observation,
                Play::Panic => panic!("the executor has a bug"),
                Play::Hang => self.hang().await,
                Play::LandAndHang => {
                    self.land(effect);
                    self.hang().await
                }
                Play::Late(then) => {
                    self.stall().await;
                    play = *then;
                    continue;
                }
                Play::Careful => {
                    self.stall().await;
                    match claim.is_live().await {
                        true => self.land(effect),
                        false => Observation::NotSubmitted("its claim is over".into()),
                    }
                }
            };
        }
    }

    async fn interface(&self) -> Result<Option<Value>, Cause> {
        Ok(self.state.interface.lock().unwrap().clone())
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        Ok(Some(self.state.values.lock().unwrap().clone()))
    }
}
