//! Resources, prompts, completions and the level of logs: which upstream is asked, and for what.

use pawl_gate::Room;
use pawl_targets::{Caller, Unanswered};
use rmcp::{ErrorData, model::ErrorCode};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::{
    gateway::{Gateway, Relay},
    offer::patience_with,
    visit::Visit,
};

/// How many pages of each list are read to find the upstream that has something.
const MAX_PAGES: usize = 20;

/// One of the lists of MCP.
pub(super) struct List {
    part: Relay,
    method: &'static str,
    /// The member of a page that holds the items, and the member of an item that names it.
    items: &'static str,
    key: &'static str,
}

pub(super) const RESOURCES: List =
    List { part: Relay::Resources, method: "resources/list", items: "resources", key: "uri" };
pub(super) const TEMPLATES: List = List {
    part: Relay::Resources,
    method: "resources/templates/list",
    items: "resourceTemplates",
    key: "uriTemplate",
};
pub(super) const PROMPTS: List =
    List { part: Relay::Prompts, method: "prompts/list", items: "prompts", key: "name" };

impl Visit<'_> {
    /// The gateways that relay `part` to this agent. With none, the gate has no such method.
    fn relaying(&self, part: Relay) -> Result<Vec<&Gateway>, ErrorData> {
        let gateways = Vec::from_iter(self.gateways().filter(|gateway| gateway.relays(part)));
        let why = format!("no upstream that you may use has {} in its relay", json!(part));
        match gateways.is_empty() {
            true => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None)),
            false => Ok(gateways),
        }
    }

    /// One upstream's items after another's, until one has a further page. Our cursor names that
    /// upstream, and holds its own. One that fails only loses its own items.
    pub(super) async fn list<Blank: Default>(
        &self,
        list: &List,
        cursor: Option<String>,
    ) -> Result<Blank, ErrorData> {
        let gateways = self.relaying(list.part)?;
        let (first, mut theirs) = match &cursor {
            None => (0, None),
            Some(cursor) => (cursor.split_once(':'))
                .and_then(|(name, theirs)| {
                    Some((gateways.iter().position(|it| it.name == name)?, Some(theirs)))
                })
                .ok_or_else(|| ErrorData::invalid_params("no list gave that cursor", None))?,
        };
        let _listing = self.ticket.share.listing.lock().await;
        let (mut all, mut result) = (Vec::new(), json!({}));
        for gateway in &gateways[first..] {
            // It must hold no room while it waits for another.
            self.ticket.hold_for_answer(Room::default());
            let (items, next, room) =
                self.page(gateway, list, theirs.take()).await.unwrap_or_default();
            self.ticket.hold_for_answer(room);
            all.extend(items);
            if let Some(next) = next {
                result["nextCursor"] = json!(format!("{}:{next}", gateway.name));
                break;
            }
        }
        result[list.items] = all.into();
        Ok(self.ticket.answer_verbatim(result))
    }

    /// The items of one page, named as agents know them, and the cursor of the next; or `None` if it failed.
    async fn page(
        &self,
        gateway: &Gateway,
        list: &List,
        cursor: Option<&str>,
    ) -> Option<(Vec<Value>, Option<String>, Room)> {
        let params = cursor.map_or(json!({}), |cursor| json!({ "cursor": cursor }));
        let session = self.session(gateway);
        let answer = match timeout(patience_with(&session), session.number()).await {
            Ok(_) => session.ask(list.method, params, None).await,
            Err(_) => {
                session.seek();
                Err(Unanswered::Lost("it is slow to start".into()))
            }
        };
        let (mut page, room) = match answer {
            Ok(answer) => answer,
            Err(Unanswered::Refused(error)) if error["code"] == ErrorCode::METHOD_NOT_FOUND.0 => {
                return Some(Default::default());
            }
            Err(cause) => {
                let (upstream, cause) = (&gateway.name, cause.to_string());
                tracing::warn!(upstream, cause, "its {} are left out", list.items);
                return None;
            }
        };
        let Value::Array(mut items) = page[list.items].take() else {
            return Some(Default::default());
        };
        items.retain(|item| item[list.key].is_string());
        for item in items.iter_mut().filter(|_| list.part == Relay::Prompts) {
            item["name"] = json!(gateway.offered_name(item["name"].as_str().unwrap_or_default()));
        }
        let next = page["nextCursor"].as_str().filter(|it| !it.is_empty());
        Some((items, next.map(Into::into), room))
    }

    /// Of several gateways, the first one whose lists name what is most like `wanted`. While a list
    /// cannot be read, only the very name will do: what is merely like it may be that list's.
    async fn closest<'g>(
        &self,
        gateways: Vec<&'g Gateway>,
        lists: &[&List],
        wanted: &str,
    ) -> Option<&'g Gateway> {
        if let [only] = gateways[..] {
            return Some(only);
        }
        let _listing = self.ticket.share.listing.lock().await;
        let (mut closest, mut best, mut is_in_doubt) = (None, 0, false);
        for gateway in gateways {
            for list in lists {
                match self.likeness(gateway, list, wanted).await {
                    Some(usize::MAX) => return Some(gateway),
                    Some(likeness) if likeness > best => {
                        (closest, best) = (Some(gateway), likeness)
                    }
                    Some(_) => {}
                    None => is_in_doubt = true,
                }
            }
        }
        closest.filter(|_| !is_in_doubt)
    }

    async fn likeness(&self, gateway: &Gateway, list: &List, wanted: &str) -> Option<usize> {
        let (mut best, mut cursor) = (0, None::<String>);
        for _ in (0..MAX_PAGES).take_while(|_| !self.context.ct.is_cancelled()) {
            let (items, next, _room) = self.page(gateway, list, cursor.as_deref()).await?;
            let names = items.iter().filter_map(|item| item[list.key].as_str());
            best = names.map(|name| likeness(name, wanted)).fold(best, usize::max);
            cursor = next;
            if cursor.is_none() || best == usize::MAX {
                break;
            }
        }
        Some(best)
    }

    async fn owner_of_resource(&self, part: Relay, uri: &str) -> Result<&Gateway, ErrorData> {
        let owner = self.closest(self.relaying(part)?, &[&RESOURCES, &TEMPLATES], uri).await;
        owner.ok_or_else(|| {
            ErrorData::resource_not_found("no upstream that answers lists such a resource", None)
        })
    }

    /// The gateway that has this prompt, and its name there.
    async fn owner_of_prompt<'n>(
        &self,
        part: Relay,
        name: &'n str,
    ) -> Result<(&Gateway, &'n str), ErrorData> {
        let mut gateways = self.relaying(part)?;
        gateways.retain(|gateway| name.starts_with(&gateway.prefix));
        let owner = self.closest(gateways, &[&PROMPTS], name).await;
        let unknown = || ErrorData::invalid_params("no upstream has such a prompt", None);
        owner.map(|gateway| (gateway, &name[gateway.prefix.len()..])).ok_or_else(unknown)
    }

    /// Answers with whatever the upstream does.
    async fn forward<Blank: Default>(
        &self,
        gateway: &Gateway,
        method: &str,
        params: Value,
    ) -> Result<Blank, ErrorData> {
        let _place = self.ticket.share.passed.acquire().await;
        let (session, (caller, heard)) = (self.session(gateway), Caller::new(self.agent.name()));
        let answer = self.attend(gateway, heard, session.ask(method, params, Some(caller))).await?;
        let (result, room) = answer.map_err(|cause| gateway.protocol_error(&cause))?;
        self.ticket.hold_for_answer(room);
        Ok(self.ticket.answer_verbatim(result))
    }

    pub(super) async fn read_resource(&self, uri: &str) -> Result<(), ErrorData> {
        let gateway = self.owner_of_resource(Relay::Resources, uri).await?;
        self.forward(gateway, "resources/read", json!({ "uri": uri })).await
    }

    pub(super) async fn get_prompt(
        &self,
        name: &str,
        arguments: Option<Map<String, Value>>,
    ) -> Result<(), ErrorData> {
        let (gateway, name) = self.owner_of_prompt(Relay::Prompts, name).await?;
        let params = json!({ "name": name, "arguments": arguments.unwrap_or_default() });
        self.forward(gateway, "prompts/get", params).await
    }

    pub(super) async fn complete<Blank: Default>(
        &self,
        mut params: Value,
    ) -> Result<Blank, ErrorData> {
        let about = params["ref"].clone();
        let gateway = match about["name"].as_str() {
            Some(name) => {
                let (gateway, name) = self.owner_of_prompt(Relay::Completions, name).await?;
                params["ref"]["name"] = json!(name);
                gateway
            }
            None => {
                let uri = about["uri"].as_str().unwrap_or_default();
                self.owner_of_resource(Relay::Completions, uri).await?
            }
        };
        self.forward(gateway, "completion/complete", params).await
    }

    pub(super) async fn subscribe(&self, subscriber: &str, uri: &str) -> Result<(), ErrorData> {
        let gateway = self.owner_of_resource(Relay::Resources, uri).await?;
        let _place = self.ticket.share.passed.acquire().await;
        let subscribed = self.session(gateway).subscribe(subscriber, uri).await;
        subscribed.map_err(|cause| gateway.protocol_error(&cause))
    }

    pub(super) async fn unsubscribe(&self, subscriber: &str, uri: &str) -> Result<(), ErrorData> {
        for gateway in self.relaying(Relay::Resources)? {
            // The agent hears no more of it, whatever the upstream answers.
            drop(self.session(gateway).unsubscribe(subscriber, uri).await);
        }
        Ok(())
    }

    /// The gate filters by the level itself. It tells an upstream only where no other agent shares that.
    pub(super) async fn set_log_level(&self, level: Value) -> Result<(), ErrorData> {
        let gateways = self.relaying(Relay::Logging)?;
        self.ticket.share.set_log_level(&level);
        for gateway in gateways {
            if self.is_local || gateway.upstream.is_stateful() {
                let params = json!({ "level": level });
                drop(self.session(gateway).ask("logging/setLevel", params, None).await);
            }
        }
        Ok(())
    }
}

/// How sure it is that whoever lists `listed` has `wanted`. A URI that is in no list, as a link in a
/// result may be, goes by how much of its start is the same, which must take in the scheme.
fn likeness(listed: &str, wanted: &str) -> usize {
    if listed == wanted {
        return usize::MAX;
    }
    let same = listed.bytes().zip(wanted.bytes()).take_while(|(one, other)| one == other).count();
    let is_template = listed.as_bytes().get(same) == Some(&b'{');
    match wanted.find(':').is_some_and(|colon| same > colon) && listed.contains(':') {
        true if is_template => usize::MAX / 2 + same,
        true => same,
        false => 0,
    }
}
