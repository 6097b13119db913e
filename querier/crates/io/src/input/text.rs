//! Stored bytes as UTF-8 with line feeds, and a look at how they start.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use querier_record::Block;

use super::unreadable;

/// Where an input's bytes come from.
pub type Bytes = Box<dyn Read + Send>;

/// How much of an input the guesses see, at most.
pub(super) const SAMPLE: usize = 64 << 10;

/// How the files start that people take for data, and that are not read.
const OTHER_KINDS: [(&[u8], &str); 11] = [
    (b"PAR1\x15", "a Parquet file; export it as CSV or JSON"),
    (b"Obj\x01", "an Avro file; export it as JSON"),
    (b"ARROW1\0", "an Arrow file; export it as CSV or JSON"),
    (b"SQLite format 3\0", "an SQLite database; export a table as CSV"),
    (b"PK\x03\x04", "a spreadsheet or another ZIP archive; save it as CSV, or unpack it"),
    (b"\xD0\xCF\x11\xE0", "an Excel spreadsheet or another Office file; save it as CSV"),
    (b"%PDF-", "a PDF document"),
    (b"\xFD7zXZ\0", "compressed with xz; pipe it through `xz -dc`"),
    (b"BZh91AY", "compressed with bzip2; pipe it through `bzip2 -dc`"),
    (b"\x04\x22\x4D\x18", "compressed with LZ4; pipe it through `lz4 -dc`"),
    (b"\xFF\xFE\0\0", "UTF-32 text; save it as UTF-8"),
];

/// An input, of which the start has been read.
pub(super) struct Text {
    start: Block,
    /// `None` once it has ended.
    rest: Option<Bytes>,
    /// Whether it is a file, which never makes a reader wait for its writer.
    pub(super) is_stored: bool,
    /// Whether the scanner can take the stored bytes as they are.
    pub(super) is_as_stored: bool,
}

impl Text {
    pub(super) fn open(bytes: Bytes, encoding: Option<&'static Encoding>, is_stored: bool) -> io::Result<Self> {
        let mut text = Self { start: Block::default(), rest: Some(bytes), is_stored, is_as_stored: true };
        text.read_start(0)?;
        match text.start.bytes() {
            [0x1F, 0x8B, ..] => text.wrap(0, |bytes| Ok(Unpacked("gzip", MultiGzDecoder::new(bytes))))?,
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                text.wrap(0, |bytes| Ok(Unpacked("zstd", zstd::Decoder::new(bytes)?)))?
            }
            _ => {}
        }
        if let Some((_, kind)) = OTHER_KINDS.iter().find(|(magic, _)| text.start.bytes().starts_with(magic)) {
            return Err(unreadable(format!("it is {kind}")));
        }
        if text.start.bytes().get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ") {
            return Err(unreadable("it is a tar archive; unpack it"));
        }
        if let Some(used) = Encoding::for_bom(text.start.bytes()).map(|(marked, _)| marked).or(encoding) {
            // The scanner passes over UTF-8's mark by itself.
            let is_as_stored = text.is_as_stored && used == UTF_8;
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(Some(used).filter(|&used| used != UTF_8)).utf8_passthru(true).strip_bom(true);
            // The decoder gives the three bytes where a mark could be on their own.
            text.wrap(3, |bytes| Ok(decoder.build(bytes)))?;
            text.is_as_stored = is_as_stored;
        }
        if text.ends_lines_with_returns() {
            text.wrap(0, |bytes| Ok(ReturnsAsFeeds(bytes)))?;
        }
        Ok(text)
    }

    /// The start, without a last line that is unfinished, unless that is the only one.
    pub(super) fn sample(&self) -> String {
        let start = self.start.bytes();
        let whole = memchr::memrchr(b'\n', start).filter(|_| self.rest.is_some()).map_or(start.len(), |feed| feed + 1);
        String::from_utf8_lossy(&start[..if start[..whole].trim_ascii().len() > 1 { whole } else { start.len() }])
            .into()
    }

    /// Adds one read to the start, and says whether there was room and reason to try.
    pub(super) fn read_more(&mut self) -> io::Result<bool> {
        let room = SAMPLE - self.start.len();
        let Some(rest) = self.rest.as_mut().filter(|_| room > 0) else { return Ok(false) };
        if self.start.read_from(rest, room)? == 0 {
            self.rest = None;
        }
        Ok(true)
    }

    /// All of it, from the start.
    pub(super) fn into_bytes(mut self) -> Bytes {
        self.take()
    }

    /// Reads past `least` bytes, and on a pipe no further than to where a record may have ended.
    fn read_start(&mut self, least: usize) -> io::Result<()> {
        loop {
            let start = self.start.bytes();
            let has_line = memchr::memchr2(b'\n', b'\r', start.trim_ascii_start()).is_some() || start.ends_with(b"}");
            let is_compressed = matches!(start, [0x1F, 0x8B, ..] | [0x28, 0xB5, ..]) && start.len() >= 4;
            let is_enough = !self.is_stored && start.len() > least && (has_line || is_compressed);
            if is_enough || !self.read_more()? {
                return Ok(());
            }
        }
    }

    fn wrap<R: Read + Send + 'static>(
        &mut self,
        least: usize,
        layer: impl FnOnce(Bytes) -> io::Result<R>,
    ) -> io::Result<()> {
        self.rest = Some(Box::new(layer(self.take())?));
        self.is_as_stored = false;
        self.read_start(least)
    }

    fn take(&mut self) -> Bytes {
        let start = Cursor::new(self.start.bytes().to_vec());
        self.start.clear();
        match self.rest.take() {
            Some(rest) => Box::new(start.chain(rest)),
            None => Box::new(start),
        }
    }

    fn ends_lines_with_returns(&self) -> bool {
        let start = self.start.bytes();
        let is_alone = |&at: &usize| start.get(at + 1).is_some_and(|next| !matches!(next, b'\r' | b'\n'));
        let (returns, feeds) = (memchr::memchr_iter(b'\r', start), memchr::memchr_iter(b'\n', start).count());
        // A progress bar in a log has many returns too, but its lines end with feeds, as the last one shows.
        let last = memchr::memrchr2(b'\r', b'\n', start).map(|at| start[at]);
        last == Some(b'\r') && returns.filter(is_alone).count() > feeds
    }
}

/// A decompressor whose errors name it.
struct Unpacked<R>(&'static str, R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|error| io::Error::new(error.kind(), format!("unpacking {}: {error}", self.0)))
    }
}

/// Text whose lines end as on the classic Mac.
struct ReturnsAsFeeds(Bytes);

impl Read for ReturnsAsFeeds {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}
