//! Tests of the parser through its public interface.

mod cases;
mod catalog;
mod limits;
mod mutations;
mod outline;
mod text;

use querier_sql::{Error, Limits, Statement};

fn parse(text: &str) -> Result<Statement, Error> {
    querier_sql::parse(text, &catalog::Functions, Limits::default())
}
