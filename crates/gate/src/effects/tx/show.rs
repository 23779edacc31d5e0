//! A request as callers get it, in as much detail as they may have.

use super::{Stop, Tx};
use crate::{
    Content, Request, RequestId, Status,
    effects::{
        journal::Transition,
        outline::{Detail, Outline},
        records::{Record, outline_key},
    },
};

impl Tx<'_> {
    pub(crate) fn request(&self, id: &RequestId) -> Result<Request, Stop> {
        self.present(&self.current(id)?)
    }

    /// It reads the content only if the caller gets that.
    pub(super) fn present(&self, record: &Record) -> Result<Request, Stop> {
        match self.abridge(record, self.sight.detail)? {
            Some(abridged) => Ok(abridged),
            None => self.show(record, self.content(record.id())?),
        }
    }

    /// Saves the request and shows it.
    pub(super) fn conclude(
        &mut self,
        mut record: Record,
        content: Option<Content>,
    ) -> Result<Request, Stop> {
        self.save(&mut record);
        let whole = self.show(&record, content)?;
        let abridged = self.abridge(&record, self.sight.detail)?;
        let is_news = |moved: &Transition| {
            moved.request == whole.id && matches!(moved.status, Status::Pending | Status::Unknown)
        };
        if !self.transitions.last().is_some_and(is_news) {
            return Ok(abridged.unwrap_or(whole));
        }
        // Large arguments are copied only if both the hook and the caller get them.
        let (notice, answer) = match (self.abridge(&record, Detail::Masked)?, abridged) {
            (Some(masked), abridged) => (masked, abridged.unwrap_or(whole)),
            (None, Some(abridged)) => (whole, abridged),
            (None, None) => (whole.clone(), whole),
        };
        self.aftermath.attention.push(notice);
        Ok(answer)
    }

    /// `None` if at this detail the request is shown whole.
    fn abridge(&self, record: &Record, detail: Detail) -> Result<Option<Request>, Stop> {
        let content = match detail {
            Detail::Bare => None,
            Detail::Whole => return Ok(None),
            _ => match self.outline(record)?.filter(|outline| outline.stands_in_at(detail)) {
                Some(outline) => Some(outline.content),
                None => return Ok(None),
            },
        };
        Ok(Some(Request { abridged: true, ..self.show(record, content)? }))
    }

    fn outline(&self, record: &Record) -> Result<Option<Outline>, Stop> {
        match self.outlines.get(record.id()) {
            Some(written) => Ok(written.clone()),
            None if record.call.is_none() => Ok(None),
            // A release that knows no outlines leaves one behind when it erases.
            None if record.timeline.iter().any(|moment| moment.what == "erased") => Ok(None),
            None => self.get(&outline_key(record.id())),
        }
    }

    /// Gives a call its outline, or takes that away.
    pub(super) fn set_outline(&mut self, id: &RequestId, outline: Option<Outline>) {
        if let Some(outline) = &outline {
            self.put(outline_key(id), outline);
        }
        self.outlines.insert(id.clone(), outline);
    }

    fn show(&self, record: &Record, content: Option<Content>) -> Result<Request, Stop> {
        let is_pending = record.status == Status::Pending;
        let approvals = match self.policy() {
            Ok(policy) if is_pending => {
                self.standing(policy, record).map(|it| it.signed.approver.clone()).collect()
            }
            _ => record.approvers(),
        };
        Ok(Request {
            id: record.id().clone(),
            status: record.status,
            digest: record.digest,
            reason: record.reason.clone(),
            detail: record.detail.clone(),
            basis: record.basis,
            statement: record.statement.clone(),
            content,
            abridged: false,
            approvals,
            attempts: record.effect.attempts.len() as u32,
            repeats: if is_pending { self.recent_call(record.call)? } else { None },
            timeline: record.timeline.clone(),
        })
    }
}
