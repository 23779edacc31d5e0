//! A call's arguments, on their way through rmcp to a transport.

use std::{borrow::Cow, sync::Arc};

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest};
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

#[derive(Clone)]
pub(super) struct Parcel {
    members: Map<String, Value>,
    label: Label,
}

/// It travels with the message, and is dropped with it once that is written.
#[derive(Clone, Default)]
pub(super) struct Label {
    /// The text to send as the arguments, of which rmcp has only a part.
    text: Option<Arc<RawValue>>,
    pub(super) is_effect: bool,
    _room: Option<Arc<dyn Send + Sync>>,
}

impl Parcel {
    /// For a pipe, to which rmcp writes them as they are.
    pub(super) fn whole(arguments: Cow<'_, Map<String, Value>>) -> Self {
        Self { members: arguments.into_owned(), label: Label::default() }
    }

    /// For HTTP, where rmcp makes two copies of a message, and a tree takes up to eighty times its
    /// text. So it gets only the arguments that `schema` wants in headers.
    pub(super) fn spelt(arguments: &Map<String, Value>, schema: &Value) -> Self {
        let Ok(text) = serde_json::value::to_raw_value(arguments) else {
            return Self::whole(Cow::Borrowed(arguments));
        };
        let label = Label { text: Some(text.into()), ..Label::default() };
        Self { members: for_headers(arguments, schema), label }
    }

    pub(super) fn of_effect(mut self) -> Self {
        self.label.is_effect = true;
        self
    }

    /// Keeps `room` for as long as the arguments are a tree.
    pub(super) fn holding(mut self, room: impl Send + Sync + 'static) -> Self {
        if self.label.text.is_none() {
            self.label._room = Some(Arc::new(room));
        }
        self
    }

    pub(super) fn into_call_of(self, tool: &str) -> ClientRequest {
        let parameters = CallToolRequestParams::new(tool.to_owned()).with_arguments(self.members);
        let mut call = CallToolRequest::new(parameters);
        call.extensions.insert(self.label);
        ClientRequest::CallToolRequest(call)
    }
}

impl Label {
    /// The body to post for `message`, with all of its arguments.
    pub(super) fn body(&self, message: &ClientJsonRpcMessage) -> serde_json::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Call<'a> {
            #[serde(flatten)]
            rest: Map<String, Value>,
            params: Parameters<'a>,
        }

        #[derive(Serialize)]
        struct Parameters<'a> {
            #[serde(flatten)]
            rest: Map<String, Value>,
            arguments: &'a RawValue,
        }

        let Some(arguments) = &self.text else { return serde_json::to_vec(message) };
        let mut call: Map<_, _> = serde_json::from_value(serde_json::to_value(message)?)?;
        let mut rest: Map<_, _> =
            serde_json::from_value(call.remove("params").unwrap_or_default())?;
        rest.remove("arguments");
        serde_json::to_vec(&Call { rest: call, params: Parameters { rest, arguments } })
    }
}

fn for_headers(arguments: &Map<String, Value>, schema: &Value) -> Map<String, Value> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let kept = properties.filter_map(|(key, property)| {
        let kept = match arguments.get(key)? {
            Value::Object(members) => for_headers(members, property).into(),
            Value::Array(_) => return None,
            scalar => property.get("x-mcp-header").map(|_| scalar.clone())?,
        };
        Some((key.clone(), kept))
    });
    kept.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rmcp_gets_the_arguments_for_headers_and_the_body_has_them_all() {
        let header = json!({ "x-mcp-header": "Region" });
        let schema =
            json!({ "properties": { "at": { "properties": { "region": header } }, "n": {} } });
        let arguments = json!({ "at": { "region": "eu", "zone": 1 }, "n": 2, "rows": [{}] });
        let parcel = Parcel::spelt(arguments.as_object().unwrap(), &schema);
        assert_eq!(json!(parcel.members), json!({ "at": { "region": "eu" } }));

        let label = parcel.label.clone();
        let id = rmcp::model::RequestId::Number(7);
        let body = label.body(&ClientJsonRpcMessage::request(parcel.into_call_of("pay"), id));
        let params = json!({ "name": "pay", "arguments": arguments });
        assert_eq!(
            serde_json::from_slice::<Value>(&body.unwrap()).unwrap(),
            json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params })
        );
    }
}
