//! Rows that wait: for a lookup to be whole, or for the other sources to reach their time.

use std::collections::VecDeque;

use super::Stamp;
use crate::error::Result;
use crate::operator::{Chain, Run};
use crate::rows::{CHUNK, Rows};

/// An encoded row, after its place in the order in which rows go on.
type Waiting = (i64, Box<[u8]>);

#[derive(Clone)]
pub(super) struct Gate {
    queues: Vec<VecDeque<Waiting>>,
    arrivals: i64,
    bytes: usize,
}

impl Gate {
    pub(super) fn new(sources: usize) -> Self {
        Self { queues: vec![VecDeque::new(); sources], arrivals: 0, bytes: 0 }
    }

    /// Keeps rows, to go on in the order of their time, or else of their arrival.
    pub(super) fn hold(&mut self, source: usize, rows: &Rows<'_>, by_time: bool) {
        self.arrivals += 1;
        for row in 0..rows.len {
            let mut bytes = Vec::new();
            rows.encode(row, &mut bytes);
            self.bytes += bytes.len() + size_of::<Waiting>();
            let place = Stamp::of(rows, row).time.filter(|_| by_time).unwrap_or(self.arrivals);
            self.queues[source].push_back((place, bytes.into()));
        }
    }

    /// Passes rows on in order, until a source that is expected to have more has none waiting.
    pub(super) fn release(
        &mut self,
        expects: impl Fn(usize) -> bool,
        chain: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        loop {
            let rows: Vec<Box<[u8]>> = std::iter::from_fn(|| self.next(&expects)).take(CHUNK).collect();
            if rows.is_empty() {
                return Ok(());
            }
            self.bytes -= rows.iter().map(|row| row.len() + size_of::<Waiting>()).sum::<usize>();
            chain.push(&Rows::decode(rows.iter().map(|row| &**row), run.plan.sources[0].head.outputs.len()), run)?;
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    fn next(&mut self, expects: impl Fn(usize) -> bool) -> Option<Box<[u8]>> {
        if self.queues.iter().enumerate().any(|(source, queue)| queue.is_empty() && expects(source)) {
            return None;
        }
        let first = self.queues.iter_mut().filter(|queue| !queue.is_empty()).min_by_key(|queue| queue[0].0)?;
        first.pop_front().map(|(_, row)| row)
    }
}
