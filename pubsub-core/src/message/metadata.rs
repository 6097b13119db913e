//! Our fields around a payload.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Signal;

/// What a message says about itself. Empty metadata allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub(crate) signal: Option<Signal>,
    pub(crate) created: Option<u64>,
    pub(crate) extras: Option<Arc<Extras>>,
}

/// The fields that most messages lack, shared between clones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extras {
    pub deadline: Option<u64>,
    pub route: Option<Route>,
    pub run: Option<Arc<str>>,
    pub headers: BTreeMap<String, String>,
    pub unreadable: Option<String>,
}

impl Metadata {
    /// The signal.
    pub fn signal(&self) -> Option<Signal> {
        self.signal
    }

    /// When the message was made, by its sender's clock.
    pub fn created(&self) -> Option<SystemTime> {
        self.created.map(from_nanos)
    }

    /// The time after which nobody waits for an answer.
    pub fn deadline(&self) -> Option<SystemTime> {
        self.extras.as_ref()?.deadline.map(from_nanos)
    }

    /// Where replies go.
    pub fn route(&self) -> Option<&Route> {
        self.extras.as_ref()?.route.as_ref()
    }

    /// The run of a query that the message belongs to.
    pub fn run(&self) -> Option<&str> {
        self.extras.as_ref()?.run.as_deref()
    }

    /// The headers, in order of name.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.extras.iter().flat_map(|extras| &extras.headers).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Why our fields could not be read, if they were damaged or written in a newer version.
    /// Such a message has its payload, and all that the broker held as plain headers.
    pub fn unreadable(&self) -> Option<&str> {
        self.extras.as_ref()?.unreadable.as_deref()
    }

    pub(crate) fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }
}

pub(super) fn to_nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX)
}

fn from_nanos(nanos: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanos)
}

/// The way back to the submitter of a query.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// The submitter's id.
    pub submitter: Arc<str>,
    /// The partition of the result topic that it reads, if submitters are sharded.
    pub partition: Option<u32>,
}

impl Route {
    /// The route to a submitter that reads every partition.
    pub fn new(submitter: impl AsRef<str>) -> Self {
        Self { submitter: submitter.as_ref().into(), partition: None }
    }

    /// Sets the partition that the submitter reads.
    #[must_use]
    pub fn with_partition(self, partition: impl Into<Option<u32>>) -> Self {
        Self { partition: partition.into(), ..self }
    }
}
