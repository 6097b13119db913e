//! How an outcome reaches the backend.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use crate::Result;

/// How a delivery was settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The message is dealt with.
    Commit,
    /// The message is to come back. A delivery that is dropped ends this way.
    Fail {
        /// How long it waits first. `None` asks for the subscription's back-off.
        delay: Option<Duration>,
    },
}

impl Outcome {
    pub(crate) const FAIL: Self = Self::Fail { delay: None };
}

/// A subscriber of this crate's that keeps its own account of deliveries, so settling one allocates nothing.
pub(crate) trait Ledger: Send + Sync {
    /// Takes effect at once: what is returned only reports.
    fn settle(self: Arc<Self>, tickets: &[Ticket], outcome: Outcome) -> Settling;
}

/// Names deliveries with consecutive numbers to their [`Ledger`]. Only a commit may name more than one.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub number: u64,
    pub count: usize,
    pub attempt: u32,
}

impl Ticket {
    pub(crate) fn one(number: u64, attempt: u32) -> Self {
        Self { number, count: 1, attempt }
    }
}

pub(crate) enum Settling {
    Done(Result<()>),
    Pending(BoxFuture<'static, Result<()>>),
}

impl Settling {
    pub(crate) async fn finish(self) -> Result<()> {
        match self {
            Self::Done(result) => result,
            Self::Pending(future) => future.await,
        }
    }
}

/// The duty to settle one delivery. Dropping it fails the delivery.
pub(super) struct Settler(Option<Way>);

enum Way {
    Ledger(Arc<dyn Ledger>, Ticket),
    Custom(Box<dyn FnOnce(Outcome) -> BoxFuture<'static, Result<()>> + Send + Sync>, Handle),
}

impl Settler {
    pub(super) fn in_ledger(ledger: Arc<dyn Ledger>, ticket: Ticket) -> Self {
        Self(Some(Way::Ledger(ledger, ticket)))
    }

    pub(super) fn custom<Settled>(settle: impl FnOnce(Outcome) -> Settled + Send + Sync + 'static) -> Self
    where
        Settled: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Some(Way::Custom(Box::new(|outcome| Box::pin(settle(outcome))), Handle::current())))
    }

    pub(super) fn settle(mut self, outcome: Outcome) -> Settling {
        match self.0.take() {
            Some(Way::Ledger(ledger, ticket)) => ledger.settle(&[ticket], outcome),
            Some(Way::Custom(settle, runtime)) => {
                Settling::Pending(Box::pin(RunToEnd { future: Some(settle(outcome)), runtime }))
            }
            None => Settling::Done(Ok(())),
        }
    }

    pub(super) fn forget(mut self) {
        self.0 = None;
    }
}

impl Drop for Settler {
    fn drop(&mut self) {
        if self.0.is_some() {
            Self(self.0.take()).settle(Outcome::FAIL);
        }
    }
}

/// A backend's future, which moves to a task if its caller stops waiting, so that no delivery is left half settled.
struct RunToEnd {
    future: Option<BoxFuture<'static, Result<()>>>,
    runtime: Handle,
}

impl Future for RunToEnd {
    type Output = Result<()>;

    fn poll(mut self: std::pin::Pin<&mut Self>, context: &mut std::task::Context<'_>) -> std::task::Poll<Result<()>> {
        let mut future = self.future.take().expect("not polled after it has ended");
        let poll = future.as_mut().poll(context);
        self.future = poll.is_pending().then_some(future);
        poll
    }
}

impl Drop for RunToEnd {
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            self.runtime.spawn(async {
                if let Err(error) = future.await {
                    tracing::debug!(%error, "could not settle a dropped delivery");
                }
            });
        }
    }
}
