//! Ending a session as MCP says: a server's input is closed, then it gets SIGTERM, and only then
//! is it killed. A URL is told that the session is over.

use std::{sync::LazyLock, time::Duration};

use rmcp::{RoleClient, service::RunningService};
use tokio::{
    process::Child,
    runtime::Handle,
    sync::watch,
    time::{sleep, timeout},
};

use super::switchboard::Listener;
use crate::program::Group;

/// How long a server gets for each of the first two.
const GRACE: Duration = Duration::from_secs(2);

/// Each ending that is under way holds a receiver.
static ENDINGS: LazyLock<watch::Sender<()>> = LazyLock::new(|| watch::Sender::new(()));

/// What a connection keeps running. If it is only dropped, the server is killed.
pub(super) struct Running {
    pub(super) service: RunningService<RoleClient, Listener>,
    pub(super) process: Option<(Group, Child)>,
}

impl Running {
    pub(super) fn end(self) {
        let Ok(runtime) = Handle::try_current() else { return };
        let under_way = ENDINGS.subscribe();
        runtime.spawn(async move {
            let closed = timeout(GRACE, self.service.cancel());
            let stopped = async {
                if let Some((group, child)) = self.process {
                    stop(group, child).await;
                }
            };
            drop(tokio::join!(closed, stopped));
            drop(under_way);
        });
    }
}

async fn stop(group: Group, mut child: Child) {
    drop(timeout(GRACE, child.wait()).await);
    group.terminate();
    let gone = async {
        drop(child.wait().await);
        // A launcher such as npx can exit before the server that it started.
        while group.has_processes() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    drop(timeout(GRACE, gone).await);
}

/// Waits for the endings that are under way, for no longer than one can take.
pub(super) async fn all_over() {
    drop(timeout(GRACE * 2, ENDINGS.closed()).await);
}
