//! An agent's message, before anything in it is parsed. Large arguments are lifted out of it, to be
//! parsed once, when there is room.

use std::fmt;

use pawl_gate::Answer;
use pawl_protocol::bulk::Bulk;
use pawl_protocol::reason::Reason;
use rmcp::model::RequestId;
use serde::{
    Deserialize,
    de::{Deserializer, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value, json, value::RawValue};

/// The longest message that an agent may send: room for the largest arguments, however escaped.
pub(super) const MAX_MESSAGE: usize = 8 << 20;
pub(super) const TOO_LONG: &str = "the message is longer than 8 MiB";
pub(super) const RESERVED_KEY: &str =
    "a key that begins with $serde_json::private:: cannot be read; rename it";
/// An error does not repeat an id of more bytes than this.
const MAX_ID: usize = 1 << 10;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const PARSE_ERROR: i32 = -32700;

/// The JSON text of a call's arguments.
pub(super) struct Lifted(Box<RawValue>);

impl Lifted {
    /// Their size, unless they are never to be parsed.
    pub(super) fn bulk(&self) -> Answer<Bulk> {
        let bulk = Bulk::of(self.0.get().as_bytes());
        let why = match bulk.has_reserved_key() {
            true => RESERVED_KEY,
            false => "a call's arguments have at most 540,000 keys, values and brackets",
        };
        if bulk.fits() { Ok(bulk) } else { Err(Reason::InvalidArguments.because(why)) }
    }

    pub(super) fn parse(self) -> Answer<Map<String, Value>> {
        serde_json::from_str(self.0.get()).map_err(|error| {
            Reason::InvalidArguments.because(format!("the arguments cannot be read: {error}"))
        })
    }
}

#[derive(Deserialize)]
struct Call<'m> {
    method: String,
    #[serde(borrow)]
    params: Parameters<'m>,
}

#[derive(Deserialize)]
struct Parameters<'m> {
    #[serde(borrow)]
    arguments: &'m RawValue,
}

/// For a large message: what is left of it without its arguments, and those. An error is the answer.
pub(super) fn lift(message: &[u8]) -> Result<Option<(Vec<u8>, Lifted)>, Value> {
    if message.len() > MAX_MESSAGE {
        return Err(error_for(message, INVALID_REQUEST, TOO_LONG));
    }
    let bulk = Bulk::of(message);
    if !bulk.is_shallow() {
        return Err(error_for(message, PARSE_ERROR, "the message nests more than 127 levels deep"));
    }
    if bulk.is_small() {
        return Ok(None);
    }
    let too_large = || {
        let why = match bulk.has_reserved_key() {
            true => RESERVED_KEY,
            false => {
                "beside a call's arguments, a message has at most 64 kB, or fewer if its values are many"
            }
        };
        error_for(message, INVALID_REQUEST, why)
    };
    let arguments = match serde_json::from_slice::<Call<'_>>(message) {
        Ok(call) if call.method == "tools/call" && call.params.arguments.get().starts_with('{') => {
            call.params.arguments
        }
        Err(error) if !error.is_data() => {
            return Err(error_for(
                message,
                PARSE_ERROR,
                &format!("the message is not JSON: {error}"),
            ));
        }
        _ => return Err(too_large()),
    };
    // A raw value borrows from the message, so its address gives its place.
    let start = arguments.get().as_ptr().addr() - message.as_ptr().addr();
    let rest = [&message[..start], b"{}", &message[start + arguments.get().len()..]].concat();
    match Bulk::of(&rest).is_small() {
        true => Ok(Some((rest, Lifted(arguments.to_owned())))),
        false => Err(too_large()),
    }
}

/// A JSON-RPC error with the id of `message`, so that its sender stops waiting.
pub(super) fn error_for(message: &[u8], code: i32, why: &str) -> Value {
    let mut id = Value::Null;
    drop(serde_json::Deserializer::from_slice(message).deserialize_map(FindId(&mut id)));
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": why } })
}

/// Takes a message's id, even if what follows it cannot be read.
struct FindId<'a>(&'a mut Value);

impl<'de> Visitor<'de> for FindId<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "id" {
                let id = map.next_value::<&RawValue>()?.get();
                if id.len() <= MAX_ID
                    && let Ok(id) = serde_json::from_str::<RequestId>(id)
                {
                    *self.0 = json!(id);
                }
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// What a transport must know of a small message, beside passing it to rmcp.
pub(super) enum Gist {
    /// A request, and its id.
    Request(Value),
    Initialize,
    /// The id of the request that is cancelled.
    Cancellation(Value),
    /// The id of a question, and its `result` or `error`.
    Answer(Value, Result<Value, Value>),
    Other,
}

impl Gist {
    pub(super) fn of(message: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Envelope<'m> {
            id: Option<Value>,
            method: Option<String>,
            #[serde(borrow)]
            params: Option<&'m RawValue>,
            result: Option<Value>,
            error: Option<Value>,
        }

        let Ok(Envelope { id, method, params, result, error }) = serde_json::from_slice(message)
        else {
            return Self::Other;
        };
        match (method.as_deref(), id) {
            (Some("initialize"), _) => Self::Initialize,
            (Some("notifications/cancelled"), None) => {
                let params = params.and_then(|it| serde_json::from_str::<Value>(it.get()).ok());
                Self::Cancellation(params.unwrap_or_default()["requestId"].clone())
            }
            (Some(_), Some(id)) => Self::Request(id),
            (None, Some(id)) => match error.map(Err).or(result.map(Ok)) {
                Some(answer) => Self::Answer(id, answer),
                None => Self::Other,
            },
            (_, None) => Self::Other,
        }
    }
}
