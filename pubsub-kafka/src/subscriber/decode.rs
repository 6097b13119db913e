//! From librdkafka's message to ours.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, UNIX_EPOCH};

use bytes::{Bytes, BytesMut};
use pubsub_core::backend::headers;
use pubsub_core::{Position, PubSubMessage, Record};
use rdkafka::Message;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers};

/// Small payloads and keys share blocks of this size, which spares each two allocations.
const BLOCK: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Decoder {
    block: BytesMut,
}

impl Decoder {
    /// The record, and about how many bytes it holds.
    pub(super) fn record(&mut self, wire: &BorrowedMessage<'_>, position: Position) -> (Record, usize) {
        let mut size = wire.payload_len() + wire.key_len();
        let mut message = match wire.payload() {
            Some(payload) => PubSubMessage::from_content(self.copy(payload)),
            None => PubSubMessage::tombstone(),
        };
        if let Some(key) = wire.key() {
            message = message.with_key(self.copy(key));
        }
        if let Some(wire_headers) = wire.headers() {
            let pairs: Vec<_> = (0..wire_headers.count()).map(|index| header(wire_headers, index)).collect();
            size += pairs.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
            message = headers::decode(message, pairs.iter().copied());
        }
        let mut record = Record::new(message).with_position(position);
        let millis = wire.timestamp().to_millis().and_then(|millis| millis.try_into().ok());
        record.stored = millis.and_then(|millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis)));
        (record, size)
    }

    fn copy(&mut self, bytes: &[u8]) -> Bytes {
        if bytes.len() > BLOCK / 4 {
            return Bytes::copy_from_slice(bytes);
        }
        if self.block.capacity() < bytes.len() {
            self.block = BytesMut::with_capacity(BLOCK);
        }
        self.block.extend_from_slice(bytes);
        self.block.split().freeze()
    }
}

/// rdkafka panics on a name that is not UTF-8, and has no other safe way to that header.
fn header(headers: &BorrowedHeaders, index: usize) -> (&str, &[u8]) {
    match catch_unwind(AssertUnwindSafe(|| headers.get(index))) {
        Ok(header) => (header.key, header.value.unwrap_or_default()),
        Err(_) => ("\u{FFFD}", b""),
    }
}
