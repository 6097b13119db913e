//! One session: its bounds and its rows.

use crate::Micros;
use crate::checkpoint::Writer;
use crate::error::Result;
use crate::operator::upserts::Given;
use crate::operator::{Chain, Content, Run};
use crate::rows::{Rows, Runs};

/// What a session costs beside its rows: itself, its key's entry and its place in the queue.
pub(super) const OVERHEAD: usize = 3 * size_of::<Session>();

#[derive(Clone, Default)]
pub(super) struct Session {
    pub(super) id: u64,
    pub(super) first: Micros,
    pub(super) last: Micros,
    pub(super) aggregated: Option<Box<Content>>,
    pub(super) loose: Runs,
    pub(super) is_closed: bool,
    /// What a persistent table holds under its bounds, and whether it has had rows since.
    pub(super) given: Given,
    pub(super) is_stale: bool,
}

impl Session {
    pub(super) fn bytes(&self) -> usize {
        OVERHEAD + self.loose.bytes() + self.aggregated.as_ref().map_or(0, |content| content.bytes())
    }

    pub(super) fn aggregate(
        &mut self,
        empty: &Content,
        width: usize,
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<&mut Content> {
        let loose = std::mem::take(&mut self.loose);
        let content = self.aggregated.get_or_insert_with(|| Box::new(empty.clone()));
        content.push(&Rows::decode(loose.iter(), width), (self.first, self.last), next, run)?;
        Ok(content)
    }

    /// Brings its row in the table up to date.
    pub(super) fn upsert(
        &mut self,
        empty: &Content,
        width: usize,
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        let (bounds, mut given) = ((self.first, self.last), [self.given]);
        // A short session keeps its rows, which are smaller than their aggregates.
        let mut short = self.aggregated.is_none().then(|| empty.clone());
        let content = match &mut short {
            Some(short) => short.push(&Rows::decode(self.loose.iter(), width), bounds, next, run).map(|()| short)?,
            None => self.aggregate(empty, width, next, run)?,
        };
        if let Content::Groups(group) = content {
            run.in_window(bounds, |run| group.upsert(&[0], &mut given, next, run))?;
        }
        ([self.given], self.is_stale) = (given, false);
        Ok(())
    }

    pub(super) fn checkpoint(&mut self, part: &mut Writer) {
        part.put(&(self.id, self.first, self.last, self.is_closed, self.given, self.aggregated.is_some()));
        part.tail(&self.loose, &mut 0);
        self.aggregated.iter_mut().for_each(|content| content.checkpoint(part));
    }
}
