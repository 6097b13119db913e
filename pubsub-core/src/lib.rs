//! Messages, and queries with streamed answers, over any broker.
//!
//! ```
//! use pubsub_core::{Bus, MemoryPubSub, SubscribeOptions};
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! let bus = Bus::new(MemoryPubSub::new());
//! let orders = bus.topic::<u64>("orders");
//! let mut billing = orders.subscribe(SubscribeOptions::group("billing")).await?;
//! orders.publish(&7).await?;
//!
//! let order = billing.receive().await?.expect("the bus is open");
//! assert_eq!(order.value()?, 7);
//! order.commit().await
//! # }
//! ```
//!
//! A [`Bus`] is the front door to any [`PubSub`]. To open one from a URL, use the crate `pubsub-connect`.
//!
//! | to | start at |
//! |---|---|
//! | publish and receive values | [`Topic`], [`SubscribeOptions`], [`Delivery`] |
//! | ask a question and get a stream of replies | [`Service`], [`Client`], [`Responder`] |
//! | read fast, in batches | [`Subscriber::receive_batch`], [`Batch`] |
//! | use another format than JSON | [`SerDe`] |
//! | add retries, a rate limit, spans or metrics | [`Bus::with_retry`] and its neighbours |
//! | tell one failure from another | [`ErrorKind`] |
//! | write a PubSub for your broker | [`backend`] |

pub mod backend;
mod bus;
mod capabilities;
#[cfg(feature = "conformance")]
pub mod conformance;
mod delivery;
mod error;
mod limit;
mod memory;
mod message;
mod options;
mod position;
mod serdes;
mod service;
mod topic;
mod traits;
mod wrappers;

#[doc(no_inline)]
pub use async_trait::async_trait;
#[doc(no_inline)]
pub use bytes::Bytes;

pub use crate::backend::buffering::{BufferingSubscriber, Source};
pub use crate::bus::Bus;
pub use crate::capabilities::{Capabilities, Capability};
pub use crate::delivery::{Batch, Delivery, Event, Record};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::limit::Limit;
pub use crate::memory::{MemoryBuilder, MemoryPubSub};
pub use crate::message::{Metadata, PubSubMessage, Route, Signal};
pub use crate::options::{BackOff, DeadLetter, Start, SubscribeOptions};
pub use crate::position::Position;
pub use crate::serdes::{Json, Raw, SerDe};
pub use crate::service::{
    Client, Context, Replies, ReplyEvent, Request, Responder, Server, ServerBuilder, Service, ServiceOptions,
};
pub use crate::topic::{Received, Subscription, Topic};
pub use crate::traits::{PubSub, Publisher, Sent, Subscriber};
pub use crate::wrappers::{Retry, TraceContext};
