//! The memory PubSub, with one flaw of the kinds that real backends have had.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::backend::{Outcome, unique_id};
use pubsub_core::conformance::Harness;
use pubsub_core::*;
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    None,
    AcceptsUndeclared,
    CommitsAllBefore,
    CommitsEarly,
    CommitsFailures,
    CommitsOnClose,
    ConfirmsEarly,
    DropsHeartbeats,
    DropsKills,
    DropsOne,
    FillsBatches,
    ForgetsInCrashes,
    HidesGaps,
    HidesKeys,
    HoldsStayPut,
    IgnoresBounds,
    IgnoresCommits,
    IgnoresDelays,
    IgnoresReleases,
    LeaksTasks,
    LosesCancelledReceives,
    LosesDeadLetters,
    LowersHeaders,
    MergesGroups,
    MixesTopics,
    NeverCloses,
    PollsSlowly,
    RepeatsOne,
    ReversesBatches,
    SplitsGroups,
    SubscribesLazily,
    TakesPayloadsAsText,
}

pub(crate) struct Flawed {
    flaw: Flaw,
    memory: Mutex<MemoryPubSub>,
}

impl Flawed {
    pub(crate) fn new(flaw: Flaw) -> Self {
        Self { flaw, memory: Mutex::new(small_memory()) }
    }
}

fn small_memory() -> MemoryPubSub {
    MemoryPubSub::builder().partitions(4).capacity(4 << 20).max_message_size(1 << 16).build().unwrap()
}

#[async_trait]
impl Harness for Flawed {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(Connection { flaw: self.flaw, memory: self.memory.lock().clone() }))
    }

    async fn crash(&self) -> Result<()> {
        *self.memory.lock() = small_memory();
        Ok(())
    }

    async fn restart(&self) -> Result<()> {
        Ok(())
    }

    async fn expire(&self, topic: &str) -> Result<()> {
        let publisher = self.connect().await?.publisher(topic).await?;
        for _ in 0..130 {
            publisher.send(PubSubMessage::from_content(vec![0; 1 << 15])).await?;
        }
        Ok(())
    }
}

struct Connection {
    flaw: Flaw,
    memory: MemoryPubSub,
}

impl Connection {
    fn topic<'a>(&self, topic: &'a str) -> &'a str {
        if self.flaw == Flaw::MixesTopics { topic.trim_end_matches('1') } else { topic }
    }
}

#[async_trait]
impl PubSub for Connection {
    fn capabilities(&self) -> Capabilities {
        match self.flaw {
            Flaw::AcceptsUndeclared => self.memory.capabilities().without(Capability::StartAtTime),
            Flaw::ForgetsInCrashes => self.memory.capabilities().with(Capability::Durable),
            _ => self.memory.capabilities(),
        }
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        let inner = self.memory.publisher(self.topic(topic)).await?.into();
        Ok(Box::new(FlawedPublisher { flaw: self.flaw, inner, pending: Mutex::default() }))
    }

    async fn subscriber(&self, topic: &str, mut options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        match self.flaw {
            Flaw::IgnoresBounds => options = options.max_unsettled(1000).max_unsettled_bytes(1 << 30),
            Flaw::IgnoresDelays => options = options.back_off(BackOff::fixed(Duration::ZERO)),
            Flaw::LeaksTasks => drop(tokio::spawn(std::future::pending::<()>())),
            Flaw::LosesDeadLetters => options.dead_letter.iter_mut().for_each(|dead| dead.topic = "nowhere".into()),
            Flaw::MergesGroups => options.group = Some("everyone".into()),
            Flaw::SplitsGroups => options.group = Some(unique_id()),
            _ => {}
        }
        let (memory, topic) = (self.memory.clone(), self.topic(topic).to_owned());
        let mut subscriber =
            FlawedSubscriber { flaw: self.flaw, memory, topic, options, inner: None, held: Arc::default(), count: 0 };
        if self.flaw != Flaw::SubscribesLazily {
            subscriber.inner().await?;
        }
        Ok(Box::new(subscriber))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        self.memory.end_positions(topic).await
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        self.memory.hold(topic, group, if self.flaw == Flaw::HoldsStayPut { &[] } else { positions }).await
    }

    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        if self.flaw == Flaw::IgnoresReleases { Ok(()) } else { self.memory.release(topic, group).await }
    }
}

struct FlawedPublisher {
    flaw: Flaw,
    inner: Arc<dyn Publisher>,
    pending: Mutex<JoinSet<Result<Sent>>>,
}

