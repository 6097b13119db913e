//! `WINDOW SESSION`: for each key, runs of events with no gap longer than a bound.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::{Chain, Content, Operator, Run};
use crate::Micros;
use crate::error::Result;
use crate::event::Stamp;
use crate::rows::{Rows, Runs};

/// A session keeps this many rows as they came before it aggregates them: most are short, and rows are smaller.
const MOST_LOOSE_ROWS: usize = 64;

/// What a session costs beside its rows: itself, its key's entry and its place in the queue.
const OVERHEAD: usize = 3 * size_of::<Session>();

#[derive(Clone)]
pub(crate) struct Sessions {
    gap: Micros,
    keys: usize,
    width: usize,
    empty: Content,
    is_eager: bool,
    /// The sessions of each key, in order of time.
    by_key: HashMap<Arc<[u8]>, VecDeque<Session>>,
    /// Each session once, by what was its last event when it was queued. One that has grown since is queued again.
    queue: BinaryHeap<Reverse<(Micros, u64, Arc<[u8]>)>>,
    /// Closed sessions are kept for one more gap, so that a record that would have joined one is known to be late.
    closed: VecDeque<(Micros, Arc<[u8]>)>,
    count: u64,
    bytes: usize,
}

#[derive(Clone, Default)]
struct Session {
    id: u64,
    first: Micros,
    last: Micros,
    aggregated: Option<Box<Content>>,
    loose: Runs,
    is_closed: bool,
}

impl Session {
    fn bytes(&self) -> usize {
        OVERHEAD + self.loose.bytes() + self.aggregated.as_ref().map_or(0, |content| content.bytes())
    }

    fn aggregate(
        &mut self,
        empty: &Content,
        width: usize,
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<&mut Content> {
        let (content, loose) =
            (self.aggregated.get_or_insert_with(|| Box::new(empty.clone())), std::mem::take(&mut self.loose));
        content.push(&Rows::decode(loose.iter(), width), (self.first, self.last), next, run)?;
        Ok(content)
    }
}

impl Sessions {
    /// Sessions of rows with this many columns, the leading ones being keys. If eager, each is given as it changes.
    pub(crate) fn new(gap: Duration, keys: usize, width: usize, empty: Content, is_eager: bool) -> Self {
        let (by_key, queue, closed) = Default::default();
        Self { gap: crate::length(gap), keys, width, empty, is_eager, by_key, queue, closed, count: 0, bytes: 0 }
    }

