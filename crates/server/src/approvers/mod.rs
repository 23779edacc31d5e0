//! What approvers use: the `page`, with passkeys, and the `api`, with SSH keys. `identity` says who
//! they are. All of its state is on the store, so any server can take any request.

pub(crate) mod api;
mod evidence;
mod extract;
mod guard;
pub(crate) mod identity;
mod page;

use std::{io, net::IpAddr, sync::Arc};

use axum::{Router, extract::DefaultBodyLimit, middleware::from_fn_with_state};
pub(crate) use evidence::SigningKey;
use identity::{account::Approver, challenge::Seal};
use pawl_gate::{Answer, Gate};
use pawl_protocol::reason::Reason;
use tokio::sync::Semaphore;

use crate::{allowance::Allowances, origins::Origins, refused::Refused};

/// Above the largest draft, with its proof.
const MAX_BODY: usize = 256 << 10;
const STRANGERS_PER_MINUTE: u32 = 20;
const LOGINS_PER_MINUTE: u32 = 60;
/// A script logs in once for each command.
const SSH_LOGINS_PER_MINUTE: u32 = 1_200;

type Outcome<T> = Result<T, Refused>;

struct Desk {
    gate: Gate,
    /// The gate's id.
    id: String,
    origins: Origins,
    seal: Seal,
    logins: Allowances<(IpAddr, String)>,
    signing_key: Option<SigningKey>,
    exports: Arc<Semaphore>,
}

impl Desk {
    /// Counts an attempt to log in or enrol with one of our credentials.
    fn attempt(&self, from: IpAddr, credential: &str, per_minute: u32) -> Answer<()> {
        self.logins.spend((from, credential.into()), per_minute, "login attempts")
    }

    /// Refuses an attempt that names no credential of ours. Those share an allowance of their own,
    /// so that behind a proxy, where all have one address, strangers cannot lock an approver out.
    fn turn_away<T>(&self, from: IpAddr, why: Refused) -> Outcome<T> {
        self.attempt(from, "", STRANGERS_PER_MINUTE)?;
        Err(why)
    }

    async fn approver(&self, handle: &str) -> Outcome<Option<Approver>> {
        Approver::with_handle(&self.gate, &self.id, handle).await
    }

    async fn now(&self) -> Outcome<i64> {
        Ok(self.gate.store().now().await?)
    }
}

fn refuse<T>(reason: Reason, message: impl Into<String>) -> Outcome<T> {
    Err(reason.because(message).into())
}

pub(crate) async fn routes(
    gate: &Gate,
    origins: Origins,
    signing_key: Option<SigningKey>,
) -> io::Result<Router> {
    let open = async {
        let seal = Seal::shared(gate.store(), origins.page()).await?;
        Outcome::Ok((gate.overview().await?.gate, seal))
    };
    let (id, seal) = open.await.map_err(|Refused(refusal)| io::Error::other(refusal))?;
    let desk = Arc::new(Desk {
        gate: gate.clone(),
        id,
        origins,
        seal,
        logins: Allowances::default(),
        signing_key,
        exports: Arc::new(Semaphore::new(evidence::MAX_EXPORTS)),
    });
    Ok(page::routes()
        .layer(from_fn_with_state(desk.clone(), guard::same_origin))
        .nest("/api/v1", api::routes().merge(evidence::routes()))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(from_fn_with_state(desk.clone(), guard::front_door))
        .with_state(desk))
}
