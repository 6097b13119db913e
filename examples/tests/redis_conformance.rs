//! The PubSub on Redis Streams passes the conformance kit. Each test has a server of its own.

mod redis_server;

use std::sync::Arc;

use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{Error, PubSub, Result, async_trait};
use querier_examples::redis_streams::RedisStreams;
use redis::{Cmd, FromRedisValue, Value, cmd};

use crate::redis_server::RedisServer;

suite! {
    redis: RedisServer::start().await?,
}

#[async_trait]
impl Harness for RedisServer {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(RedisStreams::connect(&self.url()).await?))
    }

    async fn crash(&self) -> Result<()> {
        let mut process = self.process.lock().await.take().expect("the server is running");
        process.kill().await.map_err(Error::other)
    }

    async fn restart(&self) -> Result<()> {
        self.launch().await.map_err(Error::other)
    }

    async fn break_topic(&self, topic: &str) -> Result<()> {
        self.run(cmd("DEL").arg(topic))
    }

    async fn publish_foreign(&self, topic: &str) -> Result<usize> {
        self.run::<()>(cmd("XADD").arg(&[topic, "*", "temperature", "21"]))?;
        self.run::<()>(cmd("XADD").arg(&[topic, "*", "header:twice", "1", "header:twice", "2"]))?;
        self.run::<()>(cmd("XADD").arg(&[topic, "*"]).arg(&b"header:\xff"[..]).arg(&b"\xfe"[..]))?;
        Ok(3)
    }

    async fn leftovers(&self, topic: &str) -> Result<Vec<String>> {
        let groups: Vec<Value> = self.run(cmd("XINFO").arg(&["GROUPS", topic]))?;
        Ok(groups.iter().map(|group| format!("{group:?}")).collect())
    }
}

impl RedisServer {
    fn run<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        redis::Client::open(self.url()).and_then(|mut client| command.query(&mut client)).map_err(Error::other)
    }
}
