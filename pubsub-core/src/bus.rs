//! The front door: typed topics and services on any PubSub.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Json, PubSub, SerDe, Service, Topic};

/// Gives any [`PubSub`] typed [topics](Self::topic) and [services](Self::service). Clones share the PubSub.
///
/// It derefs to the PubSub, for untyped publishers and subscribers, and is a PubSub itself.
#[derive(Clone)]
pub struct Bus(Arc<dyn PubSub>);

impl Bus {
    /// Wraps a PubSub.
    pub fn new(pubsub: impl PubSub + 'static) -> Self {
        Self(Arc::new(pubsub))
    }

    /// A topic of values in JSON. Nothing is opened until it is used.
    pub fn topic<T: Serialize + DeserializeOwned>(&self, name: impl Into<String>) -> Topic<T> {
        self.topic_with(name, Json)
    }

    /// A topic of values in the format of `serde`.
    pub fn topic_with<T>(&self, name: impl Into<String>, serde: impl SerDe<T>) -> Topic<T> {
        Topic::new(self.clone(), name.into(), Arc::new(serde))
    }

    /// A service: queries go one way, and streams of replies come back. Nothing is opened until it is used.
    pub fn service(&self, name: impl Into<String>) -> Service {
        Service::new(self.clone(), name.into())
    }
}

impl Deref for Bus {
    type Target = dyn PubSub;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Debug for Bus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bus").field(&self.0.capabilities()).finish()
    }
}
