//! Where a person finds a request.

use pawl_gate::RequestId;
use pawl_store::{Read, Store};

/// The stream of what all servers on a store share.
pub(crate) const PAGE: &str = "page";
/// Its record of the origin under which the page was last served.
pub(crate) const ORIGIN: &str = "origin";

/// Makes links to the approval page. They hold no secret: whoever follows one must log in.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Links(Option<String>);

impl Links {
    /// Links under `public_origin`, or else under the origin where the page was last served.
    pub fn new(public_origin: Option<&str>) -> Self {
        Self(public_origin.map(spell))
    }

    /// The page's origin, if there is a public one or `store` says that the page has been served.
    pub async fn origin(&self, store: &dyn Store) -> Option<String> {
        if self.0.is_some() {
            return self.0.clone();
        }
        let view = store.read(&Read::new().record(PAGE, ORIGIN)).await.ok()?;
        String::from_utf8(view.record(PAGE, ORIGIN)?.into()).ok()
    }

    /// The link to a request, if the page has an [origin](Self::origin).
    pub async fn request(&self, store: &dyn Store, id: &RequestId) -> Option<String> {
        Some(self.origin(store).await? + &request_path(id))
    }

    #[cfg(any(feature = "mcp", feature = "page"))]
    pub(crate) fn public(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

/// An id has only characters that a path may hold.
pub(crate) fn request_path(id: &RequestId) -> String {
    format!("/requests/{id}")
}

/// An origin as a browser spells it: in lower case, and without its scheme's usual port.
pub(crate) fn spell(origin: &str) -> String {
    let origin = origin.trim_end_matches('/').to_ascii_lowercase();
    let usual = if origin.starts_with("https:") { ":443" } else { ":80" };
    origin.strip_suffix(usual).unwrap_or(&origin).into()
}
