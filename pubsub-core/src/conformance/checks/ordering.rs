//! Keys, their order, and their partitions.

use std::collections::{HashMap, HashSet};

use super::FOR_EVER;
use super::groups::churn;
use super::prelude::*;
use crate::conformance::team::HOLD;
use crate::conformance::writer::accepted;

pub(super) const CHECKS: &[Check] = &[
    check!(b19_key_keeps_its_order, "Messages with one key arrive in order, sent singly, pipelined or in batches."),
    check!(b20_key_is_with_one_member, "A key is with one member of a group at a time, and other keys go on."),
    check!(b21_waiting_retry_is_overtaken, "A failed message does not hold up later ones with its key."),
    check!(b22_order_survives_new_members, "A key keeps its order while members join and leave."),
    check!(b23_key_has_one_partition, "A key, even an empty one, has the same partition for every connection."),
    check!(b23_partitions_can_be_chosen, "A message goes to the partition it names. A broadcast reads those it names."),
];

async fn b19_key_keeps_its_order(lab: Lab) -> Step {
    lab.needs(Capability::KeyOrder).await?;
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let (single, pipelined, batched) = (spread("single", 12, 3), spread("pipelined", 300, 3), spread("batch", 300, 3));
    for message in &single {
        writer.send(message).await?;
    }
    for (message, result) in pipelined.iter().zip(writer.try_pipelined(&pipelined).await?) {
        accepted(message, result)?;
    }
    writer.send_all(&batched).await?;
    let sent = [single, pipelined, batched].concat();
    ensure_key_order(&sent, &reader.drain_exactly(&sent).await?)
}

async fn b20_key_is_with_one_member(lab: Lab) -> Step {
    lab.needs(Capability::KeyOrder).await?;
    let team = Team::start(&lab, lab.group("readers").await?, 2).await?;
    let writer = lab.writer().await?;
    team.wait_until_shared(&writer).await?;

    let sent: Vec<_> = spread("held", 3 * 63, 63).into_iter().map(|message| message.with_header(HOLD, "")).collect();
    for some in sent.chunks(27) {
        writer.send_all(some).await?;
    }
    team.wait_for(&sent).await?;
    // A key may yet move to the other member, but then its unsettled messages move with it.
    let members = team.read(|journal| {
        let mut first_of_key = HashMap::new();
        let mut got = HashSet::new();
        for (member, record) in journal.deliveries.iter().filter(|(_, record)| record.header(HOLD).is_some()) {
            let (first, id) = (*first_of_key.entry(record.key()).or_insert(record.id()), record.id());
            got.insert((*member, id));
            ensure!(got.contains(&(*member, first)), "member {member} got {id:?} while the other held {first:?}");
        }
        Ok(got.into_iter().map(|(member, _)| member).collect::<HashSet<_>>())
    })?;
    ensure!(members.len() == 2, "all of 63 keys went to one member, while the other was idle");
    team.finish().await.map(drop)
}

async fn b21_waiting_retry_is_overtaken(lab: Lab) -> Step {
    lab.needs(Capability::KeyOrder).await?;
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let (waiting, later) = (message("waiting"), series("later", 5));
    writer.send(&waiting).await?;
    lab.call("failing with a delay", reader.expect(&waiting).await?.fail_after(FOR_EVER)).await?;
    writer.send_all(&later).await?;
    ensure_key_order(&later, &reader.drain_exactly(&later).await?)
}

async fn b22_order_survives_new_members(lab: Lab) -> Step {
    lab.needs(Capability::KeyOrder).await?;
    let sent = spread("m", 900, 12);
    ensure_key_order(&sent, &churn(&lab, &sent).await?)
}

async fn b23_key_has_one_partition(lab: Lab) -> Step {
    lab.needs(Capability::KeyOrder).await?;
    let mut reader = lab.reader(lab.subscription().await?).await?;
    let mut sent = Vec::new();
    for connection in 0..3 {
        let mut some = spread(&format!("from-{connection}"), 16, 16);
        some.push(message(&format!("empty-key-{connection}")).with_key(""));
        some.push(message(&format!("binary-key-{connection}")).with_key(&b"\xff\0\x80"[..]));
        some.push(PubSubMessage::new(format!("no-key-{connection}"), "anywhere"));
        // A publisher that takes partitions in turn must not come out right by chance.
        some.rotate_left(connection);
        lab.reconnect().await?.writer().await?.send_all(&some).await?;
        sent.extend(some);
    }
    let arrived = reader.drain_exactly(&sent).await?;
    let mut first_of_key = HashMap::new();
    for record in arrived.iter().filter(|record| record.key().is_some()) {
        let first = *first_of_key.entry(record.key()).or_insert(record);
        let [here, there] = [record, first].map(|record| record.position.map(|position| position.partition()));
        ensure!(here == there, "{:?} is in {here:?} and {:?}, with its key, in {there:?}", record.id(), first.id());
    }
    Ok(())
}

async fn b23_partitions_can_be_chosen(lab: Lab) -> Step {
    lab.needs(Capability::Partitions).await?;
    let (mut all, writer) = lab.pair(lab.subscription().await?).await?;
    let count = lab.call("counting partitions", lab.pubsub.partitions(&lab.topic)).await?;
    let last = count.saturating_sub(1);
    let mut one = lab.reader(lab.broadcast().await?.partitions([last])).await?;

    let mut sent = Vec::new();
    for partition in (0..count).chain([last]) {
        let placed = message(&format!("m-{}-for-{partition}", sent.len())).with_partition(partition);
        writer.send(&placed).await?;
        let delivery = all.expect(&placed).await?;
        ensure!(delivery.partition() == Some(partition), "{:?} is in {:?}", placed.id(), delivery.partition());
        all.commit(delivery).await?;
        sent.push(placed);
    }
    one.drain_exactly(&sent[last as usize..]).await?;

    let beyond = writer.try_send(&message("beyond").with_partition(count)).await?;
    ensure_refused("sending to a partition past the last", beyond, ErrorKind::Invalid)?;
    let doing = "subscribing to a partition past the last";
    let beyond = lab.pubsub.subscriber(&lab.topic, lab.broadcast().await?.partitions([count]));
    ensure_refused(doing, lab.within(doing, beyond).await?, ErrorKind::Invalid)
}
