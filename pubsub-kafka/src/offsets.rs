//! Our positions as librdkafka's lists of partitions and offsets, and back.

use pubsub_core::Position;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

pub(crate) fn partition_list(topic: &str, partitions: impl IntoIterator<Item = u32>, at: Offset) -> TopicPartitionList {
    offset_list(topic, partitions.into_iter().map(|partition| (partition, at)))
}

pub(crate) fn position_list(topic: &str, positions: &[Position]) -> TopicPartitionList {
    offset_list(topic, positions.iter().map(|at| (at.partition(), Offset::Offset(at.offset().cast_signed()))))
}

fn offset_list(topic: &str, offsets: impl Iterator<Item = (u32, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        let set = list.add_partition(topic, partition.cast_signed()).set_offset(offset);
        debug_assert!(set.is_ok(), "only a negative offset is refused");
    }
    list
}

/// The entries of an answer that have an offset, in order of partition.
pub(crate) fn positions_in(list: &TopicPartitionList) -> KafkaResult<Vec<Position>> {
    let mut positions = Vec::new();
    for entry in list.elements() {
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            positions.push(position(entry.partition(), offset));
        }
    }
    positions.sort();
    Ok(positions)
}

pub(crate) fn position(partition: i32, offset: i64) -> Position {
    Position::from_offset(partition.cast_unsigned(), offset.cast_unsigned())
}
