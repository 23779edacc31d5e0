//! The names under which a server answers. Any other that leads to it may be a web page's own,
//! rebound to this address.

use std::net::SocketAddr;

/// The first is the page's: the public origin, or else `localhost`, since a passkey needs a name.
#[derive(Debug, Clone)]
pub(crate) struct Origins(Vec<String>);

impl Origins {
    pub(crate) fn new(address: SocketAddr, public: Option<&str>) -> Self {
        let local =
            ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("{host}:{}", address.port()));
        let local = local.into_iter().chain([address.to_string()]);
        let local = local.map(|at| crate::links::spell(&format!("http://{at}")));
        Self(public.map(Into::into).into_iter().chain(local).collect())
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|origin| host_of(origin))
    }

    /// To a library that matches origins, one with no port would match every port.
    #[cfg(feature = "mcp")]
    pub(crate) fn with_ports(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|origin| match origin.ends_with(&format!("/{}", host_of(origin))) {
            true => format!("{origin}:{}", if origin.starts_with("https:") { 443 } else { 80 }),
            false => origin.clone(),
        })
    }

    #[cfg(feature = "page")]
    pub(crate) fn page(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    /// Whether the host of this origin or `Host` header is ours. A tunnel may change the port.
    #[cfg(feature = "page")]
    pub(crate) fn admits(&self, name: &str) -> bool {
        self.hosts().any(|host| host.eq_ignore_ascii_case(host_of(name)))
    }
}

/// The host of an origin or a `Host` header.
pub(crate) fn host_of(name: &str) -> &str {
    let authority = name.split_once("://").map_or(name, |(_, rest)| rest);
    match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    }
}
