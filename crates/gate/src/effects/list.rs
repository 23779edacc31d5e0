//! Listing requests. Open ones have an index of their own, so history never slows the inbox.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use pawl_protocol::{
    bulk::Bulk,
    fault::Halt,
    format::{
        Quota,
        keys::{self, ACTIVE, GATE, HEAD, OPEN, REQUESTS},
    },
    model::{Detail, Outline, Request, RequestId, Status, Subject, check_name},
    state::Record,
    step::{self, Decision},
};
use pawl_store::{Read, Record as Stored, Scan};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{
    driver::{Driver, failure},
    filter::Filter,
    locks::lock,
};
use crate::{
    error::Error,
    stored::{PAGE, decode, load},
};

const MAX_LIMIT: usize = 200;
/// The most requests that one page of history looks through for its matches.
const MAX_SCANNED: usize = 5_000;
/// A page ends once its requests take this much memory.
const PAGE_MEMORY: usize = 32 << 20;
/// How long the pages of one listing may follow from one scan of the open requests.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(10);

/// Some requests, newest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// The requests. A narrow filter, or large arguments, can give few or none although there is a
    /// next page.
    pub requests: Vec<Request>,
    /// What to give [`Filter::after`] for the next page, if there may be one.
    pub next: Option<RequestId>,
}

/// The open requests under one prefix of their index, newest first. The index is not in that order,
/// so without this each page of a listing would scan all of it.
struct Snapshot {
    agent: Option<String>,
    ids: Arc<[RequestId]>,
    made: Instant,
}

/// Gives pages, and remembers the last long listing of open requests.
#[derive(Default)]
pub(super) struct Pager(Mutex<Option<Snapshot>>);

impl Pager {
    pub(super) async fn page(&self, driver: &Driver, filter: &Filter) -> Result<Page, Error> {
        let limit = filter.limit.map_or(50, |limit| limit.clamp(1, MAX_LIMIT));
        // An outline has only the start of what is searched.
        let is_masked = driver.detail == Detail::Whole || filter.text.is_some();
        let detail = if is_masked { Detail::Masked } else { driver.detail };
        let admits = |it: &Request| filter.admits(it, &driver.policy());
        let (ids, end) = match filter.wants_only_open() {
            true => (self.open_ids(driver, filter).await?, None),
            false => past_ids(driver, filter, limit).await.map(|(ids, end)| (ids.into(), end))?,
        };
        let start =
            ids.partition_point(|id| filter.after.as_ref().is_some_and(|after| id >= after));
        let mut candidates = ids[start..].iter().filter(|id| filter.admits_id(id));
        let mut requests = Vec::new();
        let mut room = PAGE_MEMORY;
        loop {
            let batch = Vec::from_iter(candidates.by_ref().take(limit - requests.len()).cloned());
            let (shown, used) = read_requests(driver, &batch, detail, &mut room).await?;
            requests.extend(shown.into_iter().filter(admits));
            if used == batch.len() && candidates.clone().next().is_none() {
                return Ok(Page { requests, next: end });
            }
            if requests.len() == limit || room == 0 {
                return Ok(Page { requests, next: batch[..used].last().cloned() });
            }
        }
    }

    async fn open_ids(&self, driver: &Driver, filter: &Filter) -> Result<Arc<[RequestId]>, Error> {
        // A scan that found the last request of one page found the older ones too.
        if let (Some(after), Some(snapshot)) = (&filter.after, &*lock(&self.0))
            && snapshot.agent == filter.agent
            && snapshot.made.elapsed() < SNAPSHOT_LIFE
            && snapshot.ids.binary_search_by(|id| after.cmp(id)).is_ok()
        {
            return Ok(snapshot.ids.clone());
        }
        let made = Instant::now();
        let ids = Arc::<[_]>::from(open_ids(driver, filter.agent.as_deref()).await?);
        if ids.len() > MAX_LIMIT {
            *lock(&self.0) = Some(Snapshot { agent: filter.agent.clone(), ids: ids.clone(), made });
        }
        Ok(ids)
    }
}

