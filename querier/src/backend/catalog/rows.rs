//! A table's stored rows, as the records of a query.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use querier_record::Block;
use querier_store::Snapshot;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::Definition;
use crate::backend::entry::{Entry, SETTLING};
use crate::backend::feed::Load;
use crate::backend::job::Work;
use crate::backend::pace::keep_step;
use crate::backend::topic::Cursor;
use crate::backend::{Shared, Stream, blocking};
use crate::{Error, Result};

#[derive(Default)]
struct Rows {
    lines: Block,
    keys: Vec<String>,
}

impl Load for Rows {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        std::mem::swap(block, &mut self.lines);
        Ok(())
    }

    fn change(&self, line: usize) -> Option<(&str, bool)> {
        Some((self.keys.get(line)?, false))
    }
}

/// Gives a query's own stream the table's rows, or those of them that have these hashes.
pub(in crate::backend) async fn give_rows(
    shared: &Arc<Shared>,
    entry: &Entry,
    own: &Stream,
    hashes: Option<Vec<u64>>,
) -> Result<()> {
    let (table, store) = (settled(entry).await?, Arc::clone(&shared.catalog.get().ok_or(Error::Ended)?.store));
    pass_on_doubts(entry, own);
    give(own, move || Ok(store.snapshot()?), table.number, hashes).await
}

/// Gives a query's own stream all the table's rows, and says where in its topic the later changes begin.
pub(in crate::backend) async fn give_rows_to_follow(
    shared: &Arc<Shared>,
    entry: &Entry,
    own: &Stream,
) -> Result<Cursor> {
    let (table, catalog) = (settled(entry).await?, shared.catalog.get().ok_or(Error::Ended)?);
    pass_on_doubts(entry, own);
    // While this is held, no row changes.
    let state = catalog.state.lock().await;
    let cursor = match state.sinks.get(&table.number).filter(|_| table.is_derived) {
        Some(sink) => {
            // Changes that are published later though the rows have them do no harm: they come in order.
            let _ = timeout(SETTLING, sink.drained()).await;
            entry.ends().await?.map(|(_, ends)| ends).unwrap_or_default()
        }
        None => entry.standing.borrow().cursor.clone(),
    };
    let store = Arc::clone(&catalog.store);
    let snapshot = blocking(move || Ok(store.snapshot()?)).await?;
    drop(state);
    give(own, move || Ok(snapshot), table.number, None).await?;
    own.intake.add_step(Work::Loaded);
    Ok(cursor)
}

/// Tells the query why the table's rows may be incomplete. A persistent query stays partial for good, so it is told
/// only of what is lost for good, and not of a pause.
fn pass_on_doubts(entry: &Entry, own: &Stream) {
    let (standing, Some(query)) = (entry.standing.borrow().clone(), &own.intake.owner) else { return };
    let halt = standing.halt.filter(|_| !query.is_persistent);
    standing.loss.iter().chain(&halt).for_each(|reason| query.lose(reason));
}

/// The table, once its rows have what was written to its topic so far, or are no longer kept up to date.
async fn settled(entry: &Entry) -> Result<Arc<Definition>> {
    let table = entry.table().ok_or_else(|| Error::NotFound(format!("`{}` was dropped", entry.name)))?;
    let ends = if table.is_derived { None } else { entry.ends().await? };
    let (Some((_, ends)), mut standing) = (ends, entry.standing.subscribe()) else { return Ok(table) };
    loop {
        let before = standing.borrow_and_update().clone();
        if before.halt.is_some() || before.cursor.has_reached(&ends) || before.unreachable == ends {
            return Ok(table);
        }
        let has_stopped = timeout(SETTLING, standing.changed()).await.is_err();
        if let Some(tap) = entry.tap().filter(|tap| has_stopped && tap.status.borrow().is_idle)
            && before.cursor.has_reached(&tap.gate.lock().await.cursor)
        {
            entry.standing.send_modify(|standing| standing.unreachable = ends.clone());
        }
    }
}

async fn give(
    own: &Stream,
    snapshot: impl FnOnce() -> Result<Snapshot> + Send + 'static,
    table: u64,
    hashes: Option<Vec<u64>>,
) -> Result<()> {
    let (intake, open, runtime) = (Arc::clone(&own.intake), own.open_feed(&own.intake.name), Handle::current());
    blocking(move || {
        let (snapshot, mut rows) = (snapshot()?, Rows::default());
        let pass_on = |rows: Rows| {
            runtime.block_on(keep_step(&intake, &open.feed));
            let is_wanted = intake.owner.as_ref().is_some_and(|query| query.is_running());
            is_wanted && runtime.block_on(intake.add_load(&open.feed, rows)).is_ok()
        };
        for hash in hashes.map_or(vec![None], |hashes| hashes.into_iter().map(Some).collect()) {
            snapshot.rows(table, hash, |key, row| {
                rows.lines.push_record(row);
                rows.keys.push(String::from_utf8_lossy(key).into_owned());
                let goes_on = rows.lines.len() < intake.block_size() || pass_on(std::mem::take(&mut rows));
                if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        pass_on(rows);
        Ok(())
    })
    .await
}
