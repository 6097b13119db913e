//! One persistent query: it runs from its last checkpoint, and after a failure does so again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pubsub_connect::Position;
use querier_engine::host;
use querier_store::{Change, Snapshot, Store};
use serde::{Deserialize, Serialize};

use super::definition::{Role, StoredQuery, parse, put};
use crate::backend::entry::Entry;
use crate::backend::link::{Begin, Current, Link, Manner};
use crate::backend::listing::QueryRow;
use crate::backend::log::Incident;
use crate::backend::running::Running;
use crate::backend::topic::Cursor;
use crate::backend::{Context, Shared, blocking};
use crate::posting::Address;
use crate::{Error, Mode, Querier, Query, Result};

const PROGRESS: &str = "progress";
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
/// A run that lasts this long also resets the back-off.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// A query whose records are older than this when it reads them is behind.
const LONGEST_LAG: Duration = Duration::from_secs(1);

pub(super) struct Persistent {
    pub(super) stored: Arc<StoredQuery>,
    /// As it was last committed; `None` if that cannot be read.
    pub(super) progress: Option<Progress>,
    pub(super) run: Option<Run>,
    /// Why it last failed.
    pub(super) error: Option<String>,
    restarts: u32,
    back_off: Duration,
    not_before: Instant,
}

/// How far a query had come at a checkpoint.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// For each source. A table has none until its rows have been read.
    pub(super) cursors: Vec<Option<Cursor>>,
    /// The topic of each source that has one.
    pub(super) topics: Vec<Option<Address>>,
    /// Whether it had caught up with the reads that it shares.
    pub(super) is_sharing: bool,
    /// How many checkpoints its state is made of.
    pub(super) checkpoints: usize,
    /// How many rows it has written.
    pub(super) rows: u64,
    /// The first report of records that it should have had.
    pub(super) loss: Option<String>,
    pub(super) is_complete: bool,
}

/// The query stops, as in a crash, when this is dropped.
pub(super) struct Run {
    context: Arc<Context>,
    pub(super) running: Arc<Running>,
    pub(super) links: Vec<Link>,
    began: Instant,
}

/// A query as its last checkpoint has it, which is not yet given records.
pub(super) struct Restored {
    query: Query,
    querier: Querier,
    sources: Vec<Arc<Entry>>,
    pub(super) progress: Progress,
}

impl Progress {
    pub(super) fn load(store: &Store, snapshot: &Snapshot, id: &str) -> Result<Self> {
        parse(store, &snapshot.document(PROGRESS, id)?.ok_or_else(|| store.damaged(format!("the progress of `{id}`")))?)
    }

    pub(super) fn save(progress: Option<&Self>, id: &str) -> Change {
        put(PROGRESS, id, progress)
    }

    pub(super) fn positions(&self) -> Vec<Position> {
        self.cursors.iter().flatten().flat_map(Cursor::positions).collect()
    }
}

impl Persistent {
    pub(super) fn new(stored: Arc<StoredQuery>, progress: Option<Progress>) -> Self {
        let (back_off, not_before) = (FIRST_BACK_OFF, Instant::now());
        Self { stored, progress, run: None, error: None, restarts: 0, back_off, not_before }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.progress.as_ref().is_some_and(|progress| progress.is_complete)
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        self.run.is_none() && !self.stored.is_paused && !self.is_complete() && self.not_before <= now
    }

    pub(super) async fn restore(&self, shared: &Arc<Shared>, store: &Arc<Store>) -> Result<Restored> {
        let (stored, shared, store) = (Arc::clone(&self.stored), Arc::clone(shared), Arc::clone(store));
        blocking(move || {
            let (id, now, snapshot) = (&stored.id, shared.context.now(), store.snapshot()?);
            let query = stored.plan(&shared.registry.declared().changing)?;
            let (progress, checkpoints) =
                (Progress::load(&store, &snapshot, id)?, snapshot.checkpoints(stored.number)?);
            let querier = match checkpoints.len() {
                count if count != progress.checkpoints => {
                    return Err(store.damaged(format!("the checkpoint of `{id}`")).into());
                }
                0 => Querier::new(id, &query, Mode::All, now),
                _ => host::restore(id, &query, &checkpoints, now)?,
            };
            Ok(Restored { sources: shared.registry.sources(&query)?, query, querier, progress })
        })
        .await
    }

    pub(super) async fn start(&mut self, shared: &Arc<Shared>, restored: Restored) -> Result<()> {
        let Restored { query, querier, sources, progress } = restored;
        let (context, running) = (Arc::clone(&shared.context), Running::new(querier, true));
        let mut run = Run { context, running, links: Vec::new(), began: Instant::now() };
        let manner = Manner { is_dedicated: self.stored.is_dedicated, until: None };
        for (source, (entry, cursor)) in sources.into_iter().zip(progress.cursors.clone()).enumerate() {
            let topic = entry.carrier()?.filter(|_| entry.is_durable()).map(|carrier| carrier.address);
            if let Some(Some(read)) = progress.topics.get(source).filter(|&read| *read != topic) {
                return Err(Error::Refused(format!(
                    "it has read the topic {read}, and `{}` no longer does",
                    entry.name
                )));
            }
            let begin = match cursor {
                Some(cursor) if progress.is_sharing => Begin::Near(cursor),
                Some(cursor) => Begin::Past(cursor),
                None if entry.table().is_some() => Begin::Rows,
                None => Begin::Now,
            };
            run.links.push(Link::open(shared, (&query, &run.running, source), entry, begin, manner).await?);
        }
        (self.run, self.progress) = (Some(run), Some(progress));
        Ok(())
    }

