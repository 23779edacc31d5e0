//! The gate as an approver uses it: in this process, or through `--server`.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, Instant},
};

use pawl_config::command::folder_of;
use pawl_gate::{
    Allowances, Answer, Draft, Filter, LogRow, Motion, Observed, Outlook, Overview, Page, Refusal,
    Request, RequestId, ScenarioState, SignedVote, Status, Subject,
};
use pawl_protocol::{reason::Reason, show::is_put_off};
use pawl_receipts::{Checkpoint, Timestamp};
use pawl_server::{Links, Voucher};
use serde_json::{Value, json};

use crate::{
    args::PORT,
    failure::{Failure, Result},
    keys::Approver,
    out::{Line, Out, Tone},
    remote::{Remote, member},
    session::Session,
};

const WAIT_MS: u64 = 500;
/// How long a command waits for a target that cannot be reached. The request waits until it expires.
const RETRY_PATIENCE: Duration = Duration::from_secs(45);

pub enum Desk<'a> {
    Here(&'a Session),
    Remote(&'a Remote),
}

/// A refusal, as an answer that the command can go on from.
fn answer<T>(outcome: Result<T>) -> Result<Answer<T>> {
    match outcome {
        Err(Failure::Refused(refusal)) => Ok(Err(refusal)),
        outcome => outcome.map(Ok),
    }
}

/// What surrounds a request, and why its target would not take it now.
type Foresight = (Outlook, Option<Refusal>);

/// A server of the first release has no such route.
fn or_none<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(Failure::Refused(it)) if *Reason::of(&it) == Reason::NotFound => Ok(T::default()),
        outcome => outcome,
    }
}

