//! Packing messages into an entry.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::BufMut;
use prost::Message;
use pubsub_core::PubSubMessage;
use pubsub_core::backend::headers;
use pulsar::Payload;
use pulsar::proto::{KeyValue, MessageMetadata, SingleMessageMetadata};

use super::keys;

/// One entry that holds `messages`, whose sequence numbers run from `sequence_id`. A lone message is not a batch.
pub(crate) fn pack<'a>(
    producer_name: &str,
    sequence_id: u64,
    messages: impl ExactSizeIterator<Item = &'a PubSubMessage>,
    size_hint: usize,
) -> Payload {
    let publish_time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
    let mut metadata =
        MessageMetadata { producer_name: producer_name.to_owned(), sequence_id, publish_time, ..Default::default() };
    let mut data = Vec::with_capacity(size_hint);
    let count = messages.len();
    if count > 1 {
        metadata.num_messages_in_batch = Some(count as i32);
        metadata.highest_sequence_id = Some(sequence_id + count as u64 - 1);
    }
    for (sequence_id, message) in (sequence_id..).zip(messages) {
        let fields = describe(message, sequence_id);
        if count > 1 {
            data.put_u32(fields.encoded_len() as u32);
            fields.encode(&mut data).expect("a buffer that grows has room");
        } else {
            metadata.properties = fields.properties;
            metadata.partition_key = fields.partition_key;
            metadata.partition_key_b64_encoded = fields.partition_key_b64_encoded;
            metadata.null_value = fields.null_value;
        }
        data.extend_from_slice(message.content());
    }
    metadata.uncompressed_size = Some(data.len() as u32);
    Payload { metadata, data }
}

fn describe(message: &PubSubMessage, sequence_id: u64) -> SingleMessageMetadata {
    let mut properties = Vec::new();
    headers::encode(message, |name, value| properties.push(KeyValue { key: name.to_owned(), value: value.to_owned() }));
    let (key, is_base64) = message.key().map(|key| keys::to_text(key)).unzip();
    SingleMessageMetadata {
        properties,
        partition_key: key.map(Into::into),
        partition_key_b64_encoded: is_base64.filter(|&is_base64| is_base64),
        null_value: message.is_tombstone().then_some(true),
        payload_size: message.content().len() as i32,
        sequence_id: Some(sequence_id),
        ..Default::default()
    }
}
