//! The expressions that only a backend uses: those of `VALUES` and of `PARTITION BY`.

use super::Checker;
use super::bind::Place;
use super::level::Level;
use crate::syntax::{self, Node};
use crate::{Error, Expr, Literal, Op, Result};

impl Checker<'_> {
    pub(super) fn rows(mut self, rows: &[Vec<Node>]) -> Result<Vec<Vec<Expr>>> {
        let nothing = syntax::Select::default();
        let mut level = Level::new(&mut self, &nothing, None);
        rows.iter().map(|row| row.iter().map(|node| level.constant(node)).collect()).collect()
    }
}

impl Level<'_, '_> {
    fn constant(&mut self, node: &Node) -> Result<Expr> {
        let value = self.record_value(node, Place::Values)?;
        match value.find(Op::reads_record) {
            None => Ok(value),
            Some(field) => Err(Error::new("VALUES takes constants, and has no record to read", field.span)
                .or_help(self.quotes_help(field.span))
                .or_help(Some("text takes single quotes; INSERT INTO … SELECT reads a stream"))),
        }
    }

    pub(super) fn partition_by(&mut self, is_grouped: bool) -> Result<Vec<Expr>> {
        let keys = &self.syntax.partition_by;
        let key = |node: &Node| {
            if is_grouped {
                return Err(Error::new("a query that groups cannot have PARTITION BY", node.span)
                    .help("leave it out: the rows have the key of their group"));
            }
            if node.as_literal().is_some_and(|literal| *literal != Literal::Null) {
                return Err(Error::new("this key is the same in every row", node.span).help("name a field or a column"));
            }
            self.record_value(node, Place::PartitionBy)
        };
        keys.iter().map(key).collect()
    }
}
