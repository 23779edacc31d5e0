//! Where commands, URLs and upstreams end: one listener, which counts whatever reaches it, takes no
//! notice of idempotency keys, and often lets its sender down.

use std::{
    collections::BTreeSet,
    io::{BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    http::Message,
    ledger::{Ledger, Mark},
    servers::number_of,
    site::{Kind, Place},
};
use crate::crash::{random, random_ms};

/// The header that names the server that sent a request.
pub const SENDER: &str = "x-sender";
/// The status by which a change is refused, with nothing done.
pub const REFUSED: u16 = 409;
const SESSION: &str = "mcp-session-id";

struct FarEnd {
    ledger: Arc<Ledger>,
    sessions: Mutex<BTreeSet<String>>,
}

enum Reply {
    Json(Value),
    /// The answer to `initialize`, with the new session's id.
    Session(String, Value),
    Status(u16),
    HangUp,
}

/// What became of an effect.
enum Fate {
    Done,
    Refused,
    /// It was carried out or not, and its sender gets this instead of being told.
    Untold(Reply),
}

/// Serves on loopback for as long as this process lives.
pub fn listen(ledger: Arc<Ledger>) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let far_end = Arc::new(FarEnd { ledger, sessions: Mutex::default() });
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let far_end = far_end.clone();
            // It fails only when the sender is gone.
            thread::spawn(move || drop(far_end.converse(&stream)));
        }
    });
    Ok(address)
}

impl FarEnd {
    /// Keeps the connection, since a client is most tempted to send again on one that it reused.
    fn converse(&self, mut stream: &TcpStream) -> Result<()> {
        let mut requests = BufReader::new(stream);
        loop {
            let is_json = "Content-Type: application/json\r\n";
            let (status, headers, body) = match self.answer(&Message::read(&mut requests)?) {
                Reply::Json(body) => (200, is_json.into(), body.to_string()),
                Reply::Session(id, body) => {
                    (200, format!("{is_json}{SESSION}: {id}\r\n"), body.to_string())
                }
                Reply::Status(status) => (status, String::new(), String::new()),
                Reply::HangUp => return Ok(()),
            };
            let length = body.len();
            let response =
                format!("HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
            stream.write_all(response.as_bytes())?;
        }
    }

    fn answer(&self, request: &Message) -> Reply {
        let Some(place) = Place::named(request.word(1).trim_start_matches('/')) else {
            return Reply::Status(404);
        };
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        match (request.word(0), place.kind.is_upstream()) {
            ("POST", true) => self.mcp(place, request, &body),
            ("POST", false) => match self.take(place, request, &body["changes"][0]["after"]) {
                Fate::Done => Reply::Status(200),
                Fate::Refused => Reply::Status(REFUSED),
                Fate::Untold(reply) => reply,
            },
            ("GET", false) => Reply::Json(json!({ "ticket": self.ledger.held_by(place) })),
            _ => Reply::Status(405),
        }
    }

    fn mcp(&self, place: Place, request: &Message, message: &Value) -> Reply {
        let result = |result| json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
        let said = |text: &str, is_error: bool| {
            let content = json!([{ "type": "text", "text": text }]);
            Reply::Json(result(json!({ "content": content, "isError": is_error })))
        };
        match message["method"].as_str() {
            Some("initialize") => {
                let id = format!("{:x}", random(0..u64::MAX));
                self.sessions().insert(id.clone());
                let hello = json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": { "tools": {} },
                    "serverInfo": { "name": "far-end", "version": "1" },
                });
                Reply::Session(id, result(hello))
            }
            Some("tools/call") => {
                match self.take(place, request, &message["params"]["arguments"]["ticket"]) {
                    Fate::Done => said("done", false),
                    Fate::Refused => said("refused", true),
                    Fate::Untold(reply) => reply,
                }
            }
            _ if !self.knows_session(place, request) => Reply::Status(404),
            Some("tools/list") => {
                let ticket = json!({ "ticket": { "type": "integer" } });
                let schema = json!({ "type": "object", "properties": ticket });
                Reply::Json(result(json!({ "tools": [{ "name": "act", "inputSchema": schema }] })))
            }
            _ if message["id"].is_null() => Reply::Status(202),
            _ => Reply::Json(result(json!({}))),
        }
    }

    /// Counts an effect, draws its fate, and keeps its sender waiting long enough to be killed.
    fn take(&self, place: Place, request: &Message, ticket: &Value) -> Fate {
        // Nobody ever asks for 0, so an effect that cannot be read counts as unapproved.
        let ticket = ticket.as_u64().unwrap_or(0);
        let (willing, letdown) = match random(0..20) {
            _ if !self.knows_session(place, request) => (false, Some(Reply::Status(404))),
            0 => (false, None),
            1 => (false, Some(Reply::HangUp)),
            2 => (true, Some(Reply::HangUp)),
            3 => (true, Some(Reply::Status(500))),
            4 | 5 => (true, Some(Reply::Status(404))),
            _ => (true, None),
        };
        let from = request.headers.get(SENDER).and_then(|name| number_of(name));
        let acted = self.ledger.arrive(ticket, place, from, willing);
        thread::sleep(random_ms(10..70));
        self.ledger.put(Mark::Released { ticket });
        // To an MCP client, 404 says that its session is over.
        if let (Some(Reply::Status(404)), Some(id)) = (&letdown, request.headers.get(SESSION)) {
            self.sessions().remove(id);
        }
        match letdown {
            Some(reply) => Fate::Untold(reply),
            None if acted => Fate::Done,
            None => Fate::Refused,
        }
    }

    /// Only streamable HTTP has sessions.
    fn knows_session(&self, place: Place, request: &Message) -> bool {
        place.kind != Kind::McpHttp
            || request.headers.get(SESSION).is_some_and(|id| self.sessions().contains(id))
    }

    fn sessions(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
