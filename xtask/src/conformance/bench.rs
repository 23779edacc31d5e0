//! What a named case works with: a fresh workbench, a clock that it moves, and checks that say what
//! was expected and what came.

use std::{
    fmt::Debug,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pawl_control::{
    Adapter, AdapterBuilder, Clock, Decision, Host, ManualClock, Proposal, Refusal, Scalar,
    Snapshot, Status, Text, json,
    op::{Apply, Arm, Operation},
};
use pawl_gate::Error;
use pawl_receipts::Receipt;

use crate::site::{Session, Site};

/// The wall time at which every case starts: 2026-01-01T00:00:00.000Z.
pub(super) const START_MS: f64 = 1_767_225_600_000.0;

pub(super) const RATIONALE: &str = "The owner asked for it.";

/// Fails unless `got` is `expected`.
pub(super) fn same<A, B>(what: &str, got: A, expected: B) -> Result<()>
where
    A: PartialEq<B> + Debug,
    B: Debug,
{
    ensure!(got == expected, "{what}: expected {expected:?}, got {got:?}");
    Ok(())
}

/// A proposal with the usual rationale.
pub(super) fn proposal<'a>(id: &'a str, field: &'a str, value: impl Into<Scalar>) -> Proposal<'a> {
    Proposal::new(id, field, value, RATIONALE)
}

/// A host whose ids are new across the whole run.
pub(super) fn host(clock: impl Clock + 'static) -> Host {
    Host::new(clock, || serial().to_string())
}

fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// One workbench on the backend under test.
pub(super) struct Bench<'a> {
    site: &'a Site,
    pub(super) adapter: Adapter,
    pub(super) clock: ManualClock,
    pub(super) session: Session,
}

impl<'a> Bench<'a> {
    pub(super) fn open(site: &'a Site, adapter: Adapter) -> Result<Self> {
        let clock = ManualClock::new(START_MS);
        let session = site.session(adapter.clone(), host(clock.clone()))?;
        Ok(Self { site, adapter, clock, session })
    }

    /// Another, empty workbench on the same backend and clock.
    pub(super) fn with_adapter(&self, adapter: Adapter) -> Result<Self> {
        Ok(self.around(self.site.session(adapter.clone(), self.host())?, adapter))
    }

    /// Another, empty workbench on the same backend and adapter.
    pub(super) fn with_host(&self, host: Host) -> Result<Self> {
        Ok(self.around(self.site.session(self.adapter.clone(), host)?, self.adapter.clone()))
    }

    /// A second handle on this workbench.
    pub(super) fn twin(&self) -> Result<Self> {
        Ok(self.around(self.session.twin(self.host())?, self.adapter.clone()))
    }

    fn around(&self, session: Session, adapter: Adapter) -> Self {
        Self { site: self.site, adapter, clock: self.clock.clone(), session }
    }

    pub(super) fn host(&self) -> Host {
        host(self.clock.clone())
    }

    /// The adapter's catalog, waiting for another policy.
    pub(super) fn catalog(&self) -> AdapterBuilder {
        let fields = self.adapter.fields().iter().cloned();
        fields.fold(Adapter::builder(self.adapter.scenario()), AdapterBuilder::field)
    }

    /// The input of a proposal, as an agent sends it.
    pub(super) fn input(
        &self,
        id: &str,
        field: &str,
        value: serde_json::Value,
    ) -> serde_json::Value {
        serde_json::json!({
            "request_id": id,
            "scenario": self.adapter.scenario(),
            "field": field,
            "value": value,
            "rationale": RATIONALE,
        })
    }

    pub(super) fn state(&self) -> Result<Snapshot> {
        Ok(self.session.snapshot()?)
    }

    pub(super) fn receipts(&self) -> Result<Vec<Receipt>> {
        Ok(self.session.last_receipts(10_000)?)
    }

    /// Runs an operation that must succeed.
    pub(super) fn ok<O: Operation + Debug>(&self, operation: O) -> Result<O::Output> {
        let asked = format!("{operation:?}");
        let answer = self.session.run(operation).with_context(|| asked.clone())?;
        answer.map_err(|refusal| anyhow!("{asked}: expected success, got {}", refusal.code()))
    }

