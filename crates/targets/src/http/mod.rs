//! A target that is an HTTP service.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use pawl_control::{Cause, Values};
use pawl_gate::{Claim, Effect, Executor, Observation, Target, async_trait};
use reqwest::{
    Client, ClientBuilder, Method, RequestBuilder, Response, StatusCode, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Value, json};

use crate::{
    InvalidTarget, place,
    secrets::{Secrets, masked},
    wire::{self, DEFAULT_TIMEOUT, MARGIN, MAX_OUTPUT, secret},
};

/// Posts each effect's document to a URL, or sends [a body of the service's own shape](Self::body), with the effect's id as `Idempotency-Key`.
///
/// It is contained, follows no redirect, uses no proxy and retries nothing by itself. Only a request
/// whose connection was never made counts as not submitted. No response body is kept, but a tool's.
#[derive(Clone)]
#[must_use]
pub struct HttpTarget {
    url: Url,
    method: Method,
    body: Option<Body>,
    observe: Option<Url>,
    /// Where fields are in what `observe` gives, if not under their own names.
    places: BTreeMap<String, Vec<String>>,
    is_together: bool,
    is_tool: bool,
    writes_all: bool,
    headers: SecretHeaders,
    no_effect: Vec<u16>,
    timeout: Duration,
    /// Made on first use, since that loads the machine's root certificates.
    client: Arc<OnceLock<Result<Client, String>>>,
}

#[derive(Clone)]
struct Body {
    revision: String,
    build: Arc<Build>,
}

type Build = dyn Fn(&Effect) -> Result<Value, Cause> + Send + Sync;

/// Headers by name, each with the environment variable that holds its value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct SecretHeaders(pub(crate) BTreeMap<String, String>);

impl SecretHeaders {
    pub(crate) fn add(&mut self, header: &str, variable: &str) -> Result<(), InvalidTarget> {
        let name = HeaderName::try_from(header)
            .map_err(|_| InvalidTarget(format!("{header:?} is not the name of a header")))?;
        if ["idempotency-key", "content-type", "content-length", "transfer-encoding"]
            .contains(&name.as_str())
        {
            return Err(InvalidTarget(format!("the header {name} is set by the gate")));
        }
        self.0.insert(name.to_string(), variable.into());
        Ok(())
    }

    pub(crate) fn read(&self) -> Result<HeaderMap, String> {
        let read = |(name, variable): (&String, &String)| {
            let pair = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(secret(variable)?.trim()).ok());
            let (name, mut value) = pair.ok_or_else(|| {
                format!("the environment variable {variable} cannot be the value of a header")
            })?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        self.0.iter().map(read).collect()
    }

    /// `text`, with `***` for the value of each header and for each secret in `url`.
    pub(crate) fn blank(&self, url: &Url, text: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.add_url(url.as_str());
        for value in self.0.values().filter_map(|variable| secret(variable).ok()) {
            secrets.add(&value);
        }
        secrets.blank(text)
    }
}

pub(crate) fn parse_url(url: &str) -> Result<Url, InvalidTarget> {
    let url =
        Url::parse(url).map_err(|error| InvalidTarget(format!("this is not a URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(InvalidTarget("a URL begins with http:// or https://".into()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(InvalidTarget(
            "a URL holds no credentials; send them in a header, from the environment".into(),
        ));
    }
    Ok(url)
}

/// The URL as approvers and errors show it: without its query, where people put secrets, and with
/// the tokens in its path masked.
pub(crate) fn shown(url: &Url) -> String {
    let origin = url.origin().ascii_serialization();
    let shown = masked(&[format!("{origin}{}", url.path())]);
    format!("{shown:.*}", origin.len() + 1500)
}

