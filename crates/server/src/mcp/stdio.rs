//! MCP on standard input and output, where every line that cannot be taken gets an error.

use std::{
    io::{self, BufRead, Read, Write},
    sync::Arc,
    thread,
    time::Duration,
};

use pawl_gate::Agent;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, Service,
    model::{
        ClientJsonRpcMessage, ClientNotification, ClientRequest, CustomResult, ProtocolVersion,
        ServerConfig, ServerJsonRpcMessage, ServerResult,
    },
    service::{NotificationContext, RequestContext, serve_server_with_ct},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::{
    runtime::Handle,
    sync::{Mutex, mpsc},
    time::sleep,
};

use super::{
    feed::Feed,
    handler::Handler,
    message::{Gist, INVALID_REQUEST, MAX_MESSAGE, PARSE_ERROR, TOO_LONG, error_for, lift},
    share::{MAX_CALLS, SHORT, Share},
    ticket::Ticket,
    voice::{Line, Voice},
};
use crate::Server;

/// Clients give a server two seconds to exit once they have closed its input.
const LAST_LOOK: Duration = Duration::from_millis(500);

impl Server {
    /// Serves one agent on standard input and output, until that input ends or `shutdown` completes.
    /// Nothing else may write to standard output meanwhile.
    pub async fn stdio(self, agent: Agent, shutdown: impl Future<Output = ()>) {
        let (lines, writer) = Lines::start();
        let whose = (agent.name(), self.gate.policy());
        let mut feed = Feed::new((&self.gate, &self.stopping), whose, lines.share.clone(), true);
        let handler = Handler::new(&self, Some(agent));
        handler.keep_upstreams();
        let serve = async {
            // A handshake that goes wrong can be tried again.
            while !(self.stopping.is_cancelled() || lines.has_ended().await) {
                let (service, stop) = (Verbatim(handler.clone()), self.stopping.child_token());
                let Ok(service) = serve_server_with_ct(service, lines.clone(), stop).await else {
                    continue;
                };
                // Later versions of MCP have the client ask for its feed.
                let is_fed = (service.peer().peer_info())
                    .is_some_and(|it| it.protocol_version < ProtocolVersion::V_2026_07_28);
                let mut served = std::pin::pin!(service.waiting());
                tokio::select! {
                    _ = &mut served => {}
                    () = lines.feed(&mut feed), if is_fed => drop(served.await),
                    // They get no answer: a client that has closed its end may fail on one.
                    () = lines.left_waiting() => drop(lines.outgoing.send(None).await),
                }
                break;
            }
        };
        self.run(serve, shutdown).await;
        drop(lines.outgoing.send(None).await);
        drop(tokio::task::spawn_blocking(move || writer.join()).await);
    }
}

/// The handler, with the results that it [kept from rmcp](Ticket::answer_verbatim) put in.
struct Verbatim(Handler);

impl Service<RoleServer> for Verbatim {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let ticket = context.extensions.get::<Arc<Ticket>>().cloned();
        let result = self.0.handle_request(request, context).await?;
        Ok(match ticket.filter(|ticket| ticket.has_verbatim()) {
            Some(ticket) => ServerResult::CustomResult(CustomResult(ticket.fill(&json!(result)))),
            None => result,
        })
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        ServerHandler::get_info(&self.0)
    }
}

/// Standard input and output, each on a thread of its own.
#[derive(Clone)]
struct Lines {
    incoming: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    /// `None` ends the writer, once all before it is written.
    outgoing: mpsc::Sender<Option<Line>>,
    share: Arc<Share>,
}

impl Lines {
    fn start() -> (Self, thread::JoinHandle<()>) {
        let ((messages, incoming), (outgoing, mut replies)) =
            (mpsc::channel(16), mpsc::channel::<Option<Line>>(64));
        let share = Arc::new(Share::new(MAX_CALLS));
        let (errors, its_share, runtime) = (outgoing.clone(), share.clone(), Handle::current());
        thread::spawn(move || {
            let _runtime = runtime.enter();
            listen(&messages, &errors, &its_share);
            its_share.gone.cancel();
        });
        let writer = thread::spawn(move || {
            while let Some(Some((line, _unread))) = replies.blocking_recv()
                && io::stdout().write_all(line.as_bytes()).is_ok()
            {}
        });
        (Self { incoming: Arc::new(Mutex::new(incoming)), outgoing, share }, writer)
    }

    async fn feed(&self, feed: &mut Feed) {
        while let Some(notification) = feed.next().await
            && self.outgoing.send(Some((format!("{notification}\n"), None))).await.is_ok()
        {}
    }

    /// Completes once the input has ended, and the only calls under way are ones that just wait.
    async fn left_waiting(&self) {
        self.share.gone.cancelled().await;
        loop {
            sleep(LAST_LOOK).await;
            let under_way = MAX_CALLS - self.share.calls.available_permits();
            if under_way > 0 && under_way == Arc::strong_count(&self.share.waiting) - 1 {
                return;
            }
        }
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
        let Self { outgoing, share, .. } = self.clone();
        async move {
            let json = serde_json::to_string(&message)?;
            drop(message);
            let line =
                match (json.len() > SHORT).then(|| share.leave_unread(json.len())).transpose() {
                    Ok(unread) => (json + "\n", unread),
                    Err(why) => {
                        (format!("{}\n", error_for(&json.into_bytes(), INVALID_REQUEST, why)), None)
                    }
                };
            outgoing.send(Some(line)).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.lock().await.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Passes messages on, until the input or the server ends. It reads no further while the agent has
/// all of its calls under way, or does not read its answers.
fn listen(
    messages: &mpsc::Sender<ClientJsonRpcMessage>,
    outgoing: &mpsc::Sender<Option<Line>>,
    share: &Arc<Share>,
) -> Option<()> {
    let runtime = Handle::current();
    loop {
        let line = read_line(&mut io::stdin().lock()).ok()??;
        let place = runtime.block_on(share.calls.clone().acquire_owned()).ok()?;
        let reply = runtime.block_on(outgoing.reserve()).ok()?;
        let ticket = Ticket::new(share.clone(), vec![place], Voice::new(outgoing.clone()));
        match parse(&line, &ticket) {
            Ok(None) => {}
            Ok(Some(mut message)) => {
                message.insert_extension(Arc::new(ticket));
                messages.blocking_send(message).ok()?;
            }
            Err(error) => reply.send(Some((format!("{error}\n"), None))),
        }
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

/// The message on a line, if it is one for rmcp, or else the error to answer it with. Its large
/// arguments go to the ticket.
fn parse(line: &[u8], ticket: &Ticket) -> Result<Option<ClientJsonRpcMessage>, Value> {
    let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.len() > MAX_MESSAGE {
        return Err(error_for(text, INVALID_REQUEST, TOO_LONG));
    }
    if text.is_empty() {
        return Ok(None);
    }
    let parsed = match lift(text)? {
        None => match Gist::of(text) {
            Gist::Answer(id, answer) => {
                ticket.share.questions.answer(&id, answer);
                return Ok(None);
            }
            _ => serde_json::from_slice(text),
        },
        Some((rest, arguments)) => {
            let permit = ticket.share.long.clone().acquire_many_owned(text.len() as u32);
            ticket.keep(arguments, Handle::current().block_on(permit).ok());
            serde_json::from_slice(&rest)
        }
    };
    parsed.map(Some).map_err(|error| match error.is_data() {
        true => error_for(text, INVALID_REQUEST, "this is not a JSON-RPC message that MCP knows"),
        false => error_for(text, PARSE_ERROR, &format!("the message is not JSON: {error}")),
    })
}
