//! What the gate relies on, each tried with a new effect.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_control::testkit::{Check, Report, Verdict};
use pawl_protocol::model::{Finding, Observation};
use tokio::{sync::Notify, time::timeout};

use super::rig::{Rig, Trial, Work, claim, ensure, untried};
use crate::effects::executor::Claim;

/// How long a stalled worker is held, to see whether recovery waits for it.
const STALL: Duration = Duration::from_millis(500);

pub(super) async fn run<T: PartialEq>(mut rig: Rig<impl AsyncFn() -> T>) -> Report {
    let checks = vec![
        Check::new("it is ready, and fit for the change", fitness(&rig)),
        Check::new(
            "observe gives what the target holds, and writes nothing",
            observing(&rig).await,
        ),
        Check::new(
            "recovery of an attempt that never left writes nothing",
            lost_request(&mut rig).await,
        ),
        Check::new("dispatch writes, and says so", landing(&mut rig).await),
        Check::new(
            "recovery after a lost reply writes nothing, and does not deny it",
            lost_reply(&mut rig).await,
        ),
        Check::new(
            "behind a fence, an attempt whose claim is over writes nothing",
            late_worker(&mut rig).await,
        ),
        Check::new(
            "behind a fence, recovery does not overtake a stalled worker",
            stalled_worker(&mut rig).await,
        ),
    ];
    Report::new(&rig.outlet.target.identity.description, checks)
}

fn fitness<L>(rig: &Rig<L>) -> Trial {
    let (executor, target) = (&rig.outlet.executor, &rig.outlet.target);
    executor.ready().map_err(|cause| Verdict::Failed(format!("ready says: {cause}")))?;
    ensure(executor.target() == *target, "target gave two different answers")?;
    let Work::Toggle { next, .. } = &rig.work else { return Ok(()) };
    ensure(!next.is_empty(), "the wanted values are the initial ones, so there is nothing to try")?;
    ensure(
        next.len() == 1 || target.takes_several,
        "several fields would move, but its Target is not together",
    )
}

async fn observing<T: PartialEq>(rig: &Rig<impl AsyncFn() -> T>) -> Trial {
    let Work::Toggle { held, .. } = &rig.work else { return untried("a tool has no values") };
    let before = (rig.look)().await;
    let observed = rig
        .outlet
        .observe()
        .await
        .map_err(|why| Verdict::Failed(format!("observe failed: {why}")))?;
    ensure((rig.look)().await == before, "observe wrote to the target")?;
    let Some(observed) = observed else {
        ensure(!rig.outlet.target.writes_all, "it writes all fields, but observe gives None")?;
        return untried("observe gives None");
    };
    held.iter().try_for_each(|(field, value)| match observed.get(field) {
        Some(seen) => ensure(
            seen == value,
            format!("observe gives {field} = {seen}, where {value} is expected"),
        ),
        None => ensure(false, format!("observe gives no value for {field}")),
    })
}

async fn lost_request<T: PartialEq>(rig: &mut Rig<impl AsyncFn() -> T>) -> Trial {
    let (effect, before) = (rig.effect(), (rig.look)().await);
    let finding = rig.recover(&effect).await?;
    if (rig.look)().await != before {
        rig.note_landing();
        return ensure(
            false,
            "recover wrote to the target; it must only look, or an effect is made on a guess",
        );
    }
    ensure(
        !matches!(finding, Finding::Happened(_)),
        "recover said Happened of an effect that was never sent",
    )
}

async fn landing<T: PartialEq>(rig: &mut Rig<impl AsyncFn() -> T>) -> Trial {
    let (effect, before) = (rig.effect(), (rig.look)().await);
    let answer = rig.dispatch(claim(&effect, true), &effect).await?;
    let has_landed = (rig.look)().await != before;
    ensure(has_landed, format!("dispatch answered {answer:?}, and the target looks the same"))?;
    rig.note_landing();
    ensure(
        matches!(answer, Observation::Done(_)),
        format!("dispatch wrote, but answered {answer:?}"),
    )?;
    match observing(rig).await {
        Err(Verdict::Failed(how)) => ensure(false, format!("after dispatch, {how}")),
        _ => Ok(()),
    }
}

async fn lost_reply<T: PartialEq>(rig: &mut Rig<impl AsyncFn() -> T>) -> Trial {
    let (effect, before) = (rig.effect(), (rig.look)().await);
    rig.dispatch(claim(&effect, true), &effect).await?;
    let after = (rig.look)().await;
    if after == before {
        return untried("dispatch wrote nothing");
    }
    rig.note_landing();
    let finding = rig.recover(&effect).await?;
    ensure((rig.look)().await == after, "recover wrote to the target, and so repeated the effect")?;
    ensure(finding != Finding::Absent, "recover said Absent of an effect that had landed")
}

/// The worker wakes only after its attempt was recovered.
async fn late_worker<T: PartialEq>(rig: &mut Rig<impl AsyncFn() -> T>) -> Trial {
    rig.require_fence()?;
    let effect = rig.effect();
    if rig.recover(&effect).await? != Finding::Absent {
        return untried("recover did not say Absent");
    }
    let before = (rig.look)().await;
    let answer = rig.dispatch(claim(&effect, false), &effect).await?;
    if (rig.look)().await != before {
        rig.note_landing();
        return ensure(
            false,
            "dispatch wrote after recover had said Absent; check Claim::is_live under the lock",
        );
    }
    ensure(!matches!(answer, Observation::Done(_)), "dispatch wrote nothing, but answered Done")
}

/// The worker hears that its claim is live, and stalls. Its claim ends, and recovery begins.
async fn stalled_worker<T: PartialEq>(rig: &mut Rig<impl AsyncFn() -> T>) -> Trial {
    rig.require_fence()?;
    let (effect, before) = (rig.effect(), (rig.look)().await);
    let (asked, woken) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let signals = (asked.clone(), woken.clone(), AtomicBool::new(true));
    let stalling = Claim::new(effect.id.clone(), effect.attempt, move |_, _| {
        let (asked, woken, is_first) =
            (signals.0.clone(), signals.1.clone(), signals.2.swap(false, Relaxed));
        Box::pin(async move {
            if is_first {
                asked.notify_one();
                woken.notified().await;
            }
            is_first
        })
    });
    let recovery = async {
        timeout(rig.outlet.target.timeout.min(10 * STALL), asked.notified()).await.ok()?;
        let mut recovery = pin!(rig.recover(&effect));
        let early = timeout(STALL, &mut recovery).await;
        woken.notify_one();
        Some(match early {
            Ok(finding) => finding,
            Err(_) => recovery.await,
        })
    };
    let (answer, finding) = tokio::join!(rig.dispatch(stalling, &effect), recovery);
    let has_landed = (rig.look)().await != before;
    if has_landed {
        rig.note_landing();
    }
    answer?;
    let Some(finding) = finding else { return untried("dispatch never asks Claim::is_live") };
    let why = "recover said Absent, and the attempt landed afterwards; hold one lock from is_live to the write, and take it in recover";
    ensure(!(finding? == Finding::Absent && has_landed), why)
}
