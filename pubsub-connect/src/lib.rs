//! Open any PubSub from a URL.
//!
//! ```
//! use pubsub_connect::{SubscribeOptions, connect};
//!
//! # #[tokio::main] async fn main() -> pubsub_connect::Result<()> {
//! let greetings = connect("memory://").await?.topic::<String>("greetings");
//! let mut readers = greetings.subscribe(SubscribeOptions::group("readers")).await?;
//! greetings.publish(&"hello".to_owned()).await?;
//!
//! let greeting = readers.receive().await?.expect("the bus is open");
//! assert_eq!(greeting.value()?, "hello");
//! greeting.commit().await
//! # }
//! ```
//!
//! To change the transport, change the URL and turn on its feature. No feature is on by default.
//!
//! | URL | backend | feature |
//! |---|---|---|
//! | `memory://`, `memory://name` | in the process: a new one, or one shared by name | always |
//! | `sqlite://relative.db`, `sqlite:///absolute.db` | durable, shared by the processes of one machine | `sqlite` |
//! | `http://host:port`, `https://…` | the REST broker | `rest` |
//! | `kafka://host:port[,host:port]` | Kafka | `kafka` |
//! | `pulsar://host:port`, `pulsar+ssl://…` | Pulsar | `pulsar` |
//! | `drpc://host:port[,host:port]` | Storm's DRPC: one answer to each query, and no topics | `drpc` |
//!
//! Options are query parameters, as in `memory://?partitions=4`, and an unknown one is an error. A [`Registry`] adds
//! schemes of your own. Everything in [`pubsub_core`] is exported here too; start at [`Bus`].

mod registry;

pub use pubsub_core::*;
#[cfg(feature = "drpc")]
pub use pubsub_drpc::{DrpcBuilder, DrpcPubSub};
#[cfg(feature = "kafka")]
pub use pubsub_kafka::{KafkaBuilder, KafkaPubSub, Mechanism};
#[cfg(feature = "pulsar")]
pub use pubsub_pulsar::{PulsarBuilder, PulsarPubSub};
#[cfg(feature = "rest")]
pub use pubsub_rest::{RestBuilder, RestPubSub};
#[cfg(feature = "sqlite")]
pub use pubsub_sqlite::{SqliteBuilder, SqlitePubSub};

pub use crate::registry::Registry;

/// Opens the PubSub at `url`.
pub async fn connect(url: &str) -> Result<Bus> {
    Registry::new().connect(url).await
}

/// Runs the programs in the user's guide.
#[cfg(doctest)]
#[doc = include_str!("../../docs/pubsub.md")]
struct Guide;
