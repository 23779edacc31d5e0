//! Listing requests. Open ones have an index of their own, so history never slows the inbox.

use std::collections::BTreeMap;

use pawl_store::{Read, Record as Stored, Scan};
use serde::{Deserialize, Serialize};

use super::Gate;
use crate::{
    Error, Request, RequestId, Status, Subject,
    effects::{
        model::id::check_name,
        records::{ACTIVE, GATE, OPEN, REQUESTS, Record, content_key, open_prefix, record_key},
        tx::{Sight, Stop, Tx},
    },
    stored::{HEAD, PAGE, decode},
};

const MAX_LIMIT: usize = 200;
/// The most requests that one page of history looks through for its matches.
const MAX_SCANNED: usize = 5_000;
/// What an open request can turn out to be, once it is read.
const LAPSED: [Status; 3] = [Status::Stale, Status::Expired, Status::Failed];

/// Which requests to list. By default the newest 50 of all. Its serde form is flat, and so suits a
/// query string.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Filter {
    open: bool,
    status: Option<Status>,
    awaiting: Option<String>,
    agent: Option<String>,
    subject: Option<Subject>,
    after: Option<RequestId>,
    limit: Option<usize>,
}

impl Filter {
    /// All requests.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those that are pending, approved or unknown.
    pub fn open(self) -> Self {
        Self { open: true, ..self }
    }

    /// Only those with this status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only those that [await](Request::awaits) this approver.
    pub fn awaiting(self, approver: impl Into<String>) -> Self {
        Self { awaiting: Some(approver.into()), ..self }
    }

    /// Only those of the agent with this name.
    pub fn agent(self, name: impl Into<String>) -> Self {
        Self { agent: Some(name.into()), ..self }
    }

    /// Only those about this subject.
    pub fn subject(self, subject: Subject) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// The page that follows one whose [`next`](Page::next) this was.
    pub fn after(self, next: RequestId) -> Self {
        Self { after: Some(next), ..self }
    }

    /// How many to give at most, from 1 to 200.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    fn admits_id(&self, id: &RequestId) -> bool {
        self.subject.as_ref().is_none_or(|subject| subject == id.subject())
    }

    fn admits_status(&self, status: Status) -> bool {
        (status.is_open() || !self.open) && self.status.is_none_or(|wanted| wanted == status)
    }

    /// An open request may have lapsed since it was stored, so it is a candidate for those statuses too.
    fn may_admit(&self, Record { statement, status, .. }: &Record) -> bool {
        let is_agents =
            |agent: &String| statement.kind.is_by_agent() && statement.requester.name == *agent;
        self.admits_id(&statement.request)
            && self.agent.as_ref().is_none_or(is_agents)
            && (self.admits_status(*status)
                || (status.is_open() && LAPSED.iter().any(|it| self.admits_status(*it))))
    }
}

/// Some requests, newest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// The requests. A narrow filter can give few or none although there is a next page.
    pub requests: Vec<Request>,
    /// What to give [`Filter::after`] for the next page, if there may be one.
    pub next: Option<RequestId>,
}

