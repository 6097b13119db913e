//! `INSERT`, in the sandbox.

use std::sync::Arc;

use querier_engine::{Name, Plan, StreamName};
use querier_store::Output;

use super::definition::Definition;
use super::sandbox::Sandbox;
use crate::backend::topic::BATCH_ROWS;
use crate::posting::{self, Framing};
use crate::{Result, SqlError};

impl Sandbox<'_> {
    pub(super) fn insert(&mut self, plan: &Plan, target: &Name, columns: Option<&[Name]>) -> Result<String> {
        let sink = self.writable(plan, target)?;
        let mistake = |message: String, help: &str| plan.mistake(target.span, message, help);
        let names: Vec<&str> = match columns {
            Some(columns) => columns.iter().map(|column| &*column.text).collect(),
            None => sink.columns.iter().map(|(name, _)| &**name).collect(),
        };
        let mut lines = Vec::new();
        for values in plan.values() {
            if values.len() != names.len() {
                let message =
                    format!("`{}` declares {} columns, and a row has {} values", sink.name, names.len(), values.len());
                return Err(mistake(message, "name the columns, as in INSERT INTO name (a, b) VALUES (1, 2)").into());
            }
            let member = |(&name, value)| format!("{}:{value}", serde_json::Value::from(name));
            let row = format!("{{{}}}", names.iter().zip(values).map(member).collect::<Vec<_>>().join(","));
            let key = match sink.route.as_ref().map(|route| &route.framing) {
                Some(Framing::Keyed(columns)) => posting::key(columns, row.as_bytes()),
                _ => Ok(String::new()),
            };
            lines.push(format!("{}\t{row}\n", key.map_err(|error| mistake(error.to_string(), ""))?));
        }
        for batch in lines.chunks(BATCH_ROWS) {
            let (writer, first_row) = (self.definitions.writer(0), self.definitions.counters.inserted);
            self.definitions.counters.inserted += batch.len() as u64;
            self.effects.inserts.push((sink.number, Output { writer, first_row, lines: batch.concat().into() }));
        }
        Ok(format!("inserted {} row{} into {}", lines.len(), if lines.len() == 1 { "" } else { "s" }, sink.name))
    }

    /// The target of an `INSERT`.
    pub(super) fn writable(&self, plan: &Plan, target: &Name) -> Result<Arc<Definition>, SqlError> {
        let (sink, name) = (self.defined(plan, target)?, &target.text);
        let (message, help) = match &sink.route {
            None if self.foreign(&StreamName::Named(name.clone())).is_some() => {
                (format!("`{name}` has an input of its own"), "insert into another stream".into())
            }
            None => (format!("`{name}` lives in memory"), format!("write CREATE STREAM {name} first")),
            Some(_) if sink.key.is_some() && sink.is_derived => {
                (format!("only its query writes the table `{name}`"), "insert into that query's source".into())
            }
            Some(_) => return Ok(sink),
        };
        Err(plan.mistake(target.span, message, help))
    }
}
