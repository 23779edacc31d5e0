//! MCP on standard input and output, where every line that cannot be taken gets an error.

use std::{
    fmt,
    io::{self, BufRead, Read, Write},
    sync::Arc,
    thread,
};

use pawl_gate::Agent;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    service::serve_server_with_ct,
    transport::Transport,
};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use tokio::{
    sync::{Mutex, mpsc},
    time::Instant,
};

use super::{gateway::LIST_PATIENCE, handler::Handler};
use crate::Server;

/// The longest message that an agent may send: room for the largest arguments, however escaped.
pub(super) const MAX_MESSAGE: usize = 8 << 20;

impl Server {
    /// Serves one agent on standard input and output, until that input ends or `shutdown` completes.
    /// Nothing else may write to standard output meanwhile.
    pub async fn stdio(self, agent: Agent, shutdown: impl Future<Output = ()>) {
        let (lines, writer) = Lines::start();
        let (handler, began) = (Handler::new(&self, Some(agent)), Instant::now());
        let mut warm_up = tokio::spawn(
            self.stopping.clone().run_until_cancelled_owned(Handler::warm_up(self.gate.clone())),
        );
        let serve = async {
            // A handshake that goes wrong can be tried again.
            while !(self.stopping.is_cancelled() || lines.has_ended().await) {
                let Ok(service) = serve_server_with_ct(
                    handler.clone(),
                    lines.clone(),
                    self.stopping.child_token(),
                )
                .await
                else {
                    continue;
                };
                let (peer, mut served) =
                    (service.peer().clone(), std::pin::pin!(service.waiting()));
                tokio::select! {
                    _ = &mut served => break,
                    // The agent's first list may have lacked an upstream that was slow to start.
                    _ = &mut warm_up => if began.elapsed() >= LIST_PATIENCE { drop(peer.notify_tool_list_changed().await) },
                }
                drop(served.await);
                break;
            }
        };
        self.run(serve, shutdown).await;
        drop(lines.outgoing.send(None).await);
        drop(tokio::task::spawn_blocking(move || writer.join()).await);
    }
}

/// Standard input and output, each on a thread of its own.
#[derive(Clone)]
struct Lines {
    incoming: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    /// `None` ends the writer, once all before it is written.
    outgoing: mpsc::Sender<Option<String>>,
}

impl Lines {
    fn start() -> (Self, thread::JoinHandle<()>) {
        let ((messages, incoming), (outgoing, mut replies)) =
            (mpsc::channel(16), mpsc::channel::<Option<String>>(64));
        let errors = outgoing.clone();
        thread::spawn(move || {
            while let Ok(Some(line)) = read_line(&mut io::stdin().lock()) {
                let is_heard = match parse(&line) {
                    Ok(None) => true,
                    Ok(Some(message)) => messages.blocking_send(message).is_ok(),
                    Err(error) => errors.blocking_send(Some(format!("{error}\n"))).is_ok(),
                };
                if !is_heard {
                    break;
                }
            }
        });
        let writer = thread::spawn(move || {
            while let Some(Some(line)) = replies.blocking_recv()
                && io::stdout().write_all(line.as_bytes()).is_ok()
            {}
        });
        (Self { incoming: Arc::new(Mutex::new(incoming)), outgoing }, writer)
    }

    async fn has_ended(&self) -> bool {
        let incoming = self.incoming.lock().await;
        self.outgoing.is_closed() || (incoming.is_closed() && incoming.is_empty())
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            outgoing
                .send(Some(serde_json::to_string(&message)? + "\n"))
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.lock().await.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The next line. Of one that is too long, only one byte more than is allowed is kept.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    input.take(MAX_MESSAGE as u64 + 1).read_until(b'\n', &mut line)?;
    if line.len() > MAX_MESSAGE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then_some(line))
}

/// The message on a line that is not blank, or else the error to answer it with.
fn parse(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, Value> {
    let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let (code, message) = match serde_json::from_slice(text) {
        _ if line.len() > MAX_MESSAGE => (-32600, "the message is longer than 8 MiB".into()),
        _ if text.is_empty() => return Ok(None),
        Ok(message) => return Ok(Some(message)),
        Err(error) if error.is_data() => {
            (-32600, "this is not a JSON-RPC message that MCP knows".into())
        }
        Err(error) => {
            (-32700, format!("the message is not JSON, or is nested too deeply: {error}"))
        }
    };
    let mut id = Value::Null;
    drop(serde_json::Deserializer::from_slice(text).deserialize_map(FindId(&mut id)));
    Err(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
}

/// Takes a message's id, even if what follows it cannot be read, so that its sender stops waiting.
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
