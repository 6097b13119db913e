//! A query's clips on their way to its handler.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::mpsc;

use crate::Clip;

/// The combiner's end. It never waits, and bounds the queue by ending a query whose reader is behind.
pub(super) struct Outlet(mpsc::UnboundedSender<Clip>, Arc<AtomicUsize>);

/// The handler's end. Dropping it ends the query.
pub(super) struct Inlet(mpsc::UnboundedReceiver<Clip>, Arc<AtomicUsize>);

pub(super) fn pair() -> (Outlet, Inlet) {
    let ((sender, receiver), backlog) = (mpsc::unbounded_channel(), Arc::default());
    (Outlet(sender, Arc::clone(&backlog)), Inlet(receiver, backlog))
}

impl Outlet {
    pub(super) fn send(&self, clip: Clip) {
        self.1.fetch_add(weight(&clip), Relaxed);
        // With no reader, the next boundary drops the query.
        let _ = self.0.send(clip);
    }

    /// The bytes that wait.
    pub(super) fn backlog(&self) -> usize {
        self.1.load(Relaxed)
    }

    pub(super) fn has_reader(&self) -> bool {
        !self.0.is_closed()
    }
}

impl Inlet {
    pub(super) async fn receive(&mut self) -> Option<Clip> {
        self.0.recv().await.inspect(|clip| _ = self.1.fetch_sub(weight(clip), Relaxed))
    }
}

fn weight(clip: &Clip) -> usize {
    size_of::<Clip>() + clip.records.len()
}
