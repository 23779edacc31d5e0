//! The client of `pawl serve`'s routes. It takes nothing that it signs on the server's word.

use std::{cell::RefCell, error::Error, io::Write, path::Path, time::Duration};

use pawl_gate::{Draft, Motion, Refusal, Request, RequestId, text::visible_json};
use pawl_protocol::reason::Reason;
use pawl_server::SshLogin;
use reqwest::{Client, RequestBuilder, Url};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    failure::{Failure, Result},
    keys::{Approver, Key},
    out::{Line, Out, Tone},
};

/// Above a page of 100 requests with the largest arguments.
const MAX_ANSWER: usize = 256 << 20;
/// A target gets a minute by default, and the server may have to observe one.
const TIMEOUT: Duration = Duration::from_secs(90);

/// The origin of `--server`'s URL, so that any link to the page will do.
pub fn origin(url: &str) -> std::result::Result<String, &'static str> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(|url| url.origin().ascii_serialization())
        .ok_or("give a URL such as https://pawl.example.com")
}

struct Server {
    origin: String,
    /// `api` for approvers, and `agent` for agents.
    door: &'static str,
    client: Client,
}

pub struct Remote {
    server: Server,
    pub approver: Approver,
    token: RefCell<String>,
}

#[derive(Deserialize)]
struct Challenge {
    approver: String,
    key: String,
    challenge: String,
}

fn unreadable(error: serde_json::Error) -> Failure {
    Failure::Machine(format!(
        "the server's answer cannot be read; is it pawl serve, of a version like this one? ({:.200})",
        error.to_string()
    ))
}

pub fn member<T: DeserializeOwned>(
    mut object: serde_json::Map<String, Value>,
    name: &str,
) -> Result<T> {
    serde_json::from_value(object.remove(name).unwrap_or_default()).map_err(unreadable)
}

impl Server {
    fn new(origin: String, door: &'static str) -> Result<Self> {
        // It fails only if one is installed already.
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is light to build"
        )]
        drop(rustls::crypto::ring::default_provider().install_default());
        let builder =
            Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        // Plain HTTP is for this machine or a tunnel, and needs neither a proxy nor root certificates.
        let builder = if origin.starts_with("http:") {
            builder.no_proxy().tls_certs_only([])
        } else {
            builder
        };
        Ok(Self { client: builder.build().map_err(|error| failed(&origin, &error))?, origin, door })
    }

    fn url(&self, path: &[&str]) -> Result<Url> {
        let mut url = Url::parse(&self.origin).map_err(|error| failed(&self.origin, &error))?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend([self.door, "v1"]).extend(path);
        }
        Ok(url)
    }

    fn post(&self, path: &[&str], body: &impl Serialize) -> Result<RequestBuilder> {
        Ok(self.client.post(self.url(path)?).json(body))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.read(request.send().await.map_err(|error| self.lost(error))?).await
    }

    fn lost(&self, error: reqwest::Error) -> Failure {
        failed(&self.origin, &error.without_url())
    }

    async fn read<T: DeserializeOwned>(&self, mut response: reqwest::Response) -> Result<T> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.lost(error))? {
            if body.len() + chunk.len() > MAX_ANSWER {
                return Err(Failure::Machine("the server's answer is larger than 256 MiB".into()));
            }
            body.extend(chunk);
        }
        if response.status().is_success() {
            return serde_json::from_slice(&body).map_err(unreadable);
        }
        Err(serde_json::from_slice::<Refusal>(&body).map_or_else(
            |_| {
                Failure::Machine(format!(
                    "{} answered {}; is pawl serve running there?",
                    self.origin,
                    response.status()
                ))
            },
            Failure::from,
        ))
    }

    async fn in_time<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        let step = tokio::time::timeout(TIMEOUT, step).await;
        step.map_err(|late| failed(&self.origin, &late))?.map_err(|error| self.lost(error))
    }

    async fn challenge(&self, keys: &[Key]) -> Result<Challenge> {
        let keys = Vec::from_iter(keys.iter().map(|key| key.public().to_string()));
        self.send(self.post(&["challenges"], &json!({ "keys": keys }))?).await
    }

    async fn token(&self, challenge: &Challenge, key: &Key) -> Result<String> {
        let login = SshLogin::new(&challenge.approver, &challenge.challenge, &self.origin);
        let signature = key.sign(SshLogin::NAMESPACE, &login.message())?;
        member(self.send(self.post(&["logins"], &login.signed(signature))?).await?, "token")
    }
}

fn failed(origin: &str, error: &dyn Error) -> Failure {
    let causes = Vec::from_iter(
        std::iter::successors(Some(error), |&it| it.source()).map(ToString::to_string),
    );
    Failure::Machine(format!("no answer from {origin}: {}", causes.join(": ")))
}

fn false_answer<T>(what: &str) -> Result<T> {
    Err(Reason::ContentChanged
        .because(format!("the server gave {what}; nothing was signed"))
        .into())
}

