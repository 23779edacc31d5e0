//! Workbenches and inputs that fit any adapter's limits.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pawl_receipts::Chain;

use super::{
    Trial, Verdict,
    survey::{Move, Survey},
};
use crate::{Adapter, Answer, Error, Host, ManualClock, Proposal, Text, Values, Workbench};

pub(super) type Bench = Workbench<Chain>;

pub(super) struct Rig<'a> {
    pub(super) adapter: &'a Adapter,
    pub(super) clock: ManualClock,
    allowed: Option<Move<'a>>,
    denied: Option<Move<'a>>,
    pub(super) pair: Option<Values>,
}

impl<'a> Rig<'a> {
    pub(super) fn new(adapter: &'a Adapter, survey: &Survey<'a>) -> Self {
        let (allowed, denied) = (survey.first_move(true), survey.first_move(false));
        let pair = adapter.is_together().then(|| survey.first_pair()).flatten();
        Self { adapter, clock: ManualClock::new(0.0), allowed, denied, pair }
    }

    /// A new session under the adapter's own limits.
    pub(super) fn limited_bench(&self) -> Bench {
        let drawn = AtomicUsize::new(0);
        let host = Host::new(self.clock.clone(), move || token(drawn.fetch_add(1, Relaxed)));
        Workbench::new(self.adapter.clone(), host).with_receipts()
    }

    /// A new session with room for the few requests that a check makes.
    pub(super) fn bench(&self) -> Bench {
        self.limited_bench().without_session_limits()
    }

    pub(super) fn allowed(&self) -> Trial<&Move<'a>> {
        room_for_ids(self.adapter).map_err(|_| Verdict::untried("no change id fits the limit"))?;
        self.allowed
            .as_ref()
            .ok_or_else(|| Verdict::untried("the policy allowed no change that was tried"))
    }

    pub(super) fn denied(&self) -> Trial<&Move<'a>> {
        self.denied
            .as_ref()
            .ok_or_else(|| Verdict::untried("the policy denied no change that was tried"))
    }

    /// Adds to a failure which of the adapter's own changes it was tried with.
    pub(super) fn explain(&self, verdict: Verdict) -> Verdict {
        match (verdict, &self.allowed) {
            (Verdict::Failed(how), Some(change)) => {
                Verdict::Failed(format!("{how}, in a session that proposes {change}"))
            }
            (verdict, _) => verdict,
        }
    }

    /// A new session with `N` pending changes, all of them the allowed move.
    pub(super) fn pending<const N: usize>(&self) -> Trial<(Bench, [Text; N])> {
        let (mut bench, mut ids) = (self.bench(), std::array::from_fn(|_| Text::default()));
        for (n, id) in ids.iter_mut().enumerate() {
            *id = granted(bench.propose(self.allowed()?.proposal(&token(n))))?.id;
        }
        Ok((bench, ids))
    }
}

impl Move<'_> {
    pub(super) fn proposal<'p>(&'p self, request_id: &'p str) -> Proposal<'p> {
        Proposal::new(request_id, self.field.name(), self.value.clone(), "x")
    }
}

pub(super) fn room_for_ids(adapter: &Adapter) -> Trial {
    let (prefix, limit) = (adapter.id_prefix(), adapter.limits().id);
    ensure(prefix.len() < limit, &format!("the prefix {prefix:?} fills the id limit of {limit}"))
}

/// Distinct tokens, shortest first.
pub(super) fn token(n: usize) -> String {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._:-";
    let rests = std::iter::successors(Some(n), |n| Some(n / DIGITS.len()).filter(|rest| *rest > 0));
    rests.map(|rest| char::from(DIGITS[rest % DIGITS.len()])).collect()
}

pub(super) fn ensure(holds: bool, otherwise: &str) -> Trial {
    if holds { Ok(()) } else { Err(Verdict::Failed(otherwise.into())) }
}

pub(super) fn answered<T>(result: Result<T, Error>) -> Trial<T> {
    result.map_err(|error| Verdict::Failed(format!("{}: {error}", error.code())))
}

pub(super) fn granted<T>(result: Result<Answer<T>, Error>) -> Trial<T> {
    answered(result)?.map_err(|refusal| Verdict::Failed(format!("refused with {}", refusal.code())))
}

pub(super) fn refused<T>(result: Result<Answer<T>, Error>, code: &str) -> Trial {
    let got = answered(result)?.err().map_or("success", |refusal| refusal.code());
    ensure(got == code, &format!("expected {code}, and got {got}"))
}
