//! Agents, approvers and an operator, who use the gate as its callers would.

use std::{sync::Arc, time::Duration};

use pawl_control::{Cause, Risk};
use pawl_gate::{
    Act, Agent, Answer, Error, Filter, Gate, Grant, Intent, Kind, Motion, Request, RequestId,
    SignedVote, Status, Vote,
};
use pawl_receipts::Digest;
use serde_json::json;

use super::{
    fleet::{FRONTS, Fleet, Latch},
    ledger::{Breach, Entry, Law},
    rules::{AGENTS, APPROVERS, FIELD, PLACES, Place},
    world::{Fault, World},
};

pub struct People {
    pub world: Arc<World>,
    pub fleet: Fleet,
    pub gone_home: Latch,
}

impl People {
    /// Makes one call on some machine. `None` if it was refused, or gave no answer.
    pub async fn call<T, F: Future<Output = Result<Answer<T>, Error>>>(
        &self,
        call: impl FnOnce(Gate) -> F,
    ) -> Option<T> {
        let (process, gate) = self.fleet.any(FRONTS)?;
        self.hear(process.run(call(gate)).await?)
    }

    fn hear<T>(&self, answer: Result<Answer<T>, Error>) -> Option<T> {
        match answer {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(refusal)) => self.world.count("refusals", refusal.reason()),
            Err(Error::Store(_)) => self.world.count("errors", "the store failed"),
            Err(Error::Unsettled(_)) => self.world.count("errors", "a commit stayed unsettled"),
            Err(error) => self.world.judge(|_| Err(Breach::new(Law::NoInternalError, error))),
        }
        None
    }

    /// A call that shows a request, which must be as the store held it at some time during the call.
    pub async fn ask<F: Future<Output = Result<Answer<Request>, Error>>>(
        &self,
        call: impl FnOnce(Gate) -> F,
    ) -> Option<Request> {
        let since = self.world.state().ledger.commits();
        let request = self.call(call).await?;
        self.world.judge(|ledger| ledger.shown(&request, since));
        Some(request)
    }

    pub fn some_request(&self, suits: impl Fn(&Entry) -> bool) -> Option<RequestId> {
        let found = Vec::from_iter(
            self.world.state().ledger.entries().filter(|it| suits(it)).map(|it| it.id.clone()),
        );
        (!found.is_empty()).then(|| self.world.pick(&found))
    }

    fn sign(&self, approver: &str, act: Act, digest: Digest) -> SignedVote {
        let signed = Vote::new(act, digest).asserted_by(approver);
        self.world.state().ledger.signed(&signed);
        signed
    }

    pub async fn agent(&self, name: &'static str) {
        let (world, agent) = (&self.world, &Agent::new(name));
        let mut asked: Vec<(&Place, i64, Option<RequestId>)> = Vec::new();
        while !self.gone_home.is_set() {
            world.pause(50..=700).await;
            let own = |it: &Entry| it.agent.as_deref() == Some(name) && it.status().is_open();
            if let Some(id) = self.some_request(own)
                && world.strikes(Fault::Cancellation)
            {
                self.ask(async |gate| gate.withdraw(agent, &id).await).await;
            }
            // An agent often repeats itself, under the same request id or under none.
            let index = match asked.len() as u64 {
                len @ 1.. if world.one_in(4) => world.roll(len.saturating_sub(4)..=len - 1),
                len => {
                    let place = world.pick(&PLACES.each_ref());
                    let number = match place.is_tool && world.one_in(2) {
                        true => world.roll(1..=3) as i64,
                        false => world.state().ledger.fresh_number(),
                    };
                    asked.push((place, number, None));
                    len
                }
            };
            let (place, number, bound) = &mut asked[index as usize];
            let intent = match place.is_tool {
                true => Intent::call(place.name, json!({ FIELD: number })),
                // For some scenarios this is half of a change.
                false if *number % 11 == 5 => Intent::change(place.name, FIELD, *number),
                false => Intent::values(place.name, place.holding(*number)),
            };
            let has_id = !world.one_in(3);
            let intent = if has_id { intent.request_id(format!("r{index}")) } else { intent };
            let intent = intent.because("It is needed.");
            world.state().ledger.asked(name, place, *number);
            let Some(Request { id, .. }) =
                self.ask(async |gate| gate.propose(agent, &intent).await).await
            else {
                continue;
            };
            if has_id && *bound.get_or_insert(id.clone()) != id {
                let detail = format!("{name}'s r{index} was {bound:?}, and is now {id}");
                world.judge(|_| Err(Breach::new(Law::KeepsItsWord, detail)));
            }
            if world.one_in(8) {
                self.ask(async |gate| gate.wait(&id, Duration::from_millis(300)).await).await;
            }
        }
    }

    pub async fn approver(&self, name: &'static str) {
        while !self.gone_home.is_set() {
            self.world.pause(20..=400).await;
            self.vote(name).await;
            if self.world.one_in(4) {
                self.make_motion(name).await;
            }
        }
    }

    async fn vote(&self, name: &str) -> Option<()> {
        let world = &self.world;
        let approved = self.some_request(|it| it.status().is_open() && it.has_vote_of(name));
        let under_way = self.some_request(|it| it.status() == Status::Approved);
        let grant = self.some_request(|it| it.kind == Kind::Grant && it.status() == Status::Done);
        let (act, id) = if grant.is_some() && world.one_in(25) {
            (world.pick(&[Act::Cancel, Act::Revoke]), grant?)
        } else if approved.is_some() && world.strikes(Fault::Revocation) {
            (Act::Revoke, approved?)
        } else if under_way.is_some() && world.strikes(Fault::Cancellation) {
            (Act::Cancel, under_way?)
        } else if world.one_in(20) {
            // Mostly too late, repeated or otherwise refused.
            let acts = [Act::Approve, Act::Reject, Act::Revoke, Act::Cancel];
            (world.pick(&acts), self.some_request(|_| true)?)
        } else {
            let id =
                self.some_request(|it| it.status() == Status::Pending && !it.has_vote_of(name))?;
            (if world.one_in(25) { Act::Reject } else { Act::Approve }, id)
        };
        let seen = self.ask(async |gate| gate.request(&id).await).await?;
        let signed = self.sign(name, act, seen.digest);
        let request = match world.one_in(3) {
            true => self.ask(async |gate| gate.decide_and_dispatch(&id, &signed).await).await?,
            false => self.ask(async |gate| gate.decide(&id, &signed).await).await?,
        };
        world.count("votes", act.as_str());
        world.judge(|ledger| ledger.counted(&signed));
        if request.status == Status::Approved && world.one_in(6) {
            self.ask(async |gate| gate.dispatch(&id).await).await;
        }
        Some(())
    }

    async fn make_motion(&self, name: &str) -> Option<()> {
        let world = &self.world;
        let motion = match world.roll(1..=7) {
            1 => Motion::rollback(
                self.some_request(|it| it.kind == Kind::Change && it.status() == Status::Done)?,
            ),
            2 => Motion::adopt(world.pick(&PLACES[..2]).name),
            7 => {
                let places = PLACES.iter().filter(|_| world.one_in(2)).map(|place| place.name);
                let grant =
                    Grant::new(world.pick(&AGENTS), places).lasting(world.span(300..=8_000));
                let risk = world.pick(&[Risk::Low, Risk::Medium, Risk::High]);
                Motion::grant(grant.risk(risk).uses(world.roll(1..=3) as u32))
            }
            3 if world.state().ledger.is_frozen() => Motion::thaw(),
            _ => {
                let id = self.some_request(|it| it.status() == Status::Unknown)?;
                // Even the truth turns false if the effect lands afterwards.
                let has_landed = world.state().ledger.has_landed(&id);
                Motion::resolve(id, has_landed != world.strikes(Fault::FalseAttestation))
            }
        };
        self.submit(name, &motion).await
    }

    pub async fn submit(&self, name: &str, motion: &Motion) -> Option<()> {
        let draft = self.call(async |gate| gate.draft(name, motion, "I checked.").await).await?;
        self.world.pause(0..=100).await;
        let signed = self.sign(name, Act::Approve, draft.digest()?);
        self.ask(async |gate| gate.submit(&draft, &signed).await).await?;
        self.world.judge(|ledger| ledger.counted(&signed));
        Some(())
    }

    /// Whoever runs the gate: changes its policy, freezes, thaws and restarts it, and tidies up.
    pub async fn operator(&self) -> Result<(), Cause> {
        let world = &self.world;
        while !self.gone_home.is_set() {
            world.pause(100..=600).await;
            if world.strikes(Fault::PolicyChange) {
                self.change_policy().await?;
            }
            if world.state().ledger.is_frozen() {
                self.submit(world.pick(&APPROVERS), &Motion::thaw()).await;
            } else if world.strikes(Fault::Freeze) {
                self.freeze().await;
            }
            if let Some((process, _)) = self.fleet.any(self.fleet.machines())
                && world.strikes(Fault::Shutdown)
            {
                process.shutdown.set();
            }
            if world.one_in(10) {
                self.tidy().await;
            }
        }
        Ok(())
    }

    /// What happens to the gate without anyone's asking it.
    pub async fn weather(&self) {
        let world = &self.world;
        while !self.gone_home.is_set() {
            world.pause(100..=600).await;
            let jump = world.pick(&[500, 3_000, 15_000]);
            if world.strikes(Fault::ClockForward) {
                world.jump(world.roll(1..=jump) as i64);
            } else if world.strikes(Fault::ClockBack) {
                world.jump(-(world.roll(1..=jump) as i64));
            }
        }
    }

    async fn change_policy(&self) -> Result<(), Cause> {
        let world = &self.world;
        let Some((process, gate)) = self.fleet.any(FRONTS) else { return Ok(()) };
        if world.one_in(8) {
            let (tool, interface) = (world.pick(&PLACES[3..]).name, json!(world.roll(0..=1)));
            self.call(async |gate| gate.declare_interface(tool, &interface).await).await;
            return Ok(());
        }
        let rules = {
            let state = &mut *world.state();
            state.ledger.offer(state.ledger.rules().clone().amended(&mut state.dice))
        };
        let answer = process.run(gate.apply_policy(rules.policy(&process)?)).await;
        if answer.and_then(|answer| self.hear(answer)).is_some() {
            world.judge(|ledger| ledger.activated(&rules));
        }
        Ok(())
    }

    async fn freeze(&self) -> Option<()> {
        let overview = self.call(async |gate| gate.overview().await.map(Ok)).await?;
        let signed = self.sign(self.world.pick(&APPROVERS), Act::Freeze, overview.freeze_digest);
        self.call(async |gate| gate.freeze(&signed).await).await?;
        self.world.count("votes", Act::Freeze.as_str());
        self.world.judge(|ledger| ledger.counted(&signed));
        Some(())
    }

    async fn tidy(&self) -> Option<()> {
        let since = self.world.state().ledger.commits();
        let filter = Filter::new().agent(self.world.pick(&AGENTS)).open();
        for request in self.call(async |gate| gate.list(&filter).await.map(Ok)).await?.requests {
            self.world.judge(|ledger| ledger.shown(&request, since));
        }
        let id = self.some_request(|_| true)?;
        self.ask(async |gate| gate.erase(&id).await).await.map(drop)
    }
}