/// A client that sends each request once, to the address that it names.
pub(crate) fn plain_client<'u>(urls: impl IntoIterator<Item = &'u Url>) -> ClientBuilder {
    // It fails only if the program has chosen its own cryptography, which then serves.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    drop(rustls::crypto::ring::default_provider().install_default());
    // A machine may have no root certificates, and plain HTTP needs none.
    let needs_roots = urls.into_iter().any(|url| url.scheme() == "https");
    let builder =
        if needs_roots { Client::builder() } else { Client::builder().tls_certs_only([]) };
    builder
        .user_agent(concat!("pawl/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_proxy()
        // Another crate in the build may turn HTTP/2 on, whose connections are shared.
        .http1_only()
        // A kept connection may be closing as it is used, which would make a sure failure unknown.
        .pool_max_idle_per_host(0)
}

fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let first: &dyn std::error::Error = &error;
    Vec::from_iter(
        std::iter::successors(Some(first), |error| error.source()).map(ToString::to_string),
    )
    .join(": ")
}

/// Reads no further than just past the most that is taken.
async fn body(mut response: Response) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= MAX_OUTPUT
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn answered(status: StatusCode) -> String {
    let note = if status.is_redirection() { ", and no redirect is followed" } else { "" };
    format!("answered {status}{note}")
}

impl HttpTarget {
    /// A 2xx is success, and any other ending unknown. The timeout is 30 s.
    pub fn new(url: &str) -> Result<Self, InvalidTarget> {
        let (url, headers) = (parse_url(url)?, SecretHeaders::default());
        Ok(Self {
            url,
            method: Method::POST,
            body: None,
            observe: None,
            places: BTreeMap::new(),
            is_together: false,
            is_tool: false,
            writes_all: false,
            headers,
            no_effect: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            client: Arc::default(),
        })
    }

    /// `POST`, which is the default, `PUT` or `PATCH`.
    pub fn method(self, method: &str) -> Result<Self, InvalidTarget> {
        let method = [Method::POST, Method::PUT, Method::PATCH].into_iter().find(|it| it == method);
        let method =
            method.ok_or_else(|| InvalidTarget("a method is POST, PUT or PATCH".into()))?;
        Ok(Self { method, ..self })
    }

    /// Sends this JSON in place of the effect's document. Code cannot be digested, so `revision` names
    /// this version of it. If it fails, nothing is sent.
    pub fn body(
        self,
        revision: impl Into<String>,
        build: impl Fn(&Effect) -> Result<Value, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self { body: Some(Body { revision: revision.into(), build: Arc::new(build) }), ..self }
    }

    /// Says that the body holds [every field](Target::writes_all_fields), and not only those that move.
    pub fn writes_all_fields(self) -> Self {
        Self { writes_all: true, ..self }
    }

    /// Promises that the service makes all of a request's changes, and not only the first.
    pub fn together(self) -> Self {
        Self { is_together: true, ..self }
    }

    /// For a tool: the document has `tool` and `arguments`, and the body of a 2xx is the result.
    pub fn for_tool(self) -> Self {
        Self { is_tool: true, ..self }
    }

    /// Says where `field` is in what [is observed](Self::observed_by): keys joined by dots, such as
    /// `settings.max_parallel`.
    pub fn observed_at(mut self, field: &str, at: &str) -> Result<Self, InvalidTarget> {
        self.places.insert(field.into(), place::keys(at)?);
        self.places.retain(|field, keys| *keys != [field.as_str()]);
        Ok(self)
    }

    /// A URL whose GET gives the present values as one JSON object by field. It gets the same headers.
    pub fn observed_by(self, url: &str) -> Result<Self, InvalidTarget> {
        Ok(Self { observe: Some(parse_url(url)?), client: Arc::default(), ..self })
    }

    /// Sends `header` with the value that the environment variable `variable` has at the time.
    pub fn header_from_env(mut self, header: &str, variable: &str) -> Result<Self, InvalidTarget> {
        self.headers.add(header, variable).map(|()| self)
    }

    /// Statuses by which the service promises that it changed nothing.
    pub fn no_effect(self, statuses: impl IntoIterator<Item = u16>) -> Self {
        let mut no_effect = Vec::from_iter(statuses);
        no_effect.sort_unstable();
        Self { no_effect, ..self }
    }

    /// How long a request may take, of which connecting may take half.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, client: Arc::default(), ..self }
    }

    fn build_client(&self, builder: ClientBuilder) -> Result<Client, String> {
        // Only the timeout for connecting says that nothing was sent, so it must fire first.
        builder.timeout(self.timeout).connect_timeout(self.timeout / 2).build().map_err(explain)
    }

    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, String> {
        let client = self.client.get_or_init(|| {
            self.build_client(plain_client([&self.url].into_iter().chain(&self.observe)))
        });
        Ok(client
            .clone()?
            .request(method, url.clone())
            .header(ACCEPT, "application/json")
            .headers(self.headers.read()?))
    }

    async fn post(&self, key: Option<&str>, document: Vec<u8>) -> Observation {
        let request = match self.request(self.method.clone(), &self.url) {
            Ok(request) => request.header(CONTENT_TYPE, "application/json"),
            Err(why) => return Observation::NotSubmitted(why),
        };
        let request = key.into_iter().fold(request, |it, key| it.header("Idempotency-Key", key));
        let answer = match request.body(document).send().await {
            // It has happened, whatever becomes of the body.
            Ok(response) if self.is_tool && response.status().is_success() => {
                return Observation::Done(
                    body(response).await.ok().and_then(|it| wire::result(&it)),
                );
            }
            answer => answer,
        };
        match answer.map(|response| response.status()) {
            Ok(status) if status.is_success() => Observation::Done(None),
            Ok(status) if self.no_effect.contains(&status.as_u16()) => {
                Observation::NoEffect(format!("the service {}", answered(status)))
            }
            Ok(status) => Observation::Unknown(format!("the service {}", answered(status))),
            Err(error) if error.is_connect() => {
                Observation::NotSubmitted(self.why(&self.url, error))
            }
            Err(error) => Observation::Unknown(self.why(&self.url, error)),
        }
    }

    /// The cause of `error`, with the limit if it is a timeout.
    fn why(&self, url: &Url, error: reqwest::Error) -> String {
        let limit = match (error.is_timeout(), error.is_connect()) {
            (true, true) => {
                format!("; connecting may take {:?}, half the timeout", self.timeout / 2)
            }
            (true, false) => format!("; the timeout is {:?}", self.timeout),
            (false, _) => String::new(),
        };
        self.headers.blank(url, &explain(error)) + &limit
    }
}