/// Every open request, without its content.
pub(super) async fn open_requests(driver: &Driver) -> Result<Vec<Request>, Error> {
    let ids = open_ids(driver, None).await?;
    let mut open = bare_requests(driver, &ids).await?;
    open.retain(|request| request.status.is_open());
    Ok(open)
}

/// The requests whose effect is unfinished, as they were stored. It makes none of them lapse, and
/// passes over one that cannot be read, so that this holds no other up.
pub(super) async fn unfinished_ids(driver: &Driver) -> Result<Vec<RequestId>, Error> {
    let mut unfinished = Vec::new();
    for batch in open_ids(driver, None).await?.chunks(MAX_LIMIT) {
        let mut read = Read::new();
        for id in batch {
            read = read.record(id.subject().to_string(), keys::record(id));
        }
        let view = driver.store().read(&read).await?;
        for id in batch {
            let record = load::<Record>(&view, &id.subject().to_string(), &keys::record(id));
            if matches!(record, Ok(Some(record)) if record.is_unfinished()) {
                unfinished.push(id.clone());
            }
        }
    }
    Ok(unfinished)
}

/// Those requests, without their content.
pub(super) async fn bare_requests(
    driver: &Driver,
    ids: &[RequestId],
) -> Result<Vec<Request>, Error> {
    let mut requests = Vec::with_capacity(ids.len());
    for batch in ids.chunks(MAX_LIMIT) {
        let mut room = PAGE_MEMORY;
        requests.extend(read_requests(driver, batch, Detail::Bare, &mut room).await?.0);
    }
    Ok(requests)
}

/// At least this many of the agent's requests have ended. The total is read first, so a request
/// that is opened meanwhile only counts as open.
pub(super) async fn count_ended(driver: &Driver, agent: &str) -> Result<u64, Error> {
    let stream = keys::agent_stream(agent);
    let view = driver.store().read(&Read::new().record(&stream, HEAD)).await?;
    let quota: Quota = load(&view, &stream, HEAD)?.unwrap_or_default();
    Ok(quota.opened.saturating_sub(count_open(driver, agent).await?))
}

/// How many requests `agent` has open. It looks for lapsed ones among the oldest of each
/// subject only, since those lapse first: so an agent at its cap is refused cheaply.
async fn count_open(driver: &Driver, agent: &str) -> Result<u64, Error> {
    let ids = open_ids(driver, Some(agent)).await?;
    let mut oldest = BTreeMap::<_, Vec<_>>::new();
    for id in ids.iter().rev() {
        let batch = oldest.entry(id.subject()).or_default();
        batch.extend((batch.len() < 16).then(|| id.clone()));
    }
    let mut open = ids.len();
    for batch in oldest.values() {
        open -=
            bare_requests(driver, batch).await?.iter().filter(|it| !it.status.is_open()).count();
    }
    Ok(open as u64)
}

/// The open requests of one agent, or of all, newest first.
async fn open_ids(driver: &Driver, agent: Option<&str>) -> Result<Vec<RequestId>, Error> {
    let prefix = match agent {
        Some(agent) if check_name(agent).is_err() => return Ok(Vec::new()),
        Some(agent) => keys::open_prefix(Some(agent)),
        None => OPEN.into(),
    };
    ids_under(driver, &prefix).await
}

/// The approvers' own requests that are pending, newest first. At most 200.
pub(super) async fn pending_motions(driver: &Driver) -> Result<Vec<Request>, Error> {
    let mut ids = ids_under(driver, &keys::open_prefix(None)).await?;
    ids.truncate(MAX_LIMIT);
    let (mut motions, _) = read_requests(driver, &ids, Detail::Brief, &mut { PAGE_MEMORY }).await?;
    motions.retain(|motion| motion.status == Status::Pending);
    Ok(motions)
}

async fn ids_under(driver: &Driver, prefix: &str) -> Result<Vec<RequestId>, Error> {
    let mut ids = Vec::<RequestId>::new();
    let mut scan = Scan::listed().prefix(prefix).limit(PAGE);
    loop {
        let page = driver.store().records(&scan).await?;
        for Stored { stream, key, value, .. } in &page {
            ids.push(decode(stream, key, value)?);
        }
        let Some(last) = page.get(PAGE - 1) else { break };
        scan = scan.after(last);
    }
    ids.sort_unstable_by(|a, b| b.cmp(a));
    Ok(ids)
}

