//! How the sections of a part are written and read: one value after another, each in postcard.

use querier_record::codec;
use serde::{Deserialize, Serialize};

use super::{damaged, ensure};
use crate::error::Result;
use crate::rows::Runs;

/// A part that is being written.
pub(crate) struct Writer {
    bytes: Vec<u8>,
    is_whole: bool,
}

impl Writer {
    pub(super) fn new(header: Vec<u8>, is_whole: bool) -> Self {
        Self { bytes: header, is_whole }
    }

    /// Whether it is to hold everything, and not only what changed.
    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(crate) fn put(&mut self, value: &(impl Serialize + ?Sized)) {
        postcard::to_io(value, &mut self.bytes).expect("every state has a form in postcard");
    }

    /// Encoded values: a key or a row.
    #[inline]
    pub(crate) fn run(&mut self, run: &[u8]) {
        self.put(&run.len());
        self.bytes.extend_from_slice(run);
    }

    /// The end of a list that only grows: how many of its runs the earlier parts hold, and then the others.
    pub(crate) fn tail(&mut self, runs: &Runs, saved: &mut usize) {
        let known = if self.is_whole { 0 } else { *saved };
        self.put(&(known, runs.len() - known));
        (known..runs.len()).for_each(|index| self.run(runs.get(index)));
        *saved = runs.len();
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

/// What is left to read of a part.
pub(crate) struct Reader<'p>(&'p [u8]);

/// What [`Writer::tail`] wrote.
pub(crate) struct Tail<'p> {
    /// Whether the list starts anew with these runs.
    pub(crate) is_afresh: bool,
    pub(crate) runs: Vec<&'p [u8]>,
}

impl<'p> Reader<'p> {
    pub(super) fn new(bytes: &'p [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn take<T: Deserialize<'p>>(&mut self) -> Result<T> {
        let (value, rest) = postcard::take_from_bytes(self.0).map_err(damaged)?;
        self.0 = rest;
        Ok(value)
    }

    /// A run of this many values.
    #[inline]
    pub(crate) fn run(&mut self, width: usize) -> Result<&'p [u8]> {
        let run: &[u8] = self.take()?;
        let mut rest = run;
        ensure((0..width).all(|_| codec::decode(&mut rest).is_some()) && rest.is_empty()).map(|()| run)
    }

    /// The end of a list that has `len` runs so far, each of `width` values.
    pub(crate) fn tail(&mut self, len: usize, width: usize) -> Result<Tail<'p>> {
        let (known, count): (usize, usize) = self.take()?;
        ensure(known == 0 || known == len)?;
        Ok(Tail { is_afresh: known == 0, runs: (0..count).map(|_| self.run(width)).collect::<Result<_>>()? })
    }

    /// Brings a list up to date from its tail, and notes that all of it is saved.
    pub(crate) fn extend(&mut self, runs: &mut Runs, saved: &mut usize, width: usize) -> Result<()> {
        let tail = self.tail(runs.len(), width)?;
        if tail.is_afresh {
            *runs = Runs::default();
        }
        tail.runs.into_iter().for_each(|run| runs.push(run));
        *saved = runs.len();
        Ok(())
    }
}
