//! `WINDOW SESSION`: for each key, runs of events with no gap longer than a bound.

mod checkpoint;
mod session;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use self::session::{OVERHEAD, Session};
use super::upserts::ABSENT;
use super::{Chain, Content, Giving, Operator, Run, Stale};
use crate::Micros;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::event::Stamp;
use crate::rows::{Rows, Runs};

/// A session keeps this many rows as they came before it aggregates them: most are short, and rows are smaller.
const MOST_LOOSE_ROWS: usize = 64;

/// A group's encoded keys.
type Key = Arc<[u8]>;

#[derive(Clone)]
pub(crate) struct Sessions {
    gap: Micros,
    keys: usize,
    width: usize,
    empty: Content,
    giving: Giving,
    /// The sessions of each key, in order of time.
    by_key: HashMap<Key, VecDeque<Session>>,
    /// Each session once, by what was its last event when it was queued. One that has grown since is queued again.
    queue: BinaryHeap<Reverse<(Micros, u64, Key)>>,
    /// Closed sessions are kept for one more gap, so that a record that would have joined one is known to be late.
    closed: VecDeque<(Micros, Key)>,
    /// The keys whose sessions have changed since the last checkpoint, once there has been one.
    changed: Option<HashSet<Key>>,
    /// The rows of a persistent table whose sessions have since grown past these bounds.
    outgrown: Vec<(Key, (Micros, Micros))>,
    count: u64,
    bytes: usize,
}

impl Sessions {
    /// Sessions of rows with this many columns, the leading ones being keys.
    pub(crate) fn new(gap: Duration, keys: usize, width: usize, empty: Content, giving: Giving) -> Self {
        let (gap, (by_key, queue, closed, changed, outgrown)) = (crate::length(gap), Default::default());
        Self { gap, keys, width, empty, giving, by_key, queue, closed, changed, outgrown, count: 0, bytes: 0 }
    }

    /// Which of a key's sessions a row would join, unless it is late. An empty range is where its own would be.
    fn touched(&self, key: &[u8], time: Micros, mark: Micros) -> Option<Range<usize>> {
        let is_over = |last: Micros| last + self.gap < mark;
        let Some(sessions) = self.by_key.get(key) else { return (!is_over(time)).then_some(0..0) };
        let start = sessions.partition_point(|session| session.last + self.gap < time);
        let end = sessions.partition_point(|session| session.first - self.gap <= time);
        let mut near = sessions.range(start..end);
        // No session may begin that long ago: it might reach one that has been forgotten.
        let is_too_old = is_over(time) && !near.clone().any(|session| session.first <= time);
        let is_late = is_too_old || near.any(|session| session.is_closed || is_over(session.last));
        (!is_late).then_some(start..end)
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
        let Stamp { time: Some(time), mark, .. } = Stamp::of(rows, row) else { return Ok(false) };
        let Some(touched) = self.touched(key, time, mark) else { return Ok(false) };
        self.mark(key);
        if touched.is_empty() {
            self.open(key, time, touched.start);
        }
        let Some(sessions) = self.by_key.get_mut(key) else { return Ok(false) };
        let later = if touched.len() > 1 { sessions.remove(touched.start + 1) } else { None };
        let session = &mut sessions[touched.start];
        self.bytes -= session.bytes() + later.as_ref().map_or(0, Session::bytes);
        if session.given != ABSENT && !(session.first..=session.last).contains(&time) {
            self.outgrown.push((key.into(), (session.first, session.last)));
            session.given = ABSENT;
        }
        if let Some(later) = later {
            self.outgrown.extend((later.given != ABSENT).then(|| (key.into(), (later.first, later.last))));
            self.bytes -= key.len();
            if let Some(content) = &later.aggregated {
                session.aggregate(&self.empty, self.width, next, run)?.merge(content);
            }
            later.loose.iter().for_each(|row| session.loose.push(row));
            session.last = later.last;
        }
        (session.first, session.last) = (session.first.min(time), session.last.max(time));
        session.is_stale = true;
        session.loose.push_with(|bytes| rows.encode(row, bytes));
        if session.loose.len() >= MOST_LOOSE_ROWS {
            session.aggregate(&self.empty, self.width, next, run)?;
        }
        self.bytes += session.bytes();
        Ok(true)
    }

