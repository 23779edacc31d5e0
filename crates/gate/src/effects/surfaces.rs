//! The gate's methods for our own surfaces, which are promised to nobody.

use std::{collections::BTreeMap, time::Duration};

use pawl_protocol::{
    bulk::Bulk,
    format::keys::{AGENTS, GATE, TUNING},
    model::{Agent, Detail, Request, RequestId, SignedVote, Status, Subject},
    refusal::{Answer, Refusal},
    step,
};
use pawl_receipts::{Broken, Checkpoint, Digest};
use pawl_store::Store;
use serde_json::Value;

use super::{
    chains, driver::or_refuse, gate::Gate, list, locks::lock, meter::Counts, overview, reading,
    rooms::Room,
};
use crate::error::Error;

impl Gate {
    /// The store, in which `pawl-server` keeps the streams `page` and `approver/…`.
    #[doc(hidden)]
    pub fn store(&self) -> &dyn Store {
        self.driver.store()
    }

    /// The same gate, but it answers with an [abridged](crate::Request::abridged) request if a call's
    /// arguments are large or secret. For rows, and for agents, who know what they sent.
    #[doc(hidden)]
    #[must_use]
    pub fn brief(&self) -> Self {
        let mut gate = self.clone();
        gate.driver.detail = Detail::Brief;
        gate
    }

    /// The approvals that a request holds, with their proofs.
    #[doc(hidden)]
    pub async fn approvals(&self, id: &RequestId) -> Result<Answer<Vec<SignedVote>>, Error> {
        self.driver.take(|| step::approvals(id)).await
    }

    /// The first thousand agents that have ever asked for anything, by name.
    #[doc(hidden)]
    pub async fn agents(&self) -> Result<Vec<String>, Error> {
        let streams = self.store().streams(AGENTS, None, 1_000).await?;
        Ok(streams.iter().map(|stream| stream.name[AGENTS.len()..].into()).collect())
    }

    /// Whether this is the interface that was last declared for the tool.
    #[doc(hidden)]
    pub async fn is_declared(&self, tool: &str, interface: Digest) -> Result<Answer<bool>, Error> {
        let subject = Subject::Tool(tool.into());
        self.driver.take(|| step::is_declared(&subject, interface)).await
    }

    /// Declares the interface that this process has just read, unless it is the one that it read
    /// last. So two processes whose upstreams differ do not take turns to make requests stale.
    #[doc(hidden)]
    pub async fn notice_interface(
        &self,
        tool: &str,
        interface: &Value,
    ) -> Result<Answer<()>, Error> {
        let digest = Digest::of_json(interface);
        if lock(&self.noticed).get(tool) != Some(&digest) {
            or_refuse!(self.declare_interface(tool, interface).await?);
            lock(&self.noticed).insert(tool.into(), digest);
        }
        Ok(Ok(()))
    }

    /// One of `agent`'s requests. Another's is answered as one that does not exist.
    #[doc(hidden)]
    pub async fn own_request(
        &self,
        agent: &Agent,
        id: &RequestId,
    ) -> Result<Answer<Request>, Error> {
        self.driver.take(|| step::own_request(agent, id)).await
    }

    /// Notes that `agent` is being told of a request that it [waited for](crate::Intent::held). It gives
    /// false if the agent was told before.
    #[doc(hidden)]
    pub async fn hand_over(&self, agent: &Agent, id: &RequestId) -> Result<Answer<bool>, Error> {
        self.driver.take(|| step::hand_over(agent, id)).await
    }

    /// Waits until this process can hold JSON of this size parsed. Hold no other room meanwhile.
    #[doc(hidden)]
    pub async fn make_room(&self, bulk: Bulk) -> Room {
        self.driver.shared.rooms.take(bulk).await
    }

    /// The size of the request's [result](Self::result), which is not parsed for it.
    #[doc(hidden)]
    pub async fn result_bulk(&self, id: &RequestId) -> Result<Answer<Bulk>, Error> {
        self.driver.take(|| step::result_bulk(id)).await
    }

    /// The active policy's approvers, even if this process holds another policy. Each has their key,
    /// and the epoch since which they have had it: whatever you granted them earlier has ended.
    #[doc(hidden)]
    pub async fn approvers(&self) -> Result<BTreeMap<String, (String, u64)>, Error> {
        overview::approvers(&self.driver).await
    }

    /// Whether the active policy is another than this process's, and dates from the first release,
    /// which stored no tuning. A correction may then be the whole difference.
    #[doc(hidden)]
    pub async fn awaits_corrected_policy(&self) -> Result<bool, Error> {
        let view = self.driver.read_active().await?;
        Ok(view.record(GATE, TUNING).is_none()
            && reading::active(&view)?.policy != self.policy().digest())
    }

    /// Why this process's running dispatcher cannot work, while it cannot.
    #[doc(hidden)]
    pub fn trouble(&self) -> Option<String> {
        lock(&self.driver.shared.trouble).clone()
    }

    /// Checks that the last `rows` rows (at most 1,000) of a chain are whole, and lead to `end`, which
    /// [`chains`](Self::chains) gave. It is quick at any length; an audit checks the rest.
    #[doc(hidden)]
    pub async fn check_tail(
        &self,
        subject: &Subject,
        end: Checkpoint,
        rows: usize,
    ) -> Result<Result<(), Broken>, Error> {
        chains::check_tail(self.store(), subject, end, rows).await
    }
}

/// For a monitor.
impl Gate {
    /// What this process has counted.
    #[doc(hidden)]
    pub fn counts(&self) -> Counts {
        self.driver.shared.meter.counts()
    }

    /// Counts a refusal that a surface gave before it reached the gate.
    #[doc(hidden)]
    pub fn count_refusal(&self, refusal: &Refusal) {
        self.driver.shared.meter.count_refusal(refusal);
    }

    /// The status of each open request, and how long ago it was made.
    #[doc(hidden)]
    pub async fn backlog(&self) -> Result<Vec<(Status, Duration)>, Error> {
        let open = list::open_requests(&self.driver.with_detail(Detail::Bare)).await?;
        let now = self.store().now().await?;
        let age = |made: i64| Duration::from_millis(u64::try_from(now - made).unwrap_or(0));
        Ok(open.iter().map(|it| (it.status, age(it.statement.created_at.unix_ms()))).collect())
    }
}