    /// Stops it, to go on from its last checkpoint as it is now defined.
    pub(super) fn redefine(&mut self, stored: Arc<StoredQuery>) {
        (self.stored, self.run, self.error) = (stored, None, None);
        self.retry_now();
    }

    pub(super) fn retry_now(&mut self) {
        (self.back_off, self.not_before) = (FIRST_BACK_OFF, Instant::now());
    }

    /// Ends it for good. Its table stays as it is, and is no longer expected to change.
    pub(super) fn retire(self, shared: &Shared) {
        let table = shared.registry.named(&self.stored.sink);
        table.into_iter().for_each(|table| table.standing.send_modify(|standing| standing.halt = None));
    }

    /// Drops all that it has done since its last checkpoint, and plans the next try.
    pub(super) fn fail(&mut self, reason: String, context: &Context) {
        if self.run.take().is_some_and(|run| run.began.elapsed() >= LONGEST_BACK_OFF) {
            self.back_off = FIRST_BACK_OFF;
        }
        let incident =
            Incident { kind: "failed query", query: Some(&self.stored.id), reason: &reason, ..Incident::default() };
        context.log.offer(&incident);
        metrics::counter!("querier_query_restarts_total").increment(1);
        self.not_before = Instant::now() + self.back_off;
        (self.error, self.restarts) = (Some(reason), self.restarts + 1);
        self.back_off = LONGEST_BACK_OFF.min(2 * self.back_off);
    }

    /// Tells those who read its table how that stands.
    pub(super) fn report(&self, shared: &Shared) {
        let StoredQuery { id, sink, role, .. } = &*self.stored;
        let Some(table) = shared.registry.named(sink) else { return };
        table.standing.send_modify(|standing| {
            standing.halt = self.halt();
            let Some(progress) = &self.progress else { return };
            standing.loss =
                progress.loss.as_ref().map(|loss| format!("{id}, which writes `{sink}`, found that {loss}"));
            if let (Role::KeepsTable, [Some(cursor)]) = (role, &progress.cursors[..]) {
                standing.cursor.clone_from(cursor);
            }
        });
    }

    pub(super) fn row(&self) -> QueryRow {
        let (stored, currents) = (&self.stored, self.run.iter().flat_map(Run::currents).collect::<Vec<_>>());
        let is_behind = |current: &Current| match current {
            Current::Loading => true,
            Current::Alone(tap) => !stored.is_dedicated || !tap.status.borrow().is_live,
            Current::Direct | Current::Shared(..) => false,
        };
        let state = match &self.run {
            _ if self.is_complete() => "complete",
            _ if stored.is_paused => "paused",
            None => "restarting",
            Some(_) if currents.iter().any(is_behind) => "catching up",
            Some(_) => "running",
        };
        let loss = self.progress.as_ref().and_then(|progress| progress.loss.clone());
        QueryRow {
            id: stored.id.clone(),
            kind: "persistent",
            state,
            sources: stored.sources.iter().map(|name| name.clone().unwrap_or("STREAM".into())).collect(),
            sink: Some(stored.sink.clone()),
            started: stored.created.clone(),
            memory: self.run.as_ref().map_or(0, |run| run.running.memory.load(Relaxed)),
            rows: self.progress.as_ref().map(|progress| progress.rows),
            lag_ms: currents.iter().filter_map(Current::tap).map(|tap| tap.status.borrow().lag.as_millis()).max(),
            restarts: self.restarts,
            partial: loss.is_some(),
            error: self.error.clone().or(loss),
            sql: stored.select.clone(),
        }
    }

    fn halt(&self) -> Option<String> {
        let (id, sink) = (&self.stored.id, &self.stored.sink);
        let why = match &self.error {
            _ if self.run.is_some() || self.is_complete() => return None,
            _ if self.stored.is_paused => "is paused".to_owned(),
            error => format!("has failed: {}", error.as_ref()?),
        };
        Some(format!("`{sink}` is not up to date, since its query {id} {why}"))
    }
}

impl Run {
    pub(super) fn currents(&self) -> Vec<Current> {
        self.links.iter().map(Link::current).collect()
    }

    /// Whether records wait for it, in a source or in the queries that write one.
    pub(super) fn is_behind(&self) -> bool {
        self.links.iter().any(|link| {
            let (current, stream) = (link.current(), &link.entry().stream.intake);
            let status = current.tap().map(|tap| tap.status.borrow().clone());
            let has_backlog = status.is_some_and(|status| !status.is_live || status.lag > LONGEST_LAG);
            // An input that is read in a trial has a backlog until it ends, unless it is a pipe.
            let is_unread = matches!(current, Current::Direct) && stream.has_backlog();
            has_backlog || is_unread || matches!(current, Current::Loading) || stream.upstream.is_behind()
        })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.running.abandon(&self.context);
    }
}
