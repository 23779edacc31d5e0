//! Work that its caller can stop waiting for, but not cut short.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

/// Runs on its caller's task. If it is dropped unfinished, it is told to stop at its next safe
/// point, and goes on until then in a task of its own.
pub(super) struct Outliving<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    stopping: Arc<AtomicBool>,
}

impl<T: Send + 'static> Outliving<T> {
    pub(super) fn new<F>(work: impl FnOnce(Arc<AtomicBool>) -> F) -> Self
    where
        F: Future<Output = T> + Send + 'static,
    {
        let stopping = Arc::new(AtomicBool::new(false));
        Self { work: Some(Box::pin(work(stopping.clone()))), stopping }
    }
}

impl<T: Send + 'static> Future for Outliving<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // It is out of its place while it runs, so work that panics is not taken up again.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let polled = work.as_mut().poll(context);
        if polled.is_pending() {
            self.work = Some(work);
        }
        polled
    }
}

impl<T: Send + 'static> Drop for Outliving<T> {
    fn drop(&mut self) {
        // With no runtime left, the claim lapses and is recovered, as after a crash.
        if let (Some(work), Ok(runtime)) = (self.work.take(), Handle::try_current()) {
            self.stopping.store(true, Relaxed);
            runtime.spawn(work);
        }
    }
}
