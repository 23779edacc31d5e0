//! The life of the upstreams: each is started with its policy, and ended when that no longer has it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::join_all;
use pawl_gate::{Gate, Policy};
use pawl_targets::Upstream;
use tokio::{task::JoinSet, time::sleep};

use super::{
    access::{self, Access},
    gateway::Gateway,
    handler::Handler,
};

const PACE: Duration = Duration::from_millis(500);
const STARTUP: Duration = Duration::from_secs(60);

impl Handler {
    /// Follows the policy in a task of its own, until the server stops.
    pub(super) fn keep_upstreams(&self) {
        let has_any = !Access::of(&self.server.gate.policy()).gateways.is_empty();
        self.server.is_starting.store(has_any, Relaxed);
        tokio::spawn(self.server.stopping.clone().run_until_cancelled_owned(self.clone().follow()));
    }

    async fn follow(self) {
        let (mut running, mut starts) = (Arc::<Access>::default(), JoinSet::new());
        loop {
            if let Ok(Ok(policy)) = self.server.gate.active_policy().await {
                let access = Access::of(&policy);
                self.tidy(&access, &policy);
                if !Arc::ptr_eq(&running, &access) {
                    starts.shutdown().await;
                    end_the_rest(&running, &access);
                    starts.spawn(self.clone().start(policy.clone()));
                    running = access;
                }
            }
            sleep(PACE).await;
        }
    }

    /// So that the first call finds them ready, and a changed schema is noticed.
    async fn start(self, policy: Policy) {
        let (access, agent) = (Access::of(&policy), self.local.as_ref().map(|it| it.name()));
        let session = |gateway: &Gateway| match agent {
            Some(agent) => access::may_use(&policy, agent, &gateway.name)
                .then(|| gateway.upstream.session_of(agent)),
            None => (!gateway.upstream.is_stateful()).then(|| gateway.upstream.common()),
        };
        let mut offers = Vec::new();
        for gateway in &access.gateways {
            let offer = |session| gateway.offer(session, &self.server.gate, &self.schemas, STARTUP);
            offers.extend(session(gateway).map(offer));
        }
        join_all(offers).await;
        self.server.is_starting.store(false, Relaxed);
    }

    fn tidy(&self, access: &Access, policy: &Policy) {
        for Gateway { name, upstream, .. } in &access.gateways {
            let is_admitted =
                |agent: &str| self.local.is_some() || access.token_of(agent).is_some();
            upstream.tidy(|agent| is_admitted(agent) && access::may_use(policy, agent, name));
        }
    }
}

/// Ends the upstreams of `old` that `new` does not go on with.
fn end_the_rest(old: &Access, new: &Access) {
    for Gateway { upstream, .. } in &old.gateways {
        if !new.gateways.iter().any(|it| it.upstream.continues(upstream)) {
            upstream.close();
        }
    }
}

/// Ends them all, and waits until they have cleaned up.
pub(crate) async fn end_upstreams(gate: &Gate) {
    end_the_rest(&Access::of(&gate.policy()), &Access::new());
    Upstream::all_ended().await;
}

/// Whether an upstream that agents share has yet to give its tools.
pub(crate) fn lacks_an_upstream(gate: &Gate) -> bool {
    Access::of(&gate.policy()).gateways.iter().any(|it| it.upstream.common().is_sought())
}