impl Remote {
    /// Logs in with the key in `file`, or else with whichever of the user's keys the server knows.
    pub async fn log_in(origin: String, file: Option<&Path>, out: &Out) -> Result<Self> {
        let is_local = |host: &str| ["localhost", "127.0.0.1", "[::1]"].contains(&host);
        if origin.starts_with("http:")
            && !Url::parse(&origin).is_ok_and(|url| url.host_str().is_some_and(is_local))
        {
            out.aside(
                Line::toned(Tone::Wary, "warning: ")
                    .text("this is plain HTTP, so others on the way can read what you read"),
            );
        }
        let keys = match file {
            Some(file) => vec![Key::named(file)?],
            None => Key::usual().collect(),
        };
        if keys.is_empty() {
            return Err(Failure::Usage(
                "there is no key in ~/.ssh or ssh-agent; give yours with --key".into(),
            ));
        }
        let server = Server::new(origin, "api")?;
        let challenge = server.challenge(&keys).await?;
        let Some(key) = keys.into_iter().find(|key| key.public().to_string() == challenge.key)
        else {
            return false_answer("a challenge for a key that was not offered");
        };
        let key = key.unlock()?;
        let token = server.token(&challenge, &key).await?.into();
        Ok(Self { server, approver: Approver { name: challenge.approver, key }, token })
    }

    /// A token lasts an hour, and `approve --watch` longer. A call that was not let in did nothing.
    async fn call<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
    ) -> Result<T> {
        let (server, key) = (&self.server, &self.approver.key);
        let first = request()?.bearer_auth(self.token.borrow());
        match server.send(first).await {
            Err(Failure::Refused(refusal)) if *Reason::of(&refusal) == Reason::Unauthenticated => {
                let token =
                    server.token(&server.challenge(std::slice::from_ref(key)).await?, key).await?;
                self.token.replace(token.clone());
                server.send(request()?.bearer_auth(token)).await
            }
            outcome => outcome,
        }
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
    ) -> Result<T> {
        self.call(|| Ok(self.server.client.get(self.server.url(path)?).query(query))).await
    }

    /// Copies lines of JSON to `out` as they come, however long that takes.
    pub async fn download(
        &self,
        path: &[&str],
        query: &impl Serialize,
        mut out: impl Write,
    ) -> Result<()> {
        let server = &self.server;
        let request = server.client.get(server.url(path)?).query(query).timeout(Duration::MAX);
        let sent = request.bearer_auth(self.token.borrow()).send();
        let mut response = server.in_time(sent).await?;
        if !response.status().is_success() {
            return server.read(response).await;
        }
        let mut line = Vec::new();
        while let Some(chunk) = server.in_time(response.chunk()).await? {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend(piece);
                if line.len() > MAX_ANSWER {
                    return Err(Failure::Machine("the server sent a line of over 256 MiB".into()));
                }
                if line.pop_if(|byte| *byte == b'\n').is_some() {
                    writeln!(out, "{}", visible_json(&String::from_utf8_lossy(&line)))?;
                    line.clear();
                }
            }
        }
        match line.is_empty() {
            true => Ok(out.flush()?),
            false => Err(Failure::Machine("the server's answer ends within a line".into())),
        }
    }

    pub async fn get_minimal<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
    ) -> Result<T> {
        let get = || Ok(self.server.client.get(self.server.url(path)?).query(query));
        self.call(|| get().map(|get: RequestBuilder| get.header("Prefer", "return=minimal"))).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        self.call(|| self.server.post(path, body)).await
    }

    /// The request, if its digest is that of the statement and the values that came with it.
    pub async fn request(&self, id: &RequestId, wait_ms: u64) -> Result<Request> {
        let request: Request =
            self.get(&["requests", &id.to_string()], &[("wait_ms", wait_ms)]).await?;
        let digest =
            request.draft().map_or(Some(request.statement.digest()), |draft| draft.digest());
        match request.id == *id
            && request.statement.request == *id
            && digest == Some(request.digest)
        {
            true => Ok(request),
            false => false_answer("a request that does not match its id or its digest"),
        }
    }

    /// The draft, if it is of what was asked for.
    pub async fn draft(&self, motion: &Motion, rationale: &str) -> Result<Draft> {
        let draft =
            self.post(&["drafts"], &json!({ "motion": motion, "rationale": rationale })).await?;
        match motion.is_worded_by(&draft) {
            true => Ok(draft),
            false => false_answer("a draft of something else than you asked for"),
        }
    }
}

/// The routes for agents, with one agent's token.
pub struct AgentsDoor {
    server: Server,
    token: String,
}

impl AgentsDoor {
    pub fn new(origin: String) -> Result<Self> {
        let token = std::env::var("PAWL_TOKEN").map_err(|_| {
            Failure::Usage("with --server, set PAWL_TOKEN to the agent's token".into())
        })?;
        Ok(Self { server: Server::new(origin, "agent")?, token: token.trim().into() })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
    ) -> Result<T> {
        let request = self.server.client.get(self.server.url(path)?).query(query);
        self.server.send(request.bearer_auth(&self.token)).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        self.server.send(self.server.post(path, body)?.bearer_auth(&self.token)).await
    }
}
