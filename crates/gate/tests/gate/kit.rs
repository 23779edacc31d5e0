//! The executor kit, which must pass a sound executor and catch each planted bug.

use std::sync::{Arc, Mutex};

use pawl_control::{Cause, Values};
use pawl_gate::testkit;

use crate::rig::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Bug {
    WritesInRecovery,
    WritesAgainInRecovery,
    AlwaysFindsIt,
    NeverFindsIt,
    DeniesItsWrite,
    WritesNothing,
    WritesAnotherValue,
    IgnoresItsClaim,
    LooksWithNoLock,
    PanicsInRecovery,
}

/// A fenced target that keeps each value that it was given.
#[derive(Clone, Default)]
struct Register {
    bug: Option<Bug>,
    written: Arc<Mutex<Vec<i64>>>,
    fence: Arc<tokio::sync::Mutex<()>>,
}

impl Register {
    fn write(&self, effect: &Effect) {
        let error = i64::from(self.bug == Some(Bug::WritesAnotherValue));
        self.written.lock().unwrap().push(effect.changes[0].after.as_i64().unwrap() + error);
    }

    fn values(&self) -> Values {
        Values::default().with("rate", *self.written.lock().unwrap().last().unwrap_or(&10))
    }
}

#[async_trait]
impl Executor for Register {
    fn target(&self) -> Target {
        Target::new("a register").fenced()
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        let _fence = self.fence.lock().await;
        if !claim.is_live().await && self.bug != Some(Bug::IgnoresItsClaim) {
            return Observation::NotSubmitted("its claim is over".into());
        }
        if self.bug != Some(Bug::WritesNothing) {
            self.write(effect);
        }
        match self.bug {
            Some(Bug::DeniesItsWrite) => Observation::NotSubmitted("a timeout".into()),
            _ => Observation::Done(None),
        }
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        Ok(Some(self.values()))
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        let _fence = match self.bug {
            Some(Bug::LooksWithNoLock) => None,
            _ => Some(self.fence.lock().await),
        };
        let finding = effect.find_in(&self.values());
        match (self.bug, &finding) {
            (Some(Bug::WritesInRecovery), Finding::Absent) => self.write(effect),
            (Some(Bug::WritesAgainInRecovery), Finding::Happened(_)) => self.write(effect),
            (Some(Bug::AlwaysFindsIt), _) => return Finding::Happened(None),
            (Some(Bug::NeverFindsIt), _) => return Finding::Absent,
            (Some(Bug::PanicsInRecovery), _) => panic!("a bug"),
            _ => {}
        }
        finding
    }
}

async fn check(bug: Option<Bug>) -> testkit::Report {
    let register = Register { bug, ..Register::default() };
    let wanted = Values::default().with("rate", 20);
    let look = async || register.written.lock().unwrap().len();
    testkit::check_scenario(register.clone(), &Plan::default().adapter, &wanted, look).await
}

#[tokio::test(start_paused = true)]
async fn a_sound_executor_passes_every_check() {
    let report = check(None).await;
    assert!(report.is_complete(), "{report}");
}

#[tokio::test(start_paused = true)]
async fn each_bug_is_named() {
    for (bug, told) in [
        (Bug::WritesInRecovery, "recover wrote to the target; it must only look"),
        (Bug::WritesAgainInRecovery, "and so repeated the effect"),
        (Bug::AlwaysFindsIt, "Happened of an effect that was never sent"),
        (Bug::NeverFindsIt, "Absent of an effect that had landed"),
        (Bug::DeniesItsWrite, "dispatch wrote, but answered NotSubmitted"),
        (Bug::WritesNothing, "the target looks the same"),
        (Bug::WritesAnotherValue, "observe gives rate = 21, where 20 is expected"),
        (Bug::IgnoresItsClaim, "dispatch wrote after recover had said Absent"),
        (Bug::LooksWithNoLock, "the attempt landed afterwards"),
        (Bug::PanicsInRecovery, "in recover, the executor panicked"),
    ] {
        let report = check(Some(bug)).await.into_result().unwrap_err().to_string();
        assert!(report.contains(told), "{bug:?}: {report}");
    }
}
