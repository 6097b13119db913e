//! One promise, and how it is judged.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::timeout;

use super::Harness;
use super::checks::AREAS;
use super::lab::Lab;
use crate::Error;

/// One promise of a PubSub, with the test of it. [`suite!`](super::suite) runs them all.
///
/// ```
/// use pubsub_core::MemoryPubSub;
/// use pubsub_core::conformance::{Check, Verdict};
///
/// # #[tokio::main] async fn main() {
/// let check = Check::all().find(|check| check.name() == "delivery::b03_topics_are_isolated").unwrap();
/// assert_eq!(check.run(MemoryPubSub::new()).await, Verdict::Kept);
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Check {
    module: &'static str,
    function: &'static str,
    promise: &'static str,
    body: fn(Lab) -> BoxFuture<'static, Step>,
    pub(super) runs_alone: bool,
}

/// How a [`Check`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// The promise was kept.
    Kept,
    /// The promise does not apply, for this reason.
    Skipped(String),
    /// The promise was broken, and this is what happened.
    Broken(String),
}

impl Check {
    /// Every check of the kit.
    pub fn all() -> impl Iterator<Item = Self> {
        AREAS.iter().copied().flatten().copied()
    }

    /// Its area and name, such as `delivery::b03_topics_are_isolated`.
    pub fn name(&self) -> String {
        format!("{}::{}", self.module.rsplit("::").next().unwrap_or_default(), self.function)
    }

    /// The promise, as a sentence.
    pub fn promise(&self) -> &'static str {
        self.promise
    }

    /// Runs it. Those of the area `faults` crash the broker or count the process's threads: run nothing beside them.
    pub async fn run(&self, harness: impl Harness) -> Verdict {
        match self.try_run(Arc::new(harness)).await {
            Ok(()) => Verdict::Kept,
            Err(Stop::Skip(reason)) => Verdict::Skipped(reason),
            Err(Stop::Broken(evidence)) => Verdict::Broken(evidence),
        }
    }

    async fn try_run(&self, harness: Arc<dyn Harness>) -> Step {
        let lab = Lab::open(harness).await?;
        let limit = lab.patience() * 8;
        let result = match timeout(limit, AssertUnwindSafe((self.body)(lab.clone())).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => Err(Stop::Broken(format!("it panicked: {}", panic_text(&*panic)))),
            Err(_) => Err(Stop::Broken(format!("the check had not ended after {limit:?}"))),
        };
        result.and(lab.restart().await)
    }

    pub(super) const fn new(
        module: &'static str,
        function: &'static str,
        promise: &'static str,
        body: fn(Lab) -> BoxFuture<'static, Step>,
    ) -> Self {
        Self { module, function, promise, body, runs_alone: false }
    }

    pub(super) const fn alone(self) -> Self {
        Self { runs_alone: true, ..self }
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("(no message)")
}

/// The result of a check, or of a part of one.
pub(super) type Step<T = ()> = Result<T, Stop>;

/// Why a check ends early.
#[derive(Clone, Debug)]
pub(super) enum Stop {
    Skip(String),
    Broken(String),
}

impl Stop {
    /// Adds what the check knew when this happened.
    pub(super) fn noting(self, note: impl fmt::Display) -> Self {
        match self {
            Self::Broken(evidence) => Self::Broken(format!("{evidence}; {note}")),
            skip => skip,
        }
    }
}

impl From<Error> for Stop {
    #[track_caller]
    fn from(error: Error) -> Self {
        Self::Broken(format!("the call at {} failed: {error:?}", Location::caller()))
    }
}

/// Enters a function in its area's list of checks.
macro_rules! check {
    ($function:ident, $promise:literal) => {
        Check::new(module_path!(), stringify!($function), $promise, |lab| Box::pin($function(lab)))
    };
}

/// Ends the check as broken, with this evidence.
macro_rules! broken {
    ($($evidence:tt)+) => {
        return Err($crate::conformance::check::Stop::Broken(format!($($evidence)+)))
    };
}

/// Ends the check as broken unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($evidence:tt)+) => {
        if !$condition {
            $crate::conformance::check::broken!($($evidence)+);
        }
    };
}

pub(super) use {broken, check, ensure};
