//! Sessions in a checkpoint, and as the rows of a persistent table.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use querier_record::codec;

use super::{Giving, Key, Session, Sessions};
use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;
use crate::operator::upserts::ABSENT;
use crate::operator::{Chain, Run, Stale};

impl Sessions {
    /// Notes that a key's sessions are no longer as they were saved.
    #[inline]
    pub(super) fn mark(&mut self, key: &[u8]) {
        if let Some(changed) = self.changed.as_mut().filter(|changed| !changed.contains(key)) {
            changed.insert(key.into());
        }
    }

    /// Takes back the rows whose bounds are no session's any more.
    pub(super) fn bury(&mut self, run: &mut Run<'_>) {
        self.outgrown.drain(..).for_each(|(key, bounds)| run.output.tombstone(codec::values(&key), Some(bounds)));
    }

    pub(super) fn upsert(&mut self, stale: Stale, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        if self.giving != Giving::AtCheckpoints {
            return Ok(());
        }
        self.bury(run);
        for key in self.changed_keys(stale == Stale::All) {
            let sessions = self.by_key.get_mut(&key).into_iter().flatten();
            for session in sessions.filter(|session| !session.is_closed && (session.is_stale || stale == Stale::All)) {
                self.bytes -= session.bytes();
                session.upsert(&self.empty, self.width, next, run)?;
                self.bytes += session.bytes();
            }
        }
        Ok(())
    }

    /// Writes all the sessions of each key that has changed. What one has aggregated is written as its changes.
    pub(super) fn write(&mut self, part: &mut Writer) {
        let keys = self.changed_keys(part.is_whole());
        part.put(&(self.count, keys.len()));
        for key in keys {
            part.run(&key);
            let sessions = self.by_key.get_mut(&key);
            part.put(&sessions.as_ref().map_or(0, |sessions| sessions.len()));
            for session in sessions.into_iter().flatten() {
                self.bytes -= session.bytes();
                session.checkpoint(part);
                self.bytes += session.bytes();
            }
        }
        self.changed = Some(Default::default());
    }

    pub(super) fn read(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        for part in parts {
            self.count = part.take()?;
            for _ in 0..part.take::<usize>()? {
                let key: Key = part.run(self.keys)?.into();
                let mut before = self.by_key.remove(&key).unwrap_or_default();
                let sessions = (0..part.take::<usize>()?).map(|_| self.read_session(&mut before, part, run));
                let sessions: VecDeque<Session> = sessions.collect::<Result<_>>()?;
                if !sessions.is_empty() {
                    self.by_key.insert(key, sessions);
                }
            }
        }
        for (key, session) in self.by_key.iter().flat_map(|(key, all)| all.iter().map(move |session| (key, session))) {
            self.bytes += session.bytes() + key.len();
            if session.is_closed {
                self.closed.push_back((session.last, Arc::clone(key)));
            } else {
                self.queue.push(Reverse((session.last, session.id, Arc::clone(key))));
            }
        }
        self.closed.make_contiguous().sort_unstable();
        self.changed = Some(Default::default());
        Ok(())
    }

    fn read_session(
        &self,
        before: &mut VecDeque<Session>,
        part: &mut Reader<'_>,
        run: &mut Run<'_>,
    ) -> Result<Session> {
        let (id, first, last, is_closed, given, is_aggregated) = part.take()?;
        ensure(first <= last && (given == ABSENT || self.giving == Giving::AtCheckpoints))?;
        let mut session = Session { id, first, last, is_closed, given, ..Session::default() };
        part.extend(&mut session.loose, &mut 0, self.width)?;
        if is_aggregated {
            let known = before.iter_mut().find(|known| known.id == id).and_then(|known| known.aggregated.take());
            let content = session.aggregated.insert(known.unwrap_or_else(|| Box::new(self.empty.clone())));
            content.restore(part, run)?;
        }
        Ok(session)
    }

    /// In an order that is the same in every process.
    fn changed_keys(&self, all: bool) -> Vec<Key> {
        let mut keys: Vec<Key> = match &self.changed {
            Some(changed) if !all => changed.iter().cloned().collect(),
            _ => self.by_key.keys().cloned().collect(),
        };
        keys.sort_unstable();
        keys
    }
}
