//! A consumer of one partition.

use std::time::{SystemTime, UNIX_EPOCH};

use pubsub_core::backend::unique_id;
use pubsub_core::{Position, Result};
use pulsar::SubType;
use pulsar::proto::command_ack::AckType;
use pulsar::proto::command_subscribe::InitialPosition;
use pulsar::proto::{
    CommandAck, CommandFlow, CommandGetLastMessageId, CommandSeek, CommandSubscribe, CommandUnsubscribe, MessageIdData,
};

use super::{Attachment, Client, Notices, Partition, Role, command};
use crate::wire::ids;

/// How to consume.
#[derive(Clone, Copy)]
pub(crate) enum Subscription<'a> {
    /// Alone and leaving nothing behind, from the entry that holds a position, or else from the end.
    Passing { name: &'a str, from: Option<Position> },
    /// As a member of a group, of which one gets all of the partition's messages.
    Member { group: &'a str, member: &'a str, from: InitialPosition },
    /// As a group's only member, from its oldest message if it is new.
    Founder { group: &'a str },
}

pub(crate) struct Consumer {
    attachment: Attachment,
    partition: u32,
}

/// Where a partition ends, and how far a subscription has got.
pub(crate) struct Bounds {
    /// Just after the last message that can be delivered, or the origin if there is none.
    pub end: Position,
    /// All before this is acknowledged, or came before the subscription's start.
    pub acknowledged: Position,
}

impl Consumer {
    /// No message comes before [`permit`](Self::permit) is called.
    pub(crate) async fn open(client: &Client, partition: &Partition, how: Subscription<'_>) -> Result<(Self, Notices)> {
        let (attachment, notices) = client.attach(partition, Role::Consumer).await?;
        let mut subscribe = CommandSubscribe {
            topic: partition.path.clone(),
            consumer_id: attachment.id,
            force_topic_creation: Some(partition.may_create),
            ..Default::default()
        };
        match how {
            Subscription::Passing { name, from } => {
                subscribe.subscription = name.to_owned();
                subscribe.durable = Some(false);
                subscribe.start_message_id = Some(ids::start_at(from));
            }
            Subscription::Member { group, member, from } => {
                subscribe.subscription = group.to_owned();
                subscribe.consumer_name = Some(member.to_owned());
                subscribe.set_sub_type(SubType::Failover);
                subscribe.set_initial_position(from);
            }
            Subscription::Founder { group } => {
                subscribe.subscription = group.to_owned();
                subscribe.set_initial_position(InitialPosition::Earliest);
            }
        }
        let subscribe = |request_id| command!(Subscribe, subscribe: CommandSubscribe { request_id, ..subscribe });
        attachment.connection.request(subscribe).await?;
        Ok((Self { attachment, partition: partition.index }, notices))
    }

    /// Opens a [passing](Subscription::Passing) consumer under a new name.
    pub(crate) async fn visit(
        client: &Client,
        partition: &Partition,
        from: Option<Position>,
    ) -> Result<(Self, Notices)> {
        Self::open(client, partition, Subscription::Passing { name: &Self::visitor_name(), from }).await
    }

    pub(crate) fn visitor_name() -> String {
        format!("pubsub-{}", unique_id())
    }

    /// The bounds as a consumer finds them that starts at `from`.
    pub(crate) async fn glance(client: &Client, partition: &Partition, from: Option<Position>) -> Result<Bounds> {
        let (consumer, _) = Self::visit(client, partition, from).await?;
        let bounds = consumer.bounds().await;
        consumer.close().await;
        bounds
    }

    /// Lets the broker send this many more messages. It sends whole entries, so there may be more.
    pub(crate) fn permit(&self, message_permits: u32) {
        let flow = CommandFlow { consumer_id: self.attachment.id, message_permits };
        self.attachment.connection.send(command!(Flow, flow: flow), None);
    }

    /// Returns when the broker confirms.
    pub(crate) async fn acknowledge(&self, how: AckType, entries: Vec<MessageIdData>) -> Result<()> {
        let ack = |id| command!(Ack, ack: CommandAck { request_id: Some(id), ..self.ack(how, entries) });
        self.attachment.connection.request(ack).await.map(drop)
    }

    /// Acknowledges every entry before the one that holds `position`, or before the last if that is past the end.
    pub(crate) async fn skip_to_entry(&self, position: Position, bounds: &Bounds) -> Result<()> {
        let entry = ids::start_of_entry(position.min(bounds.end));
        if entry <= bounds.acknowledged {
            return Ok(());
        }
        self.acknowledge(AckType::Cumulative, vec![ids::entry_before(entry)]).await
    }

    /// Acknowledges every entry before the one that holds `position`, and asks for no confirmation.
    pub(crate) fn pass(&self, position: Position) {
        let ack = self.ack(AckType::Cumulative, vec![ids::entry_before(position)]);
        self.attachment.connection.send(command!(Ack, ack: ack), None);
    }

    fn ack(&self, how: AckType, message_id: Vec<MessageIdData>) -> CommandAck {
        CommandAck { consumer_id: self.attachment.id, ack_type: how.into(), message_id, ..Default::default() }
    }

    pub(crate) async fn bounds(&self) -> Result<Bounds> {
        let consumer_id = self.attachment.id;
        let ask = |request_id| command!(GetLastMessageId, get_last_message_id: CommandGetLastMessageId { consumer_id, request_id });
        let answer = self.attachment.connection.request(ask).await?.get_last_message_id_response.unwrap_or_default();
        let origin = ids::origin(self.partition);
        Ok(Bounds {
            end: ids::position_of(self.partition, &answer.last_message_id).map_or(origin, Position::next),
            acknowledged: answer.consumer_mark_delete_position.map_or(origin, |id| ids::after(self.partition, &id)),
        })
    }

    /// Moves the subscription to the first message published at or after `time`. The broker then drops the consumer.
    pub(crate) async fn seek(self, time: SystemTime) -> Result<()> {
        let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().min(i64::MAX as u128) as u64;
        let seek = |request_id| {
            let (consumer_id, message_publish_time) = (self.attachment.id, Some(millis));
            command!(Seek, seek: CommandSeek { consumer_id, request_id, message_publish_time, message_id: None })
        };
        self.attachment.connection.request(seek).await.map(drop)
    }

    /// Deletes the subscription, of which this must be the only consumer.
    pub(crate) async fn unsubscribe(self) -> Result<()> {
        let consumer_id = self.attachment.id;
        let ask = |request_id| command!(Unsubscribe, unsubscribe: CommandUnsubscribe { consumer_id, request_id });
        self.attachment.connection.request(ask).await.map(drop)
    }

    pub(crate) async fn close(&self) {
        self.attachment.close().await;
    }
}

impl Bounds {
    /// Where a subscription that has read nothing yet will start.
    pub(crate) fn start(&self) -> Position {
        // An empty ledger does not outlive its broker, so a place in one would later look like a gap.
        if ids::is_origin(self.end) { self.end } else { self.acknowledged }
    }
}
