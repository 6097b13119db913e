//! The side that asks. Each query is a call of `execute`, on a connection of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use pubsub_core::backend::failure;
use pubsub_core::{
    Delivery, Error, ErrorKind, PubSubMessage, Publisher, Record, Result, Sent, ServiceOptions, Subscriber, async_trait,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::storm::{Connection, Execution};
use crate::{Halves, Settings, text};

/// A result, which counts as in flight until it is received.
type Answered = (PubSubMessage, OwnedSemaphorePermit);

pub(crate) fn open(settings: &Arc<Settings>, service: &ServiceOptions) -> Halves {
    let (answered, results) = mpsc::unbounded_channel();
    let (function, in_flight) = (service.name.clone(), Arc::new(Semaphore::new(settings.max_in_flight)));
    let queries = Queries { settings: Arc::clone(settings), function, in_flight, turn: AtomicUsize::new(0), answered };
    (Box::new(queries), Box::new(Results(results)))
}

struct Queries {
    settings: Arc<Settings>,
    function: String,
    /// It is closed with the publisher.
    in_flight: Arc<Semaphore>,
    turn: AtomicUsize,
    answered: mpsc::UnboundedSender<Answered>,
}

impl Queries {
    /// The servers take turns, and one that cannot be reached is passed over.
    async fn execute(&self, arguments: &str) -> Result<Execution> {
        let Settings { servers, connect_timeout, .. } = &*self.settings;
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % servers.len();
        let mut reasons = Vec::new();
        for server in servers[first..].iter().chain(&servers[..first]) {
            let connection = Connection::open(&server.for_submitters, *connect_timeout);
            match async { connection.await?.execute(&self.function, arguments).await }.await {
                Ok(execution) => return Ok(execution),
                Err(error) => reasons.push(error.to_string()),
            }
        }
        Err(Error::new(ErrorKind::Unavailable, reasons.join("; ")))
    }
}

#[async_trait]
impl Publisher for Queries {
    /// DRPC gives no receipt, so this returns once the query is written. What then goes wrong is its result.
    async fn send(&self, query: PubSubMessage) -> Result<Sent> {
        if let Some(signal) = query.signal() {
            return Err(Error::new(ErrorKind::Unsupported, format!("DRPC cannot carry {signal} to a processor")));
        }
        self.settings.capabilities.check_message(&query)?;
        let place = Arc::clone(&self.in_flight).acquire_owned().await.map_err(|_| Error::closed("publisher"))?;
        let latest = SystemTime::now() + self.settings.timeout;
        let deadline = query.metadata().deadline().map_or(latest, |deadline| deadline.min(latest));
        let query = query.with_deadline(deadline);
        let (execution, answered) = (self.execute(&text::encode(&query)).await?, self.answered.clone());
        tokio::spawn(async move {
            tokio::select! {
                result = await_result(execution, &query, deadline) => {
                    let _ = answered.send((result.unwrap_or_else(|error| failure(&query, &error)), place));
                }
                () = answered.closed() => {}
            }
        });
        Ok(Sent::default())
    }

    async fn close(&self) -> Result<()> {
        self.in_flight.close();
        Ok(())
    }
}

async fn await_result(execution: Execution, query: &PubSubMessage, deadline: SystemTime) -> Result<PubSubMessage> {
    let left = deadline.duration_since(SystemTime::now()).unwrap_or_default();
    let late = |_| Error::new(ErrorKind::TimedOut, "no processor answered the query before its deadline");
    let result = text::decode(&tokio::time::timeout(left, execution.result()).await.map_err(late)??)?;
    if result.id() != query.id() {
        return Err(Error::other(format!("a processor answered the query {:?} as {:?}", query.id(), result.id())));
    }
    Ok(result)
}

struct Results(mpsc::UnboundedReceiver<Answered>);

#[async_trait]
impl Subscriber for Results {
    /// The server has forgotten a result once it has given it, so there is nothing to settle.
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        Ok(self.0.recv().await.map(|(result, _)| Delivery::new(Record::new(result), |_| async { Ok(()) })))
    }

    async fn close(&mut self) -> Result<()> {
        self.0.close();
        while self.0.try_recv().is_ok() {}
        Ok(())
    }
}
