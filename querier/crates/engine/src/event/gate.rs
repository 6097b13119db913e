//! Rows that wait: for a lookup to be whole, or for the other sources to reach their time.

use super::Stamp;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::operator::{Chain, Run};
use crate::queue::Queue;
use crate::rows::{CHUNK, Rows};

#[derive(Clone)]
pub(super) struct Gate {
    /// Each source's rows, with their places in the order in which rows go on.
    queues: Vec<Queue>,
    arrivals: i64,
}

impl Gate {
    pub(super) fn new(sources: usize) -> Self {
        Self { queues: vec![Queue::default(); sources], arrivals: 0 }
    }

    /// Keeps rows, to go on in the order of their time, or else of their arrival.
    pub(super) fn hold(&mut self, source: usize, rows: &Rows<'_>, by_time: bool) {
        self.arrivals += 1;
        for row in 0..rows.len {
            let place = Stamp::of(rows, row).time.filter(|_| by_time).unwrap_or(self.arrivals);
            self.queues[source].push(place, rows, row);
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
            chain.push(&Rows::decode(rows.iter().map(|row| &**row), run.plan.sources[0].head.outputs.len()), run)?;
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.queues.iter().map(Queue::bytes).sum()
    }

    pub(super) fn checkpoint(&mut self, part: &mut Writer) {
        part.put(&self.arrivals);
        self.queues.iter_mut().for_each(|queue| queue.checkpoint(part));
    }

    pub(super) fn restore(&mut self, part: &mut Reader<'_>, width: usize) -> Result<()> {
        self.arrivals = part.take()?;
        self.queues.iter_mut().try_for_each(|queue| queue.restore(part, width))
    }

    fn next(&mut self, expects: impl Fn(usize) -> bool) -> Option<Box<[u8]>> {
        if self.queues.iter().enumerate().any(|(source, queue)| queue.first_place().is_none() && expects(source)) {
            return None;
        }
        let waiting = self.queues.iter_mut().filter(|queue| queue.first_place().is_some());
        waiting.min_by_key(|queue| queue.first_place())?.pop()
    }
}
