//! Trying again.

use async_trait::async_trait;
use tokio::time::sleep;

use super::Wrapper;
use crate::{
    BackOff, Bus, Capabilities, Capability, Error, PubSub, PubSubMessage, Publisher, Result, Sent, SubscribeOptions,
    Subscriber,
};

/// How [`Bus::with_retry`] tries again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retry {
    attempts: u32,
    back_off: BackOff,
    allows_repeats: bool,
}

impl Retry {
    /// Makes up to `attempts` attempts in all, and at least one, while the error says that nothing was sent.
    pub fn attempts(attempts: u32) -> Self {
        Self { attempts, back_off: BackOff::default(), allows_repeats: false }
    }

    /// Sets the waits between attempts. Each is shortened by up to half at random, so that callers spread out.
    pub fn back_off(self, back_off: BackOff) -> Self {
        Self { back_off, ..self }
    }

    /// Also tries again where the broker may already have the message, which may then arrive twice.
    pub fn allow_repeats(self) -> Self {
        Self { allows_repeats: true, ..self }
    }

    fn goes_on(self, attempt: u32, error: &Error) -> bool {
        attempt < self.attempts && error.is_retryable() && (self.allows_repeats || !error.may_have_been_sent())
    }

    async fn rest(self, attempt: u32) {
        let delay = self.back_off.delay(attempt);
        sleep(delay - delay.mul_f64(fastrand::f64() / 2.0)).await;
    }

    async fn open<T, F: Future<Output = Result<T>>>(self, open: impl Fn() -> F) -> Result<T> {
        let mut attempt = 1;
        loop {
            match open().await {
                Err(error) if self.allow_repeats().goes_on(attempt, &error) => {}
                opened => return opened,
            }
            self.rest(attempt).await;
            attempt += 1;
        }
    }
}

#[async_trait]
impl Wrapper for Retry {
    fn capabilities(&self, inner: Capabilities) -> Capabilities {
        inner.without(Capability::KeyOrder)
    }

    fn wrap_publisher(&self, _: &Bus, _: &str, publisher: Box<dyn Publisher>) -> Box<dyn Publisher> {
        Box::new(Retrying { publisher, retry: *self })
    }

    async fn open_publisher(&self, inner: &Bus, topic: &str) -> Result<Box<dyn Publisher>> {
        self.open(|| inner.publisher(topic)).await
    }

    async fn open_subscriber(
        &self,
        inner: &Bus,
        topic: &str,
        options: SubscribeOptions,
    ) -> Result<Box<dyn Subscriber>> {
        self.open(|| inner.subscriber(topic, options.clone())).await
    }
}

struct Retrying {
    publisher: Box<dyn Publisher>,
    retry: Retry,
}

/// Once an attempt may have been sent, a later failure cannot promise that nothing was.
fn after(earlier: &Result<Sent>, later: Result<Sent>) -> Result<Sent> {
    match (earlier, later) {
        (Err(earlier), Err(later)) if earlier.may_have_been_sent() && !later.may_have_been_sent() => {
            Err(Error::new(earlier.kind(), "an earlier attempt may have been sent, and the last failed")
                .with_source(later))
        }
        (_, later) => later,
    }
}

#[async_trait]
impl Publisher for Retrying {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        let mut result = self.publisher.send(message.clone()).await;
        let mut attempt = 1;
        while result.as_ref().is_err_and(|error| self.retry.goes_on(attempt, error) && !is_final(error)) {
            self.retry.rest(attempt).await;
            result = after(&result, self.publisher.send(message.clone()).await);
            attempt += 1;
        }
        result
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let mut results = self.publisher.send_batch(messages.clone()).await;
        for attempt in 1.. {
            let goes_on = |error: &Error| self.retry.goes_on(attempt, error) && !is_final(error);
            let failed = results.iter_mut().zip(&messages).filter(|(result, _)| result.as_ref().is_err_and(goes_on));
            let (failed, again): (Vec<_>, _) = failed.map(|(result, message)| (result, message.clone())).unzip();
            if failed.is_empty() {
                break;
            }
            self.retry.rest(attempt).await;
            for (result, later) in failed.into_iter().zip(self.publisher.send_batch(again).await) {
                *result = after(result, later);
            }
        }
        results
    }

    async fn close(&self) -> Result<()> {
        self.publisher.close().await
    }
}

/// Whether `error` came from [`after`], over a failure that another attempt would only repeat.
fn is_final(error: &Error) -> bool {
    error.get_ref().and_then(|cause| cause.downcast_ref::<Error>()).is_some_and(|last| !last.is_retryable())
}
