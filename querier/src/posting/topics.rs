//! The topics that SQL may name: those of the node's own PubSub, and of its named connections.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_connect::{Bus, Error, Publisher, Result};
use serde::{Deserialize, Serialize};

/// A topic, written `topic` or `connection:topic`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) connection: Option<String>,
    pub(crate) topic: String,
}

impl Address {
    pub(crate) fn own(topic: impl Into<String>) -> Self {
        Self { connection: None, topic: topic.into() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connection.iter().try_for_each(|connection| write!(f, "{connection}:"))?;
        f.write_str(&self.topic)
    }
}

pub(crate) struct Topics {
    pub(crate) own: Bus,
    pub(crate) connections: HashMap<String, Bus>,
    publishers: Mutex<HashMap<Address, Arc<dyn Publisher>>>,
}

impl Topics {
    pub(crate) fn new(own: &Bus) -> Self {
        Self { own: own.clone(), connections: HashMap::new(), publishers: Mutex::default() }
    }

    pub(crate) fn bus(&self, address: &Address) -> Result<&Bus> {
        let Some(name) = &address.connection else { return Ok(&self.own) };
        self.connections.get(name).ok_or_else(|| Error::invalid(format!("this node has no connection named `{name}`")))
    }

    /// The one publisher of a topic, which is created if it is missing.
    pub(crate) async fn publisher(&self, address: &Address) -> Result<Arc<dyn Publisher>> {
        if let Some(open) = self.publishers.lock().get(address) {
            return Ok(Arc::clone(open));
        }
        let opened = self.bus(address)?.publisher(&address.topic).await?;
        Ok(Arc::clone(self.publishers.lock().entry(address.clone()).or_insert(opened.into())))
    }

    pub(crate) fn forget(&self, address: &Address) {
        self.publishers.lock().remove(address);
    }
}

impl fmt::Debug for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.connections.keys()).finish()
    }
}