impl Desk<'_> {
    pub async fn approver(&self, key: Option<&Path>) -> Result<Approver> {
        match self {
            Self::Here(it) => {
                Approver::find(&it.gate.approvers().await?, &folder_of(it.config.path()), key)
            }
            Self::Remote(it) => Ok(it.approver.clone()),
        }
    }

    pub async fn overview(&self) -> Result<Overview> {
        match self {
            Self::Here(it) => Ok(it.gate.overview().await?),
            Self::Remote(it) => it.get(&["gate"], &()).await,
        }
    }

    pub async fn chains(&self) -> Result<BTreeMap<Subject, Checkpoint>> {
        match self {
            Self::Here(it) => Ok(it.gate.chains().await?),
            Self::Remote(it) => it.get(&["chains"], &()).await,
        }
    }

    /// Some of the rows that follow number `after`.
    pub async fn log(&self, subject: &Subject, after: u64) -> Result<Vec<LogRow>> {
        match self {
            Self::Here(it) => Ok(it.gate.log(subject, after, 64).await?),
            Self::Remote(it) => {
                it.get(&["chains", "rows"], &json!({ "subject": subject, "after": after })).await
            }
        }
    }

    pub async fn allowances(&self) -> Result<Allowances> {
        match self {
            Self::Here(it) => Ok(it.gate.allowances().await??),
            Self::Remote(it) => or_none(it.get(&["allowances"], &()).await),
        }
    }

    /// The origin of the approval page.
    pub async fn page(&self) -> Result<String> {
        match self {
            Self::Here(it) => {
                let origin = Links::new(it.config.public_url()).origin(it.gate.store()).await;
                Ok(origin.unwrap_or_else(|| format!("http://localhost:{PORT}")))
            }
            Self::Remote(it) => member(it.get(&["gate"], &()).await?, "page"),
        }
    }

    pub async fn scenarios(&self) -> Result<Vec<String>> {
        match self {
            Self::Here(it) => {
                Ok(it.gate.policy().scenarios().map(|it| it.scenario().into()).collect())
            }
            Self::Remote(it) => member(it.get(&["gate"], &()).await?, "scenarios"),
        }
    }

    pub async fn scenario(&self, name: &str) -> Result<Answer<ScenarioState>> {
        match self {
            Self::Here(it) => Ok(it.gate.scenario(name).await?),
            Self::Remote(it) => answer(it.get(&["scenarios", name], &()).await),
        }
    }

    pub async fn observe(&self, name: &str) -> Result<Answer<Option<Observed>>> {
        match self {
            Self::Here(it) => Ok(it.gate.observe(name).await?),
            Self::Remote(it) => answer(
                it.get(&["scenarios", name, "observed"], &())
                    .await
                    .and_then(|it| member(it, "observed")),
            ),
        }
    }

    pub async fn list(&self, filter: &Filter) -> Result<Page> {
        match self {
            Self::Here(it) => Ok(it.gate.list(filter).await?),
            Self::Remote(it) => it.get(&["requests"], filter).await,
        }
    }

    /// A page that is enough for rows: large arguments are abridged.
    pub async fn rows(&self, filter: &Filter) -> Result<Page> {
        match self {
            Self::Here(it) => Ok(it.gate.brief().list(filter).await?),
            Self::Remote(it) => it.get_minimal(&["requests"], filter).await,
        }
    }

    /// Refuses unless an approval could be taken here. It spares a person a signature.
    pub async fn require_active_policy(&self) -> Result<()> {
        match self {
            Self::Here(it) => Ok(it.gate.active_policy().await?.map(drop)?),
            Self::Remote(_) => Ok(()),
        }
    }

    pub async fn request(&self, id: &RequestId) -> Result<Request> {
        self.wait(id, 0).await
    }

    async fn wait(&self, id: &RequestId, ms: u64) -> Result<Request> {
        match self {
            Self::Here(it) => Ok(it.gate.wait(id, Duration::from_millis(ms)).await??),
            Self::Remote(it) => it.request(id, ms).await,
        }
    }

    pub async fn result(&self, id: &RequestId) -> Result<Option<Value>> {
        match self {
            Self::Here(it) => Ok(it.gate.result(id).await??),
            Self::Remote(it) => {
                member(it.get(&["requests", &id.to_string(), "result"], &()).await?, "result")
            }
        }
    }

    /// With an `approver`, it also looks at the target.
    pub async fn outlook(&self, approver: Option<&str>, request: &Request) -> Result<Foresight> {
        match self {
            Self::Here(it) => {
                let outlook = it.gate.outlook(approver, &request.statement, None).await??;
                let drift = match request.content.as_ref().filter(|_| approver.is_some()) {
                    Some(content) => it.gate.drift_before(&request.statement, content).await?,
                    None => None,
                };
                Ok((outlook, drift))
            }
            Self::Remote(it) => {
                let path = ["requests", &request.id.to_string(), "outlook"];
                or_none(it.get(&path, &[("observe", approver.is_some())]).await)
            }
        }
    }

    pub async fn outlook_of_draft(
        &self,
        approver: &str,
        draft: &Draft,
        observes: bool,
    ) -> Result<Foresight> {
        let Draft { statement, content, .. } = draft;
        match self {
            Self::Here(it) => {
                let outlook = it.gate.outlook(Some(approver), statement, Some(content)).await??;
                let drift =
                    if observes { it.gate.drift_before(statement, content).await? } else { None };
                Ok((outlook, drift))
            }
            Self::Remote(it) => or_none(
                it.post(&["drafts", "outlook"], &json!({ "draft": draft, "observe": observes }))
                    .await,
            ),
        }
    }

    pub async fn decide(&self, id: &RequestId, signed: &SignedVote) -> Result<Request> {
        match self {
            Self::Here(it) => Ok(it.gate.decide(id, signed).await??),
            Self::Remote(it) => it.post(&["requests", &id.to_string(), "votes"], signed).await,
        }
    }

    pub async fn draft(&self, approver: &str, motion: &Motion, rationale: &str) -> Result<Draft> {
        match self {
            Self::Here(it) => Ok(it.gate.draft(approver, motion, rationale).await??),
            Self::Remote(it) => it.draft(motion, rationale).await,
        }
    }

    pub async fn submit(&self, draft: &Draft, signed: &SignedVote) -> Result<Request> {
        match self {
            Self::Here(it) => Ok(it.gate.submit(draft, signed).await??),
            Self::Remote(it) => {
                it.post(&["requests"], &json!({ "draft": draft, "signed": signed })).await
            }
        }
    }

    pub async fn freeze(&self, signed: &SignedVote) -> Result<()> {
        match self {
            Self::Here(it) => Ok(it.gate.freeze(signed).await??),
            Self::Remote(it) => it.post::<Overview>(&["freeze"], signed).await.map(drop),
        }
    }

    pub async fn lodge(&self, voucher: &Voucher) -> Result<Timestamp> {
        match self {
            Self::Here(it) => Ok(voucher.lodge(&it.gate).await?),
            Self::Remote(it) => member(it.post(&["vouchers"], voucher).await?, "expires_at"),
        }
    }

    /// Waits for the outcome of an approved request. It comes back still approved if this process
    /// can tell that none is near, and has said why.
    pub async fn see_through(&self, mut request: Request, out: &Out) -> Result<Request> {
        let remark = |text: &str| out.aside(Line::toned(Tone::Wary, "note: ").text(text));
        let mut rounds = 0;
        let mut put_off_since = None;
        while request.status == Status::Approved && !request.run_by_caller {
            if request.attempts == 0 && self.overview().await?.frozen {
                remark(
                    "the gate is frozen, so it is sent only after pawl thaw, unless it expires first",
                );
                break;
            }
            if let Self::Here(session) = self
                && session.should_dispatch()
            {
                match session.gate.dispatch(&request.id).await? {
                    Ok(now) if is_put_off(&now) && now.attempts == 0 => return Ok(now),
                    Ok(now) => request = now,
                    Err(refusal) => {
                        remark(refusal.message());
                        break;
                    }
                }
            }
            if request.status == Status::Approved {
                request = self.wait(&request.id, WAIT_MS).await?;
            }
            rounds += 1;
            if request.status != Status::Approved {
                break;
            }
            match request.detail.as_ref().filter(|_| is_put_off(&request)) {
                Some(why) if put_off_since.is_none() => {
                    remark(&format!(
                        "{why}; it is tried again until it expires, and it is safe to stop waiting"
                    ));
                    put_off_since = Some(Instant::now());
                }
                Some(_) if put_off_since.is_some_and(|since| since.elapsed() > RETRY_PATIENCE) => {
                    break;
                }
                None if rounds == 4 && put_off_since.is_none() => remark(
                    "waiting for pawl serve, mcp or run, which must have what the target needs; it is safe to stop waiting",
                ),
                _ => {}
            }
        }
        Ok(request)
    }
}
