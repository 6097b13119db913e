//! Messages as one row holds them: their envelopes, one after another, in an LZ4 frame with a checksum.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::time::SystemTime;

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use pubsub_core::backend::envelope;
use pubsub_core::{Bytes, Error, Position, PubSubMessage, Record, Result};

/// A row ends at either of these, since a subscriber takes whole rows however little room it has.
const FULL_SIZE: usize = 256 << 10;
const FULL_COUNT: u64 = 512;

/// Messages on their way to a row.
pub(crate) struct Packed {
    pub count: u64,
    pub size: usize,
    pub data: Vec<u8>,
}

/// Packs one partition's messages into rows.
#[derive(Default)]
pub(crate) struct Packer {
    rows: Vec<Packed>,
    envelopes: Vec<u8>,
    count: u64,
}

impl Packer {
    pub(crate) fn push(&mut self, message: &PubSubMessage) -> io::Result<()> {
        envelope::write(message, &mut self.envelopes);
        self.count += 1;
        if self.count == FULL_COUNT || self.envelopes.len() >= FULL_SIZE { self.end_row() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> io::Result<Vec<Packed>> {
        if self.count > 0 {
            self.end_row()?;
        }
        Ok(self.rows)
    }

    fn end_row(&mut self) -> io::Result<()> {
        let size = self.envelopes.len();
        let info = FrameInfo::new().block_size(BlockSize::Max64KB).content_checksum(true);
        let mut encoder = FrameEncoder::with_frame_info(info, Vec::with_capacity(size + 64));
        encoder.write_all(&self.envelopes)?;
        self.rows.push(Packed { count: self.count, size, data: encoder.finish()? });
        self.envelopes.clear();
        self.count = 0;
        Ok(())
    }
}

/// A row as it was read.
pub(crate) struct Batch {
    pub partition: u32,
    pub offsets: Range<u64>,
    pub stored: SystemTime,
    pub size: usize,
    pub data: Vec<u8>,
}

impl Batch {
    pub(crate) fn unpack(&self) -> Result<Vec<Record>> {
        // The size is only a hint, as the row may be damaged.
        let mut envelopes = Vec::with_capacity(self.size.min(2 * FULL_SIZE));
        FrameDecoder::new(&self.data[..]).read_to_end(&mut envelopes).map_err(Error::other)?;
        let mut envelopes = Bytes::from(envelopes);
        let mut records = Vec::with_capacity(self.offsets.clone().take(FULL_COUNT as usize).count());
        for offset in self.offsets.clone() {
            let record = Record::new(envelope::read(&mut envelopes)?);
            records.push(record.with_position(Position::from_offset(self.partition, offset)).with_stored(self.stored));
        }
        Ok(records)
    }
}
