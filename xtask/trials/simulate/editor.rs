//! A person who changes the scenarios' targets by hand, and takes no lock to do it.

use super::{
    people::People,
    rules::{FIELD, PLACES, Place, Reach},
    world::Fault,
};

impl People {
    pub async fn editor(&self) {
        let world = &self.world;
        while !self.gone_home.is_set() {
            // Often enough to get between a landing and the look for it.
            world.pause(0..=100).await;
            for place in PLACES.iter().filter(|it| !it.is_tool && it.reach != Reach::Nowhere) {
                if let Some((edit, number)) = self.next_edit(place).await
                    && number != world.state().ledger.held(place)
                {
                    world.tell(format_args!("a person {edit} {}: it holds {number}", place.name));
                    world.count("edits by hand", format_args!("{edit} {}", place.name));
                    world.state().ledger.edit(place, number);
                }
            }
        }
    }

    /// A target that has drifted takes no changes, so most edits are rare, and mending is not.
    async fn next_edit(&self, place: &Place) -> Option<(&'static str, i64)> {
        let world = &self.world;
        let last_write = world.state().ledger.last_write(place);
        let is_edited = world.state().ledger.is_edited(place);
        if let Some(write) = last_write
            && (write.is_unfinished || world.one_in(40))
            && world.strikes(Fault::Revert)
        {
            Some(("reverts", write.before))
        } else if world.one_in(10) && world.strikes(Fault::Drift) {
            Some(("overwrites", world.state().ledger.fresh_number()))
        } else if world.one_in(if is_edited { 4 } else { 40 }) && world.strikes(Fault::Mend) {
            // What is desired may be a change that is still on its way.
            let scenario = self.call(async |gate| gate.scenario(place.name).await).await?;
            Some(("mends", scenario.desired.get(FIELD)?.as_i64()?))
        } else {
            None
        }
    }
}
