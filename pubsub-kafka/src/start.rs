//! Turning a subscription's start into offsets.

use std::time::UNIX_EPOCH;

use pubsub_core::{Position, Result, Start, SubscribeOptions};
use rdkafka::Offset;

use crate::cluster::Cluster;

impl Cluster {
    /// Where each partition that is to be read starts, in a topic that has `count`.
    pub(crate) fn find_start(&self, topic: &str, options: &SubscribeOptions, count: u32) -> Result<Vec<Position>> {
        let partitions = options.partitions_to_read(topic, count)?;
        let locate = |at| self.locate(topic, partitions.iter().copied(), at);
        match &options.start {
            Start::Earliest => locate(Offset::Beginning),
            Start::Latest => locate(Offset::End),
            Start::Time(time) => {
                let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
                // The ends come first, or a message stored between the two questions would be passed over.
                let ends = locate(Offset::End)?;
                let found = Start::Positions(locate(Offset::Offset(millis.try_into().unwrap_or(i64::MAX)))?);
                Ok(ends.into_iter().map(|end| found.position_in(end.partition()).unwrap_or(end)).collect())
            }
            saved @ Start::Positions(_) => {
                let choose = |(earliest, end)| Ok(saved.position_up_to(topic, end)?.unwrap_or(earliest));
                locate(Offset::Beginning)?.into_iter().zip(locate(Offset::End)?).map(choose).collect()
            }
        }
    }
}
