//! What one check works with: a connection, fresh names, and deadlines.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep, timeout};

use super::Harness;
use super::check::{Step, Stop, broken};
use super::evidence::{ensure_refused, message};
use super::reader::Reader;
use super::writer::Writer;
use crate::backend::unique_id;
use crate::{BackOff, Bus, Capability, ErrorKind, Position, PubSub, Result, Service, Start, SubscribeOptions};

/// How long one step may take. A sound backend never comes near it, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Lab {
    pub harness: Arc<dyn Harness>,
    pub pubsub: Arc<dyn PubSub>,
    /// The topic that readers and writers open.
    pub topic: String,
    broker_is_down: Arc<AtomicBool>,
}

impl Lab {
    pub(super) async fn open(harness: Arc<dyn Harness>) -> Step<Self> {
        let pubsub = connect(&*harness).await?;
        Ok(Self { harness, pubsub, topic: format!("kit-{}-t", unique_id()), broker_is_down: Arc::default() })
    }

    /// The same topic, over a connection of its own.
    pub(super) async fn reconnect(&self) -> Step<Self> {
        Ok(Self { pubsub: connect(&*self.harness).await?, ..self.clone() })
    }

    /// The same connection, on a topic whose name is longer by `suffix`.
    pub(super) fn beside(&self, suffix: impl Display) -> Self {
        Self { topic: format!("{}{suffix}", self.topic), ..self.clone() }
    }

    pub(super) async fn writer(&self) -> Step<Writer> {
        self.needs_topics().await?;
        let publisher = self.call("opening a publisher", self.pubsub.publisher(&self.topic)).await?;
        Ok(Writer::new(self.clone(), publisher))
    }

    pub(super) async fn reader(&self, options: SubscribeOptions) -> Step<Reader> {
        let subscriber = self.call("subscribing", self.pubsub.subscriber(&self.topic, options)).await?;
        Ok(Reader::new(self.clone(), subscriber))
    }

    /// A reader, and then a writer.
    pub(super) async fn pair(&self, options: SubscribeOptions) -> Step<(Reader, Writer)> {
        Ok((self.reader(options).await?, self.writer().await?))
    }

    /// A group of this topic's own, in which a failed message comes back at once.
    pub(super) async fn group(&self, name: &str) -> Step<SubscribeOptions> {
        self.needs(Capability::Groups).await?;
        Ok(eager(SubscribeOptions::group(format!("{}-{name}", self.topic))))
    }

    pub(super) async fn broadcast(&self) -> Step<SubscribeOptions> {
        self.needs(Capability::Broadcast).await?;
        Ok(eager(SubscribeOptions::broadcast()))
    }

    /// A group, or a broadcast where there are no groups.
    pub(super) async fn subscription(&self) -> Step<SubscribeOptions> {
        self.subscription_named("readers").await
    }

    pub(super) async fn subscription_named(&self, name: &str) -> Step<SubscribeOptions> {
        match (self.has(Capability::Groups), self.has(Capability::Broadcast)) {
            (false, true) => self.broadcast().await,
            _ => self.group(name).await,
        }
    }

    /// Each way of subscribing that the backend has.
    pub(super) async fn subscriptions(&self, name: &str) -> Step<Vec<SubscribeOptions>> {
        let mut all = vec![self.subscription_named(name).await?];
        if self.has(Capability::Groups) && self.has(Capability::Broadcast) {
            all.push(self.broadcast().await?);
        }
        Ok(all)
    }

    /// A service named after the topic, on a connection of its own. It is patient unless a check says otherwise.
    pub(super) async fn service(&self) -> Step<Service> {
        let service = Bus::new(self.reconnect().await?.pubsub).service(&self.topic);
        let long = self.patience() * 2;
        let service = service.lease(long).accept_timeout(long).recovery_timeout(long);
        if self.has(Capability::SingleReply) || self.subscription().await?.group.is_some() {
            return Ok(service);
        }
        Ok(service.every_processor())
    }

    pub(super) fn needs_signals(&self) -> Step {
        match self.has(Capability::SingleReply) {
            true => Err(Stop::Skip("it declares single replies, and so has no streams or signals".into())),
            false => Ok(()),
        }
    }

    /// Skips the check on a broker that only answers requests, having made sure that it refuses a topic.
    pub(super) async fn needs_topics(&self) -> Step {
        if !self.has(Capability::SingleReply) || self.has(Capability::Groups) || self.has(Capability::Broadcast) {
            return Ok(());
        }
        let asking = "opening a publisher, where nobody can subscribe,";
        let opened = self.within(asking, self.pubsub.publisher(&self.topic)).await?;
        ensure_refused(asking, opened.map(drop), ErrorKind::Unsupported)?;
        Err(Stop::Skip("it only answers requests, and so has no topics".into()))
    }