    /// Adds a row to its session, which it may make, or make of two. Says whether it was in time.
    fn add(
        &mut self,
        key: &[u8],
        rows: &Rows<'_>,
        row: usize,
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<bool> {
        let (Stamp { time: Some(time), mark, .. }, gap) = (Stamp::of(rows, row), self.gap) else { return Ok(false) };
        let known = self.by_key.get(key);
        let start = known.map_or(0, |sessions| sessions.partition_point(|session| session.last + gap < time));
        let near = known
            .into_iter()
            .flat_map(|sessions| sessions.range(start..))
            .take_while(|session| session.first - gap <= time);
        let (touched, last) =
            near.clone().fold((0, time), |(count, last), session| (count + 1, session.last.max(last)));
        if last + gap < mark || near.into_iter().any(|session| session.is_closed || session.last + gap < mark) {
            return Ok(false);
        }
        if touched == 0 {
            let key = self.by_key.get_key_value(key).map_or_else(|| key.into(), |(key, _)| Arc::clone(key));
            self.count += 1;
            self.bytes += OVERHEAD;
            self.queue.push(Reverse((time, self.count, Arc::clone(&key))));
            let session = Session { id: self.count, first: time, last: time, ..Session::default() };
            self.by_key.entry(key).or_insert_with(|| VecDeque::with_capacity(1)).insert(start, session);
        }
        let Some(sessions) = self.by_key.get_mut(key) else { return Ok(false) };
        let later = if touched > 1 { sessions.remove(start + 1) } else { None };
        let session = &mut sessions[start];
        self.bytes -= session.bytes() + later.as_ref().map_or(0, Session::bytes);
        if let Some(later) = later {
            if let Some(content) = &later.aggregated {
                session.aggregate(&self.empty, self.width, next, run)?.merge(content);
            }
            later.loose.iter().for_each(|row| session.loose.push(row));
        }
        (session.first, session.last) = (session.first.min(time), last);
        session.loose.push_with(|bytes| rows.encode(row, bytes));
        if session.loose.len() >= MOST_LOOSE_ROWS {
            session.aggregate(&self.empty, self.width, next, run)?;
        }
        self.bytes += session.bytes();
        Ok(true)
    }

    /// Hands on the sessions that hold these keys and times, each once.
    fn emit_changed(&mut self, changed: &[(&[u8], Micros)], next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let mut given = foldhash::HashSet::default();
        for &(key, time) in changed {
            if let Some(session) = find(&mut self.by_key, key, time).filter(|session| given.insert(session.id)) {
                let (bounds, before) = ((session.first, session.last), session.bytes());
                session.aggregate(&self.empty, self.width, next, run)?.emit(bounds, next, run)?;
                self.bytes = self.bytes + session.bytes() - before;
                run.in_window(bounds, |run| next.flush(run))?;
            }
        }
        Ok(())
    }

    /// Gives the sessions that nothing after the watermark can join, in the order of their ends.
    fn close(&mut self, watermark: Micros, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let mut unflushed = None;
        while self.queue.peek().is_some_and(|Reverse((last, ..))| last + self.gap < watermark) {
            let Some(Reverse((last, id, key))) = self.queue.pop() else { break };
            let Some(session) = find(&mut self.by_key, &key, last).filter(|session| session.id == id) else { continue };
            if session.last > last {
                self.queue.push(Reverse((session.last, id, key)));
                continue;
            }
            let (bounds, before) = ((session.first, session.last), session.bytes());
            if !self.is_eager {
                // Sessions of several keys with the same bounds are one window.
                if let Some(earlier) = unflushed.replace(bounds).filter(|&earlier| earlier != bounds) {
                    run.in_window(earlier, |run| next.flush(run))?;
                }
                session.aggregate(&self.empty, self.width, next, run)?.emit(bounds, next, run)?;
            }
            (session.aggregated, session.loose, session.is_closed) = (None, Runs::default(), true);
            self.bytes -= before - OVERHEAD;
            self.closed.push_back((last, key));
        }
        while let Some((_, key)) = self.closed.pop_front_if(|(last, _)| *last + 2 * self.gap < watermark) {
            self.bytes -= OVERHEAD;
            if self.by_key.get_mut(&key).is_some_and(|sessions| sessions.pop_front().is_some() && sessions.is_empty()) {
                self.by_key.remove(&key);
            }
        }
        unflushed.map_or(Ok(()), |bounds| run.in_window(bounds, |run| next.flush(run)))
    }
}

fn find<'s>(
    by_key: &'s mut HashMap<Arc<[u8]>, VecDeque<Session>>,
    key: &[u8],
    time: Micros,
) -> Option<&'s mut Session> {
    let sessions = by_key.get_mut(key)?;
    let place = sessions.partition_point(|session| session.last < time);
    sessions.get_mut(place)
}

impl Operator for Sessions {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        rows.with_keys(self.keys, |keys| {
            let mut changed = Vec::new();
            for row in 0..rows.len {
                let stamp = Stamp::of(rows, row);
                if !self.add(keys.get(row), rows, row, &mut next, run)? {
                    run.late.push(stamp.record);
                } else if self.is_eager {
                    changed.extend(stamp.time.map(|time| (keys.get(row), time)));
                }
            }
            self.emit_changed(&changed, &mut next, run)
        })
    }

    fn watermark(&mut self, watermarks: &mut [Micros], mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.close(watermarks[0], &mut next, run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.close(Micros::MAX, &mut next, run)?;
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
