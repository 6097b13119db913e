//! A client's task: it reads every result as it comes, and keeps the time.

use std::pin::pin;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::tracker::Tracker;
use crate::service::inbox::Inbox;
use crate::service::outbox::Outbox;
use crate::service::pulse::Pulse;
use crate::service::{Context, Service};
use crate::{Error, Limit, Publisher, Result};

/// What a client's clones and their replies share. Dropping it closes the client.
pub(super) struct Connection {
    pub publisher: Arc<dyn Publisher>,
    pub tracker: Arc<Mutex<Tracker>>,
    pub credit: Limit,
    closing: CancellationToken,
    closed: Shared<BoxFuture<'static, Result<()>>>,
}

impl Connection {
    pub(super) async fn open(service: &Service) -> Result<Self> {
        let (publisher, subscriber) = service.context(Context::QuerySubmission).await?;
        let (publisher, options): (Arc<dyn Publisher>, _) = (publisher.into(), &service.options);
        let (outbox, sending) = Outbox::start(publisher.clone(), options.lease);
        let signals = (!service.is_single_reply()).then(|| outbox.clone());
        let tracker = Arc::new(Mutex::new(Tracker::new(options.clone(), signals)));
        let closing = CancellationToken::new();
        let task = tokio::spawn({
            let (tracker, closing, pulse) = (tracker.clone(), closing.clone(), Pulse::new(options.heartbeat()));
            async move {
                let (_sending, mut inbox) = (sending, Inbox::new(subscriber));
                read(&mut inbox, &tracker, pulse, closing).await;
                tracker.lock().close();
                inbox.close_with(&outbox).await
            }
        });
        let closed = async { task.await.map_err(Error::other)? }.boxed().shared();
        Ok(Self { publisher, tracker, credit: options.credit, closing, closed })
    }

    pub(super) async fn close(&self) -> Result<()> {
        self.closing.cancel();
        self.closed.clone().await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

async fn read(inbox: &mut Inbox, tracker: &Mutex<Tracker>, mut pulse: Pulse, closing: CancellationToken) {
    let mut closing = pin!(closing.cancelled());
    loop {
        tokio::select! {
            biased;
            () = &mut closing => return,
            tick = pulse.tick() => tracker.lock().on_tick(tick),
            received = inbox.receive() => match received {
                Ok(Some(result)) => {
                    tracker.lock().on_result(&result);
                    result.commit_in_background();
                }
                Ok(None) => return,
                Err(error) if error.is_retryable() => tracing::warn!(%error, "could not receive a result"),
                Err(error) => tracker.lock().fail_all(&error),
            },
        }
    }
}
