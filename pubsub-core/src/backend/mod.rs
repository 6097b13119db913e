//! For the author of a backend: what every backend would otherwise write again.
//!
//! Implement [`PubSub`](crate::PubSub), [`Publisher`](crate::Publisher) and, for a queue,
//! [`Subscriber`](crate::Subscriber). For a log, write a [`Source`] and let [`BufferingSubscriber`] be the subscriber.
//!
//! | to | use |
//! |---|---|
//! | refuse a bad topic | [`check_topic`] |
//! | refuse bad options | [`SubscribeOptions::check`](crate::SubscribeOptions::check) |
//! | find the partitions to read | [`SubscribeOptions::partitions_to_read`](crate::SubscribeOptions::partitions_to_read) |
//! | find a saved position | [`Start::position_up_to`](crate::Start::position_up_to) |
//! | refuse a message that is too large | [`Capabilities::check_message`](crate::Capabilities::check_message) |
//! | carry our fields in the broker's headers | [`headers`] |
//! | carry them where it has none, or store a message | [`envelope`] |
//! | choose a partition as Java's Kafka producer does | [`Partitioner`], [`partition_for_key`] |
//! | settle messages one by one | [`Delivery::new`](crate::Delivery::new), [`Outcome`], [`DeadLetters`] |
//! | store the last commits when `main` returns | [`Source::close_at_shutdown`], [`spawn_with_last_words`] |
//! | end one query, on a broker that only answers requests | [`failure`] |
//! | open from a URL | [`UrlOptions`], [`Secret`] |

pub(crate) mod buffering;
mod dead_letters;
pub mod envelope;
pub mod headers;
mod last_words;
mod names;
mod partitioner;
pub(crate) mod unsettled;
mod url;

pub use self::buffering::{BufferingSubscriber, Fetched, Source};
pub use self::dead_letters::DeadLetters;
pub use self::last_words::spawn_with_last_words;
pub(crate) use self::names::check_name;
pub use self::names::{
    check_group, check_partitions, check_topic, group_in_use, missing_partition, missing_topic, unique_id,
};
pub use self::partitioner::{Partitioner, partition_for_key};
pub use self::url::{Secret, UrlOptions};
pub use crate::delivery::Outcome;
pub use crate::service::protocol::failure;