impl fmt::Debug for HttpTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpTarget")
            .field("url", &shown(&self.url))
            .field("observe", &self.observe.as_ref().map(shown))
            .field("headers", &self.headers.0)
            .field("no_effect", &self.no_effect)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Executor for HttpTarget {
    fn target(&self) -> Target {
        let urls = [Some(self.url.as_str()), self.observe.as_ref().map(Url::as_str)];
        let mut settings =
            json!({ "urls": urls, "headers": self.headers.0, "no_effect": self.no_effect });
        if self.body.is_some() || !self.places.is_empty() {
            let body = self.body.as_ref().map(|body| &body.revision);
            settings["shape"] = json!([body, self.places, self.writes_all]);
        }
        let target = Target::new(format!("{} {}", self.method, shown(&self.url)))
            .settings(&settings)
            .timeout(self.timeout.saturating_add(MARGIN));
        let target = if self.is_together { target.together() } else { target };
        if self.writes_all { target.writes_all_fields() } else { target }
    }

    fn ready(&self) -> Result<(), Cause> {
        Ok(self.headers.read().map(drop)?)
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        let body = match self.body.as_ref().map(|body| (body.build)(effect)) {
            None if self.is_tool => {
                wire::call(effect.id.subject().name(), &effect.arguments, Some(effect))
            }
            None => wire::document(effect),
            Some(Ok(body)) => body.to_string().into_bytes(),
            Some(Err(cause)) => return Observation::NoEffect(cause.to_string()),
        };
        self.post(Some(&effect.id.to_string()), body).await
    }

    async fn pass(&self, tool: &str, arguments: &str) -> Observation {
        self.post(None, wire::call(tool, &arguments, None)).await
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        let Some(url) = &self.observe else { return Ok(None) };
        let why = |error| self.why(url, error);
        let response = self.request(Method::GET, url)?.send().await.map_err(why)?;
        if !response.status().is_success() {
            return Err(format!("{} {}", shown(url), answered(response.status())).into());
        }
        wire::values(&body(response).await.map_err(why)?, &self.places).map(Some)
    }
}
