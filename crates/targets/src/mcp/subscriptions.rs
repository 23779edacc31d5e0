//! Who wants to hear that a resource has changed. The server has one subscription for all of them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use serde_json::json;

use super::{Session, connection::Connection, fault::Unanswered, lock, switchboard::Party};

const MAX_SUBSCRIPTIONS: usize = 1_000;
const MAX_URI: usize = 4 << 10;

/// The URIs, by subscriber.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<String, BTreeSet<String>>>);

impl Session {
    /// Has the server give notice of changes to `uri`, on later connections too.
    pub async fn subscribe(&self, subscriber: &str, uri: &str) -> Result<(), Unanswered> {
        let is_new = {
            let mut all = lock(&self.state.subscriptions.0);
            let own = all.entry(subscriber.into()).or_default();
            if uri.len() > MAX_URI || own.len() >= MAX_SUBSCRIPTIONS {
                let message = "an agent may subscribe to 1,000 resources, with URIs of up to 4 KiB";
                return Err(Unanswered::Refused(json!({ "code": -32602, "message": message })));
            }
            own.insert(uri.into())
        };
        let answer = self.ask("resources/subscribe", json!({ "uri": uri }), None).await;
        if answer.is_err() && is_new {
            self.forget(subscriber, uri);
        }
        answer.map(drop)
    }

    /// Ends a subscription, and the server's own with the last.
    pub async fn unsubscribe(&self, subscriber: &str, uri: &str) -> Result<(), Unanswered> {
        if self.forget(subscriber, uri) {
            drop(self.ask("resources/unsubscribe", json!({ "uri": uri }), None).await?);
        }
        Ok(())
    }

    /// Whether `subscriber` has subscribed to `uri`, or to a resource that it is part of.
    pub fn is_subscribed(&self, subscriber: &str, uri: &str) -> bool {
        let is_within = |whole: &String| {
            let rest = uri.strip_prefix(whole.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '#', '?']))
        };
        let all = lock(&self.state.subscriptions.0);
        all.get(subscriber).is_some_and(|own| own.iter().any(is_within))
    }

    /// Gives whether it was the last to subscribe to `uri`.
    fn forget(&self, subscriber: &str, uri: &str) -> bool {
        let mut all = lock(&self.state.subscriptions.0);
        let was_subscribed = all.get_mut(subscriber).is_some_and(|own| own.remove(uri));
        all.retain(|_, own| !own.is_empty());
        was_subscribed && !all.values().any(|own| own.contains(uri))
    }

    pub(super) fn subscribe_again(&self, connection: Arc<Connection>) {
        let all = lock(&self.state.subscriptions.0);
        let uris = BTreeSet::from_iter(all.values().flatten().cloned());
        if uris.is_empty() {
            return;
        }
        let patience = self.upstream.timeout;
        tokio::spawn(async move {
            for uri in uris.iter().take_while(|_| connection.is_usable()) {
                let params = json!({ "uri": uri });
                drop(connection.ask("resources/subscribe", &params, &Party::Gate, patience).await);
            }
        });
    }
}
