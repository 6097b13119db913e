//! An input in any format, on its way to becoming JSON Lines.
//!
//! JSON Lines pass through untouched. Anything else is cut into records here, on the reader's thread, and each
//! [`Chunk`] of them is converted on whichever thread scans it.

mod chunk;
mod follow;
mod guess;
mod logfmt;
mod options;
mod records;
mod table;
mod text;
mod values;

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

pub use chunk::{Chunk, Original};
pub use follow::Followed;
pub(crate) use options::OnProgress;
pub use options::{DecimalMark, InputFormat, InvalidOption, ReadOptions};
pub use records::Records;
pub use text::Bytes;

use crate::{FileRanges, LineReader};
use text::Text;

/// An input whose format is known.
pub enum Opened {
    /// JSON Lines in a file, which any threads can read at once.
    Ranges(FileRanges),
    /// JSON Lines that come one after another.
    Lines(LineReader<Bytes>),
    /// Any other format.
    Records(Box<Records>),
}

impl Opened {
    /// Looks at the start of a file, which may be a pipe or a device. `longest` is the limit on a record's bytes.
    pub fn file(name: &str, file: File, options: &ReadOptions, longest: usize) -> io::Result<Self> {
        let ranges = FileRanges::new(file.try_clone()?, longest);
        let ranges = ranges.map(|ranges| ranges.telling(options.on_progress.clone()));
        let file = Counted { file, place: 0, on_progress: options.on_progress.clone() };
        Self::new(name, Box::new(file), ranges, options, longest)
    }

    /// Looks at the first lines that a reader has ready.
    pub fn reader(name: &str, reader: Bytes, options: &ReadOptions, longest: usize) -> io::Result<Self> {
        Self::new(name, reader, None, options, longest)
    }

    fn new(
        name: &str,
        bytes: Bytes,
        ranges: Option<FileRanges>,
        options: &ReadOptions,
        longest: usize,
    ) -> io::Result<Self> {
        let mut text = Text::open(bytes, options.encoding, ranges.is_some())?;
        let mut format = guess::format(name, &text.sample(), options)?;
        // A header alone gives no row, so to wait for the first one holds nothing back.
        while format.is_table() && table::lacks_rows(&text.sample(), options) && text.read_more()? {
            format = guess::format(name, &text.sample(), options)?;
        }
        Ok(match (format, ranges) {
            (InputFormat::JsonLines, Some(ranges)) if text.is_as_stored => Self::Ranges(ranges),
            (InputFormat::JsonLines, _) => Self::Lines(LineReader::new(text.into_bytes(), longest)),
            _ => Self::Records(Box::new(Records::new(name, text, format, options, longest)?)),
        })
    }
}

/// A file that tells how far it has been read.
struct Counted {
    file: File,
    place: u64,
    on_progress: Option<Arc<OnProgress>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.place += count as u64;
        self.on_progress.iter().for_each(|tell| tell(self.place));
        Ok(count)
    }
}

fn unreadable(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}
