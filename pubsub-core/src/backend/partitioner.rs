//! Which partition a message goes to.

use std::sync::atomic::{AtomicU32, Ordering};

use super::missing_partition;
use crate::{PubSubMessage, Result};

/// Chooses the partition that a message names, or else its key's, or else each in turn.
#[derive(Debug, Default)]
pub struct Partitioner {
    turn: AtomicU32,
}

impl Partitioner {
    /// The partition for `message` in `topic`, which has `count` of them.
    pub fn choose(&self, topic: &str, message: &PubSubMessage, count: u32) -> Result<u32> {
        match (message.partition(), message.key()) {
            (Some(partition), _) if partition >= count => Err(missing_partition(topic, partition, count)),
            (Some(partition), _) => Ok(partition),
            _ if count <= 1 => Ok(0),
            (None, Some(key)) => Ok(partition_for_key(key, count)),
            (None, None) => Ok(self.turn.fetch_add(1, Ordering::Relaxed) % count),
        }
    }
}

/// The partition, of `count`, in which Java's Kafka producer puts `key`.
pub fn partition_for_key(key: &[u8], count: u32) -> u32 {
    (murmur2(key) & 0x7fff_ffff) % count.max(1)
}

/// MurmurHash2 with Kafka's seed.
fn murmur2(key: &[u8]) -> u32 {
    const MULTIPLIER: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks::<4>();
    let mut hash = 0x9747_b28c ^ key.len() as u32;
    for &word in words {
        let word = u32::from_le_bytes(word).wrapping_mul(MULTIPLIER);
        hash = hash.wrapping_mul(MULTIPLIER) ^ (word ^ (word >> 24)).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(MULTIPLIER);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MULTIPLIER);
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_as_java_does() {
        for (key, hash) in [
            ("21", -973_932_308),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
            ("abc", 479_470_107),
            ("", 275_646_681),
        ] {
            assert_eq!(super::murmur2(key.as_bytes()) as i32, hash, "{key:?}");
        }
    }
}