impl Gate {
    /// One page of requests, each as [`request`](Self::request) would give it.
    pub async fn list(&self, filter: &Filter) -> Result<Page, Error> {
        let limit = filter.limit.map_or(50, |limit| limit.clamp(1, MAX_LIMIT));
        let is_open =
            filter.open || filter.awaiting.is_some() || filter.status.is_some_and(Status::is_open);
        let admits = |it: &Request| {
            filter.admits_status(it.status)
                && filter.awaiting.as_ref().is_none_or(|name| it.awaits(name, &self.policy()))
        };
        let (candidates, end) = match is_open {
            true => (self.open_ids(filter).await?, None),
            false => self.past_ids(filter, limit).await?,
        };
        let (mut requests, mut rest) = (Vec::new(), candidates.as_slice());
        while requests.len() < limit && !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at(rest.len().min(limit - requests.len()));
            requests.extend(self.requests(batch).await?.into_iter().filter(admits));
        }
        let next = if rest.is_empty() { end } else { requests.last().map(|last| last.id.clone()) };
        Ok(Page { requests, next })
    }

    /// Every open request, without its content.
    pub(super) async fn open_requests(&self) -> Result<Vec<Request>, Error> {
        let mut open = Vec::new();
        for batch in self.open_ids(&Filter::new()).await?.chunks(MAX_LIMIT) {
            let batch = self.requests(batch).await?.into_iter().filter(|it| it.status.is_open());
            open.extend(batch.map(|request| Request { content: None, ..request }));
        }
        Ok(open)
    }

    /// How many requests `agent` has open. It looks for lapsed ones among the oldest of each
    /// subject only, since those lapse first: so an agent at its cap is refused cheaply.
    pub(super) async fn count_open(&self, agent: &str) -> Result<u64, Error> {
        let ids = self.open_ids(&Filter::new().agent(agent)).await?;
        let mut oldest = BTreeMap::<_, Vec<_>>::new();
        for id in ids.iter().rev() {
            let batch = oldest.entry(id.subject()).or_default();
            batch.extend((batch.len() < 16).then(|| id.clone()));
        }
        let mut open = ids.len();
        for batch in oldest.values() {
            open -= self.requests(batch).await?.iter().filter(|it| !it.status.is_open()).count();
        }
        Ok(open as u64)
    }

    async fn open_ids(&self, filter: &Filter) -> Result<Vec<RequestId>, Error> {
        let prefix = match filter.agent.as_deref() {
            Some(agent) if check_name(agent).is_err() => return Ok(Vec::new()),
            Some(agent) => open_prefix(Some(agent)),
            None => OPEN.into(),
        };
        let (mut ids, mut scan) =
            (Vec::<RequestId>::new(), Scan::listed().prefix(prefix).limit(PAGE));
        loop {
            let page = self.0.store.records(&scan).await?;
            for Stored { stream, key, value, .. } in &page {
                ids.push(decode(stream, key, value)?);
            }
            let Some(last) = page.get(PAGE - 1) else { break };
            scan = scan.after(last);
        }
        ids.retain(|id| {
            filter.admits_id(id) && filter.after.as_ref().is_none_or(|after| id < after)
        });
        ids.sort_unstable_by(|a, b| b.cmp(a));
        Ok(ids)
    }

    /// Up to `limit` candidates, and the last request looked at unless history ended there.
    async fn past_ids(
        &self,
        filter: &Filter,
        limit: usize,
    ) -> Result<(Vec<RequestId>, Option<RequestId>), Error> {
        let (mut ids, mut last, mut scanned) = (Vec::new(), filter.after.clone(), 0);
        loop {
            let size = if scanned == 0 { limit + 1 } else { PAGE };
            let mut scan = Scan::listed().prefix(REQUESTS).reverse().limit(size);
            if let Some(id) = &last {
                scan =
                    scan.after(&Stored::new(id.subject().to_string(), record_key(id), Vec::new()));
            }
            let page = self.0.store.records(&scan).await?;
            for Stored { stream, key, value, .. } in &page {
                if ids.len() == limit || scanned == MAX_SCANNED {
                    return Ok((ids, last));
                }
                let record: Record = decode(stream, key, value)?;
                ids.extend(filter.may_admit(&record).then(|| record.id().clone()));
                (last, scanned) = (Some(record.statement.request), scanned + 1);
            }
            if page.len() < size {
                return Ok((ids, None));
            }
        }
    }

    /// In one read, but for those that have lapsed or need more.
    async fn requests(&self, ids: &[RequestId]) -> Result<Vec<Request>, Error> {
        let read = ids.iter().fold(Read::new().record(GATE, ACTIVE), |read, id| {
            let stream = id.subject().to_string();
            read.record(&stream, HEAD)
                .record(&stream, record_key(id))
                .record(stream, content_key(id))
        });
        let view = self.0.store.read(&read).await?;
        let (policy, active) = self.policy_for(&view)?;
        let sight =
            Sight { setup: &self.0.setup, policy: &policy, read: &read, view: &view, active };
        let mut requests = Vec::with_capacity(ids.len());
        for id in ids {
            // Nothing is committed, so any token will do.
            let shown = Tx::begin(&sight, id.subject(), pawl_store::Commit::with_token([0; 16]))?
                .request(id);
            match shown {
                Ok(request) => requests.push(request),
                Err(Stop::Failed(error)) => return Err(error),
                Err(_) => requests.extend(self.request(id).await?.ok()),
            }
        }
        Ok(requests)
    }
}
