//! An agent's message, before anything in it is parsed. Large arguments are lifted out of it, to be
//! parsed once, when there is room.

use std::fmt;

use pawl_gate::{Answer, Bulk, Refusal};
use serde::{
    Deserialize,
    de::{Deserializer, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value, json, value::RawValue};

/// The longest message that an agent may send: room for the largest arguments, however escaped.
pub(super) const MAX_MESSAGE: usize = 8 << 20;
pub(super) const TOO_LONG: &str = "the message is longer than 8 MiB";
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const PARSE_ERROR: i32 = -32700;

/// The JSON text of a call's arguments.
pub(super) struct Lifted(Box<RawValue>);

impl Lifted {
    /// Their size, unless they have too many parts ever to be parsed.
    pub(super) fn bulk(&self) -> Answer<Bulk> {
        let why = "a call's arguments have at most 540,000 keys, values and brackets";
        Some(Bulk::of(self.0.get().as_bytes()))
            .filter(|bulk| bulk.fits())
            .ok_or_else(|| Refusal::new("INVALID_ARGUMENTS", why))
    }

    pub(super) fn parse(self) -> Answer<Map<String, Value>> {
        serde_json::from_str(self.0.get()).map_err(|error| {
            Refusal::new("INVALID_ARGUMENTS", format!("the arguments cannot be read: {error}"))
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
        let why = "beside a call's arguments, a message has at most 64 kB, or fewer if its values are many";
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
                *self.0 = json!(map.next_value::<rmcp::model::RequestId>()?);
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
