//! Targets that count every landing, and deduplicate nothing.

use std::{future::pending, sync::Arc, time::Duration};

use async_trait::async_trait;
use pawl_control::{Cause, Values};
use pawl_gate::{Claim, Effect, Executor, Finding, Observation, Target};
use serde_json::json;
use tokio::sync::MutexGuard;

use super::{
    Bug,
    fleet::Process,
    rules::{Place, Reach},
    world::{Fault, World},
};

pub struct FakeTarget {
    pub process: Arc<Process>,
    pub place: &'static Place,
}

impl FakeTarget {
    fn world(&self) -> &Arc<World> {
        &self.process.world
    }

    /// Like a lock on a file, a stalled process keeps it and a dead one does not.
    async fn fence(&self) -> Option<MutexGuard<'_, ()>> {
        match self.place.reach {
            Reach::Fenced => Some(self.world().fences[self.place.index].lock().await),
            _ => None,
        }
    }

    /// A death ends the call and frees its lock, whichever task of the gate is making it.
    async fn while_alive<T>(&self, call: impl Future<Output = T>) -> T {
        match self.process.run(call).await {
            Some(answer) => answer,
            None => pending().await,
        }
    }

    /// Whether it is like a file: fenced, and holding a value that a person can put back.
    fn keeps_marks(&self) -> bool {
        self.place.reach == Reach::Fenced && !self.place.is_tool
    }

    async fn travel(&self, site: &str, rarity: u64) {
        let world = self.world();
        let is_slow = world.one_in(rarity) && world.strikes(Fault::TargetSlow);
        world.pause(0..=if is_slow { 4 * world.lease_ms } else { 40 }).await;
        self.process.step(site, rarity).await;
    }

    fn values(&self) -> Values {
        self.place.holding(self.world().state().ledger.held(self.place))
    }

    async fn write(&self, claim: Claim, effect: &Effect) -> Observation {
        let world = self.world();
        if world.strikes(Fault::RequestNotSent) {
            return Observation::NotSubmitted("the connection was refused".into());
        }
        let fence = self.fence().await;
        if fence.is_some() && !claim.is_live().await {
            return Observation::NotSubmitted("its claim is over".into());
        }
        self.travel("before a landing", 1).await;
        if let Some(drift) = fence.as_ref().and_then(|_| effect.drift_in(&self.values())) {
            return Observation::Drift(drift);
        } else if world.strikes(Fault::RequestRefused) {
            return Observation::NoEffect("the target said no".into());
        } else if world.strikes(Fault::RequestLost) {
            return Observation::Unknown("no reply".into());
        } else if fence.is_none() && world.strikes(Fault::RequestLate) {
            let (later, effect) = (world.clone(), effect.clone());
            world.delay(async move { land(&later, &effect) });
            return Observation::Unknown("no reply".into());
        }
        if self.keeps_marks() {
            if world.bug != Some(Bug::NoMark) {
                world.state().ledger.mark(self.place, effect);
            }
            self.process.step("between a mark and its landing", 2).await;
            if effect.drift_in(&self.values()).is_some() {
                return Observation::NotSubmitted("it was edited meanwhile".into());
            }
        }
        if world.strikes(Fault::TargetErrs) {
            if world.one_in(2) {
                land(world, effect);
            }
            return Observation::Errored(json!("it broke halfway"));
        }
        land(world, effect);
        match world.strikes(Fault::RequestReplyLost) {
            true => Observation::Unknown("no reply".into()),
            false => Observation::Done(Some(json!(effect.attempt))),
        }
    }

    async fn look(&self, effect: &Effect) -> Finding {
        let (world, _fence) = (self.world(), self.fence().await);
        if world.bug == Some(Bug::DispatchOnRecovery) {
            land(world, effect);
        }
        if self.place.reach == Reach::Blind {
            Finding::Unobservable
        } else if world.strikes(Fault::LookFails) {
            Finding::Inconclusive("the target is down".into())
        } else if !self.place.is_tool {
            let is_marked = world.state().ledger.has_mark(self.place, &effect.id, effect.attempt);
            match effect.find_in(&self.values()) {
                Finding::Absent if is_marked => Finding::Inconclusive("it left its mark".into()),
                finding => finding,
            }
        } else if world.state().ledger.has_landed(&effect.id) {
            Finding::Happened(None)
        } else {
            Finding::Absent
        }
    }
}

#[async_trait]
impl Executor for FakeTarget {
    fn target(&self) -> Target {
        let world = self.world();
        let target = Target::new(self.place.name).timeout(Duration::from_millis(world.timeout_ms));
        let target = if self.place.has_twin() { target.together() } else { target };
        match self.place.reach {
            Reach::Fenced => target.fenced(),
            Reach::Contained if world.bug == Some(Bug::TrustNotFound) => target.fenced(),
            // Only the machine that claimed it may then recover it.
            Reach::Contained if self.place.is_tool => target.local(),
            _ => target,
        }
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        let (world, Process { life, machine, .. }) = (self.world(), &*self.process);
        let Effect { id, attempt, .. } = effect;
        world.tell(format_args!("machine {machine} sends attempt {attempt} of {id}"));
        world.judge(|ledger| ledger.send(effect, *life));
        self.process.step("before sending", 2).await;
        let answer = self.while_alive(self.write(claim, effect)).await;
        self.travel("after sending", 1).await;
        world.tell(format_args!("attempt {attempt} of {id} is answered: {answer:?}"));
        world.judge(|ledger| ledger.answer(effect, &answer));
        answer
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        self.travel("before an inspection", 4).await;
        if self.world().strikes(Fault::LookFails) {
            return Err("the target is down".into());
        }
        let values = self.values();
        self.travel("after an inspection", 4).await;
        Ok(Some(values))
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        self.travel("in recovery, before looking", 3).await;
        let finding = self.while_alive(self.look(effect)).await;
        let Effect { id, attempt, .. } = effect;
        self.world().tell(format_args!("a look for attempt {attempt} of {id} finds: {finding:?}"));
        self.travel("in recovery, after looking", 3).await;
        finding
    }
}

fn land(world: &World, effect: &Effect) {
    world.tell(format_args!("attempt {} of {} lands", effect.attempt, effect.id));
    world.count("landings", effect.id.subject().name());
    world.judge(|ledger| ledger.land(effect));
}