/// Up to `limit` candidates, and the last request looked at unless history ended there.
async fn past_ids(
    driver: &Driver,
    filter: &Filter,
    limit: usize,
) -> Result<(Vec<RequestId>, Option<RequestId>), Error> {
    let (mut ids, mut last, mut scanned) = (Vec::new(), filter.start(), 0);
    let reach = filter.reach.unwrap_or(MAX_SCANNED);
    loop {
        let size = if scanned == 0 { limit + 1 } else { PAGE.min(reach + 1) };
        let mut scan = Scan::listed().prefix(REQUESTS).reverse().limit(size);
        if let Some(id) = &last {
            scan = scan.after(&Stored::new(id.subject().to_string(), keys::record(id), Vec::new()));
        }
        let page = driver.store().records(&scan).await?;
        for Stored { stream, key, value, .. } in &page {
            if ids.len() == limit || scanned == reach {
                return Ok((ids, last));
            }
            let record: Record = decode(stream, key, value)?;
            if filter.is_too_old(record.id()) {
                return Ok((ids, None));
            }
            ids.extend(filter.may_admit(&record).then(|| record.id().clone()));
            last = Some(record.id().clone());
            scanned += 1;
        }
        if page.len() < size {
            return Ok((ids, None));
        }
    }
}

/// The first of `ids`, until their contents have used `room` up, and how many of `ids` that was.
/// They come from one read, but for those that have lapsed or need more.
async fn read_requests(
    driver: &Driver,
    ids: &[RequestId],
    detail: Detail,
    room: &mut usize,
) -> Result<(Vec<Request>, usize), Error> {
    let (read, count) = plan_read(driver, ids, detail, *room).await?;
    let reading = driver.read(read).await?;
    let (policy, active) = driver.policy_for(&reading.view).await?;
    let driver = driver.with_detail(detail);
    let mut requests = Vec::with_capacity(count);
    for (index, id) in ids[..count].iter().enumerate() {
        match step::request(id).decide(driver.context(
            &reading,
            reading.view.now(),
            &active,
            &policy,
        )) {
            Ok(Decision { answer: Some(request), .. }) => requests.push(request),
            Err(Halt::Failed(fault)) => return Err(failure(fault)),
            _ => requests.extend(driver.take(|| step::request(id)).await?.ok()),
        }
        let content = reading.view.record(&id.subject().to_string(), &keys::content(id));
        *room = room.saturating_sub(content.map_or(0, |json| Bulk::of(json).memory()));
        if *room == 0 {
            return Ok((requests, index + 1));
        }
    }
    Ok((requests, count))
}

/// What to read for as many of `ids` as may fit in `room`, and how many those are. Outlines are
/// read first, so that no large content is read in vain.
async fn plan_read(
    driver: &Driver,
    ids: &[RequestId],
    detail: Detail,
    mut room: usize,
) -> Result<(Read, usize), Error> {
    let may_have_outline =
        |id: &RequestId| detail != Detail::Bare && matches!(id.subject(), Subject::Tool(_));
    let mut read = Read::new().record(GATE, ACTIVE);
    for id in ids.iter().filter(|id| may_have_outline(id)) {
        read = read.record(id.subject().to_string(), keys::outline(id));
    }
    let outlines = match ids.iter().any(may_have_outline) {
        true => driver.store().read(&read).await?,
        false => pawl_store::View::new(0),
    };
    for (index, id) in ids.iter().enumerate() {
        let stream = id.subject().to_string();
        read = read.record(&stream, HEAD).record(&stream, keys::record(id));
        let outline: Option<Outline> = load(&outlines, &stream, &keys::outline(id))?;
        if detail == Detail::Bare || outline.as_ref().is_some_and(|it| it.stands_in_at(detail)) {
            continue;
        }
        read = read.record(stream, keys::content(id));
        room = room.saturating_sub(outline.map_or(0, |outline| outline.bulk.memory()));
        if room == 0 {
            return Ok((read, index + 1));
        }
    }
    Ok((read, ids.len()))
}
