//! What the gate would answer to an approver, found by taking each of their votes on a scratch copy.

use serde::{Deserialize, Serialize};

use super::{plan::Step, vote};
use crate::{
    fault::Halt,
    format::keys,
    lapse, lifecycle,
    model::{Act, Content, Draft, Statement, Vote},
    reason::Reason,
    refusal::{Answer, Refusal},
    state::Record,
    transaction::{Lapse, Stop, Tx, refuse},
    values,
};

/// What would come of each act of one approver.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Foreseen {
    /// The acts that would be refused.
    refusals: Vec<(Act, Refusal)>,
}

impl Foreseen {
    /// Refuses as that act would be refused.
    pub fn allows(&self, act: Act) -> Answer<()> {
        let refusal = self.refusals.iter().find(|(refused, _)| *refused == act);
        refusal.map_or(Ok(()), |(_, refusal)| Err(refusal.clone()))
    }
}

/// For a request, or for a draft with its `content`. It writes nothing, and looks at no target.
pub fn foresee<'a>(
    approver: &'a str,
    statement: &'a Statement,
    content: Option<&'a Content>,
) -> Step<'a, Foreseen> {
    let id = &statement.request;
    Step::about(id, move |tx| {
        let Some(key) = tx.document()?.approvers.get(approver).cloned() else {
            return refuse(Reason::NotAnApprover, "the active policy has no approver of that name");
        };
        let (record, content) = match (tx.get::<Record>(&keys::record(id))?, content) {
            (None, Some(content)) => {
                let draft = Draft { statement: statement.clone(), content: content.clone() };
                let (record, _) = lifecycle::admit(&mut scratch(tx)?, &draft, None);
                (record, Some(draft.content))
            }
            _ => (lapse::current(tx, id)?, tx.content(id)?),
        };
        // An adopt is taken to be true still.
        let held = content.as_ref().map(|it| values::desired(tx).with_changes(&it.changes));
        let mut foreseen = Foreseen::default();
        for act in Act::ON_REQUESTS {
            let signed = Vote::new(act, record.digest).asserted_by(approver);
            let (tx, mut record) = (&mut scratch(tx)?, record.clone());
            match vote::weigh(
                tx,
                &mut record,
                content.as_ref(),
                &signed,
                key.clone(),
                held.as_ref(),
            ) {
                Ok(()) => {}
                Err(Stop::Halt(Halt::Refused(refusal))) => foreseen.refusals.push((act, refusal)),
                // That holds only if they approve now, so it is not stored.
                Err(Stop::Lapsed(lapsed, lapse)) if lapsed == *id => {
                    let Lapse::Over(ending) = *lapse else {
                        return Err(Stop::Lapsed(lapsed, lapse));
                    };
                    foreseen
                        .refusals
                        .push((act, Reason::Stale.because(ending.detail.unwrap_or_default())));
                }
                Err(stop) => return Err(stop),
            }
        }
        Ok(foreseen)
    })
    .reading(vote::reads(id))
}

fn scratch<'a>(tx: &Tx<'a>) -> Result<Tx<'a>, Stop> {
    Tx::begin(tx.context, tx.subject)
}
