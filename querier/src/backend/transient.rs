//! A query that runs for as long as its client listens.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use parking_lot::Mutex;
use querier_engine::{Bound, Plan, Statement, StreamName, host};

use super::Shared;
use super::entry::Entry;
use super::link::{Begin, Link, Manner};
use super::running::Running;
use super::topic::{Cursor, Until};
use crate::{Error, Mode, Querier, Query, Result, SqlError};

/// Those that are running, by their ids.
pub(super) type Transients = Mutex<HashMap<String, Arc<About>>>;

pub(super) struct About {
    pub(super) running: Arc<Running>,
    pub(super) query: Query,
    pub(super) sources: Vec<Arc<Entry>>,
    pub(super) started: SystemTime,
    /// How many rows it has given.
    pub(super) rows: AtomicU64,
}

/// A query that is listed, and linked to its sources, until this is dropped.
pub(super) struct Transient {
    shared: Arc<Shared>,
    pub(super) about: Arc<About>,
    links: Vec<Link>,
}

/// What a source is.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) is_table: bool,
    /// Whether a topic keeps its records.
    pub(super) is_durable: bool,
}

impl Transient {
    /// Starts a query. A mistake is placed in its statement.
    pub(super) async fn start(shared: &Arc<Shared>, id: &str, statement: &Statement) -> Result<Self> {
        let (query, sources) = plan(shared, statement)?;
        let (plan, started) = (Plan::of(&query), shared.context.now());
        let (since, until) = start_of(plan, statement.sets.starts_earliest, started);
        let mut querier = Querier::new(id, &query, Mode::All, started);
        if since.is_some() && plan.counts_wall_time() {
            let notice = "WINDOWING goes by the wall clock, so the past falls in its first windows; \
                WINDOW TUMBLING (SIZE …) goes by the time of the records";
            host::notice(&mut querier, notice);
        }
        let running = Running::new(querier, false);
        let about = Arc::new(About { running, query: query.clone(), sources, started, rows: 0.into() });
        let mut this = Self { shared: Arc::clone(shared), about: Arc::clone(&about), links: Vec::new() };
        this.enlist()?;

        let reads_only_rows = reads_only_rows(&query, about.sources.iter().map(|entry| entry.table().is_some()));
        for (source, entry) in about.sources.iter().enumerate() {
            let (begin, until) = match entry.table() {
                Some(table) if reads_only_rows => (Begin::OnlyRows(table.lookups(plan)), None),
                Some(_) => (Begin::Rows, None),
                None => (since.clone().filter(|_| entry.is_durable()).map_or(Begin::Now, Begin::Past), until),
            };
            let (reader, manner) = ((&query, &about.running, source), Manner { until, is_dedicated: false });
            this.links.push(Link::open(shared, reader, Arc::clone(entry), begin, manner).await?);
        }
        Ok(this)
    }

    fn enlist(&self) -> Result<()> {
        let persistent = self.shared.persistent_queries();
        let (mut all, most) = (self.shared.transients.lock(), self.shared.context.options.max_queries);
        if all.len() + persistent >= most {
            return Err(too_many(most));
        }
        all.insert(self.about.running.id.clone(), Arc::clone(&self.about));
        Ok(())
    }
}

impl Drop for Transient {
    fn drop(&mut self) {
        self.about.running.abandon(&self.shared.context);
        let (mut all, id) = (self.shared.transients.lock(), &self.about.running.id);
        // A later run of the same query may have taken its place.
        if all.get(id).is_some_and(|listed| Arc::ptr_eq(listed, &self.about)) {
            all.remove(id);
        }
    }
}

pub(super) fn too_many(most: usize) -> Error {
    Error::Refused(format!("the backend runs its limit of {most} queries; end one, or raise the limit"))
}

/// The query as it must be planned for what its sources are, and those.
fn plan(shared: &Shared, statement: &Statement) -> Result<(Query, Vec<Arc<Entry>>), SqlError> {
    let sources = shared.registry.sources(&statement.query)?;
    let default = statement.plan().streams().zip(&sources).find(|(name, _)| **name == StreamName::Default);
    let declared = default.and_then(|(_, entry)| shared.registry.declared_for_default(entry));
    let are_tables = || sources.iter().map(|entry| entry.table().is_some());
    let query = if let Some(declared) = declared {
        statement.plan_again(&declared.changing)?
    } else if are_tables().any(|is_table| is_table) && !reads_only_rows(&statement.query, are_tables()) {
        statement.plan_again(&shared.registry.declared().changing)?
    } else {
        statement.query.clone()
    };
    let known = |entry: &Arc<Entry>| Known { is_table: entry.table().is_some(), is_durable: entry.is_durable() };
    check(&query, &sources.iter().map(known).collect::<Vec<_>>())?;
    Ok((query, sources))
}

/// Whether a query is answered from the rows that its sources hold now, given which of them are tables.
pub(super) fn reads_only_rows(query: &Query, mut are_tables: impl Iterator<Item = bool>) -> bool {
    !Plan::of(query).emits_changes() && are_tables.all(|is_table| is_table)
}

/// Whether a query can run on these sources.
pub(super) fn check(query: &Query, sources: &[Known]) -> Result<(), SqlError> {
    let plan = Plan::of(query);
    plan.check()?;
    if plan.check_live().is_ok() {
        return Ok(());
    }
    if let Some(source) = sources.iter().position(|source| !source.is_durable) {
        let help = "only a stream from CREATE STREAM, or from a topic, has a past; in files choose times with WHERE";
        return Err(plan.mistake_at(source, "this stream does not keep its records".into(), help.into()));
    }
    if sources.iter().all(|source| source.is_table) {
        let help = "leave out SINCE and UNTIL, or ask the stream that it is made from";
        return Err(plan.mistake_at(0, "a table has only its current rows".into(), help.into()));
    }
    Ok(())
}

/// Where a query starts in its streams' topics, if not now, and where it ends.
pub(super) fn start_of(plan: &Plan, starts_earliest: bool, now: SystemTime) -> (Option<Cursor>, Option<Until>) {
    let unstated = if starts_earliest { Bound::Earliest } else { Bound::Now };
    let (since, until) = plan.past(now).unwrap_or((unstated, None));
    let since = match since {
        Bound::Earliest => Some(Cursor::default()),
        Bound::Now => None,
        Bound::At(time) => Some(Cursor::since(time)),
    };
    let until = until.map(|until| match until {
        Bound::Earliest => Until::Time(SystemTime::UNIX_EPOCH),
        Bound::Now => Until::End,
        Bound::At(time) => Until::Time(time),
    });
    (since, until)
}
