//! Rows kept as they are: the partial result of a step that depends on their order.

use super::{Chain, Distinct, Operator, Run};
use crate::error::Result;
use crate::partial::State;
use crate::rows::{Rows, Runs};

#[derive(Clone)]
pub(crate) struct Collect {
    rows: Runs,
    most: usize,
    distinct: Option<Distinct>,
}

impl Collect {
    pub(crate) fn new(most: Option<u64>) -> Self {
        let most = most.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX);
        Self { rows: Runs::default(), most, distinct: None }
    }

    /// Keeps only the rows that this would hand on.
    pub(super) fn distinct(distinct: Distinct) -> Self {
        Self { distinct: Some(distinct), ..Self::new(None) }
    }
}

impl Operator for Collect {
    fn push(&mut self, rows: &Rows<'_>, _: Chain<'_>, _: &mut Run<'_>) -> Result<()> {
        let sifted = self.distinct.as_mut().map(|distinct| rows.take(&distinct.sift(rows)));
        let rows = sifted.as_ref().unwrap_or(rows);
        for row in 0..rows.len.min(self.most - self.rows.len()) {
            self.rows.push_with(|bytes| rows.encode(row, bytes));
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.rows.bytes() + self.distinct.as_ref().map_or(0, Distinct::bytes)
    }

    fn is_full(&self, _: &[Box<dyn Operator>]) -> bool {
        self.rows.len() == self.most
    }

    fn save(&self, _: &[Box<dyn Operator>]) -> Result<State> {
        Ok(State::Rows(self.rows.clone()))
    }
}
