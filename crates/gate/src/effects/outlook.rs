//! What a person should know before they sign, and what came of it for other requests.

use pawl_protocol::{
    model::{Content, Kind, Preview, Request, Statement, Status, Subject, bound_of, drift},
    reason::Reason,
    refusal::{Answer, Refusal},
    step::{self, Foreseen, Route},
};
use pawl_receipts::Timestamp;
use serde::{Deserialize, Serialize};

use super::{driver::or_refuse, filter::Filter, gate::Gate, list};
use crate::error::Error;

/// The most requests in each of an outlook's lists.
const MAX_LISTED: usize = 200;

/// What surrounds a request, or a draft.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outlook {
    /// What would come of each act of the approver who asks.
    pub foreseen: Foreseen,
    /// The pending requests that would go stale if it were approved.
    pub rivals: Vec<Request>,
    /// Those that did.
    pub displaced: Vec<Request>,
    /// The pending rollbacks and resolves about it, or about what it is about.
    pub motions: Vec<Request>,
    /// For a thaw: what it would send.
    pub held: Vec<Request>,
}

impl Gate {
    /// The outlook of a request, or of a draft with its `content`. It looks at no target.
    #[doc(hidden)]
    pub async fn outlook(
        &self,
        approver: Option<&str>,
        statement: &Statement,
        content: Option<&Content>,
    ) -> Result<Answer<Outlook>, Error> {
        let (gate, id) = (self.brief(), &statement.request);
        let mut outlook = Outlook::default();
        if let Some(approver) = approver {
            let foresee = || step::foresee(approver, statement, content);
            outlook.foreseen = or_refuse!(self.driver.take(foresee).await?);
        }
        let stored = gate.request(id).await?.ok();
        let is_undecided = stored.as_ref().is_none_or(|it| it.status == Status::Pending);
        let moves_values =
            |it: &Statement| matches!(it.kind, Kind::Change | Kind::Rollback | Kind::Adopt);
        let same_subject = Filter::new().subject(id.subject().clone()).limit(MAX_LISTED);
        if moves_values(statement) && is_undecided {
            outlook.rivals = gate.list(&same_subject.status(Status::Pending)).await?.requests;
            outlook.rivals.retain(|it| it.id != *id && moves_values(&it.statement));
        } else if let Some(filter) = stored.as_ref().and_then(|it| lifetime(it, same_subject)) {
            outlook.displaced = gate.list(&filter.status(Status::Stale)).await?.requests;
            outlook.displaced.retain(|it| it.ended_by().as_ref() == Some(id));
        }
        let about = Some(statement.about.as_ref().unwrap_or(id));
        outlook.motions = self.pending_motions().await?;
        outlook.motions.retain(|it| it.id != *id && it.statement.about.as_ref() == about);
        if statement.kind == Kind::Thaw && is_undecided {
            outlook.held = self.held().await?;
        }
        Ok(Ok(outlook))
    }

    /// The rollbacks, resolves, adopts and thaws that wait for more approvers.
    #[doc(hidden)]
    pub async fn pending_motions(&self) -> Result<Vec<Request>, Error> {
        list::pending_motions(&self.driver).await
    }

    /// The newest approved requests that wait to be sent.
    #[doc(hidden)]
    pub async fn held(&self) -> Result<Vec<Request>, Error> {
        let approved = Filter::new().status(Status::Approved).limit(MAX_LISTED);
        let mut held = self.brief().list(&approved).await?.requests;
        held.retain(|request| !request.is_out());
        Ok(held)
    }

    /// Looks at a request's target, or takes its preview, and gives why it would not be sent now. One
    /// that cannot be seen gives nothing: the claim looks again in any case.
    #[doc(hidden)]
    pub async fn drift_before(
        &self,
        statement: &Statement,
        content: &Content,
    ) -> Result<Option<Refusal>, Error> {
        let subject = statement.request.subject();
        if let Some(preview) = content.preview.as_ref().filter(|_| bound_of(statement).is_none()) {
            return Ok(self.preview_changed(subject, preview).await);
        }
        let (Subject::Scenario(name), Kind::Change | Kind::Rollback) = (subject, statement.kind)
        else {
            return Ok(None);
        };
        let (Ok(Some(observed)), Ok(state)) =
            (self.observe(name).await?, self.scenario(name).await?)
        else {
            return Ok(None);
        };
        // The target is expected to lag while an effect is unfinished.
        if !state.unfinished.is_empty() {
            return Ok(None);
        }
        let writes_all = self.policy().outlet(subject).is_some_and(|it| it.target.writes_all);
        let drift = drift(&content.changes, writes_all.then_some(&state.desired), &observed.values);
        Ok(drift.map(|drift| {
            Reason::Drift.because(format!(
                "{drift:.400}, so nothing would be written; mend the target, or adopt what it holds"
            ))
        }))
    }

    async fn preview_changed(&self, tool: &Subject, preview: &Preview) -> Option<Refusal> {
        let policy = self.active_policy().await.ok()?.ok()?;
        let outlet = policy.outlet(tool).filter(|it| self.driver.setup().ready(it).is_ok())?;
        let now = outlet.for_attempt(Route::Common).preview(&preview.call()).await.ok()?;
        let why =
            "what it would act on has changed since its preview, so it would go stale; reject it";
        (!preview.is_as(&now)).then(|| Reason::PreviewChanged.because(why))
    }
}

/// Narrows `filter` to what could have been waiting when a scenario's request was approved.
fn lifetime(request: &Request, filter: Filter) -> Option<Filter> {
    let Subject::Scenario(_) = request.id.subject() else { return None };
    let approved = request.timeline.iter().find(|it| it.what == Status::Approved.as_str())?;
    let Statement { created_at, expires_at, .. } = &request.statement;
    let life_ms = expires_at.unix_ms() - created_at.unix_ms();
    let at = |offset_ms| Timestamp::from_unix_ms(approved.at.unix_ms() + offset_ms).ok();
    Some(filter.since(at(-life_ms)?).until(at(1_000)?).reach(1_000))
}