    /// Proposes a value under a new request id, and gives the id of the pending change.
    pub(super) fn propose(&self, field: &str, value: impl Into<Scalar>) -> Result<Text> {
        Ok(self.ok(proposal(&format!("r{}", serial()), field, value))?.id)
    }

    pub(super) fn arm(&self, id: &str, decision: Decision) -> Result<()> {
        self.ok(Arm(id, decision)).map(drop)
    }

    /// Proposes a value, and arms its apply.
    pub(super) fn armed(&self, field: &str, value: impl Into<Scalar>) -> Result<Text> {
        let id = self.propose(field, value)?;
        self.arm(&id, Decision::Apply)?;
        Ok(id)
    }

    /// Takes a value all the way: proposed, armed and applied.
    pub(super) fn change(&self, field: &str, value: impl Into<Scalar>) -> Result<Text> {
        Ok(self.ok(Apply(&self.armed(field, value)?))?.id)
    }

    /// Runs an operation that must be refused with `code`, and may leave a trace in the state.
    pub(super) fn answers<O: Operation + Debug>(
        &self,
        operation: O,
        code: &str,
    ) -> Result<Refusal> {
        let asked = format!("{operation:?}");
        match self.session.run(operation).with_context(|| asked.clone())? {
            Err(refusal) if refusal.code() == code => Ok(refusal),
            other => bail!("{asked}: expected {code}, got {}", json::answer(&other)),
        }
    }

    /// Runs an operation that must be refused with `code`, and change nothing at all.
    pub(super) fn refuses<O: Operation + Debug>(&self, operation: O, code: &str) -> Result<()> {
        self.unchanged(&format!("the state after {code}"), || self.answers(operation, code))
            .map(drop)
    }

    /// Proposes a value that policy must deny with `code`, queueing nothing.
    pub(super) fn denies(&self, field: &str, value: impl Into<Scalar>, code: &str) -> Result<()> {
        let before = self.state()?;
        let id = format!("r{}", serial());
        let refusal = self.answers(proposal(&id, field, value), "POLICY_DENIED")?;
        let Refusal::PolicyDenied { assessment, .. } = refusal else {
            bail!("expected a denial with its assessment, got {refusal:?}");
        };
        same("the policy's code", assessment.code(), code)?;
        let after = self.state()?;
        same("the changes after a denial", after.changes(), before.changes())?;
        same("the values after a denial", after.values(), before.values())
    }

    /// Runs an operation that must end in the engine's error `code`, and leave no receipt.
    pub(super) fn fails<O: Operation + Debug>(&self, operation: O, code: &str) -> Result<()> {
        let (asked, before) = (format!("{operation:?}"), self.receipts()?.len());
        match self.session.run(operation) {
            Err(Error::Engine(error)) => same(&asked, error.code(), code)?,
            Err(error) => bail!("{asked}: expected the error {code}, got {error}"),
            Ok(answer) => {
                bail!("{asked}: expected the error {code}, got {}", json::answer(&answer))
            }
        }
        same("the receipts after an error", self.receipts()?.len(), before)
    }

    /// Runs `action`, which must leave the state as it found it.
    pub(super) fn unchanged<T>(&self, what: &str, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = self.state()?;
        let output = action()?;
        same(what, self.state()?, before)?;
        Ok(output)
    }

    pub(super) fn holds(&self, field: &str, value: impl Into<Scalar>) -> Result<()> {
        same(field, self.state()?.values().get(field), Some(&value.into()))
    }

    pub(super) fn is_at_version(&self, version: u64) -> Result<()> {
        same("the policy version", self.state()?.policy_version(), version)
    }

    pub(super) fn has_status(&self, id: &str, status: Status) -> Result<()> {
        let state = self.state()?;
        let change = state.changes().iter().find(|change| change.id() == id);
        same(&format!("the status of {id}"), change.map(|change| change.status()), Some(status))
    }

    pub(super) fn is_unarmed(&self) -> Result<()> {
        let arm = self.state()?.armed().cloned();
        ensure!(arm.is_none(), "expected no arm, got {arm:?}");
        Ok(())
    }
}
