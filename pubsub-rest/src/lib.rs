//! Any PubSub over HTTP: a broker, and its client.
//!
//! [`RestPubSub`] is the client. With the feature `broker`, `Broker` serves any other PubSub to it, or to curl: on
//! its own through a `listener::Listener`, or mounted in your axum router. The protocol is in `docs/rest.md`.
//!
//! ```
//! use pubsub_core::{MemoryPubSub, PubSub, PubSubMessage, SubscribeOptions};
//! use pubsub_rest::listener::Listener;
//! use pubsub_rest::{Broker, RestPubSub};
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! let listener = Listener::builder().token("hunter2").bind("127.0.0.1:0").await?;
//! let url = listener.url();
//! tokio::spawn(Broker::new(MemoryPubSub::new()).serve(listener, std::future::pending()));
//!
//! let pubsub = RestPubSub::builder(url).token("hunter2").connect().await?;
//! pubsub.publisher("orders").await?.send(PubSubMessage::new("m1", "hello")).await?;
//! let mut orders = pubsub.subscriber("orders", SubscribeOptions::group("billing")).await?;
//! let order = orders.receive().await?.expect("it is open");
//! assert_eq!(order.id(), "m1");
//! order.commit().await?;
//! orders.close().await
//! # }
//! ```

#[cfg(feature = "broker")]
mod broker;
mod client;
mod dial;
#[cfg(feature = "listener")]
pub mod listener;
mod tls;
mod token;
mod wire;

#[cfg(feature = "broker")]
pub use crate::broker::{Broker, BrokerBuilder};
pub use crate::client::{RestBuilder, RestPubSub};
#[doc(hidden)]
pub use crate::dial::http_client;
