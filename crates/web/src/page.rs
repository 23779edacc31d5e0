//! Questions to the page, whose functions `package/channel.js` supplies.
#![allow(unsafe_code, reason = "a WebAssembly import takes pointers")]

use pawl_control::Clock;
use serde_json::{Value, json};

#[cfg_attr(target_arch = "wasm32", link(wasm_import_module = "page"))]
unsafe extern "C" {
    /// Reads a question, and gives the length of its reply.
    fn question(bytes: *const u8, length: usize) -> usize;
    /// Writes that reply.
    fn reply(bytes: *mut u8);
}

/// The page's reply, or `null` if it threw or gave something that JSON cannot hold.
pub(crate) fn ask(topic: &str, about: &Value) -> Value {
    let asked = json!([topic, about]).to_string();
    // SAFETY: the page only reads that many bytes, before it returns.
    let mut bytes = vec![0; unsafe { question(asked.as_ptr(), asked.len()) }];
    // SAFETY: the page writes as many bytes as it has just said.
    unsafe { reply(bytes.as_mut_ptr()) };
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// A reading that is missing is one that the engine refuses.
pub(crate) struct PageClock;

impl Clock for PageClock {
    fn wall_ms(&self) -> f64 {
        ask("wall", &Value::Null).as_f64().unwrap_or(f64::NAN)
    }

    fn monotonic_ms(&self) -> f64 {
        ask("monotonic", &Value::Null).as_f64().unwrap_or(f64::NAN)
    }

    /// An arm never leaves its instance, and so never meets another clock.
    fn origin(&self) -> u64 {
        0
    }

    fn iso(&self) -> Option<String> {
        ask("iso", &Value::Null).as_str().map(Into::into)
    }
}

/// If the page gives none, it is one that the engine refuses.
pub(crate) fn new_id() -> String {
    ask("id", &Value::Null).as_str().unwrap_or(" ").into()
}
