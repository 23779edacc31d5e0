//! An agent's process, which races others of its name to claim calls, and keeps its word badly.

use pawl_gate::{Agent, Claimed, Claiming, Outcome, Status};

use super::{ledger::Entry, people::People, rules::PLACES, world::Fault};

impl People {
    pub async fn caller(&self, name: &'static str) {
        while !self.gone_home.is_set() {
            self.world.pause(20..=300).await;
            self.run_one(&Agent::new(name)).await;
        }
    }

    async fn run_one(&self, agent: &Agent) -> Option<()> {
        // Now and then it tries a request that is not for it to claim.
        let (world, is_wild) = (&self.world, self.world.one_in(20));
        let suits = |it: &Entry| {
            is_wild
                || (it.status() == Status::Approved
                    && it.id.subject().name() == PLACES[6].name
                    && it.agent.as_deref() == Some(agent.name()))
        };
        let id = &self.some_request(suits)?;
        let how =
            if world.one_in(3) { Claiming::default().unrenewed() } else { Claiming::default() };
        let Claimed { ticket, effect, .. } =
            &self.call(async |gate| gate.claim(agent, id, &how).await).await?;
        world.judge(|ledger| ledger.handed_to(agent.name(), effect));

        let is_late = world.strikes(Fault::CallerLate);
        world.pause(0..=if is_late { 4_000 } else { 100 }).await;
        if world.one_in(3) {
            self.ask(async |gate| gate.renew(agent, id, ticket).await).await;
        }
        let has_landed = !world.one_in(4);
        if has_landed {
            world.judge(|ledger| ledger.land(effect));
        }
        if world.strikes(Fault::CallerVanishes) {
            return None;
        }
        for _ in 0..=u8::from(world.strikes(Fault::CallerRepeats)) {
            let lies = world.strikes(Fault::CallerLies);
            let outcome = if has_landed != lies { Outcome::Done } else { Outcome::Failed };
            let outcome =
                world.pick(&[outcome, outcome, outcome, Outcome::Unknown, Outcome::Errored]);
            world.judge(|ledger| ledger.reported(id, outcome, lies));
            self.ask(async |gate| gate.report(agent, id, ticket, outcome, None).await).await;
            world.count(
                "callers' reports",
                format_args!("{outcome:?}{}", if is_late { ", late" } else { "" }),
            );
        }
        Some(())
    }
}
