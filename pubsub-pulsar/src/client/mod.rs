//! Pulsar's binary protocol: finding a topic's broker, and attaching producers and consumers to it.
//!
//! The `pulsar` crate supplies the commands and their framing. Its own producer and consumer are not used, because
//! they hide what a reliable subscriber needs: receipts for acknowledgements, which member of a group is active, null
//! values, and a way to look at a topic without creating it.

mod admin;
mod connection;
mod consumer;
mod refusal;
mod topic;
mod transport;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::backend::Secret;
use pubsub_core::{BackOff, Error, ErrorKind, Result};
use pulsar::proto::CommandLookupTopic;
use pulsar::proto::command_lookup_topic_response::LookupType;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

pub(crate) use self::admin::Admin;
pub(crate) use self::connection::{Attachment, Connection, Notice, Notices, Role, command};
pub(crate) use self::consumer::{Bounds, Consumer, Subscription};
pub(crate) use self::refusal::Refusal;
pub(crate) use self::topic::{Partition, Topic};
pub(crate) use self::transport::{Address, Transport};

const BETWEEN_ATTEMPTS: BackOff = BackOff::new(Duration::from_millis(10), Duration::from_millis(500));
const MAX_REDIRECTS: usize = 20;

/// What a client needs to know of its cluster.
pub(crate) struct Settings {
    /// Never empty.
    pub addresses: Vec<Address>,
    pub transport: Transport,
    pub token: Option<Secret>,
    pub namespace: String,
    pub admin: Option<Admin>,
    pub timeout: Duration,
    pub partition_refresh: Duration,
}

/// The connections to one cluster.
pub(crate) struct Client {
    pub settings: Arc<Settings>,
    pool: Mutex<HashMap<Destination, Slot>>,
    /// Which of the addresses answered last.
    preferred: AtomicUsize,
}

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Destination {
    address: Address,
    /// The broker behind `address`, if that is a proxy.
    behind_proxy: Option<Address>,
    /// A broker stops reading a connection whose producers are too fast, so consumers have their own.
    role: Role,
}

impl Client {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings: settings.into(), pool: Mutex::default(), preferred: 0.into() }
    }

    /// A client of the same cluster that shares no connection with this one.
    pub(crate) fn anew(&self) -> Self {
        let preferred = self.preferred.load(Ordering::Relaxed).into();
        Self { settings: self.settings.clone(), pool: Mutex::default(), preferred }
    }

    /// A connection to the first of the cluster's addresses that answers.
    pub(crate) async fn any_broker(&self) -> Result<Arc<Connection>> {
        let addresses = &self.settings.addresses;
        let patience = self.settings.timeout / addresses.len() as u32;
        let mut failures = Vec::new();
        for index in (0..addresses.len()).cycle().skip(self.preferred.load(Ordering::Relaxed)).take(addresses.len()) {
            let address = &addresses[index];
            let destination = Destination { address: address.clone(), behind_proxy: None, role: Role::Consumer };
            match timeout(patience, self.connect(destination)).await.unwrap_or_else(|_| Err(silence(address, patience)))
            {
                Err(error) if error.is_retryable() && addresses.len() > 1 => failures.push(error.to_string()),
                answer => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return answer;
                }
            }
        }
        Err(Error::new(ErrorKind::Unavailable, failures.join("; ")))
    }

    /// A place for a producer or consumer at the broker that serves `partition`.
    pub(crate) async fn attach(&self, partition: &Partition, role: Role) -> Result<(Attachment, Notices)> {
        Attachment::new(self.owner(partition, role).await?, role)
    }

    /// A connection to the broker that serves `partition`.
    async fn owner(&self, partition: &Partition, role: Role) -> Result<Arc<Connection>> {
        let first = self.any_broker().await?;
        let (mut asked, mut authoritative) = (first.clone(), None);
        for _ in 0..MAX_REDIRECTS {
            let lookup = |request_id| {
                let topic = partition.path.clone();
                command!(Lookup, lookup_topic: CommandLookupTopic { topic, request_id, authoritative, ..Default::default() })
            };
            let answer = asked.request(lookup).await?.lookup_topic_response.unwrap_or_default();
            let is_tls = first.address.is_tls;
            let url = if is_tls { &answer.broker_service_url_tls } else { &answer.broker_service_url };
            let Some(url) = url else {
                let (address, port) = (&asked.address, if is_tls { "TLS" } else { "plain" });
                return Err(Error::invalid(format!("Pulsar at {address} names no {port} port for {partition}")));
            };
            let broker = Address::from_url(url)?;
            let (address, behind_proxy) =
                if answer.proxy_through_service_url() { (first.address.clone(), Some(broker)) } else { (broker, None) };
            if answer.response() == LookupType::Connect {
                return self.connect(Destination { address, behind_proxy, role }).await;
            }
            asked = self.connect(Destination { address, behind_proxy, role: Role::Consumer }).await?;
            authoritative = answer.authoritative;
        }
        let message = format!("Pulsar at {} keeps redirecting the search for {partition}", first.address);
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    async fn connect(&self, destination: Destination) -> Result<Arc<Connection>> {
        let slot = self.pool.lock().entry(destination.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        let connection = Connection::open(&self.settings, destination.address, destination.behind_proxy).await?;
        Ok(slot.insert(Arc::new(connection)).clone())
    }

    /// Repeats `attempt` while it fails in a way that may pass, for as long as the timeout allows.
    pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(&self, attempt: impl FnMut() -> F) -> Result<T> {
        self.persist_until(Instant::now() + self.settings.timeout, attempt).await
    }

    pub(crate) async fn persist_until<T, F>(&self, deadline: Instant, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (mut failures, mut last_error) = (0, None);
        while Instant::now() < deadline {
            match timeout_at(deadline, attempt()).await {
                Ok(Err(error)) if error.is_retryable() => last_error = Some(error),
                Ok(result) => return result,
                Err(_) => break,
            }
            failures += 1;
            sleep_until(deadline.min(Instant::now() + BETWEEN_ATTEMPTS.delay(failures))).await;
        }
        Err(last_error.unwrap_or_else(|| self.silence()))
    }

    /// The error for a cluster that has not answered in time.
    pub(crate) fn silence(&self) -> Error {
        silence(&self.settings.addresses[self.preferred.load(Ordering::Relaxed)], self.settings.timeout)
    }
}

fn silence(address: &Address, waited: Duration) -> Error {
    Error::new(ErrorKind::Unavailable, format!("Pulsar at {address} did not answer within {waited:?}"))
}
