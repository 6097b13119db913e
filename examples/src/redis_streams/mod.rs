//! A PubSub on a queue: Redis Streams, from Redis 7 on. Redis settles entries one by one, so the subscriber builds
//! its own deliveries.
//!
//! A topic is a stream, and a group is a consumer group. It is durable if Redis runs with `appendfsync always`.

mod entry;
mod subscriber;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pubsub_core::backend::{DeadLetters, check_topic, missing_topic, unique_id};
use pubsub_core::{
    Capabilities, Capability, Error, ErrorKind, PubSub, PubSubMessage, Publisher, Result, Sent, Start,
    SubscribeOptions, Subscriber, async_trait,
};
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, Cmd, FromRedisValue, RedisError, cmd};

use self::subscriber::RedisSubscriber;

/// There is no key order, since Redis gives each entry to whichever member asks first.
const CAPABILITIES: Capabilities = Capabilities::new()
    .with(Capability::Groups)
    .with(Capability::Broadcast)
    .with(Capability::DeadLetters)
    .with(Capability::Durable)
    .with(Capability::StartEarliest)
    .with(Capability::StartLatest)
    .with_max_message_size(1 << 20);

/// The streams of one Redis server.
pub struct RedisStreams {
    client: Client,
    redis: Connection,
}

impl RedisStreams {
    /// Connects to a URL such as `redis://localhost:6379`.
    pub async fn connect(url: &str) -> Result<Self> {
        let client = Client::open(url).map_err(|error| Error::invalid("not a Redis URL").with_source(error))?;
        Ok(Self { redis: Connection::open(&client).await?, client })
    }

    async fn open_stream(&self, topic: &str, create: bool) -> Result<()> {
        check_topic(topic)?;
        if self.redis.run(cmd("EXISTS").arg(topic)).await? {
            return Ok(());
        }
        if !create {
            return Err(missing_topic(topic));
        }
        // Only a new group makes an empty stream.
        let group = unique_id();
        self.create_group(topic, &group, "0").await?;
        self.redis.run(cmd("XGROUP").arg(&["DESTROY", topic, &group])).await
    }

    /// Leaves a group that exists where it is.
    async fn create_group(&self, topic: &str, group: &str, after: &str) -> Result<()> {
        match cmd("XGROUP")
            .arg(&["CREATE", topic, group, after, "MKSTREAM"])
            .exec_async(&mut self.redis.0.clone())
            .await
        {
            Err(error) if error.code() != Some("BUSYGROUP") => Err(translate(error)),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl PubSub for RedisStreams {
    fn capabilities(&self) -> Capabilities {
        CAPABILITIES
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        self.open_stream(topic, true).await?;
        Ok(Box::new(RedisPublisher { redis: self.redis.clone(), topic: topic.into(), closed: false.into() }))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, CAPABILITIES)?;
        self.open_stream(topic, options.create_topic).await?;
        // The start is fixed here, so that nothing published after this call is missed.
        let mut after = "0".to_owned();
        if options.start == Start::Latest {
            let newest = self.redis.run(cmd("XREVRANGE").arg(&[topic, "+", "-", "COUNT", "1"])).await?;
            after = entry::parse_all(newest)?.pop().map_or(after, |newest| newest.id);
        }
        if let Some(group) = &options.group {
            self.create_group(topic, group, &after).await?;
        }
        let dead_letters = DeadLetters::open(self, topic, &options).await?;
        // A read that waits holds up its whole connection.
        let reading = Connection::open(&self.client).await?;
        Ok(Box::new(RedisSubscriber::start(self.redis.clone(), reading, topic, options, after, dead_letters)))
    }
}

struct RedisPublisher {
    redis: Connection,
    topic: String,
    closed: AtomicBool,
}

#[async_trait]
impl Publisher for RedisPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        if self.closed.load(Ordering::SeqCst) {
            return Err(Error::closed("publisher"));
        }
        CAPABILITIES.check_message(&message)?;
        self.redis.run::<()>(&entry::add(&self.topic, &message)).await?;
        Ok(Sent::default())
    }

    async fn close(&self) -> Result<()> {
        self.closed.store(true, Ordering::SeqCst);
        Ok(())
    }
}

/// A connection that mends itself, and whose errors are ours.
#[derive(Clone)]
struct Connection(ConnectionManager);

impl Connection {
    async fn open(client: &Client) -> Result<Self> {
        let patience = Some(Duration::from_secs(10));
        let config = ConnectionManagerConfig::new().set_number_of_retries(0);
        let config = config.set_connection_timeout(patience).set_response_timeout(patience);
        client.get_connection_manager_with_config(config).await.map(Self).map_err(translate)
    }

    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        command.query_async(&mut self.0.clone()).await.map_err(translate)
    }
}

/// The kind tells the caller whether to try again, and whether Redis may have done it already.
fn translate(error: RedisError) -> Error {
    let kind = match error.code() {
        Some("LOADING") => ErrorKind::Unavailable,
        Some("NOGROUP") => ErrorKind::NotFound,
        Some("NOAUTH" | "NOPERM" | "WRONGPASS") => ErrorKind::PermissionDenied,
        _ if error.is_connection_refusal() => ErrorKind::Unavailable,
        _ if error.is_io_error() => ErrorKind::OutcomeUnknown,
        _ => ErrorKind::Other,
    };
    Error::new(kind, "a command to Redis failed").with_source(error)
}
