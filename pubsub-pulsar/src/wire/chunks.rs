//! Putting together a message that its producer cut into chunks, each an entry.

use std::collections::HashMap;

use super::entry::LARGEST_UNPACKED;
use super::{Entry, Span};

/// The unfinished message of each of a partition's producers.
#[derive(Default)]
pub(crate) struct Chunks(HashMap<String, Unfinished>);

#[derive(Default)]
struct Unfinished {
    uuid: String,
    next_chunk: i32,
    data: Vec<u8>,
    /// The entries so far, with repeats, and those of any message that the producer gave up.
    spans: Vec<Span>,
}

impl Chunks {
    /// Gives the whole of a message once `entry` ends one, with the earlier entries that it took.
    pub(crate) fn join(&mut self, mut entry: Entry, span: Span) -> Result<Option<(Entry, Vec<Span>)>, &'static str> {
        let metadata = &entry.metadata;
        let (chunk, count) = (metadata.chunk_id(), metadata.num_chunks_from_msg());
        if count <= 1 {
            return Ok(Some((entry, Vec::new())));
        }
        let message = self.0.entry(metadata.producer_name.clone()).or_default();
        if chunk == 0 || message.uuid != metadata.uuid() {
            (message.uuid, message.next_chunk, message.data) = (metadata.uuid().to_owned(), 0, Vec::new());
        }
        if chunk == message.next_chunk && message.data.len() + entry.data.len() <= LARGEST_UNPACKED {
            message.data.extend_from_slice(&entry.data);
            message.next_chunk += 1;
        }
        if chunk < count - 1 {
            message.spans.push(span);
            return Ok(None);
        }
        let message = self.0.remove(&metadata.producer_name).unwrap_or_default();
        if message.next_chunk < count {
            return Err("it ends a message in chunks that began before the subscription's start, or is over 1 GiB");
        }
        entry.data = message.data;
        Ok(Some((entry, message.spans)))
    }
}
