//! A file cut into ranges, which any threads can read at once.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use querier_record::Block;

use crate::input::OnProgress;

/// The ranges of a regular file, up to the length that it had when it was opened.
pub struct FileRanges {
    file: Arc<File>,
    next: u64,
    length: u64,
    longest: usize,
    on_progress: Option<Arc<OnProgress>>,
}

impl FileRanges {
    /// `None` if the file is a pipe or a device, or has no length. `longest` is as for a `LineReader`.
    pub fn new(file: File, longest: usize) -> Option<Self> {
        let length = file.metadata().ok().filter(|about| about.is_file() && about.len() > 0)?.len();
        Some(Self { file: Arc::new(file), next: 0, length, longest, on_progress: None })
    }

    pub(crate) fn telling(self, on_progress: Option<Arc<OnProgress>>) -> Self {
        Self { on_progress, ..self }
    }

    /// The next range, of about this many bytes.
    pub fn next_range(&mut self, size: usize) -> Option<FileRange> {
        let start = self.next;
        self.next = self.length.min(start + size as u64);
        self.on_progress.iter().for_each(|tell| tell(start));
        (start < self.length).then(|| FileRange {
            file: Arc::clone(&self.file),
            start,
            end: self.next,
            longest: self.longest,
        })
    }
}

/// The lines that start within some bytes of a file.
#[derive(Debug)]
pub struct FileRange {
    file: Arc<File>,
    start: u64,
    end: u64,
    longest: usize,
}

impl FileRange {
    /// Reads the lines into an empty block.
    pub fn read(&self, block: &mut Block) -> io::Result<()> {
        // A line starts here if the byte before is a line feed. More than that byte is read, to keep the read aligned.
        let mut reader = ReadAt { file: &self.file, at: self.start.saturating_sub(1) / 64 * 64 };
        let before = self.start.saturating_sub(1) - reader.at;
        let wanted = (self.end - reader.at) as usize;
        while block.len() < wanted {
            if block.read_from(&mut reader, wanted - block.len())? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file shrank while it was read"));
            }
        }
        if self.start > 0 {
            block.skip(before as usize);
            block.skip(memchr::memchr(b'\n', block.bytes()).map_or(block.len(), |feed| feed + 1));
        }
        let last = memchr::memrchr(b'\n', block.bytes()).map_or(0, |feed| feed + 1);
        while (1..=self.longest).contains(&(block.len() - last)) {
            let before = block.len();
            if block.read_from(&mut reader, (before - last).max(4096))? == 0 {
                break;
            }
            if let Some(feed) = memchr::memchr(b'\n', &block.bytes()[before..]) {
                block.truncate(before + feed + 1);
                break;
            }
        }
        Ok(())
    }
}

/// Reads a file from a place of its own.
struct ReadAt<'f> {
    file: &'f File,
    at: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.at)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.at)?;
        self.at += count as u64;
        Ok(count)
    }
}
