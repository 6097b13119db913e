//! Turning a subscription's start into offsets.

use std::time::UNIX_EPOCH;

use pubsub_core::backend::missing_partition;
use pubsub_core::{Error, Position, Result, Start, SubscribeOptions};
use rdkafka::Offset;

use crate::cluster::Cluster;

impl Cluster {
    /// Where each partition that is to be read starts, in a topic that has `count`.
    pub(crate) fn find_start(&self, topic: &str, options: &SubscribeOptions, count: u32) -> Result<Vec<Position>> {
        let mut partitions = options.partitions.clone().unwrap_or_else(|| (0..count).collect());
        partitions.sort_unstable();
        partitions.dedup();
        check_partitions(topic, partitions.iter().copied(), count)?;
        let locate = |at| self.locate(topic, partitions.iter().copied(), at);
        match &options.start {
            Start::Earliest => locate(Offset::Beginning),
            Start::Latest => locate(Offset::End),
            Start::Time(time) => {
                let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
                // The ends come first, or a message stored between the two questions would be passed over.
                let ends = locate(Offset::End)?;
                Ok(overlay(ends, &locate(Offset::Offset(millis.try_into().unwrap_or(i64::MAX)))?))
            }
            Start::Positions(saved) => {
                check_partitions(topic, saved.iter().map(|position| position.partition()), count)?;
                let starts = overlay(locate(Offset::Beginning)?, saved);
                match starts.iter().zip(locate(Offset::End)?).find(|(start, end)| *start > end) {
                    Some((start, end)) => Err(Error::invalid(format!(
                        "position {start} is past the end of its partition in topic {topic:?}, which is {end}"
                    ))),
                    None => Ok(starts),
                }
            }
        }
    }
}

fn check_partitions(topic: &str, mut partitions: impl Iterator<Item = u32>, count: u32) -> Result<()> {
    let missing = partitions.find(|&partition| partition >= count);
    missing.map_or(Ok(()), |partition| Err(missing_partition(topic, partition, count)))
}

/// Replaces each of `defaults` with the least of `chosen` in its partition.
fn overlay(defaults: Vec<Position>, chosen: &[Position]) -> Vec<Position> {
    let choose = |default: Position| {
        chosen.iter().copied().filter(|position| position.partition() == default.partition()).min().unwrap_or(default)
    };
    defaults.into_iter().map(choose).collect()
}
