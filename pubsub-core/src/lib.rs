//! Messages, and queries with streamed answers, over any broker.

pub mod backend;
mod bus;
mod capabilities;
mod delivery;
mod error;
mod memory;
mod message;
mod options;
mod position;
mod serdes;
mod service;
mod topic;
mod traits;

pub use async_trait::async_trait;
pub use bytes::Bytes;

pub use crate::backend::buffering::{BufferingSubscriber, Source};
pub use crate::bus::Bus;
pub use crate::capabilities::{Capabilities, Capability};
pub use crate::delivery::{Batch, Delivery, Event, Record};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::memory::{MemoryBuilder, MemoryPubSub};
pub use crate::message::{Metadata, PubSubMessage, Route, Signal};
pub use crate::options::{BackOff, DeadLetter, Limit, Start, SubscribeOptions};
pub use crate::position::Position;
pub use crate::serdes::{Json, Raw, SerDe};
pub use crate::service::{
    Client, Context, Replies, ReplyEvent, Request, Responder, Server, ServerBuilder, Service, ServiceOptions,
};
pub use crate::topic::{Received, Subscription, Topic};
pub use crate::traits::{PubSub, Publisher, Sent, Subscriber};
