//! The task that asks one server for requests. DRPC has no call that waits for one.

use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::Outcome;
use pubsub_core::{BackOff, Delivery, Record, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::sleep;

use super::link::{Link, Links};
use crate::storm::Request;
use crate::text;

const BACK_OFF: BackOff = BackOff::new(Duration::from_millis(50), Duration::from_secs(1));

#[derive(Clone)]
pub(super) struct Poller {
    pub(super) links: Arc<Links>,
    pub(super) function: String,
    pub(super) interval: Duration,
    /// A permit for each query that may be unsettled. The poller ends when it is closed.
    pub(super) room: Arc<Semaphore>,
    pub(super) fetched: mpsc::UnboundedSender<Delivery>,
}

impl Poller {
    pub(super) async fn run(self, server: usize, mut opened: Result<Arc<Link>>) {
        let mut failures = 0u32;
        loop {
            let polled = match opened {
                Ok(link) => self.poll(&link, &mut failures).await,
                Err(error) => Err(error),
            };
            let Err(error) = polled else { return };
            if failures == 0 {
                tracing::warn!(%error, "a DRPC server gives no queries; it is tried until it does");
            }
            failures = failures.saturating_add(1);
            sleep(BACK_OFF.delay(failures)).await;
            if self.room.is_closed() {
                return;
            }
            opened = self.links.open(server).await;
        }
    }

    /// Goes on until the subscriber is closed, or the link breaks.
    async fn poll(&self, link: &Arc<Link>, failures: &mut u32) -> Result<()> {
        while let Ok(place) = Arc::clone(&self.room).acquire_owned().await {
            match link.fetch(&self.function).await? {
                Some(request) => self.deliver(Arc::clone(link), request, place).await?,
                None => {
                    drop(place);
                    sleep(self.interval).await;
                }
            }
            *failures = 0;
        }
        Ok(())
    }

    async fn deliver(&self, link: Arc<Link>, request: Request, place: OwnedSemaphorePermit) -> Result<()> {
        let query = match text::decode(&request.arguments) {
            Ok(query) => query.with_route(link.route(&request.id)),
            Err(error) => return link.answer(request.id, Err(format!("its processor cannot read it: {error}"))).await,
        };
        let settle = move |outcome| async move {
            drop(place);
            match outcome {
                Outcome::Commit => Ok(()),
                Outcome::Fail { .. } => {
                    link.answer(request.id, Err("its processor failed it, or stopped".into())).await
                }
            }
        };
        // With no subscriber the delivery is dropped, which fails it.
        let _ = self.fetched.send(Delivery::new(Record::new(query), settle));
        Ok(())
    }
}
