//! One checkpoint: each query's state, cursors and output are taken at one instant, and all are committed together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use querier_engine::Checkpoint;
use querier_store::{Change, Output, Row};

use super::definition::{Definition, Definitions, Role, StoredQuery};
use super::persistent::{Persistent, Progress, Run};
use super::sink::{self, keyed_rows};
use super::{Catalog, State};
use crate::backend::link::Current;
use crate::backend::log::Incident;
use crate::backend::running::Harvest;
use crate::backend::topic::{BATCH_ROWS, Cursor, Tap};
use crate::backend::{Context, Shared, blocking};
use crate::{Result, Signal};

/// A batch of output holds at most this much, or else one row.
const BATCH_BYTES: usize = 4 << 20;

/// What is to be committed of one query.
struct Taken {
    stored: Arc<StoredQuery>,
    sink: Arc<Definition>,
    progress: Progress,
    checkpoint: Option<Checkpoint>,
    /// Each line is a key, a tab and a row.
    output: Vec<Bytes>,
}

/// A query's harvest, and where each of its sources was then.
struct Cut {
    id: String,
    harvest: Harvest,
    cursors: Vec<Option<Cursor>>,
    is_sharing: bool,
}

impl Catalog {
    /// Commits what the queries have done. Those whose work cannot be committed go back to their last checkpoint.
    pub(super) async fn checkpoint(&self, shared: &Shared, state: &mut State) {
        let (began, definitions, context) = (Instant::now(), self.definitions(), &shared.context);
        let mut taken = Vec::new();
        for (id, cut) in cut_all(state, context).await {
            let Some(query) = state.queries.get_mut(&id) else { continue };
            match cut.and_then(|cut| sort_out(query, cut, &definitions, context, &mut state.remarks)) {
                Ok(changed) => taken.extend(changed),
                Err(reason) => {
                    query.fail(reason, context);
                    query.report(shared);
                }
            }
        }
        let sent: Vec<_> =
            state.sinks.iter().filter_map(|(&number, sink)| Some((number, sink.newly_sent()?))).collect();
        if taken.is_empty() && sent.is_empty() {
            return;
        }

        let (store, ids) = (Arc::clone(&self.store), taken.iter().map(|it| it.stored.id.clone()).collect::<Vec<_>>());
        let committed = blocking(move || {
            let mut changes: Vec<_> = sent.into_iter().map(|(sink, id)| Change::Sent(sink, id)).collect();
            let progress: Vec<_> = taken.into_iter().map(|taken| taken.add_to(&mut changes, &definitions)).collect();
            store.commit(&changes)?;
            Ok((progress, sink::queued(&changes)))
        });
        let committed: Result<(Vec<Progress>, _)> = committed.await;
        for (place, id) in ids.iter().enumerate() {
            let Some(query) = state.queries.get_mut(id) else { continue };
            match &committed {
                Ok((progress, _)) => {
                    query.run.take_if(|_| progress[place].is_complete);
                    query.progress = Some(progress[place].clone());
                }
                Err(error) => query.fail(format!("its checkpoint could not be saved: {error}"), context),
            }
            query.report(shared);
        }
        if let Ok((_, queued)) = committed {
            state.queue(&queued);
            metrics::histogram!("querier_checkpoint_seconds").record(began.elapsed());
        }
    }
}

/// Queries that read the same taps are cut together, so each tap stops only for the queries that it feeds.
/// If cutting a group fails, all its queries do: some may already have given up their output.
async fn cut_all(state: &State, context: &Arc<Context>) -> Vec<(String, Result<Cut, String>)> {
    let mut groups: BTreeMap<Vec<u64>, Vec<&Run>> = BTreeMap::new();
    for run in state.queries.values().filter_map(|query| query.run.as_ref()) {
        let currents = run.currents();
        // Half of a table's rows is no state to go on from.
        if !run.running.is_running() || !currents.iter().any(|current| matches!(current, Current::Loading)) {
            groups.entry(taps(&currents).into_keys().collect()).or_default().push(run);
        }
    }
    let mut cuts = Vec::new();
    for runs in groups.into_values() {
        match cut(&runs, context).await {
            Ok(group) => cuts.extend(group.into_iter().map(|cut| (cut.id.clone(), Ok(cut)))),
            Err(error) => cuts.extend(runs.iter().map(|run| (run.running.id.clone(), Err(error.to_string())))),
        }
    }
    cuts
}

