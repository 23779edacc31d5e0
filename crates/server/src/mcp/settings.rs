//! `propose_SCENARIO` and `get_settings`, generated from the catalog.

use pawl_control::{Adapter, Field, Scalar, Values};
use pawl_gate::{Intent, Refusal};
use pawl_protocol::reason::Reason;
use rmcp::model::{CallToolResult, Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use super::{
    arguments::{Arguments, free_name, invalid},
    reply::{Reply, fits, parameter, request_id_parameter, tool},
    visit::Visit,
};

/// What `rationale` and `request_id` are called beside the scenario's fields.
fn own_names(adapter: &Adapter) -> [String; 2] {
    ["rationale", "request_id"].map(|name| free_name(name, |name| adapter.field(name).is_some()))
}

pub(super) fn propose_tool(adapter: &Adapter) -> Tool {
    let [rationale, request_id] = own_names(adapter);
    let mut properties = Map::from_iter(
        adapter.fields().iter().map(|field| (field.name().to_owned(), field.schema())),
    );
    let mut why = parameter("string", "Why the change is needed, for the person who decides.");
    why["maxLength"] = json!(adapter.limits().rationale);
    properties.extend([(rationale.clone(), why), (request_id, request_id_parameter())]);
    let (what, how) = match adapter.is_together() {
        true => ("settings", "Set those that should change, which then move as one"),
        false => ("one setting", "Set exactly one of its settings"),
    };
    let description = format!(
        "Proposes to change {what} of {}. {how}, and give a rationale. This changes nothing by \
         itself: policy assesses it, and a person decides. Then call get_request with the id that you get.",
        adapter.scenario()
    );
    tool(format!("propose_{}", adapter.scenario()), description, properties.into(), &[&rationale])
}

pub(super) fn read_tool() -> Tool {
    let description = "Lists the settings that you may propose to change, each with its approved value. If the answer has a \
                       next_cursor, call again with it as cursor.";
    let properties = json!({
        "scenario": parameter("string", "Optional: only the settings of this scenario."),
        "cursor": parameter("string", "Optional: the next_cursor of the page before."),
    });
    tool("get_settings".into(), description.into(), properties, &[])
        .annotate(ToolAnnotations::new().read_only(true))
}

impl Visit<'_> {
    pub(super) async fn propose(&self, adapter: &Adapter, mut arguments: Arguments) -> Reply {
        let [rationale, request_id] = own_names(adapter);
        let (rationale, request_id) =
            (arguments.need_text(&rationale)?, arguments.text(&request_id)?);
        let set = Vec::from_iter(
            adapter
                .fields()
                .iter()
                .filter_map(|field| Some((field, arguments.take(field.name())?))),
        );
        let _space = arguments.space.take();
        arguments.finish()?;
        if set.is_empty() || (set.len() > 1 && !adapter.is_together()) {
            let message = match adapter.is_together() {
                true => "set at least one setting".into(),
                false => format!(
                    "set exactly one setting, not {}; make one proposal for each",
                    set.len()
                ),
            };
            return Err(invalid(message).into());
        }
        let mut values = Values::default();
        for (field, value) in set {
            // Read by the field's type before anything is hashed, so that "25" and 25 are one request.
            let value =
                value.as_str().map(|text| field.read(text)).or_else(|| Scalar::from_json(&value));
            let message = || format!("the value has the wrong type for {}", field.name());
            let value = value.ok_or_else(|| Refusal::new("INVALID_VALUE_TYPE", message()))?;
            values = values.with(field.name(), value);
        }
        let intent = Intent::values(adapter.scenario(), values).because(rationale);
        self.answer(self.ask(intent, request_id).await?).await
    }

    pub(super) async fn get_settings(&self, mut arguments: Arguments) -> Reply {
        let (only, cursor) = (arguments.text("scenario")?, arguments.text("cursor")?);
        arguments.finish()?;
        let scenarios = Vec::from_iter(
            self.scenarios()
                .filter(|adapter| only.as_ref().is_none_or(|only| only == adapter.scenario())),
        );
        if only.is_some() && scenarios.is_empty() {
            return Err(Reason::UnknownScenario
                .because("you have no such scenario; call get_settings without one")
                .into());
        }
        let (mut settings, mut has_begun) = (Vec::new(), cursor.is_none());
        for adapter in scenarios {
            let mut desired = None;
            for field in adapter.fields() {
                let place = format!("{}.{}", adapter.scenario(), field.name());
                has_begun |= cursor.as_ref() == Some(&place);
                if !has_begun {
                    continue;
                }
                if desired.is_none() {
                    desired = Some(self.gate.scenario(adapter.scenario()).await??.desired);
                }
                settings.push(entry(
                    adapter,
                    field,
                    desired.as_ref().and_then(|values| values.get(field.name())),
                ));
                if !fits_a_page(&settings) {
                    settings.pop();
                    return Ok(CallToolResult::structured(
                        json!({ "settings": settings, "next_cursor": place }),
                    ));
                }
            }
        }
        if !has_begun {
            return Err(invalid("that is no cursor of this list; start again without one").into());
        }
        Ok(CallToolResult::structured(json!({ "settings": settings })))
    }
}

/// With room for the longest cursor.
fn fits_a_page(settings: &[Value]) -> bool {
    fits(&json!({ "settings": settings, "next_cursor": " ".repeat(129) }))
}

/// Always fits a page by itself. A value too long for one is left out whole, never cut.
fn entry(adapter: &Adapter, field: &Field, value: Option<&Scalar>) -> Value {
    let mut entry =
        json!({ "scenario": adapter.scenario(), "field": field.name(), "type": field.kind() });
    let mut whole = entry.clone();
    whole["value"] = json!(value);
    if fits_a_page(std::slice::from_ref(&whole)) {
        return whole;
    }
    (entry["omitted"], entry["length"]) =
        (json!(["value"]), json!(value.and_then(Scalar::as_str).map(|text| text.chars().count())));
    entry
}
