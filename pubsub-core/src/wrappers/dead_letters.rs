//! Dead letters for a backend that has none.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Mapped, Wrapper};
use crate::backend::{DeadLetters, Outcome};
use crate::{Bus, Capabilities, Capability, Delivery, PubSub, Result, SubscribeOptions, Subscriber};

/// Counts of messages that never came back to this subscriber are let go once there are this many.
const MAX_COUNTED: usize = 100_000;

/// The last failed attempt of each message, by a hash of what tells it from others.
type Failures = Arc<Mutex<HashMap<u64, u32>>>;

pub(super) struct AddDeadLetters;

#[async_trait]
impl Wrapper for AddDeadLetters {
    fn capabilities(&self, inner: Capabilities) -> Capabilities {
        inner.with(Capability::DeadLetters)
    }

    async fn open_subscriber(
        &self,
        inner: &Bus,
        topic: &str,
        options: SubscribeOptions,
    ) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities(inner.capabilities()))?;
        let dead_letters = DeadLetters::open(inner, topic, &options).await?;
        let subscriber = inner.subscriber(topic, SubscribeOptions { dead_letter: None, ..options }).await?;
        let Some(dead_letters) = dead_letters else { return Ok(subscriber) };
        let failures = Failures::default();
        Ok(Box::new(Mapped {
            subscriber,
            map: move |delivery| watch(delivery, dead_letters.clone(), failures.clone()),
        }))
    }
}

fn watch(delivery: Delivery, dead_letters: DeadLetters, failures: Failures) -> Delivery {
    let (identity, record) = {
        let mut failures = failures.lock();
        let identity = (delivery.position(), delivery.id(), delivery.sequence(), delivery.key(), delivery.content());
        let identity = failures.hasher().hash_one(identity);
        let attempt = failures.remove(&identity).map_or(1, |failed| failed.saturating_add(1));
        (identity, delivery.record().clone().with_attempt(attempt.max(delivery.attempt())))
    };
    Delivery::new(record.clone(), move |outcome| async move {
        if outcome == Outcome::Commit {
            return delivery.commit().await;
        }
        let mut stored = Ok(());
        if dead_letters.is_due(record.attempt) {
            stored = dead_letters.send(&record).await;
            if stored.is_ok() {
                return delivery.commit().await;
            }
        }
        {
            let mut failures = failures.lock();
            if failures.len() >= MAX_COUNTED {
                failures.clear();
            }
            failures.insert(identity, record.attempt);
        }
        stored.and(delivery.settle(outcome).await)
    })
}