#[async_trait]
impl Publisher for FlawedPublisher {
    async fn send(&self, mut message: PubSubMessage) -> Result<Sent> {
        match (self.flaw, message.signal()) {
            (Flaw::DropsKills, Some(Signal::Kill)) | (Flaw::DropsHeartbeats, Some(Signal::Custom)) => {
                return Ok(Sent::default());
            }
            (Flaw::DropsOne, None) if message.sequence() == 77 => return Ok(Sent::default()),
            (Flaw::RepeatsOne, _) if message.sequence() == 77 => drop(self.inner.send(message.clone()).await?),
            (Flaw::ConfirmsEarly, _) => {
                let inner = self.inner.clone();
                self.pending.lock().spawn(async move { inner.send(message).await });
                return Ok(Sent::default());
            }
            (Flaw::HidesKeys, _) => {
                let key = String::from_utf8_lossy(message.key().map_or(&[], |key| key)).into_owned();
                if key.starts_with("key") {
                    message = message.clone().with_key(format!("{key}/{}", message.id()));
                }
            }
            (Flaw::LowersHeaders, _) => {
                for (name, value) in message.clone().metadata().headers() {
                    message = message.with_header(name.to_lowercase(), value);
                }
            }
            (Flaw::TakesPayloadsAsText, _) => {
                message = message.clone().with_content(String::from_utf8_lossy(message.content()).into_owned());
            }
            _ => {}
        }
        self.inner.send(message).await
    }

    async fn send_batch(&self, mut messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        if self.flaw == Flaw::ReversesBatches {
            messages.reverse();
        }
        futures::future::join_all(messages.into_iter().map(|message| self.send(message))).await
    }

    async fn close(&self) -> Result<()> {
        if self.flaw == Flaw::NeverCloses { Ok(()) } else { self.inner.close().await }
    }
}

struct FlawedSubscriber {
    flaw: Flaw,
    memory: MemoryPubSub,
    topic: String,
    options: SubscribeOptions,
    inner: Option<Box<dyn Subscriber>>,
    /// The memory's own deliveries, by number, where a flaw is in how they are settled.
    held: Arc<Mutex<BTreeMap<u64, Delivery>>>,
    count: u64,
}

impl FlawedSubscriber {
    async fn inner(&mut self) -> Result<&mut Box<dyn Subscriber>> {
        match &mut self.inner {
            Some(inner) => Ok(inner),
            none => Ok(none.insert(self.memory.subscriber(&self.topic, self.options.clone()).await?)),
        }
    }

    /// Keeps the memory's delivery, and hands out one whose settling goes wrong.
    fn stand_in(&mut self, delivery: Delivery) -> Delivery {
        self.count += 1;
        let (flaw, held, number, record) = (self.flaw, self.held.clone(), self.count, delivery.record().clone());
        held.lock().insert(number, delivery);
        Delivery::new(record, move |outcome| async move {
            let first = match (flaw, outcome) {
                (Flaw::CommitsAllBefore, Outcome::Commit) => 0,
                (Flaw::CommitsFailures, _) | (Flaw::CommitsOnClose, Outcome::Commit) => number,
                _ => return Ok(()),
            };
            let settled: Batch = held.lock().extract_if(first..=number, |_, _| true).map(|held| held.1).collect();
            settled.commit().await
        })
    }
}

#[async_trait]
impl Subscriber for FlawedSubscriber {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        let delivery = match self.inner().await?.receive().await {
            Err(_) if self.flaw == Flaw::HidesGaps => return self.receive().await,
            Ok(Some(delivery)) => delivery,
            other => return other,
        };
        Ok(Some(match self.flaw {
            Flaw::CommitsAllBefore | Flaw::CommitsFailures | Flaw::CommitsOnClose | Flaw::IgnoresCommits => {
                self.stand_in(delivery)
            }
            Flaw::CommitsEarly | Flaw::LosesCancelledReceives => {
                let record = delivery.record().clone();
                delivery.commit().await?;
                yield_now().await;
                Delivery::new(record, |_| async { Ok(()) })
            }
            Flaw::HidesKeys => delivery.map(|message| {
                match message.key().and_then(|key| Some(key.slice(..key.iter().position(|&byte| byte == b'/')?))) {
                    Some(key) => message.with_key(key),
                    None => message,
                }
            }),
            Flaw::PollsSlowly => {
                sleep(Duration::from_secs(1)).await;
                delivery
            }
            _ => delivery,
        }))
    }

    async fn receive_batch(&mut self, max: usize) -> Result<Option<Batch>> {
        match self.flaw {
            Flaw::None => self.inner().await?.receive_batch(max).await,
            flaw => {
                let mut deliveries = Vec::new();
                for _ in 0..if flaw == Flaw::FillsBatches { max } else { 1 } {
                    deliveries.extend(self.receive().await?);
                }
                Ok(Some(Batch::from_iter(deliveries)))
            }
        }
    }

    async fn close(&mut self) -> Result<()> {
        if self.flaw == Flaw::CommitsOnClose {
            let unsettled: Batch = std::mem::take(&mut *self.held.lock()).into_values().collect();
            unsettled.commit().await?;
        }
        self.inner().await?.close().await
    }
}
