//! Which backend opens which scheme.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use pubsub_core::backend::UrlOptions;
use pubsub_core::{Bus, Error, ErrorKind, MemoryPubSub, PubSub, Result};

/// The feature behind each scheme that has one.
const FEATURES: [(&str, &str); 7] = [
    ("sqlite", "sqlite"),
    ("http", "rest"),
    ("https", "rest"),
    ("kafka", "kafka"),
    ("pulsar", "pulsar"),
    ("pulsar+ssl", "pulsar"),
    ("drpc", "drpc"),
];

type Open = dyn Fn(String) -> Pin<Box<dyn Future<Output = Result<Bus>> + Send>> + Send + Sync;

/// The schemes that a program can open: those whose features are on, and its own.
///
/// ```
/// use pubsub_connect::backend::UrlOptions;
/// use pubsub_connect::{MemoryPubSub, Registry};
///
/// # #[tokio::main] async fn main() -> pubsub_connect::Result<()> {
/// let registry = Registry::new().register("tiny", |url| async move {
///     let mut url = UrlOptions::parse(&url)?;
///     let capacity = url.take("capacity")?.unwrap_or(4096);
///     url.finish()?;
///     MemoryPubSub::builder().capacity(capacity).build()
/// });
/// let bus = registry.connect("tiny://?capacity=1024").await?;
/// assert_eq!(bus.capabilities().max_message_size(), Some(1024));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Registry {
    schemes: BTreeMap<String, Arc<Open>>,
}

impl Registry {
    /// The schemes whose features are on.
    pub fn new() -> Self {
        let mut registry = Self { schemes: BTreeMap::new() };
        registry = registry.register("memory", |url| async move { MemoryPubSub::from_url(&url) });
        #[cfg(feature = "drpc")]
        {
            registry = registry.register("drpc", |url| async move { crate::DrpcPubSub::from_url(&url) });
        }
        #[cfg(feature = "kafka")]
        {
            registry = registry.register("kafka", |url| async move { crate::KafkaPubSub::from_url(&url) });
        }
        #[cfg(feature = "rest")]
        for scheme in ["http", "https"] {
            registry = registry.register(scheme, |url| async move { crate::RestPubSub::from_url(&url).await });
        }
        #[cfg(feature = "pulsar")]
        for scheme in ["pulsar", "pulsar+ssl"] {
            registry = registry.register(scheme, |url| async move { crate::PulsarPubSub::from_url(&url).await });
        }
        #[cfg(feature = "sqlite")]
        {
            registry = registry.register("sqlite", |url| async move { crate::SqlitePubSub::from_url(&url).await });
        }
        registry
    }

    /// Has `open` called with each URL of this scheme, in place of any backend that had it.
    #[must_use]
    pub fn register<P, F>(mut self, scheme: &str, open: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        P: PubSub + 'static,
        F: Future<Output = Result<P>> + Send + 'static,
    {
        let open: Arc<Open> = Arc::new(move |url| {
            let opening = open(url);
            Box::pin(async { opening.await.map(Bus::new) })
        });
        self.schemes.insert(scheme.to_ascii_lowercase(), open);
        self
    }

    /// The schemes that can be opened, in order.
    pub fn schemes(&self) -> impl Iterator<Item = &str> {
        self.schemes.keys().map(String::as_str)
    }

    /// Opens the PubSub at `url`.
    pub async fn connect(&self, url: &str) -> Result<Bus> {
        let parsed = UrlOptions::parse(url)?;
        let open = self.schemes.get(parsed.scheme()).ok_or_else(|| self.refuse(parsed.scheme()))?;
        open(url.to_owned()).await
    }

    fn refuse(&self, scheme: &str) -> Error {
        match FEATURES.iter().find(|(known, _)| *known == scheme) {
            Some((_, feature)) => Error::new(
                ErrorKind::Unsupported,
                format!("this program was built without {scheme}:// URLs: turn on the feature `{feature}`"),
            ),
            None => {
                let known = self.schemes().collect::<Vec<_>>().join(", ");
                Error::invalid(format!("no PubSub has the scheme {scheme:?}; this program knows: {known}"))
            }
        }
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.schemes()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_scheme_whose_feature_is_off_names_the_feature() {
        let without_features = Registry { schemes: BTreeMap::new() };
        let error = without_features.connect("https://me:secret@host").await.unwrap_err();
        assert_eq!(error.to_string(), "this program was built without https:// URLs: turn on the feature `rest`");
    }
}
