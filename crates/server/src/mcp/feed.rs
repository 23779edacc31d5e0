//! What a client hears outside any call: that a list or a resource has changed, and its own logs.

use std::{collections::VecDeque, future::pending, sync::Arc, time::Duration};

use futures_util::future::select_all;
use pawl_gate::{Gate, Policy};
use pawl_targets::{Notice, Session};
use rmcp::service::SubscriptionContext;
use serde_json::{Value, json};
use tokio::{
    sync::broadcast::{self, error::RecvError},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    access::Access,
    gateway::Relay,
    share::Share,
    visit::Visit,
    voice::{notification, unique_name},
};

/// How soon a change of policy is noticed.
const PACE: Duration = Duration::from_secs(1);

pub(super) struct Feed {
    gate: Gate,
    stopping: CancellationToken,
    agent: String,
    /// Under which name it has subscribed to resources.
    subscriber: String,
    share: Arc<Share>,
    is_local: bool,
    policy: Policy,
    sources: Vec<Source>,
    due: VecDeque<Value>,
}

/// An upstream that the agent may use.
struct Source {
    name: String,
    session: Session,
    notices: broadcast::Receiver<Notice>,
}

impl Feed {
    pub(super) fn new(
        (gate, stopping): (&Gate, &CancellationToken),
        (agent, policy): (&str, Policy),
        share: Arc<Share>,
        is_local: bool,
    ) -> Self {
        Self {
            gate: gate.clone(),
            stopping: stopping.clone(),
            agent: agent.into(),
            subscriber: agent.into(),
            share,
            is_local,
            sources: sources(&policy, agent),
            policy,
            due: VecDeque::new(),
        }
    }

    /// The next notification. There is none once the server stops, or the agent's token has gone.
    /// Dropping this may lose one.
    pub(super) async fn next(&mut self) -> Option<Value> {
        while self.due.is_empty() {
            let heard = timeout(PACE, hear(&mut self.sources));
            let heard = self.stopping.run_until_cancelled(heard).await?.ok();
            // Nothing is passed on under a policy that is not the active one.
            let Ok(Ok(policy)) = self.gate.active_policy().await else { continue };
            self.follow(policy)?;
            match heard {
                Some((upstream, Ok(notice))) => self.pass_on(&upstream, notice),
                Some((_, Err(_missed))) => self.announce_lists(),
                None => {}
            }
        }
        self.due.pop_front()
    }

    fn follow(&mut self, policy: Policy) -> Option<()> {
        let (old, new) = (Access::of(&self.policy), Access::of(&policy));
        let has_gone =
            |token: (&str, _)| token.0 == self.agent && new.tokens().all(|it| it != token);
        if !self.is_local && old.tokens().any(has_gone) {
            return None;
        }
        let earlier = std::mem::replace(&mut self.policy, policy);
        if !Arc::ptr_eq(&old, &new) {
            self.sources = sources(&self.policy, &self.agent);
        }
        if earlier.digest() != self.policy.digest() {
            self.announce_lists();
        }
        Some(())
    }

    fn announce_lists(&mut self) {
        let access = Access::of(&self.policy);
        let relays = |part| access.gateways_of(&self.policy, &self.agent).any(|it| it.relays(part));
        let lists = [
            (Notice::TOOLS, true),
            (Notice::RESOURCES, relays(Relay::Resources)),
            (Notice::PROMPTS, relays(Relay::Prompts)),
        ];
        let offered = lists.into_iter().filter(|(_, is_offered)| *is_offered);
        self.due.extend(offered.map(|(method, _)| notification(method, json!({}))));
    }

    fn pass_on(&mut self, upstream: &str, Notice { method, mut params, effect }: Notice) {
        let access = Access::of(&self.policy);
        let gateway = access.gateways_of(&self.policy, &self.agent).find(|it| it.name == upstream);
        let source = self.sources.iter().find(|it| it.name == upstream);
        let Some((gateway, Source { session, .. })) = gateway.zip(source) else { return };
        let is_for_agent = match method {
            Notice::TOOLS => true,
            Notice::RESOURCES => gateway.relays(Relay::Resources),
            Notice::PROMPTS => gateway.relays(Relay::Prompts),
            Notice::UPDATED => {
                let uri = params["uri"].as_str().unwrap_or_default();
                gateway.relays(Relay::Resources) && session.is_subscribed(&self.subscriber, uri)
            }
            Notice::LOG => {
                let is_own = self.is_local || gateway.upstream.is_stateful();
                let is_wanted = gateway.relays(Relay::Logging) && self.share.wants_log(&params);
                is_own && is_wanted && effect.is_none()
            }
            _ => false,
        };
        if is_for_agent {
            params.as_object_mut().map(|members| members.remove("_meta"));
            self.due.push_back(notification(method, params));
        }
    }
}

fn sources(policy: &Policy, agent: &str) -> Vec<Source> {
    let access = Access::of(policy);
    let sources = access.gateways_of(policy, agent).map(|gateway| {
        let session = gateway.upstream.session_of(agent);
        Source { name: gateway.name.clone(), notices: session.notices(), session }
    });
    sources.collect()
}

/// The next notice of any source, and its name.
async fn hear(sources: &mut [Source]) -> (String, Result<Notice, RecvError>) {
    if sources.is_empty() {
        return pending().await;
    }
    // So that one which never stops does not drown the others.
    sources.rotate_left(1);
    let each = Vec::from_iter(sources.iter_mut().map(|source| Box::pin(source.notices.recv())));
    let (notice, index, _) = select_all(each).await;
    (sources[index].name.clone(), notice)
}

impl Visit<'_> {
    /// The feed, as clients of 2026-07-28 ask for it.
    pub(super) async fn listen(&self, subscription: &SubscriptionContext) {
        let (agent, share) = (self.agent.name(), self.ticket.share.clone());
        let mut feed = Feed::new(
            (self.gate, self.stopping),
            (agent, self.policy.clone()),
            share,
            self.is_local,
        );
        // No agent's name has a space.
        let subscriber = format!("{agent} {}", unique_name().unwrap_or_default());
        feed.subscriber.clone_from(&subscriber);
        let uris = subscription.accepted().resource_subscriptions.clone().unwrap_or_default();
        let relay = async {
            for uri in &uris {
                // One that cannot be watched costs the client none of the rest.
                drop(self.subscribe(&subscriber, uri).await);
            }
            let _waiting = self.ticket.share.waiting.clone();
            while let Some(notification) = feed.next().await {
                // The sink refuses what the client has not asked for.
                if let Ok(notification) = serde_json::from_value(notification) {
                    drop(subscription.sink().send(notification).await);
                }
            }
        };
        tokio::select! {
            () = relay => {}
            () = self.given_up() => {}
        }
        for uri in &uris {
            drop(self.unsubscribe(&subscriber, uri).await);
        }
    }
}
