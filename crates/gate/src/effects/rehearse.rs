//! Putting stored requests to another policy. It only reads, and so stores not even a lapse.

use pawl_protocol::{
    format::{
        Head,
        keys::{self, HEAD, REQUESTS},
    },
    model::{Content, RequestId, Subject},
    rehearsal::{Difference, Rehearsal},
    state::Record,
};
use pawl_receipts::Timestamp;
use pawl_store::{Read, Record as Stored, Scan};

use super::{gate::Gate, policy::Policy};
use crate::{
    error::Error,
    stored::{PAGE, decode, load},
};

impl Gate {
    /// Tells of each agent's request `since` then whose verdict `policy` would change, oldest first. It
    /// gives how many it assessed, and how many it could not, since their values are gone.
    #[doc(hidden)]
    pub async fn rehearse(
        &self,
        policy: &Policy,
        since: Timestamp,
        mut tell: impl FnMut(Difference),
    ) -> Result<(u64, u64), Error> {
        let mut heads = Vec::new();
        for subject in policy.scenarios().map(|it| Subject::Scenario(it.scenario().into())) {
            let stream = subject.to_string();
            let view = self.store().read(&Read::new().record(&stream, HEAD)).await?;
            heads.extend(load::<Head>(&view, &stream, HEAD)?.map(|head| (subject, head)));
        }
        let mut rehearsal = Rehearsal::new(policy, heads);
        let start = RequestId::new(Subject::Gate, since.unix_ms() - 1, u32::MAX, 0);
        let mut pages = Pages(Some(Scan::listed().prefix(REQUESTS).reverse().limit(PAGE)));
        while let Some(page) =
            pages.next(self).await?.filter(|page| page.iter().any(|it| *it.id() > start))
        {
            let is_wanted = |it: &&Record| {
                *it.id() > start && matches!(it.id().subject(), Subject::Scenario(_))
            };
            for record in page.iter().filter(is_wanted) {
                if let Some(content) = self.content(record).await? {
                    rehearsal.wind_back(record, &content);
                }
            }
        }
        let after = Stored::new(Subject::Gate.to_string(), keys::record(&start), Vec::new());
        let mut pages = Pages(Some(Scan::listed().prefix(REQUESTS).after(&after).limit(PAGE)));
        let (mut assessed, mut unknown) = (0, 0);
        while let Some(page) = pages.next(self).await? {
            for record in &page {
                let count = u64::from(record.agent().is_some());
                let Some(content) = self.content(record).await?.filter(Rehearsal::can_judge) else {
                    unknown += count;
                    continue;
                };
                assessed += count;
                rehearsal.put(record, &content).into_iter().for_each(&mut tell);
            }
        }
        Ok((assessed, unknown))
    }

    async fn content(&self, record: &Record) -> Result<Option<Content>, Error> {
        let (stream, key) = (record.id().subject().to_string(), keys::content(record.id()));
        load(&self.store().read(&Read::new().record(&stream, &key)).await?, &stream, &key)
    }
}

/// What is left of a scan of the requests.
struct Pages(Option<Scan>);

impl Pages {
    async fn next(&mut self, gate: &Gate) -> Result<Option<Vec<Record>>, Error> {
        let Some(scan) = self.0.take() else { return Ok(None) };
        let page = gate.store().records(&scan).await?;
        self.0 = page.get(PAGE - 1).map(|last| scan.after(last));
        page.iter()
            .map(|it| decode(&it.stream, &it.key, &it.value))
            .collect::<Result<_, _>>()
            .map(Some)
    }
}
