//! Moving a group without reading, and deleting it.

use super::prelude::*;
use crate::{Position, Start, SubscribeOptions};

pub(super) const CHECKS: &[Check] = &[
    check!(hold_creates_topic_and_group, "A hold creates its topic and its group, which then keeps what is sent."),
    check!(hold_moves_only_forward, "A hold moves its group forward and never back, and a broadcast reads from there."),
    check!(release_deletes_the_group, "A group that was released starts anew, and releasing it again is harmless."),
    check!(hold_refuses_a_missing_partition, "A hold in a partition that the topic lacks is refused as invalid."),
];

/// A group that is held and released over a connection of its own.
struct Hold {
    lab: Lab,
    /// A member that joins with these shows whether the group exists: a new one would start at the end.
    options: SubscribeOptions,
    group: String,
}

impl Hold {
    async fn prepare(lab: &Lab) -> Step<Self> {
        for capability in [Capability::Holds, Capability::StartLatest, Capability::StartAtPositions] {
            lab.needs(capability).await?;
        }
        let options = lab.group("held").await?.start(Start::Latest);
        Ok(Self { lab: lab.reconnect().await?, group: options.group.clone().unwrap_or_default(), options })
    }

    async fn move_to(&self, positions: &[Position]) -> Step {
        self.lab.call("holding", self.lab.pubsub.hold(&self.lab.topic, &self.group, positions)).await
    }

    async fn release(&self) -> Step {
        self.lab.call("releasing", self.lab.pubsub.release(&self.lab.topic, &self.group)).await
    }
}

async fn hold_creates_topic_and_group(lab: Lab) -> Step {
    let hold = Hold::prepare(&lab).await?;
    hold.move_to(&[]).await?;
    lab.call("counting the partitions of a topic that is held", lab.pubsub.partitions(&lab.topic)).await?;
    let sent = spread("m", 8, 8);
    lab.writer().await?.send_all(&sent).await?;
    lab.reader(hold.options).await?.drain_exactly(&sent).await.map(drop)
}

async fn hold_moves_only_forward(lab: Lab) -> Step {
    let hold = Hold::prepare(&lab).await?;
    hold.move_to(&[]).await?;
    let (writer, sent, mut positions) = (lab.writer().await?, series("m", 8), Vec::new());
    // One by one, since a broker may hold all of a batch that has the position in it.
    for message in &sent {
        let Some(position) = writer.send(message).await?.position() else { broken!("a receipt has no position") };
        positions.push(position);
    }
    for index in [2, 5, 3] {
        hold.move_to(&positions[index..=index]).await?;
    }
    let from_there = lab.broadcast().await?.start(Start::Positions(vec![positions[5]]));
    lab.reader(from_there).await?.drain_exactly(&sent[5..]).await?;
    lab.reader(hold.options).await?.drain_exactly(&sent[5..]).await.map(drop)
}

async fn release_deletes_the_group(lab: Lab) -> Step {
    let hold = Hold::prepare(&lab).await?;
    hold.release().await?;
    hold.move_to(&[]).await?;
    let writer = lab.writer().await?;
    writer.send_all(&spread("m", 8, 8)).await?;
    hold.release().await?;
    hold.release().await?;
    let left = lab.hook("listing what is left", lab.harness.leftovers(&lab.topic)).await?;
    ensure!(!left.contains(&hold.group), "the broker still lists the group");
    lab.reader(hold.options).await?.ensure_no_more(&writer).await
}

async fn hold_refuses_a_missing_partition(lab: Lab) -> Step {
    let hold = Hold::prepare(&lab).await?;
    let (doing, nowhere) = ("holding partition 99999", [Position::from_offset(99_999, 0)]);
    ensure_refused(
        doing,
        lab.within(doing, lab.pubsub.hold(&lab.topic, &hold.group, &nowhere)).await?,
        ErrorKind::Invalid,
    )
}
