//! The records of a segment, on their way to one query.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use pubsub_connect::Position;
use querier_engine::Plan;
use querier_history::{Envelopes, Group};
use querier_record::{Arena, Block, Path, Value, Words};
use querier_sql::Pseudo;

use crate::backend::BadRecord;
use crate::backend::feed::Load;
use crate::backend::topic::offset_value;
use crate::{Query, Result};

/// What one source of a query reads of each record.
pub(super) struct Needs {
    pub(super) query: Query,
    source: usize,
    /// `None` for whole records.
    fields: Option<Vec<Path>>,
    reads_pseudo: bool,
    stream: String,
}

/// A whole row group, which the thread that takes it decodes.
pub(super) struct Whole {
    group: Group,
    needs: Arc<Needs>,
    envelopes: Option<Envelopes>,
}

/// A row group that is given in pieces.
pub(super) struct Decoded {
    records: Words,
    pub(super) envelopes: Envelopes,
    needs: Arc<Needs>,
}

/// Some rows of one.
pub(super) struct Piece(pub(super) Arc<Decoded>, pub(super) Range<usize>);

impl Needs {
    /// A persistent query reads whole records, since it logs those on which it fails.
    pub(super) fn new(query: Query, source: usize, is_persistent: bool, stream: &str) -> Arc<Self> {
        let plan = Plan::of(&query);
        let (fields, reads_pseudo) = (plan.fields(source).filter(|_| !is_persistent), plan.reads_pseudo(source));
        Arc::new(Self { query, source, fields, reads_pseudo, stream: stream.to_owned() })
    }

    fn explain(&self, input: &str, bad: &mut BadRecord<'_>) {
        bad.place = format!("the history of {input}");
        if self.fields.is_some() {
            bad.bytes = &[];
        }
    }
}

impl Whole {
    pub(super) fn new(group: Group, needs: &Arc<Needs>) -> Self {
        Self { group, needs: Arc::clone(needs), envelopes: None }
    }
}

impl Load for Whole {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        let Self { group, needs, envelopes } = self;
        if !Plan::of(&needs.query).may_want(needs.source, |path| group.bounds(path)) {
            metrics::counter!("querier_history_skipped_groups_total", "stream" => needs.stream.clone()).increment(1);
            return Ok(());
        }
        *envelopes = needs.reads_pseudo.then(|| group.envelopes()).transpose().map_err(io::Error::other)?;
        group.fill(needs.fields.as_deref(), block).inspect_err(|_| block.clear()).map_err(io::Error::other)
    }

    fn pseudo<'a>(&'a self, column: Pseudo, line: usize, arena: &'a Arena) -> Value<'a> {
        self.envelopes.as_ref().map_or(Value::Null, |envelopes| pseudo(envelopes, column, line, arena))
    }

    fn explain<'a>(&'a self, input: &str, _: usize, bad: &mut BadRecord<'a>) {
        self.needs.explain(input, bad);
    }
}

impl Decoded {
    pub(super) fn new(group: &Group, needs: Arc<Needs>) -> Result<Arc<Self>> {
        let mut records = Words::default();
        group.records(needs.fields.as_deref(), |record| records.push(record))?;
        Ok(Arc::new(Self { records, envelopes: group.envelopes()?, needs }))
    }
}

impl Load for Piece {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        self.1.clone().for_each(|row| block.push_record(self.0.records.get(row).as_bytes()));
        Ok(())
    }

    fn pseudo<'a>(&'a self, column: Pseudo, line: usize, arena: &'a Arena) -> Value<'a> {
        pseudo(&self.0.envelopes, column, self.1.start + line, arena)
    }

    fn explain<'a>(&'a self, input: &str, _: usize, bad: &mut BadRecord<'a>) {
        self.0.needs.explain(input, bad);
    }
}

fn pseudo<'a>(envelopes: &'a Envelopes, column: Pseudo, row: usize, arena: &'a Arena) -> Value<'a> {
    match column {
        Pseudo::Time => Value::Time(envelopes.time(row)),
        Pseudo::Key => envelopes.key(row).map_or(Value::Null, Value::Text),
        Pseudo::Partition => Value::Int(envelopes.partition(row).into()),
        Pseudo::Offset => offset_value(Position::from_parts(0, envelopes.offset(row)), arena),
        Pseudo::Headers => Value::Map(envelopes.headers(row)),
        Pseudo::File | Pseudo::WindowStart | Pseudo::WindowEnd => Value::Null,
    }
}
