//! From librdkafka's message to ours.

use std::collections::VecDeque;
use std::mem::replace;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::{Bytes, BytesMut};
use pubsub_core::backend::headers;
use pubsub_core::{Position, PubSubMessage, Record};
use rdkafka::Message;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers};

/// Small payloads and keys share blocks of this size, which spares each two allocations.
const BLOCK: usize = 16 << 10;
/// Full blocks are kept to be filled again, as new memory costs more than the copy: this many, for this long.
const MOST_KEPT: usize = 2048;
const KEPT_FOR: Duration = Duration::from_secs(1);

pub(super) struct Decoder {
    block: BytesMut,
    /// Oldest first, each with when it became full.
    full: VecDeque<(BytesMut, Instant)>,
    /// The last timestamp, which the next message most likely shares.
    stored: (Option<i64>, Option<SystemTime>),
}

impl Decoder {
    pub(super) fn new() -> Self {
        Self { block: BytesMut::with_capacity(BLOCK), full: VecDeque::new(), stored: (None, None) }
    }

    /// Adds the message to `records`, and returns about how many bytes it holds.
    pub(super) fn add(&mut self, wire: &BorrowedMessage<'_>, position: Position, records: &mut Vec<Record>) -> usize {
        let mut message = match wire.payload() {
            Some(payload) => PubSubMessage::from_content(self.copy(payload)),
            None => PubSubMessage::tombstone(),
        };
        if let Some(key) = wire.key() {
            message = message.with_key(self.copy(key));
        }
        if let Some(wire_headers) = wire.headers() {
            message = headers::decode(message, (0..wire_headers.count()).map(|index| header(wire_headers, index)));
        }
        records.push(Record::new(message));
        let record = records.last_mut().expect("one was just added");
        (record.position, record.stored) = (Some(position), self.time(wire.timestamp().to_millis()));
        record.size()
    }

    fn time(&mut self, millis: Option<i64>) -> Option<SystemTime> {
        if millis != self.stored.0 {
            let since_1970 = millis.and_then(|millis| millis.try_into().ok()).map(Duration::from_millis);
            self.stored = (millis, since_1970.and_then(|elapsed| UNIX_EPOCH.checked_add(elapsed)));
        }
        self.stored.1
    }

    #[inline]
    fn copy(&mut self, bytes: &[u8]) -> Bytes {
        if bytes.len() > BLOCK / 4 {
            return Bytes::copy_from_slice(bytes);
        }
        if self.block.capacity() < bytes.len() {
            self.change_block();
        }
        self.block.extend_from_slice(bytes);
        self.block.split().freeze()
    }

    /// Takes the oldest full block if no message points into it any more, and otherwise a new one.
    fn change_block(&mut self) {
        let free = self.full.pop_front_if(|(block, _)| block.try_reclaim(BLOCK));
        let full = replace(&mut self.block, free.map_or_else(|| BytesMut::with_capacity(BLOCK), |(block, _)| block));
        self.full.push_back((full, Instant::now()));
        if self.full.len() > MOST_KEPT {
            self.full.pop_front();
        }
    }

    pub(super) fn free_idle_blocks(&mut self) {
        while self.full.pop_front_if(|(_, since)| since.elapsed() > KEPT_FOR).is_some() {}
    }
}

/// rdkafka panics on a name that is not UTF-8, and has no other safe way to that header.
#[inline]
fn header(headers: &BorrowedHeaders, index: usize) -> (&str, &[u8]) {
    match catch_unwind(AssertUnwindSafe(|| headers.get(index))) {
        Ok(header) => (header.key, header.value.unwrap_or_default()),
        Err(_) => ("\u{FFFD}", b""),
    }
}
