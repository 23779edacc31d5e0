//! SIGTERM and Ctrl-C. A target's program has a process group of its own, so neither reaches it.

use pawl_targets::Program;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::Result;

/// Ends the process, and every program that it has running.
pub fn exit(status: i32) -> ! {
    Program::kill_all();
    std::process::exit(status)
}

struct Signals(Signal, Signal);

impl Signals {
    fn new() -> Result<Self> {
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    /// The exit status that a shell gives a process that the next signal ends.
    async fn next(&mut self) -> i32 {
        let kind = tokio::select! {
            _ = self.0.recv() => SignalKind::terminate(),
            _ = self.1.recv() => SignalKind::interrupt(),
        };
        128 + kind.as_raw_value()
    }
}

/// Exits at the first signal, which loses nothing: an effect under way is recovered after its lease.
pub fn exit_at_first() -> Result<()> {
    let mut signals = Signals::new()?;
    tokio::spawn(async move { exit(signals.next().await) });
    Ok(())
}

/// Completes at the first signal.
pub fn first() -> Result<impl Future<Output = i32>> {
    let mut signals = Signals::new()?;
    Ok(async move { signals.next().await })
}

/// Completes at the first signal, and exits at the second.
pub fn stop_at_first() -> Result<impl Future<Output = ()>> {
    let (mut signals, (stop, stopped)) = (Signals::new()?, tokio::sync::oneshot::channel());
    tokio::spawn(async move {
        signals.next().await;
        // The server may have stopped by itself.
        let _ = stop.send(());
        exit(signals.next().await)
    });
    Ok(async { stopped.await.unwrap_or_default() })
}
