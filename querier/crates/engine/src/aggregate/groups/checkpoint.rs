//! Which groups have changed since the last checkpoint, and their section of one.

use super::Groups;
use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;

/// The changes to the groups that are in a checkpoint. Later groups are new, and need no mark, so a query that has had
/// no checkpoint pays nothing.
#[derive(Clone, Default)]
pub(super) struct Journal {
    /// One flag for each saved group.
    is_changed: Vec<bool>,
    changed: Vec<u32>,
    saved_keys: usize,
}

impl Journal {
    #[inline]
    pub(super) fn mark(&mut self, groups: &[u32]) {
        if self.is_changed.is_empty() {
            return;
        }
        for &group in groups {
            if let Some(flag @ false) = self.is_changed.get_mut(group as usize) {
                *flag = true;
                self.changed.push(group);
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.is_changed.len() + size_of_val(&self.changed[..])
    }
}

impl Groups {
    /// The groups that are new since the last checkpoint, or have had rows since, in order.
    pub(crate) fn changed(&self) -> Vec<u32> {
        let mut groups = self.journal.changed.clone();
        groups.sort_unstable();
        groups.extend(self.journal.is_changed.len() as u32..self.len() as u32);
        groups
    }

    /// Writes the new keys, and the states of the groups that have changed. Gives those groups.
    pub(crate) fn checkpoint(&mut self, part: &mut Writer) -> Vec<u32> {
        if part.is_whole() {
            self.journal = Journal::default();
        }
        let (known, groups) = (self.journal.is_changed.len(), self.changed());
        part.put(&known);
        part.put(&groups[..self.journal.changed.len()]);
        part.tail(self.keys.keys(), &mut self.journal.saved_keys);
        part.put(&Vec::from_iter(self.shown.range(known as u32..)));
        self.states.iter_mut().for_each(|states| states.checkpoint(&groups, known == 0, part));
        self.all_saved();
        groups
    }

    /// Takes in what [`Groups::checkpoint`] wrote, and gives the same groups.
    pub(crate) fn restore(&mut self, part: &mut Reader<'_>) -> Result<Vec<u32>> {
        let (known, mut groups): (usize, Vec<u32>) = part.take()?;
        if known == 0 {
            *self = self.empty();
        }
        ensure(known == self.journal.is_changed.len() && groups.iter().all(|&group| (group as usize) < known))?;
        for key in part.tail(self.keys.len(), self.width)?.runs {
            ensure(self.keys.len() == self.keys.number(key) as usize)?;
        }
        for _ in 0..part.take::<usize>()? {
            self.show(part.take()?, part.run(self.width)?.to_vec());
        }
        self.grow();
        groups.extend(known as u32..self.len() as u32);
        self.states.iter_mut().try_for_each(|states| states.restore(&groups, part))?;
        self.all_saved();
        Ok(groups)
    }

    fn all_saved(&mut self) {
        let (groups, Journal { is_changed, changed, saved_keys }) = (self.len(), &mut self.journal);
        changed.drain(..).for_each(|group| is_changed[group as usize] = false);
        is_changed.resize(groups, false);
        *saved_keys = self.keys.len();
    }
}
