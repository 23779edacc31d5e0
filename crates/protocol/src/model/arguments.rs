//! Which JSON the gate takes as a call's arguments, or keeps as its result.

use serde_json::Value;

use crate::{bulk::RESERVED, json::canonical, reason::Reason, refusal::Answer};

/// The most that a call's arguments, or its result, may take as JSON.
const MAX_JSON_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// The RFC 8785 form of a call's arguments, if they can be stored and approved exactly.
pub(crate) fn canonical_arguments(arguments: &Value) -> Answer<Vec<u8>> {
    let refusal = |message| Err(Reason::InvalidArguments.because(message));
    let is_unsafe =
        |value: &Value| value.as_f64().is_some_and(|number| number.abs() > MAX_SAFE_INTEGER);
    if !arguments.is_object() {
        refusal("a call's arguments are a JSON object")
    } else if !is_within_limits(arguments) {
        refusal("a call's arguments take at most 1 MiB as JSON, and nest at most 64 deep")
    } else if any_value(arguments, &is_unsafe) {
        refusal("a number beyond ±(2^53 − 1) cannot be approved exactly; send it as a string")
    } else if any_value(arguments, &has_reserved_key) {
        refusal("a key that begins with $serde_json::private:: cannot be stored; rename it")
    } else {
        Ok(canonical(arguments))
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|object| object.values()))
}

fn any_value(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    test(value) || children(value).any(|child| any_value(child, test))
}

/// With some of its features, which any crate in a build can turn on, `serde_json` takes such a key
/// for its own marker. The record would then read back as another value, or not at all.
fn has_reserved_key(value: &Value) -> bool {
    let is_reserved = |key: &String| key.starts_with(RESERVED);
    value.as_object().is_some_and(|object| object.keys().any(is_reserved))
}

/// Whether `value` can be stored and read back.
pub(crate) fn fits(value: &Value) -> bool {
    is_within_limits(value) && !any_value(value, &has_reserved_key)
}

/// Checks size and depth, and gives up as soon as either is passed.
fn is_within_limits(value: &Value) -> bool {
    fn is_shallow(value: &Value, room: usize) -> bool {
        let nests = value.is_array() || value.is_object();
        !nests || (room > 0 && children(value).all(|child| is_shallow(child, room - 1)))
    }
    struct Room(usize);
    impl std::io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(std::io::ErrorKind::FileTooLarge)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    is_shallow(value, MAX_DEPTH) && serde_json::to_writer(Room(MAX_JSON_BYTES), value).is_ok()
}
