//! A PubSub on a log. The "broker" is a vector, which has positions and nothing else: [`BufferingSubscriber`] adds
//! bounds, retries, dead letters and commits in any order.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::SystemTime;

use pubsub_core::backend::{Fetched, check_topic, missing_topic};
use pubsub_core::*;
use tokio::sync::{Mutex, OnceCell, OwnedMutexGuard, watch};

const CAPABILITIES: Capabilities = Capabilities::log().without(Capability::Partitions).with_max_message_size(1 << 20);

/// Topics of one partition that keep everything. A group's members take turns: one reads until it closes.
#[derive(Clone, Default)]
pub struct LogPubSub(Arc<Mutex<HashMap<String, Arc<Log>>>>);

#[derive(Default)]
struct Log {
    records: watch::Sender<Vec<Record>>,
    /// Where each group goes on. The member whose turn it is holds the lock.
    groups: Mutex<HashMap<String, Arc<Mutex<usize>>>>,
}

impl LogPubSub {
    async fn log(&self, topic: &str, create: bool) -> Result<Arc<Log>> {
        check_topic(topic)?;
        let mut logs = self.0.lock().await;
        let log = if create { Some(&*logs.entry(topic.into()).or_default()) } else { logs.get(topic) };
        log.cloned().ok_or_else(|| missing_topic(topic))
    }
}

#[async_trait]
impl PubSub for LogPubSub {
    fn capabilities(&self) -> Capabilities {
        CAPABILITIES
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(Appender { log: self.log(topic, true).await?, closed: false.into() }))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, CAPABILITIES)?;
        let log = self.log(topic, options.create_topic).await?;
        options.partitions_to_read(topic, 1)?;
        let end = Position::from_offset(0, log.records.borrow().len() as u64);
        let start = match &options.start {
            Start::Earliest => 0,
            Start::Latest => end.offset() as usize,
            Start::Time(time) => log.records.borrow().partition_point(|record| record.stored < Some(*time)),
            saved => saved.position_up_to(topic, end)?.map_or(0, |position| position.offset() as usize),
        };
        let mut groups = log.groups.lock().await;
        let group = options.group.clone().map(|name| groups.entry(name).or_insert(Arc::new(start.into())).clone());
        let place = group.unwrap_or(Arc::new(start.into()));
        let reader = Reader { log: log.clone(), place, turn: OnceCell::new(), next: start.into() };
        Ok(Box::new(BufferingSubscriber::open(self, topic, &options, reader).await?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        Ok(vec![Position::from_offset(0, self.log(topic, false).await?.records.borrow().len() as u64)])
    }
}

struct Appender {
    log: Arc<Log>,
    closed: AtomicBool,
}

#[async_trait]
impl Publisher for Appender {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        if self.closed.load(SeqCst) {
            return Err(Error::closed("publisher"));
        }
        CAPABILITIES.check_message(&message)?;
        let mut sent = Sent::default();
        self.log.records.send_modify(|records| {
            let position = Position::from_offset(0, records.len() as u64);
            records.push(Record::new(message).with_position(position).with_stored(SystemTime::now()));
            sent = Sent::at(position);
        });
        Ok(sent)
    }

    async fn close(&self) -> Result<()> {
        self.closed.store(true, SeqCst);
        Ok(())
    }
}

struct Reader {
    log: Arc<Log>,
    /// The group's place, or a broadcast's own.
    place: Arc<Mutex<usize>>,
    turn: OnceCell<Mutex<OwnedMutexGuard<usize>>>,
    next: AtomicUsize,
}

#[async_trait]
impl Source for Reader {
    async fn fetch(&self, room: Limit) -> Result<Option<Fetched>> {
        let mut records = self.log.records.subscribe();
        if self.turn.initialized() {
            records.wait_for(|records| records.len() > self.next.load(SeqCst)).await.map_err(Error::other)?;
        } else {
            let place = self.place.clone().lock_owned().await;
            self.next.store(*place, SeqCst);
            self.turn.set(place.into()).map_err(Error::other)?;
        }
        let records = records.borrow();
        let mut fetched: Fetched = records.iter().skip(self.next.load(SeqCst)).take(room.messages).cloned().collect();
        if self.next.fetch_add(fetched.records.len(), SeqCst) + fetched.records.len() >= records.len() {
            fetched.events.push(Event::CaughtUp { partition: 0 });
        }
        Ok(Some(fetched))
    }

    async fn commit(&self, position: Position) -> Result<()> {
        if let Some(place) = self.turn.get() {
            **place.lock().await = position.offset() as usize;
        }
        Ok(())
    }
}
