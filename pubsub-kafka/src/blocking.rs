//! Keeps librdkafka's blocking calls off the async runtime.
//!
//! These are plain threads, because a runtime that shuts down waits for its own blocking tasks.

use std::ops::Deref;
use std::thread::{Builder, Thread};

use pubsub_core::{Error, Result};
use tokio::sync::oneshot;

/// Runs `call` on a thread of its own.
pub(crate) async fn run<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (answer, answered) = oneshot::channel();
    spawn("kafka-call", move || drop(answer.send(call())))?;
    answered.await.map_err(|_| Error::other("a call to the Kafka client panicked"))?
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread> {
    match Builder::new().name(name.to_owned()).spawn(work) {
        Ok(handle) => Ok(handle.thread().clone()),
        Err(error) => Err(Error::other("cannot start a thread for the Kafka client").with_source(error)),
    }
}

/// A client that is dropped on another thread, since dropping it waits for the network and for its own threads.
pub(crate) struct Detached<T: Send + 'static>(Option<T>);

impl<T: Send> Detached<T> {
    pub(crate) fn new(client: T) -> Self {
        Self(Some(client))
    }
}

impl<T: Send> Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping takes the client")
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        // With no thread to be had, the client is dropped here.
        let _ = spawn("kafka-drop", move || drop(client));
    }
}