async fn cut(runs: &[&Run], context: &Arc<Context>) -> Result<Vec<Cut>> {
    let (held, mut gates) = (taps(&runs[0].currents()), BTreeMap::new());
    for (&number, tap) in &held {
        gates.insert(number, tap.gate.lock().await);
    }
    for tap in held.values() {
        tap.stream.flush().await;
    }
    let place = |run: &&Run| {
        let (currents, mut cursors) = (run.currents(), Vec::new());
        for current in &currents {
            // One that has moved to another tap meanwhile waits for the next checkpoint.
            cursors.push(match current.tap() {
                Some(tap) => Some(current.cursor(gates.get(&tap.number)?)),
                None => None,
            });
        }
        let is_sharing = !currents.iter().any(|current| matches!(current, Current::Alone(_)));
        Some((Arc::clone(&run.running), cursors, is_sharing))
    };
    let (placed, context): (Vec<_>, _) = (runs.iter().filter_map(place).collect(), Arc::clone(context));
    blocking(move || {
        let cuts = placed.into_iter().map(|(running, cursors, is_sharing)| Cut {
            id: running.id.clone(),
            harvest: running.harvest(&context),
            cursors,
            is_sharing,
        });
        Ok(cuts.collect())
    })
    .await
}

fn taps(currents: &[Current]) -> BTreeMap<u64, Arc<Tap>> {
    currents.iter().filter_map(Current::tap).map(|tap| (tap.number, Arc::clone(tap))).collect()
}

/// What there is to commit of a query, if anything, or else why it has failed.
fn sort_out(
    query: &Persistent,
    Cut { id, harvest: Harvest { clips, checkpoint, loss }, cursors, is_sharing }: Cut,
    definitions: &Definitions,
    context: &Context,
    remarks: &mut Vec<String>,
) -> Result<Option<Taken>, String> {
    for reason in clips.iter().flat_map(|clip| &clip.meta.notices) {
        context.log.offer(&Incident { kind: "notice", query: Some(&id), reason, ..Incident::default() });
        remarks.extend(context.options.is_trial.then(|| format!("{}: {reason}", query.stored.sink)));
    }
    if let Some(reason) = clips.iter().flat_map(|clip| &clip.meta.errors).next() {
        return Err(reason.clone());
    }
    let (checkpoint, before) =
        (checkpoint.map_err(|error| error.to_string())?, query.progress.clone().unwrap_or_default());
    let is_complete = clips.iter().any(|clip| clip.signal == Some(Signal::Complete));
    let progress = Progress { cursors, is_sharing, is_complete, loss: before.loss.clone().or(loss), ..before.clone() };
    let output: Vec<_> = clips.into_iter().map(|clip| clip.records).filter(|lines| !lines.is_empty()).collect();
    if progress == before && checkpoint.is_none() && output.is_empty() {
        return Ok(None);
    }
    let sink = definitions.streams.get(&query.stored.sink).ok_or("its sink is gone")?;
    Ok(Some(Taken { stored: Arc::clone(&query.stored), sink: Arc::clone(sink), progress, checkpoint, output }))
}

impl Taken {
    /// Gives the progress that the query will have made once the changes are committed.
    fn add_to(self, changes: &mut Vec<Change>, definitions: &Definitions) -> Progress {
        let Self { stored, sink, mut progress, checkpoint, output } = self;
        if let Some(Checkpoint { bytes, is_whole, .. }) = checkpoint {
            changes.extend(is_whole.then_some(Change::DropCheckpoints(stored.number)));
            changes.push(Change::Checkpoint(stored.number, bytes));
            progress.checkpoints = if is_whole { 1 } else { progress.checkpoints + 1 };
        }
        if let Some(key) = &sink.key {
            let row = |(of_row, content): (Bytes, Bytes)| Row { hash: key.hash(&of_row), key: of_row, content };
            changes.push(Change::Rows(sink.number, output.iter().flat_map(keyed_rows).map(row).collect()));
        }
        let mut lines = if let [one] = &output[..] { one.clone() } else { output.concat().into() };
        while !lines.is_empty() {
            let ends = memchr::memchr_iter(b'\n', &lines).take(BATCH_ROWS).zip(1..);
            let last = ends.take_while(|&(feed, rows)| rows == 1 || feed < BATCH_BYTES).last();
            let (feed, rows) = last.unwrap_or((lines.len() - 1, 1));
            let batch = Output {
                writer: definitions.writer(stored.number),
                first_row: progress.rows,
                lines: lines.split_to(feed + 1),
            };
            changes.extend((stored.role != Role::KeepsTable).then_some(Change::Send(sink.number, batch)));
            progress.rows += rows;
        }
        changes.push(Progress::save(Some(&progress), &stored.id));
        progress
    }
}
