//! Unpacking an entry, whichever client wrote it.

use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use bytes::{Buf, Bytes};
use prost::Message;
use pubsub_core::backend::headers;
use pubsub_core::{Position, PubSubMessage, Record};
use pulsar::Payload;
use pulsar::proto::{CommandMessage, CompressionType, MessageMetadata, SingleMessageMetadata};

use super::acks::is_wanted;
use super::{Span, keys};

/// No entry may grow past this when it is decompressed or put together from chunks.
pub(super) const LARGEST_UNPACKED: usize = 1 << 30;

type Unreadable = Box<dyn std::error::Error + Send + Sync>;

/// An entry as the broker sent it.
pub(crate) struct Entry {
    ledger: u64,
    number: u64,
    /// Which messages of its batch the subscription has not acknowledged.
    ack_set: Vec<i64>,
    pub(super) metadata: MessageMetadata,
    pub(super) data: Vec<u8>,
}

impl Entry {
    pub(crate) fn new(header: CommandMessage, Payload { metadata, data }: Payload) -> Self {
        let id = header.message_id;
        Self { ledger: id.ledger_id, number: id.entry_id, ack_set: header.ack_set, metadata, data }
    }

    pub(crate) fn span(&self, partition: u32) -> Span {
        let start = Position::from_parts(partition, [self.ledger, self.number, 0]);
        Span { start, size: self.metadata.num_messages_in_batch().max(1) as u32 }
    }

    /// About how much memory it takes, or will once it is decompressed.
    pub(crate) fn weight(&self) -> usize {
        let unpacked = if self.metadata.uuid.is_some() { 0 } else { self.metadata.uncompressed_size() as usize };
        size_of::<Self>() + self.metadata.encoded_len() + self.data.len().max(unpacked)
    }

    /// Adds its messages from `from` on to `records`, or none of them if it cannot be read.
    pub(crate) fn unpack(self, from: Position, records: &mut Vec<Record>) -> Result<(), Unreadable> {
        let before = records.len();
        self.unpack_into(from, records).inspect_err(|_| records.truncate(before))
    }

    fn unpack_into(self, from: Position, records: &mut Vec<Record>) -> Result<(), Unreadable> {
        let span = self.span(from.partition());
        let Self { ack_set, metadata, data, .. } = self;
        if !metadata.encryption_keys.is_empty() {
            return Err("it is encrypted".into());
        }
        let mut data = Bytes::from(decompress(&metadata, data)?);
        let stored = UNIX_EPOCH.checked_add(Duration::from_millis(metadata.publish_time));
        let mut add = |index, fields: SingleMessageMetadata, content| {
            let position = span.position(index);
            if position >= from && is_wanted(&ack_set, index) && !fields.compacted_out() {
                let mut record = Record::new(to_message(fields, content)).with_position(position);
                record.stored = stored;
                records.push(record);
            }
        };
        if metadata.num_messages_in_batch.is_none() {
            let MessageMetadata { properties, partition_key, partition_key_b64_encoded, null_value, .. } = metadata;
            let fields = SingleMessageMetadata {
                properties,
                partition_key,
                partition_key_b64_encoded,
                null_value,
                ..Default::default()
            };
            add(0, fields, data);
            return Ok(());
        }
        for index in 0..span.size {
            let length = data.try_get_u32()? as usize;
            let fields = SingleMessageMetadata::decode(take(&mut data, length)?)?;
            let content = take(&mut data, fields.payload_size.try_into()?)?;
            add(index, fields, content);
        }
        Ok(())
    }
}

fn take(data: &mut Bytes, length: usize) -> Result<Bytes, Unreadable> {
    if length <= data.len() { Ok(data.split_to(length)) } else { Err("its batch is cut short".into()) }
}

fn to_message(fields: SingleMessageMetadata, content: Bytes) -> PubSubMessage {
    let mut message =
        if fields.null_value() { PubSubMessage::tombstone() } else { PubSubMessage::from_content(content) };
    let is_base64 = fields.partition_key_b64_encoded();
    if let Some(key) = fields.partition_key {
        message = message.with_key(keys::from_text(key, is_base64));
    }
    headers::decode(message, fields.properties.iter().map(|property| (&property.key, &property.value)))
}

fn decompress(metadata: &MessageMetadata, data: Vec<u8>) -> Result<Vec<u8>, Unreadable> {
    /// How Snappy's framed form begins, which the `pulsar` crate writes. Other clients write the raw form.
    const SNAPPY_STREAM: &[u8] = b"\xff\x06\0\0sNaPpY";

    let code = metadata.compression.unwrap_or_default();
    let codec = CompressionType::try_from(code).map_err(|_| format!("its compression, number {code}, is unknown"))?;
    let size = metadata.uncompressed_size() as usize;
    if size > LARGEST_UNPACKED {
        return Err(format!("it would decompress to {size} bytes, and the limit is {LARGEST_UNPACKED}").into());
    }
    let read = |decoder: &mut dyn Read| {
        let mut plain = Vec::with_capacity(size);
        decoder.take(size as u64 + 1).read_to_end(&mut plain).map(|_| plain)
    };
    let plain = match codec {
        CompressionType::None => return Ok(data),
        CompressionType::Lz4 => lz4_flex::decompress(&data, size)?,
        CompressionType::Zlib => {
            // Java's stream has no end: it is only flushed.
            let mut plain = Vec::with_capacity(size + 1);
            flate2::Decompress::new(true).decompress_vec(&data, &mut plain, flate2::FlushDecompress::Sync)?;
            plain
        }
        CompressionType::Zstd => zstd::bulk::decompress(&data, size)?,
        CompressionType::Snappy if data.starts_with(SNAPPY_STREAM) => read(&mut snap::read::FrameDecoder::new(&*data))?,
        CompressionType::Snappy => {
            let mut plain = vec![0; size];
            let length = snap::raw::Decoder::new().decompress(&data, &mut plain)?;
            plain.truncate(length);
            plain
        }
    };
    if plain.len() == size { Ok(plain) } else { Err(format!("it does not decompress to its {size} bytes").into()) }
}
