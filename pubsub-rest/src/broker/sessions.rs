//! The broker's open subscriptions, by id.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use pubsub_core::backend::unique_id;
use pubsub_core::{Error, ErrorKind, Result, Subscriber};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::session::Session;

pub(super) struct Sessions {
    open: Arc<Mutex<HashMap<String, Open>>>,
    limit: usize,
    room: Arc<Semaphore>,
}

struct Open {
    session: Arc<Session>,
    /// Closes the subscriber when the session ends, even if whoever asked for that has hung up.
    keeper: JoinHandle<Result<()>>,
}

impl Sessions {
    pub(super) fn new(limit: usize) -> Self {
        Self { open: Arc::default(), limit, room: Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS))) }
    }

    /// Subscribes, if there is room, and gives the subscription's id.
    pub(super) async fn open(
        &self,
        subscribe: impl Future<Output = Result<Box<dyn Subscriber>>>,
        lease: Duration,
    ) -> Result<String> {
        let place = self.room.clone().try_acquire_owned().map_err(|_| {
            Error::new(ErrorKind::Unavailable, format!("the broker is at its limit of {} subscriptions", self.limit))
        })?;
        let session = Arc::new(Session::new(subscribe.await?, lease));
        let id = unique_id();
        let mut open = self.open.lock();
        let keeper = tokio::spawn({
            let (open, session, id) = (self.open.clone(), session.clone(), id.clone());
            async move {
                session.ended().await;
                if open.lock().remove(&id).is_some() {
                    tracing::info!(subscription = id, "a lease ran out");
                }
                let closed = session.close().await;
                drop(place);
                closed.inspect_err(|error| tracing::warn!(subscription = id, %error, "could not close a subscriber"))
            }
        });
        open.insert(id.clone(), Open { session, keeper });
        Ok(id)
    }

    pub(super) fn get(&self, id: &str) -> Result<Arc<Session>> {
        self.open.lock().get(id).map(|open| open.session.clone()).ok_or_else(gone)
    }

    pub(super) async fn close(&self, id: &str) -> Result<()> {
        let open = self.open.lock().remove(id);
        open.ok_or_else(gone)?.close().await
    }

    pub(super) async fn close_all(&self) -> Result<()> {
        let open = take(&mut *self.open.lock());
        join_all(open.into_values().map(Open::close)).await.into_iter().collect()
    }
}

impl Open {
    async fn close(self) -> Result<()> {
        self.session.end();
        self.keeper.await.map_err(Error::other)?
    }
}

pub(super) fn gone() -> Error {
    let message = "no such subscription: it was deleted, its lease ran out, or the broker restarted. Subscribe again";
    Error::new(ErrorKind::Closed, message)
}
