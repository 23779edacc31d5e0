//! An MCP server on streamable HTTP, with sessions, that counts what reaches it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use super::*;

#[derive(Default)]
pub struct State {
    /// The one session that it knows.
    pub session: u32,
    pub schema: Value,
    /// The arguments of each call, as they were spelt.
    pub calls: Vec<String>,
}

pub struct Web {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let state =
            Arc::new(Mutex::new(State { schema: json!({ "type": "object" }), ..State::default() }));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let state = shared.clone();
                thread::spawn(move || answer(stream.unwrap(), &state));
            }
        });
        Self { url, state }
    }

    /// Its table, as the upstream `web`, with `read` passed and `pay` gated.
    pub fn table(&self) -> String {
        format!(
            "[upstreams.web]\nurl = \"{}\"\npass = [\"read\"]\ngate = {{ pay = \"low\" }}\n",
            self.url
        )
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

/// A call's `then` says how it is answered, `text` and `rows` with how much, and `sleep_ms` when.
fn answer(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let head = Vec::from_iter(
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
    );
    let header =
        |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.parse::<u32>().ok());
    let mut body = vec![0; header("content-length: ").unwrap_or(0) as usize];
    reader.read_exact(&mut body).ok()?;
    let mut reply = |status: u16, headers: &str, body: &str| {
        let length = body.len();
        write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}").ok()
    };
    let status = if header("last-event-id: ").is_some() { 404 } else { 405 };
    let Ok(message) = serde_json::from_slice::<Value>(&body) else { return reply(status, "", "") };
    let result =
        |result: &str| format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, message["id"]);
    let json = "content-type: application/json\r\n";
    let mut state = state.lock().unwrap();
    match message["method"].as_str()? {
        "initialize" => {
            state.session += 1;
            let hello = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"web","version":"1"}}"#;
            reply(200, &format!("{json}mcp-session-id: {}\r\n", state.session), &result(hello))
        }
        _ if header("mcp-session-id: ") != Some(state.session) => reply(404, "", ""),
        "tools/list" => {
            let tools =
                ["read", "pay"].map(|name| json!({ "name": name, "inputSchema": state.schema }));
            reply(
                200,
                json,
                &result(
                    &json!({ "tools": tools, "ttlMs": 3_600_000, "cacheScope": "public" })
                        .to_string(),
                ),
            )
        }
        "tools/call" => {
            let arguments = &message["params"]["arguments"];
            state.calls.push(format!("{:.200}", arguments.to_string()));
            drop(state);
            let count = |key| arguments[key].as_u64().unwrap_or(0);
            thread::sleep(Duration::from_millis(count("sleep_ms")));
            let text = "x".repeat(count("text") as usize);
            let rows = r#"{"a":1},"#.repeat(count("rows") as usize);
            let whole = result(&format!(
                r#"{{"content":[{{"type":"text","text":"{text}"}}],"structuredContent":{{"rows":[{rows}0]}}}}"#
            ));
            match arguments["then"].as_str() {
                Some("drop") => None,
                Some("stream") => {
                    reply(200, "content-type: text/event-stream\r\n", &format!("data: {whole}\n\n"))
                }
                Some("ask") => reply(
                    200,
                    json,
                    &result(r#"{"resultType":"input_required","requestState":"again"}"#),
                ),
                Some("forget") => {
                    let error =
                        json!({ "code": -32000, "message": "Bad Request: No valid session ID" });
                    reply(
                        400,
                        json,
                        &json!({ "jsonrpc": "2.0", "id": message["id"], "error": error })
                            .to_string(),
                    )
                }
                Some("cut") => {
                    reply(200, "content-type: text/event-stream\r\n", "id: 1\nretry: 1\ndata:\n\n")
                }
                Some("gave up") => {
                    let error = json!({ "code": -32603, "message": "the backend timed out" });
                    reply(
                        504,
                        json,
                        &json!({ "jsonrpc": "2.0", "id": message["id"], "error": error })
                            .to_string(),
                    )
                }
                Some(status) => {
                    reply(status.parse().ok()?, "location: /mcp\r\nretry-after: 0\r\n", "")
                }
                None => reply(200, json, &whole),
            }
        }
        _ => reply(202, "", ""),
    }
}
