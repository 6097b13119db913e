//! Typed topics.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::OnceCell;

use crate::backend::unique_id;
use crate::serdes::check_readable;
use crate::{Bus, Delivery, PubSubMessage, Publisher, Result, Sent, SerDe, SubscribeOptions, Subscriber};

/// A topic whose payloads are values of one type. Clones share one publisher.
///
/// ```
/// use pubsub_core::{Bus, MemoryPubSub, SubscribeOptions};
///
/// # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
/// let prices = Bus::new(MemoryPubSub::new()).topic::<f64>("prices");
/// let mut ticker = prices.subscribe(SubscribeOptions::broadcast()).await?;
/// prices.send(prices.message(&9.5)?.with_key("tea").with_header("currency", "EUR")).await?;
///
/// let price = ticker.receive().await?.expect("the bus is open");
/// assert_eq!((price.value()?, price.header("currency")), (9.5, Some("EUR")));
/// price.commit().await
/// # }
/// ```
pub struct Topic<T>(Arc<Shared<T>>);

struct Shared<T> {
    bus: Bus,
    name: String,
    serde: Arc<dyn SerDe<T>>,
    publisher: OnceCell<Box<dyn Publisher>>,
}

impl<T> Topic<T> {
    pub(crate) fn new(bus: Bus, name: String, serde: Arc<dyn SerDe<T>>) -> Self {
        Self(Arc::new(Shared { bus, name, serde, publisher: OnceCell::new() }))
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    async fn publisher(&self) -> Result<&dyn Publisher> {
        Ok(&**self.0.publisher.get_or_try_init(|| self.0.bus.publisher(self.name())).await?)
    }
}

impl<T: 'static> Topic<T> {
    /// Publishes a value, and returns when the broker has it.
    pub async fn publish(&self, value: &T) -> Result<Sent> {
        self.send(self.message(value)?).await
    }

    /// Publishes a value with a key. Values with one key stay in order.
    pub async fn publish_keyed(&self, key: impl AsRef<[u8]>, value: &T) -> Result<Sent> {
        self.send(self.message(value)?.with_key(Bytes::copy_from_slice(key.as_ref()))).await
    }

    /// Publishes values in order, and gives one result for each. If one cannot be encoded, none is sent.
    pub async fn publish_batch<'a>(&self, values: impl IntoIterator<Item = &'a T>) -> Result<Vec<Result<Sent>>> {
        let messages = values.into_iter().map(|value| self.message(value)).collect::<Result<_>>()?;
        Ok(self.publisher().await?.send_batch(messages).await)
    }

    /// The message that [`publish`](Self::publish) would send, with a new id, to change and then [`send`](Self::send).
    pub fn message(&self, value: &T) -> Result<PubSubMessage> {
        Ok(PubSubMessage::new(unique_id(), self.0.serde.encode(value)?).with_created(SystemTime::now()))
    }

    /// Publishes a message as it is.
    pub async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        self.publisher().await?.send(message).await
    }

    /// Subscribes. Nothing published after this returns is missed.
    pub async fn subscribe(&self, options: SubscribeOptions) -> Result<Subscription<T>> {
        options.check(self.name(), self.0.bus.capabilities())?;
        Ok(Subscription { subscriber: self.0.bus.subscriber(self.name(), options).await?, serde: self.0.serde.clone() })
    }

    /// Closes the publisher, for every clone of this topic. Subscriptions go on.
    pub async fn close(&self) -> Result<()> {
        let closed = || async { Box::new(ClosedPublisher) as Box<dyn Publisher> };
        self.0.publisher.get_or_init(closed).await.close().await
    }
}

/// Stands in for the publisher of a topic that was closed before it published.
struct ClosedPublisher;

#[async_trait::async_trait]
impl Publisher for ClosedPublisher {
    async fn send(&self, _: PubSubMessage) -> Result<Sent> {
        Err(crate::Error::closed("publisher"))
    }
}

impl<T> Clone for Topic<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Topic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Topic").field(&self.name()).finish()
    }
}

/// Receives a [`Topic`]'s values.
pub struct Subscription<T> {
    subscriber: Box<dyn Subscriber>,
    serde: Arc<dyn SerDe<T>>,
}

impl<T: 'static> Subscription<T> {
    /// Waits for the next message, and gives `None` once closed. This is cancel safe.
    pub async fn receive(&mut self) -> Result<Option<Received<T>>> {
        Ok(self.subscriber.receive().await?.map(|delivery| Received { delivery, serde: self.serde.clone() }))
    }

    /// Stores the commits made so far, and gives back all that is unsettled.
    pub async fn close(&mut self) -> Result<()> {
        self.subscriber.close().await
    }

    /// The messages as a `Stream`. It goes on after an error, and ends when the subscription does.
    pub fn into_stream(self) -> BoxStream<'static, Result<Received<T>>> {
        let typed = move |delivery| Received { delivery, serde: self.serde.clone() };
        self.subscriber.into_stream().map(move |delivery| delivery.map(&typed)).boxed()
    }

    /// The untyped subscriber, which can also receive in batches.
    pub fn into_inner(self) -> Box<dyn Subscriber> {
        self.subscriber
    }
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

impl dyn Subscriber {
    /// The deliveries as a `Stream`. It goes on after an error, and ends when the subscriber does.
    pub fn into_stream(self: Box<Self>) -> BoxStream<'static, Result<Delivery>> {
        let next = |mut subscriber: Box<Self>| async { Some((subscriber.receive().await.transpose()?, subscriber)) };
        stream::unfold(self, next).fuse().boxed()
    }
}

/// A [`Delivery`] that can decode its [`value`](Self::value). Dropping it fails it.
#[must_use = "dropping a delivery fails it, and it comes back"]
pub struct Received<T> {
    delivery: Delivery,
    serde: Arc<dyn SerDe<T>>,
}

impl<T: 'static> Received<T> {
    /// Decodes the payload. An error is this message's alone: commit or fail it, and go on.
    pub fn value(&self) -> Result<T> {
        check_readable(self)?;
        self.serde.decode(self.content())
    }

    /// See [`Delivery::commit`].
    pub async fn commit(self) -> Result<()> {
        self.delivery.commit().await
    }

    /// See [`Delivery::fail`].
    pub async fn fail(self) -> Result<()> {
        self.delivery.fail().await
    }

    /// See [`Delivery::fail_after`].
    pub async fn fail_after(self, delay: Duration) -> Result<()> {
        self.delivery.fail_after(delay).await
    }

    /// The untyped delivery.
    pub fn into_inner(self) -> Delivery {
        self.delivery
    }
}

impl<T> Deref for Received<T> {
    type Target = Delivery;

    fn deref(&self) -> &Delivery {
        &self.delivery
    }
}

impl<T> fmt::Debug for Received<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.delivery.fmt(f)
    }
}
