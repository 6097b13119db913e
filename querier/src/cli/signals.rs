//! How a user asks for the result so far.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// From the moment that this is made, its signals no longer end the process by themselves.
pub(super) struct Signals(Vec<Signal>);

impl Signals {
    /// Ctrl-C and SIGTERM.
    pub(super) fn stop() -> io::Result<Self> {
        Ok(Self(vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    /// Ctrl-C alone.
    pub(super) fn interrupt() -> io::Result<Self> {
        Ok(Self(vec![signal(SignalKind::interrupt())?]))
    }

    /// Waits for one of them. This is cancel safe.
    pub(super) async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}
