//! Topics and their partitions.

use std::fmt;

use bytes::{BufMut, BytesMut};
use prost::Message;
use pubsub_core::backend::{check_topic, missing_topic};
use pubsub_core::{Error, ErrorKind, Result};
use pulsar::proto::base_command::Type;
use tokio::time::sleep;

use super::Client;

/// A topic, as it was when the broker was asked.
#[derive(Clone)]
pub(crate) struct Topic {
    pub name: String,
    path: String,
    /// It is 0 in a topic that is not partitioned, which serves as one partition.
    partitions: u32,
    may_create: bool,
}

/// What Pulsar attaches a producer or consumer to.
#[derive(Clone)]
pub(crate) struct Partition {
    pub index: u32,
    pub path: String,
    /// Whether subscribing may bring it into being.
    pub may_create: bool,
}

impl Topic {
    pub(crate) async fn find(client: &Client, name: &str, may_create: bool) -> Result<Self> {
        check_topic(name)?;
        if name.rsplit_once("-partition-").is_some_and(|(_, index)| index.parse::<u32>().is_ok()) {
            return Err(Error::invalid(format!("to Pulsar, {name:?} is a partition: name its topic, and choose it")));
        }
        let path = format!("persistent://{}/{name}", client.settings.namespace);
        let partitions = client.persist(|| count_or_create(client, name, &path, may_create)).await?;
        Ok(Self { name: name.to_owned(), path, partitions, may_create })
    }

    pub(crate) fn count(&self) -> u32 {
        self.partitions.max(1)
    }

    pub(crate) fn partition(&self, index: u32) -> Partition {
        match self.partitions {
            0 => Partition { index, path: self.path.clone(), may_create: self.may_create },
            // A partitioned topic may exist before its partitions do.
            _ => Partition { index, path: format!("{}-partition-{index}", self.path), may_create: true },
        }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = Partition> {
        (0..self.count()).map(|index| self.partition(index))
    }

    /// Waits until partitions are added, and returns those.
    pub(crate) async fn grow(&mut self, client: &Client) -> Vec<Partition> {
        if self.partitions == 0 {
            return std::future::pending().await;
        }
        let before = self.partitions;
        while self.partitions == before {
            sleep(client.settings.partition_refresh).await;
            match client.persist(|| count_partitions(client, &self.path, false)).await {
                Ok(count) => self.partitions = count.max(before),
                Err(error) => tracing::warn!(topic = self.name, %error, "could not look for new partitions"),
            }
        }
        self.partitions().skip(before as usize).collect()
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

async fn count_or_create(client: &Client, name: &str, path: &str, may_create: bool) -> Result<u32> {
    let admin = client.settings.admin.as_ref().filter(|_| may_create);
    match (count_partitions(client, path, may_create && admin.is_none()).await, admin) {
        (Err(error), Some(admin)) if error.kind() == ErrorKind::NotFound => {
            admin.create_topic(&client.settings, name).await?;
            // When another client is creating it too, the broker may not show it yet.
            count_partitions(client, path, false).await.map_err(|error| match error.kind() {
                ErrorKind::NotFound => Error::new(ErrorKind::Unavailable, format!("{name:?} is still being created")),
                _ => error,
            })
        }
        (Err(error), None) if error.kind() == ErrorKind::NotFound => Err(missing_topic(name).with_source(error)),
        (counted, _) => counted,
    }
}

async fn count_partitions(client: &Client, path: &str, may_create: bool) -> Result<u32> {
    let ask = |request_id| {
        let question = Question { topic: path.to_owned(), request_id, may_create };
        let command = QuestionCommand { r#type: Type::PartitionedMetadata.into(), question }.encode_to_vec();
        let mut frame = BytesMut::new();
        frame.put_u32(command.len() as u32 + 4);
        frame.put_u32(command.len() as u32);
        frame.put_slice(&command);
        frame
    };
    let answer = client.any_broker().await?.request_frame(ask).await?;
    Ok(answer.partition_metadata_response.unwrap_or_default().partitions())
}

/// A `BaseCommand` that holds a [`Question`].
#[derive(Message)]
struct QuestionCommand {
    #[prost(int32, required, tag = 1)]
    r#type: i32,
    #[prost(message, required, tag = 21)]
    question: Question,
}

/// `CommandPartitionedTopicMetadata` with a field that the `pulsar` crate lacks. Without it, asking can create a topic.
#[derive(Message)]
struct Question {
    #[prost(string, required, tag = 1)]
    topic: String,
    #[prost(uint64, required, tag = 2)]
    request_id: u64,
    #[prost(bool, required, tag = 6)]
    may_create: bool,
}
