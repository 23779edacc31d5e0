//! The names under which a server answers. Any other that leads to it may be a web page's own,
//! rebound to this address.

use std::net::SocketAddr;

#[derive(Debug, Clone)]
pub(crate) struct Origins {
    /// The first is the page's: the public one, or else `localhost`, since a passkey needs a name.
    all: Vec<String>,
    #[cfg(feature = "page")]
    is_public: bool,
}

impl Origins {
    pub(crate) fn new(address: SocketAddr, public: Option<&str>) -> Self {
        let local =
            ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("{host}:{}", address.port()));
        let local = local.into_iter().chain([address.to_string()]);
        let local = local.map(|at| crate::links::spell(&format!("http://{at}")));
        Self {
            all: public.map(Into::into).into_iter().chain(local).collect(),
            #[cfg(feature = "page")]
            is_public: public.is_some(),
        }
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|origin| host_of(origin))
    }

    /// To a library that matches origins, one with no port would match every port.
    #[cfg(feature = "mcp")]
    pub(crate) fn with_ports(&self) -> impl Iterator<Item = String> {
        self.all.iter().map(|origin| match origin.ends_with(&format!("/{}", host_of(origin))) {
            true => format!("{origin}:{}", if origin.starts_with("https:") { 443 } else { 80 }),
            false => origin.clone(),
        })
    }

    #[cfg(feature = "page")]
    pub(crate) fn page(&self) -> &str {
        self.all.first().map_or("", String::as_str)
    }

    /// Whether a `Host` header is ours. A tunnel may change the port, and an address cannot be rebound.
    pub(crate) fn admits(&self, header: &str) -> bool {
        let named = host_of(header);
        named.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok()
            || self.hosts().any(|host| host.eq_ignore_ascii_case(named))
    }

    /// Whether a client that connected to `origin` reached us, and not a server that passes its
    /// request on. With a public origin, only the server's very own are left.
    #[cfg(feature = "page")]
    pub(crate) fn was_reached_at(&self, origin: &str, host_header: &str) -> bool {
        let is_direct = origin == crate::links::spell(&format!("http://{host_header}"));
        origin == self.page()
            || (is_direct && (!self.is_public || self.all.iter().any(|ours| ours == origin)))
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
