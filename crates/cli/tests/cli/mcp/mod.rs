//! `pawl mcp` and `pawl serve`, driven as a client would. The official clients run in `cargo xtask e2e`.

pub mod client;
mod crowding;
mod gateway;
pub mod http;
mod lives;
mod messages;
mod oddities;
mod relaying;
mod secrets;
mod sending;
mod settings;
mod waiting;
mod web;

use client::{Client, Http, Piped};

use super::{site::eventually, *};

pub const UPSTREAM: &str = r#"
[upstreams.docs]
command = ["sh", "upstream.sh"]
pass = ["read"]
gate = { write = "medium", act = "high" }

[[upstreams.docs.rules]]
when = "'path' in args && args.path.endsWith('.env')"
deny = "SECRET_FILE"
reason = "Environment files are off limits."
"#;
const SCHEMA: &str =
    r#"{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}"#;

impl Site {
    /// With the mock upstream beside the policy file.
    pub fn with_mock(self) -> Self {
        self.write("upstream.sh", include_str!("upstream.sh"));
        self.write("schema.json", SCHEMA);
        self
    }

    /// With the mock as the upstream `docs`, whose table also has these keys.
    fn with_keys(keys: &str) -> Self {
        Self::new(&UPSTREAM.replace("pass =", &format!("{keys}\npass ="))).with_mock()
    }

    /// Approves, and gives the request once it has an outcome.
    fn approve(&self, request: &Value) -> Value {
        self.pawl(&["approve", text(&request["id"]), "--digest", text(&request["digest"])])
    }

    pub fn mcp(&self) -> Piped {
        Piped::start(self.command(&["mcp"]))
    }

    /// The arguments of each call that reached the upstream.
    fn calls(&self) -> Vec<Value> {
        let arguments =
            |line| serde_json::from_str::<Value>(line).unwrap()["params"]["arguments"].take();
        self.read("calls.log").lines().map(arguments).collect()
    }
}

fn change(value: impl Into<Value>) -> Value {
    json!({ "max_parallel": value.into(), "rationale": "The queue is long." })
}
