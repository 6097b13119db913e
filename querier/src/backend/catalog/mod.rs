//! All that a backend keeps: streams, tables and persistent queries.
//!
//! A script is tried in the `sandbox`, which gives new `definition`s to `apply`. Each `persistent` query runs from its
//! last `checkpoint`, which also puts its output in the outbox of a `sink`, and into the `rows` of a table.
//! Statements, checkpoints and restarts take turns.

mod apply;
mod checkpoint;
mod control;
mod create;
mod definition;
mod holds;
mod insert;
mod persistent;
mod properties;
mod retention;
mod rows;
mod sandbox;
mod select;
mod sink;
#[cfg(feature = "cli")]
mod trial;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::future::join_all;
use querier_store::Store;
use tokio::sync::Mutex;

pub(super) use self::definition::{Definition, Definitions};
use self::persistent::{Persistent, Progress, Run};
#[cfg(feature = "history")]
pub(super) use self::retention::Retention;
pub(super) use self::rows::{give_rows, give_rows_to_follow};
pub(super) use self::sandbox::Outcome;
use self::sink::Sink;
use super::entry::SETTLING;
use super::listing::QueryRow;
use super::{Shared, blocking};
use crate::Result;

/// Between two checkpoints there is this many times as long as the first took, within the bounds.
const REST_PER_WORK: u32 = 12;
const SHORTEST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(2);

/// The queries of a sink stop while this many bytes wait for its broker.
const FULLEST_OUTBOX: i64 = 1 << 30;

pub(super) struct Catalog {
    pub(super) store: Arc<Store>,
    /// They are replaced only while the state is held.
    definitions: parking_lot::Mutex<Arc<Definitions>>,
    state: Mutex<State>,
    /// Held while a broker is told what to keep.
    holding: Mutex<()>,
}

#[derive(Default)]
struct State {
    queries: BTreeMap<String, Persistent>,
    /// By the numbers of their streams and tables.
    sinks: HashMap<u64, Sink>,
    /// In a trial, the queries' notices that are yet to be shown.
    remarks: Vec<String>,
}

impl Catalog {
    /// Opens the backend's store, and makes its streams and tables known.
    pub(super) async fn open(shared: &Arc<Shared>) -> Result<Arc<Self>> {
        let folder = shared.context.options.data_dir.clone();
        let (store, definitions, queries, unsent) = blocking(move || {
            let store = folder.map_or_else(Store::temporary, |folder| Store::open(&folder))?;
            let (definitions, snapshot) = (Definitions::load(&store)?, store.snapshot()?);
            // A query whose progress is damaged says so when it is started.
            let queries = definitions.queries.iter().map(|(id, stored)| {
                (id.clone(), Persistent::new(Arc::clone(stored), Progress::load(&store, &snapshot, id).ok()))
            });
            let unsent = definitions.streams.values().map(|it| Ok((it.number, snapshot.unsent_bytes(it.number)?)));
            let (queries, unsent) = (queries.collect(), unsent.collect::<Result<HashMap<_, _>>>()?);
            Ok((store, definitions, queries, unsent))
        })
        .await?;
        let state = Mutex::new(State { queries, ..State::default() });
        let catalog = Arc::new(Self { store, definitions: Default::default(), state, holding: Mutex::default() });
        catalog.adopt(shared, &mut *catalog.state.lock().await, definitions, |sink| unsent[&sink]).await;
        Ok(catalog)
    }

    /// Starts the queries, and keeps them running.
    pub(super) async fn resume(self: &Arc<Self>, shared: &Arc<Shared>) {
        shared.context.spawn(Arc::clone(self).supervise(Arc::clone(shared)));
        shared.context.spawn(Arc::clone(self).keep_holds(Arc::clone(shared)));
        let mut state = self.state.lock().await;
        self.start_due(shared, &mut state).await;
        state.queries.values().for_each(|query| query.report(shared));
    }

    pub(super) fn definitions(&self) -> Arc<Definitions> {
        Arc::clone(&self.definitions.lock())
    }

    /// The persistent queries, oldest first.
    pub(super) async fn list(&self) -> Vec<QueryRow> {
        let (state, definitions) = (self.state.lock().await, self.definitions());
        let mut queries: Vec<_> = state.queries.values().collect();
        queries.sort_by_key(|query| query.stored.number);
        let row = |query: &Persistent| {
            let (row, sink) = (query.row(), state.sink_of(query, &definitions));
            QueryRow { error: sink.and_then(|sink| sink.outbox.borrow().trouble.clone()).or(row.error.clone()), ..row }
        };
        queries.into_iter().map(row).collect()
    }

    /// Saves the queries for the last time, and gives their output a short while to be published.
    pub(super) async fn finish(&self, shared: &Shared) {
        let mut state = self.state.lock().await;
        self.checkpoint(shared, &mut state).await;
        state.queries.clear();
        let _ =
            tokio::time::timeout(SETTLING, join_all(state.sinks.values().map(Sink::drained).collect::<Vec<_>>())).await;
        self.checkpoint(shared, &mut state).await;
    }

