//! A body in any format, parted into valid JSON Lines and the reports of its bad records.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use querier_io::{Chunk, Opened, ReadOptions};
use querier_record::{Block, Flaw, Limits, Scanner};
use serde::Serialize;
use utoipa::ToSchema;

use super::Reading;
use super::spool::Whole;
use crate::Writer;
use crate::server::Problem;

/// About how much goes to the stream at once. Where the broker can, it stores all of that or none.
const PIECE: usize = 8 << 20;

/// How many bad records a receipt names.
const NAMED: usize = 100;

/// What became of a body's records.
#[derive(Debug, Default, Serialize, ToSchema)]
pub(in crate::server) struct Receipt {
    /// How many records the stream took.
    pub(in crate::server) accepted: u64,
    /// How many were bad, and were skipped.
    pub(in crate::server) rejected: u64,
    /// The first 100 of those.
    pub(in crate::server) errors: Vec<Rejection>,
    /// Guesses about the format that a person should check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(in crate::server) notices: Vec<String>,
}

/// A bad record.
#[derive(Debug, Serialize, ToSchema)]
pub(in crate::server) struct Rejection {
    /// The line of the body that it starts on, from 1.
    pub(in crate::server) line: u64,
    /// What is wrong with it.
    pub(in crate::server) reason: String,
}

pub(super) struct Sieve {
    /// `None` once it has ended.
    input: Option<Opened>,
    scanner: Scanner,
    /// It may refuse a record that is good JSON.
    writer: Arc<Writer>,
    block: Block,
    lines: u64,
    body: Whole,
    /// Of the pieces that have been given.
    receipt: Receipt,
    notices: Arc<Mutex<Vec<String>>>,
}

impl Sieve {
    /// A sieve at the body's start; or, if strictness refuses the body, one that has ended with nothing accepted.
    pub(super) fn open(mut body: Whole, how: Reading, limits: Limits, writer: Arc<Writer>) -> Result<Self, Problem> {
        if how.is_strict {
            let mut trial = Self::new(body, how.options.clone(), limits, Arc::clone(&writer))?;
            while !trial.has_ended() {
                trial.next_piece()?;
            }
            if trial.receipt.rejected > 0 {
                trial.receipt.accepted = 0;
                return Ok(trial);
            }
            body = trial.body;
        }
        Self::new(body, how.options, limits, writer)
    }

    fn new(body: Whole, options: ReadOptions, limits: Limits, writer: Arc<Writer>) -> Result<Self, Problem> {
        let notices = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&notices);
        let options = options.on_notice(move |notice| heard.lock().push(notice.to_owned()));
        let input = Opened::reader("the body", body.reader()?, &options, limits.bytes).map_err(unreadable)?;
        let (scanner, (block, lines, receipt)) = (Scanner::new([], limits), Default::default());
        Ok(Self { input: Some(input), scanner, writer, block, lines, body, receipt, notices })
    }

    /// How many records the pieces so far have held.
    pub(super) fn accepted(&self) -> u64 {
        self.receipt.accepted
    }

    pub(super) fn finish(self) -> Receipt {
        Receipt { notices: std::mem::take(&mut self.notices.lock()), ..self.receipt }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.input.is_none()
    }

    /// The next good records, if there are any.
    pub(super) fn next_piece(&mut self) -> Result<Bytes, Problem> {
        let mut piece = Vec::with_capacity((self.body.len() + 1).min(PIECE + PIECE / 2));
        while piece.len() < PIECE && !self.has_ended() {
            let chunk = self.fill().map_err(unreadable)?;
            self.sift(chunk.as_ref(), &mut piece);
        }
        Ok(piece.into())
    }

    /// Puts the next lines into the block, and gives what they were converted from.
    fn fill(&mut self) -> io::Result<Option<Chunk>> {
        self.block.clear();
        let filled = match &mut self.input {
            Some(Opened::Lines(reader)) => reader.next_lines()?.map(|lines| self.block.extend(lines)).map(|()| None),
            Some(Opened::Records(records)) => records.next_chunk()?.map(|mut chunk| {
                chunk.convert(&mut self.block);
                Some(chunk)
            }),
            Some(_) => return Err(io::Error::other("it was opened as a file")),
            None => None,
        };
        self.input.take_if(|_| filled.is_none());
        Ok(filled.flatten())
    }

    fn sift(&mut self, chunk: Option<&Chunk>, piece: &mut Vec<u8>) {
        let batch = self.scanner.scan(&mut self.block);
        let original = |line| chunk.and_then(|chunk| chunk.original(line));
        let place = |line| original(line).map_or(self.lines + line as u64 + 1, |original| original.line);
        let (receipt, mut named) = (&mut self.receipt, Vec::new());
        let room = NAMED - receipt.errors.len();
        for row in 0..batch.len() {
            let record = batch.record(row).as_bytes();
            match self.writer.check(record) {
                Ok(()) => {
                    piece.extend_from_slice(record);
                    piece.push(b'\n');
                    receipt.accepted += 1;
                }
                Err(error) => {
                    let rejection = || Rejection { line: place(batch.line(row)), reason: error.to_string() };
                    named.extend((named.len() < room).then(rejection));
                    receipt.rejected += 1;
                }
            }
        }
        for bad in batch.bad().iter().take(room) {
            let reason = match original(bad.line) {
                Some(original) => original.reason.map_or_else(|| bad.flaw.to_string(), str::to_owned),
                None if bad.flaw == Flaw::NotUtf8 => format!("{bad}; name another encoding with ?encoding="),
                None => bad.to_string(),
            };
            named.push(Rejection { line: place(bad.line), reason });
        }
        named.sort_by_key(|rejection| rejection.line);
        receipt.errors.extend(named.into_iter().take(room));
        receipt.rejected += batch.bad().len() as u64;
        self.lines += batch.lines() as u64;
    }
}

fn unreadable(error: io::Error) -> Problem {
    Problem::invalid(format_args!("cannot read the body: {error}"))
}
