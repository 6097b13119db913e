//! Several clips as one, for a reader that takes a single answer.

use crate::Clip;

#[derive(Default)]
pub(crate) struct Gathered {
    /// All but the rows.
    clip: Clip,
    rows: Vec<u8>,
}

impl Gathered {
    /// The latest clip gives the id, the sequence, the signal and the window.
    pub(crate) fn add(&mut self, mut clip: Clip) {
        self.rows.extend_from_slice(&clip.records);
        let (earlier, meta) = (std::mem::take(&mut self.clip.meta), &mut clip.meta);
        meta.estimated |= earlier.estimated;
        meta.partial |= earlier.partial;
        meta.notices.splice(..0, earlier.notices);
        if meta.bounds.is_empty() {
            meta.bounds = earlier.bounds;
        }
        self.clip = clip;
    }

    /// The bytes of the rows so far.
    pub(crate) fn size(&self) -> usize {
        self.rows.len()
    }

    /// Gives what there is, and starts afresh.
    pub(crate) fn take(&mut self) -> Clip {
        let Self { mut clip, rows } = std::mem::take(self);
        clip.records = rows.into();
        clip
    }
}
