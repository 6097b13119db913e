//! A producer's or consumer's place on a connection, and what the broker tells it.

use std::sync::Arc;

use pubsub_core::{Error, ErrorKind, Result};
use pulsar::proto::{BaseCommand, CommandCloseConsumer, CommandCloseProducer, MessageIdData};
use tokio::sync::mpsc;

use super::{Connection, command};
use crate::wire::Entry;

/// A producer or consumer on a connection. Dropping it tells the broker.
pub(crate) struct Attachment {
    pub connection: Arc<Connection>,
    pub id: u64,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Producer,
    Consumer,
}

impl Attachment {
    /// Reserves an id for a producer or consumer, which the broker is yet to be asked for.
    pub(crate) fn new(connection: Arc<Connection>, role: Role) -> Result<(Self, Notices)> {
        let (id, (notify, notices)) = (connection.next_id(), mpsc::unbounded_channel());
        connection.routes()?.attached.insert(id, notify);
        Ok((Self { connection, id, role }, Notices(notices)))
    }

    /// Returns once the broker has let go of it, as it also does when the connection is lost.
    pub(crate) async fn close(&self) {
        if self.detach() {
            let _ = self.connection.request(|request_id| self.farewell(request_id)).await;
        }
    }

    /// Returns whether it was still attached.
    fn detach(&self) -> bool {
        self.connection.routes.lock().attached.remove(&self.id).is_some()
    }

    fn farewell(&self, request_id: u64) -> BaseCommand {
        let id = self.id;
        match self.role {
            Role::Producer => {
                command!(CloseProducer, close_producer: CommandCloseProducer { producer_id: id, request_id })
            }
            Role::Consumer => {
                command!(CloseConsumer, close_consumer: CommandCloseConsumer { consumer_id: id, request_id })
            }
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if self.detach() {
            self.connection.send(self.farewell(self.connection.next_id()), None);
        }
    }
}

/// What the broker tells one [`Attachment`].
pub(crate) struct Notices(mpsc::UnboundedReceiver<Notice>);

impl Notices {
    /// This is cancel safe.
    pub(crate) async fn next(&mut self) -> Notice {
        let detached = || Notice::Lost(Error::new(ErrorKind::Unavailable, "the connection to Pulsar is closed"));
        self.0.recv().await.unwrap_or_else(detached)
    }
}

/// What a broker tells a producer or a consumer unasked.
pub(crate) enum Notice {
    Entry(Box<Entry>),
    /// Whether this member of a group is the one that gets the partition's messages.
    Active(bool),
    /// How the send with this sequence number went.
    Receipt(u64, Result<MessageIdData>),
    /// The last notice.
    Lost(Error),
}
