//! The statements that the backend answers from what it knows: `SHOW`, `DESCRIBE` and `EXPLAIN` of a query's id.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use querier_engine::{Command, Listing, Plan, Statement};
use serde::Serialize;

use super::catalog::Outcome;
use super::entry::{Entry, Origin};
use super::{Shared, blocking};
use crate::{Clip, Error, Result, wire};

/// A stream or a table.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub(crate) struct StreamRow {
    pub(super) name: String,
    /// Whether its records are synced before they are acknowledged.
    pub(super) durable: bool,
    pub(super) topic: Option<String>,
    pub(super) records: u64,
    pub(super) bad_records: u64,
    /// Records a second.
    pub(super) rate: u64,
    pub(super) lag_ms: u128,
    /// How many queries read it.
    pub(super) queries: usize,
    pub(super) columns: Vec<String>,
    pub(super) timestamp: Option<String>,
    /// Present if it has a RETENTION.
    #[cfg(feature = "history")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) history: Option<super::history::HistoryRow>,
    #[serde(flatten)]
    #[cfg_attr(feature = "server", schema(ignore, value_type = Object))]
    pub(super) table: Option<TableRow>,
}

#[derive(Serialize)]
pub(super) struct TableRow {
    key: Vec<Option<String>>,
    windowed: bool,
    rows: i64,
}

/// A transient or a persistent query.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub(crate) struct QueryRow {
    pub(super) id: String,
    pub(super) kind: &'static str,
    pub(super) state: &'static str,
    pub(super) sources: Vec<String>,
    pub(super) sink: Option<String>,
    pub(super) started: String,
    /// The bytes of its state.
    pub(super) memory: usize,
    pub(super) rows: Option<u64>,
    pub(super) lag_ms: Option<u128>,
    pub(super) restarts: u32,
    pub(super) partial: bool,
    pub(super) error: Option<String>,
    pub(super) sql: String,
}

/// The answer, unless the statement has to run as a query.
pub(super) async fn answer(shared: &Arc<Shared>, statement: &Statement) -> Result<Option<Clip>> {
    let plan = statement.plan();
    match plan.command() {
        Some(Command::Show(Listing::Queries)) => rows(&queries(shared).await).map(Some),
        Some(Command::Show(listing)) => rows(&streams(shared, *listing == Listing::Tables).await?).map(Some),
        Some(Command::ExplainQuery(id)) => explain(shared, &id.text).await.map(Some),
        _ if plan.described().is_some() => describe(shared, statement).await,
        _ => Ok(None),
    }
}

/// What a script's commands did.
pub(super) fn outcomes(outcomes: &[Outcome]) -> Result<Clip> {
    let row = |outcome: &Outcome| serde_json::json!({"result": outcome.result, "query": outcome.query});
    let mut clip = rows(&outcomes.iter().map(row).collect::<Vec<_>>())?;
    clip.meta.notices = outcomes.iter().flat_map(|outcome| outcome.notices.clone()).collect();
    if outcomes.is_empty() {
        clip.meta.notices.push("SET holds for the statements after it in the same script, and there are none".into());
    }
    Ok(clip)
}

pub(super) fn timestamp(time: SystemTime) -> String {
    let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO).as_millis() as i64;
    querier_record::time::timestamp(millis * 1000).to_string()
}

pub(super) fn rows(rows: &[impl Serialize]) -> Result<Clip> {
    let mut clip = Clip::default();
    clip.records = rows.iter().map(wire::line).collect::<Result<Vec<_>>>()?.concat().into();
    Ok(clip)
}