    async fn supervise(self: Arc<Self>, shared: Arc<Shared>) {
        let (context, mut due) = (&shared.context, Instant::now());
        loop {
            let is_much = tokio::time::timeout(SHORTEST_REST, context.uncommitted.is_much()).await.is_ok();
            // A rest leaves the cores to the queries, so it ends when they have nothing to do.
            if context.is_busy.swap(false, Relaxed) && !is_much && Instant::now() < due {
                continue;
            }
            let (mut state, began) = (self.state.lock().await, Instant::now());
            self.checkpoint(&shared, &mut state).await;
            due = Instant::now() + LONGEST_REST.min(began.elapsed() * REST_PER_WORK);
            self.start_due(&shared, &mut state).await;
            self.vouch(&shared, &state, due + 10 * SHORTEST_REST);
        }
    }

    /// Tells each stream whether the queries that write it have given it all that they can, for now.
    fn vouch(&self, shared: &Shared, state: &State, until: Instant) {
        let mut are_behind: HashMap<&str, bool> = HashMap::new();
        for query in state.queries.values().filter(|query| !query.is_complete()) {
            *are_behind.entry(&query.stored.sink).or_default() |= query.run.as_ref().is_none_or(Run::is_behind);
        }
        for definition in self.definitions().streams.values() {
            let is_unsent = state.sinks.get(&definition.number).is_some_and(|sink| sink.outbox.borrow().bytes > 0);
            let is_behind = are_behind.get(&*definition.name).map(|&is_behind| is_behind || is_unsent);
            if let Some(entry) = shared.registry.named(&definition.name).filter(|_| definition.key.is_none()) {
                let clear = is_behind.map(|is_behind| if is_behind { Instant::now() } else { until });
                entry.stream.intake.upstream.is_clear_until(clear);
            }
        }
    }

    /// Makes these the definitions that the backend goes by. A new sink is told how much its outbox holds.
    async fn adopt(&self, shared: &Shared, state: &mut State, definitions: Definitions, unsent: impl Fn(u64) -> i64) {
        #[cfg(feature = "history")]
        shared.context.histories.adopt(&shared.context, &self.store, &definitions).await;
        shared.registry.define(&definitions, &shared.context).await;
        let mut before = std::mem::take(&mut state.sinks);
        for (number, route) in definitions.streams.values().filter_map(|it| Some((it.number, it.route.as_ref()?))) {
            let open = || Sink::open(&shared.context, &self.store, number, route.address.clone(), unsent(number));
            state.sinks.insert(number, before.remove(&number).unwrap_or_else(open));
        }
        *self.definitions.lock() = Arc::new(definitions);
    }

    /// Starts the queries that should be running and are not, and stops those whose sinks are full.
    async fn start_due(&self, shared: &Arc<Shared>, state: &mut State) {
        let (now, definitions) = (Instant::now(), self.definitions());
        let State { queries, sinks, .. } = state;
        let mut due = Vec::new();
        for query in queries.values_mut().filter(|query| query.run.is_some() || query.is_due(now)) {
            let sink = definitions.streams.get(&query.stored.sink).and_then(|sink| sinks.get(&sink.number));
            if sink.is_some_and(|sink| sink.outbox.borrow().bytes > FULLEST_OUTBOX) {
                query
                    .fail(format!("more than {FULLEST_OUTBOX} bytes of its rows wait for the broker"), &shared.context);
                query.report(shared);
            } else if query.run.is_none() {
                due.push(query);
            }
        }
        if due.is_empty() {
            return;
        }
        let restored = join_all(due.iter().map(|query| query.restore(shared, &self.store)).collect::<Vec<_>>()).await;
        let mut due: Vec<_> = due.into_iter().zip(restored).collect();
        // The read that queries share begins where the first of them needs it: that should be the furthest behind.
        due.sort_by_cached_key(|(_, restored)| restored.as_ref().ok().map(|restored| restored.progress.positions()));
        let _starting = shared.context.starting.write().await;
        for (query, restored) in due {
            let started = match restored {
                Ok(restored) => query.start(shared, restored).await,
                Err(error) => Err(error),
            };
            started.err().into_iter().for_each(|error| query.fail(error.to_string(), &shared.context));
            query.report(shared);
        }
    }
}

impl State {
    fn sink_of(&self, query: &Persistent, definitions: &Definitions) -> Option<&Sink> {
        self.sinks.get(&definitions.streams.get(&query.stored.sink)?.number)
    }

    /// Tells the sinks of the bytes that have been committed to their outboxes.
    fn queue(&self, queued: &HashMap<u64, i64>) {
        for (sink, bytes) in queued.iter().filter_map(|(number, bytes)| Some((self.sinks.get(number)?, bytes))) {
            sink.outbox.send_modify(|outbox| outbox.bytes += bytes);
        }
    }
}
