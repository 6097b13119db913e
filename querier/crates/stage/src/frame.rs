//! What the stages read and write: `QS`, a version, a kind, a length, and that many bytes.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};

const MAGIC: [u8; 2] = *b"QS";
const VERSION: u8 = 1;
const HEADER: usize = 8;
const LONGEST: usize = 1 << 30;

/// What a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A batch begins. It holds the batch's id.
    Begin = b'B' as isize,
    /// What is to be done with the batch.
    Assignment = b'A' as isize,
    /// Some of its messages.
    Records = b'R' as isize,
    /// What some of its partitions have given.
    Results = b'P' as isize,
    /// All the batch's results have been given.
    Commit = b'C' as isize,
    /// The batch is counted, and will not be again.
    Saved = b'S' as isize,
    /// The topic has nothing to read.
    Idle = b'I' as isize,
}

const KINDS: [Kind; 7] =
    [Kind::Begin, Kind::Assignment, Kind::Records, Kind::Results, Kind::Commit, Kind::Saved, Kind::Idle];

/// The frames of an input.
pub struct Frames<R> {
    input: R,
    buffer: Vec<u8>,
    count: u64,
}

impl<R: Read> Frames<R> {
    /// Reads nothing yet.
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), count: 0 }
    }

    /// The next frame, or `None` if the input ends before it.
    pub fn next_any(&mut self) -> Result<Option<(Kind, &[u8])>> {
        self.count += 1;
        Ok(self.read().with_context(|| self.place())?.map(|kind| (kind, &self.buffer[..])))
    }

    /// The same, where only one kind may come.
    pub(crate) fn next_of(&mut self, wanted: Kind) -> Result<Option<&[u8]>> {
        let Some((kind, _)) = self.next_any()? else { return Ok(None) };
        ensure!(kind == wanted, "{}: expected {wanted:?}, found {kind:?}", self.place());
        Ok(Some(&self.buffer))
    }

    /// What an error calls the last frame.
    pub fn place(&self) -> String {
        format!("frame {}", self.count)
    }

    fn read(&mut self) -> Result<Option<Kind>> {
        self.fill(HEADER)?;
        let (version, kind, length) = match self.buffer[..] {
            [] => return Ok(None),
            [m, n, ..] if [m, n] != MAGIC => bail!("this is no frame; the stages are for Spark's driver to call"),
            [_, _, version, kind, a, b, c, d] => (version, kind, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => bail!("it is cut off"),
        };
        ensure!(version == VERSION, "it has format version {version}, and this program reads version {VERSION}");
        let kind = KINDS.into_iter().find(|&known| known as u8 == kind).context("its kind is unknown")?;
        ensure!(length <= LONGEST, "it has {length} bytes, and the limit is {LONGEST}");
        self.fill(length)?;
        ensure!(self.buffer.len() == length, "it is cut off after {} of its {length} bytes", self.buffer.len());
        Ok(Some(kind))
    }

    /// The buffer grows with the bytes that come, and not by what a header claims.
    fn fill(&mut self, most: usize) -> std::io::Result<usize> {
        self.buffer.clear();
        self.input.by_ref().take(most as u64).read_to_end(&mut self.buffer)
    }
}

/// Writes one frame, and flushes it.
pub fn write(mut output: impl Write, kind: Kind, content: &[u8]) -> Result<()> {
    ensure!(content.len() <= LONGEST, "a frame would have {} bytes, and the limit is {LONGEST}", content.len());
    output.write_all(&[MAGIC, [VERSION, kind as u8]].concat())?;
    output.write_all(&(content.len() as u32).to_le_bytes())?;
    output.write_all(content)?;
    Ok(output.flush()?)
}