    /// Starts a session with no rows, at this place among those of its key.
    fn open(&mut self, key: &[u8], time: Micros, place: usize) {
        let key = self.by_key.get_key_value(key).map_or_else(|| key.into(), |(key, _)| Arc::clone(key));
        self.count += 1;
        self.bytes += OVERHEAD + key.len();
        self.queue.push(Reverse((time, self.count, Arc::clone(&key))));
        let session = Session { id: self.count, first: time, last: time, ..Session::default() };
        self.by_key.entry(key).or_insert_with(|| VecDeque::with_capacity(1)).insert(place, session);
    }

    /// Hands on the sessions that hold these keys and times, each once.
    fn emit_changed(&mut self, changed: &[(&[u8], Micros)], next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let mut given = HashSet::default();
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
        // Sessions of several keys with the same bounds are one window.
        for window in self.take_due(watermark).chunk_by(|a, b| a.0 == b.0) {
            let bounds = window[0].0;
            for (_, key) in window {
                self.mark(key);
                let Some(session) = find(&mut self.by_key, key, bounds.1) else { continue };
                self.bytes -= session.bytes() - OVERHEAD;
                match self.giving {
                    Giving::WhenClosed => {
                        session.aggregate(&self.empty, self.width, next, run)?.emit(bounds, next, run)?
                    }
                    Giving::AtCheckpoints if session.is_stale => session.upsert(&self.empty, self.width, next, run)?,
                    _ => {}
                }
                (session.aggregated, session.loose, session.is_closed) = (None, Runs::default(), true);
                self.closed.push_back((bounds.1, Arc::clone(key)));
            }
            if self.giving == Giving::WhenClosed {
                run.in_window(bounds, |run| next.flush(run))?;
            }
        }
        self.forget(watermark);
        Ok(())
    }

    /// Takes the sessions that are over off the queue, and gives the bounds and the key of each.
    fn take_due(&mut self, watermark: Micros) -> Vec<((Micros, Micros), Key)> {
        let mut due = Vec::new();
        while self.queue.peek().is_some_and(|Reverse((last, ..))| last + self.gap < watermark) {
            let Some(Reverse((last, id, key))) = self.queue.pop() else { break };
            match find(&mut self.by_key, &key, last).filter(|session| session.id == id) {
                Some(grown) if grown.last > last => self.queue.push(Reverse((grown.last, id, key))),
                Some(session) => due.push(((session.first, last), key)),
                None => {}
            }
        }
        due.sort_by_key(|&((first, last), _)| (last, first));
        due
    }

    /// Drops the closed sessions that no record in time can reach.
    fn forget(&mut self, watermark: Micros) {
        while let Some((_, key)) = self.closed.pop_front_if(|(last, _)| *last + 2 * self.gap < watermark) {
            self.bytes -= OVERHEAD + key.len();
            self.mark(&key);
            if let Entry::Occupied(mut sessions) = self.by_key.entry(key) {
                sessions.get_mut().pop_front();
                if sessions.get().is_empty() {
                    sessions.remove();
                }
            }
        }
    }
}

fn find<'s>(by_key: &'s mut HashMap<Key, VecDeque<Session>>, key: &[u8], time: Micros) -> Option<&'s mut Session> {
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
                } else if self.giving == Giving::AtOnce {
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
        self.bury(run);
        self.close(Micros::MAX, &mut next, run)?;
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn refresh(&mut self, stale: Stale, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.upsert(stale, &mut next, run)
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        self.write(part);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        self.read(parts, run)
    }
}