    pub(super) fn has(&self, capability: Capability) -> bool {
        self.pubsub.capabilities().has(capability)
    }

    /// Skips the check unless the backend has `capability`, having made sure that asking for it is refused.
    pub(super) async fn needs(&self, capability: Capability) -> Step {
        if self.has(capability) {
            return Ok(());
        }
        let asking = format!("asking for {capability}, which is not declared,");
        if let Some(answer) = self.within(&asking, self.ask_for(capability)).await? {
            ensure_refused(&asking, answer, ErrorKind::Unsupported)?;
        }
        Err(Stop::Skip(format!("it does not declare {capability}")))
    }

    /// `None` for a guarantee, which cannot be asked for.
    async fn ask_for(&self, capability: Capability) -> Option<Result<()>> {
        let (group, broadcast) = (SubscribeOptions::group(&self.topic), SubscribeOptions::broadcast());
        let usual = if self.has(Capability::Groups) { group.clone() } else { broadcast.clone() };
        let options = match capability {
            Capability::Groups => group,
            Capability::Broadcast => broadcast,
            Capability::DeadLetters => usual.dead_letter(self.beside("-dead").topic, 1),
            Capability::StartEarliest => broadcast.start(Start::Earliest),
            Capability::StartLatest => group.start(Start::Latest),
            Capability::StartAtTime => usual.start(Start::Time(SystemTime::now())),
            Capability::StartAtPositions => usual.start(Start::Positions(vec![Position::from_offset(0, 0)])),
            Capability::EndPositions => return Some(self.pubsub.end_positions(&self.topic).await.map(drop)),
            Capability::Holds => return Some(self.pubsub.hold(&self.topic, &self.topic, &[]).await),
            Capability::Partitions => {
                let placed = message("placed").with_partition(0);
                return Some(async { self.pubsub.publisher(&self.topic).await?.send(placed).await }.await.map(drop));
            }
            Capability::KeyOrder | Capability::Durable | Capability::SingleReply => return None,
        };
        Some(self.pubsub.subscriber(&self.topic, options).await.map(drop))
    }

    pub(super) async fn crash(&self) -> Step {
        self.hook("crashing the broker", self.harness.crash()).await?;
        self.broker_is_down.store(true, Ordering::SeqCst);
        Ok(())
    }

    /// Does nothing unless the broker is down.
    pub(super) async fn restart(&self) -> Step {
        if self.broker_is_down.swap(false, Ordering::SeqCst) {
            self.hook("restarting the broker", self.harness.restart()).await?;
        }
        Ok(())
    }

    /// Calls a method of the harness, and skips the check if it has none.
    pub(super) async fn hook<T>(&self, doing: &str, call: impl Future<Output = Result<T>>) -> Step<T> {
        match within(self.patience() * 2, doing, call).await? {
            Err(error) if error.kind() == ErrorKind::Unsupported => Err(Stop::Skip(error.to_string())),
            result => succeeded(doing, result),
        }
    }

    /// Waits for something that must succeed.
    pub(super) async fn call<T>(&self, doing: &str, call: impl Future<Output = Result<T>>) -> Step<T> {
        succeeded(doing, self.within(doing, call).await?)
    }

    /// Waits for something that must end.
    pub(super) async fn within<T>(&self, doing: &str, future: impl Future<Output = T>) -> Step<T> {
        within(self.patience(), doing, future).await
    }

    /// Repeats `look` until it has no complaint, for what gives no sign when it comes true.
    pub(super) async fn eventually<Looked>(&self, mut look: impl FnMut() -> Looked) -> Step
    where
        Looked: Future<Output = Step>,
    {
        let deadline = Instant::now() + self.patience();
        loop {
            match look().await {
                Err(Stop::Broken(_)) if Instant::now() < deadline => sleep(self.scaled(20)).await,
                result => return result,
            }
        }
    }

    pub(super) fn patience(&self) -> Duration {
        patience(&*self.harness)
    }

    pub(super) fn scaled(&self, milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds) * self.harness.time_scale().max(1)
    }
}

fn eager(options: SubscribeOptions) -> SubscribeOptions {
    options.back_off(BackOff::fixed(Duration::from_millis(1)))
}

fn patience(harness: &dyn Harness) -> Duration {
    PATIENCE * harness.time_scale().max(1)
}

async fn connect(harness: &dyn Harness) -> Step<Arc<dyn PubSub>> {
    succeeded("connecting", within(patience(harness), "connecting", harness.connect()).await?)
}

async fn within<T>(limit: Duration, doing: &str, future: impl Future<Output = T>) -> Step<T> {
    let Ok(output) = timeout(limit, future).await else { broken!("still {doing} after {limit:?}") };
    Ok(output)
}

fn succeeded<T>(doing: &str, result: Result<T>) -> Step<T> {
    result.map_err(|error| Stop::Broken(format!("{doing} failed: {error:?}")))
}