async fn streams(shared: &Arc<Shared>, are_tables: bool) -> Result<Vec<StreamRow>> {
    let transients: Vec<_> = shared.transients.lock().values().cloned().collect();
    let definitions = shared.catalog.get().map(|catalog| catalog.definitions()).unwrap_or_default();
    let mut rows = Vec::new();
    for entry in shared.registry.all().iter().filter(|entry| entry.origin != Origin::Log) {
        let (definition, counters) = (entry.definition().unwrap_or_default(), &entry.stream.intake.counters);
        if definition.key.is_some() != are_tables {
            continue;
        }
        let table = match (&definition.key, shared.catalog.get()) {
            (Some(key), Some(catalog)) => {
                let (store, number) = (Arc::clone(&catalog.store), definition.number);
                let rows = blocking(move || Ok(store.snapshot()?.count_rows(number)?)).await?;
                Some(TableRow { key: key.columns.clone(), windowed: key.is_windowed, rows })
            }
            _ => None,
        };
        let reads_it = |sources: &[Arc<Entry>]| sources.iter().any(|source| Arc::ptr_eq(source, entry));
        let carrier = entry.carrier().ok().flatten().filter(|_| entry.is_durable());
        rows.push(StreamRow {
            name: entry.name.clone(),
            durable: entry.is_durable(),
            topic: carrier.map(|carrier| carrier.address.to_string()),
            records: counters.records.load(Relaxed),
            bad_records: counters.bad_records.load(Relaxed),
            rate: counters.rate.load(Relaxed),
            lag_ms: entry.tap().map_or(0, |tap| tap.status.borrow().lag.as_millis()),
            queries: transients.iter().filter(|about| reads_it(&about.sources)).count()
                + definitions.readers_of(&entry.name).count(),
            columns: definition.columns.iter().map(|(name, declared)| format!("{name} {declared}")).collect(),
            timestamp: definition.timestamp.clone(),
            #[cfg(feature = "history")]
            history: shared.context.histories.row(&entry.name),
            table,
        });
    }
    Ok(rows)
}

async fn queries(shared: &Arc<Shared>) -> Vec<QueryRow> {
    let mut transients: Vec<_> = shared.transients.lock().values().cloned().collect();
    transients.sort_by_key(|about| about.started);
    let persistent = match shared.catalog.get() {
        Some(catalog) => catalog.list().await,
        None => Vec::new(),
    };
    let transient = transients.iter().map(|about| QueryRow {
        id: about.running.id.clone(),
        kind: "transient",
        state: if about.running.is_running() { "running" } else { "ending" },
        sources: about.sources.iter().map(|entry| entry.name.clone()).collect(),
        started: timestamp(about.started),
        memory: about.running.memory.load(Relaxed),
        rows: Some(about.rows.load(Relaxed)),
        sql: about.query.text().to_owned(),
        ..QueryRow::default()
    });
    persistent.into_iter().chain(transient).collect()
}

async fn explain(shared: &Arc<Shared>, id: &str) -> Result<Clip> {
    let transient = shared.transients.lock().get(id).map(|about| about.query.clone());
    let stored = shared.catalog.get().and_then(|catalog| catalog.definitions().queries.get(id).cloned());
    let persistent = stored.map(|stored| stored.plan(&shared.registry.declared().changing)).transpose()?;
    let mut clip = Clip::default();
    clip.records = Plan::of(&transient.or(persistent).ok_or_else(|| no_query(id))?).explain().into();
    Ok(clip)
}

pub(super) fn no_query(id: &str) -> Error {
    Error::NotFound(format!("there is no query with the id `{id}`; SHOW QUERIES lists them"))
}

/// A table is described from its rows, and a trial's input from its records. Any other stream has a sample.
async fn describe(shared: &Arc<Shared>, statement: &Statement) -> Result<Option<Clip>> {
    if shared.context.options.is_trial {
        return Ok(None);
    }
    let not_found = |mistake: crate::SqlError| {
        Error::NotFound([mistake.message()].into_iter().chain(mistake.help()).collect::<Vec<_>>().join("; "))
    };
    let Some(entry) = shared.registry.sources(&statement.query).map_err(not_found)?.pop() else { return Ok(None) };
    if entry.table().is_some() {
        return Ok(None);
    }
    entry.listen().await?;
    entry.settle().await;
    let (intake, now) = (Arc::clone(&entry.stream.intake), shared.context.now());
    let of_sample = move || {
        let mut sample = intake.sample.lock();
        let sample = sample.as_mut()?;
        #[cfg(feature = "history")]
        sample.fill_if_empty(|bytes| intake.context.histories.newest(&intake.name, bytes), now);
        Some(sample.describe(now))
    };
    let mut clip = blocking(move || Ok(of_sample())).await?.unwrap_or_default();
    if clip.records.is_empty() {
        clip.meta.notices.push(format!("no record of `{}` has been read since the backend started", entry.name));
    }
    Ok(Some(clip))
}
