//! What keeps a query from being spread over workers.

use querier_sql::{Pseudo, Unit};

use super::Plan;
use crate::expr::Kind;

impl Plan {
    /// The clause for which it has no partial result, if there is one.
    pub fn unmergeable(&self) -> Option<&'static str> {
        match self.operators.first() {
            _ if self.is_plain() => None,
            _ if self.sources.len() > 1 => Some("JOIN"),
            Some(first) if first.has_panes() => None,
            _ => Some("WINDOW SESSION"),
        }
    }

    /// Whether it has windows by count, which depend on one order of all the records.
    pub fn counts_records(&self) -> bool {
        self.windowing.is_some_and(|clause| clause.unit == Unit::Records)
    }

    /// Whether it has windows by the wall clock, and not by the time of its records.
    pub fn counts_wall_time(&self) -> bool {
        self.windowing.is_some_and(|clause| clause.unit == Unit::Milliseconds)
    }

    /// Whether it reads this of its records' messages.
    pub fn reads(&self, column: Pseudo) -> bool {
        let mut reads = false;
        for expr in self.sources.iter().flat_map(|source| source.head.expressions()) {
            expr.visit(&mut |part| reads |= matches!(part.kind, Kind::Pseudo(read) if read == column));
        }
        reads
    }
}
