//! What each side of a service reads with: subscribers that pass over what is meant for others.

use async_trait::async_trait;
use futures::future::{Either, select};

use crate::service::protocol::RESULT;
use crate::{Delivery, PubSub, PubSubMessage, Result, ServiceOptions, SubscribeOptions, Subscriber};

/// Reads queries and signals with a subscriber each, so that unsettled queries never hold back a signal.
pub(super) struct Queries {
    queries: Filtered,
    signals: Filtered,
    turn: u8,
}

impl Queries {
    /// Queries go first, as a query is sent before its signals, except on one turn in this many.
    const SIGNALS_FIRST: u8 = 16;

    pub(super) async fn open<P: PubSub + ?Sized>(
        pubsub: &P,
        service: &ServiceOptions,
        everything: SubscribeOptions,
    ) -> Result<Self> {
        let is_shared = service.query_topic == service.result_topic;
        let wanted = |is_signal| {
            move |message: &PubSubMessage| {
                message.signal().is_some() == is_signal && !(is_shared && message.header(RESULT).is_some())
            }
        };
        let share = match (&service.group, &everything.group) {
            (Some(group), _) => SubscribeOptions::group(group),
            (None, Some(own)) => SubscribeOptions::group(format!("{own}-queries")).start(everything.start.clone()),
            (None, None) => SubscribeOptions::broadcast(),
        };
        let topic = &service.query_topic;
        let (queries, signals) = tokio::try_join!(
            Filtered::open(pubsub, topic, share.max_unsettled(service.max_waiting), wanted(false)),
            Filtered::open(pubsub, topic, everything, wanted(true)),
        )?;
        Ok(Self { queries, signals, turn: 0 })
    }
}

#[async_trait]
impl Subscriber for Queries {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        self.turn = (self.turn + 1) % Self::SIGNALS_FIRST;
        let (queries, signals) = (self.queries.receive(), self.signals.receive());
        let both = if self.turn == 0 { select(signals, queries) } else { select(queries, signals) };
        let (Either::Left((received, _)) | Either::Right((received, _))) = both.await;
        received
    }

    async fn close(&mut self) -> Result<()> {
        let (queries, signals) = tokio::join!(self.queries.close(), self.signals.close());
        queries.and(signals)
    }
}

/// Commits and passes over the messages that are meant for others.
pub(super) struct Filtered {
    subscriber: Box<dyn Subscriber>,
    is_wanted: Box<dyn Fn(&PubSubMessage) -> bool + Send>,
}

impl Filtered {
    pub(super) async fn open<P: PubSub + ?Sized>(
        pubsub: &P,
        topic: &str,
        options: SubscribeOptions,
        is_wanted: impl Fn(&PubSubMessage) -> bool + Send + 'static,
    ) -> Result<Self> {
        options.check(topic, pubsub.capabilities())?;
        Ok(Self { subscriber: pubsub.subscriber(topic, options).await?, is_wanted: Box::new(is_wanted) })
    }
}

#[async_trait]
impl Subscriber for Filtered {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        while let Some(delivery) = self.subscriber.receive().await? {
            // A message whose fields cannot be read may be anyone's, so everyone hears of it.
            if let Err(error) = crate::serdes::check_readable(&delivery) {
                delivery.commit_in_background();
                return Err(error);
            }
            if (self.is_wanted)(&delivery) {
                return Ok(Some(delivery));
            }
            delivery.commit_in_background();
        }
        Ok(None)
    }

    async fn close(&mut self) -> Result<()> {
        self.subscriber.close().await
    }
}
