//! The side that answers. It asks each server for requests, and gives each result to the server that has its request.

mod link;
mod poller;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use pubsub_core::{
    Capabilities, Delivery, Error, ErrorKind, PubSubMessage, Publisher, Result, Sent, ServiceOptions, Signal,
    Subscriber, async_trait,
};
use tokio::sync::{Semaphore, mpsc};

use self::link::Links;
use self::poller::Poller;
use crate::{Halves, Settings, text};

/// Fails only if no server can be reached. The others are tried until they can.
pub(crate) async fn open(settings: &Arc<Settings>, service: &ServiceOptions) -> Result<Halves> {
    let links = Arc::new(Links::new(Arc::clone(settings)));
    let first_links = join_all((0..settings.servers.len()).map(|server| links.open(server))).await;
    if first_links.iter().all(Result::is_err)
        && let Some(Err(error)) = first_links.first()
    {
        return Err(error.clone());
    }
    let (fetched, queries) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(service.max_waiting.clamp(1, Semaphore::MAX_PERMITS)));
    let poller = Poller {
        links: Arc::clone(&links),
        function: service.name.clone(),
        interval: settings.poll_interval,
        room: Arc::clone(&room),
        fetched,
    };
    for (server, link) in first_links.into_iter().enumerate() {
        tokio::spawn(poller.clone().run(server, link));
    }
    let results = Results { links, capabilities: settings.capabilities, is_closed: AtomicBool::new(false) };
    Ok((Box::new(results), Box::new(Queries { queries, room })))
}

struct Queries {
    queries: mpsc::UnboundedReceiver<Delivery>,
    /// Closing it stops the pollers.
    room: Arc<Semaphore>,
}

#[async_trait]
impl Subscriber for Queries {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        Ok(self.queries.recv().await)
    }

    /// A request cannot be given back, so those that were fetched and not received are failed.
    async fn close(&mut self) -> Result<()> {
        self.room.close();
        let mut outcome = Ok(());
        while let Some(query) = self.queries.recv().await {
            outcome = outcome.and(query.fail().await);
        }
        outcome
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        self.room.close();
    }
}

struct Results {
    links: Arc<Links>,
    capabilities: Capabilities,
    is_closed: AtomicBool,
}

#[async_trait]
impl Publisher for Results {
    async fn send(&self, result: PubSubMessage) -> Result<Sent> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Error::closed("publisher"));
        }
        if !matches!(result.signal(), Some(Signal::Complete | Signal::Fail)) {
            let message = "DRPC carries one result for each query, which must have the signal COMPLETE or FAIL";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.capabilities.check_message(&result)?;
        let (link, request) = self.links.find(result.metadata().route())?;
        let text = text::encode(&result);
        link.answer(request, Ok(text)).await.map(|()| Sent::default())
    }

    async fn close(&self) -> Result<()> {
        self.is_closed.store(true, Ordering::Relaxed);
        Ok(())
    }
}
