//! What the stage keeps in its data folder. `docs/formats.md` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use querier_engine::host;
use querier_stage::{Declared, question};
use querier_store::{Change, Snapshot, Store};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::{Mode, Querier, Query};

const BATCHES: &str = "batches";
const RUNNING: &str = "running";

/// How far the stage has come. It is committed as one with the state of the queries.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    topic: String,
    declared: Declared,
    /// The last batch that is counted.
    pub(super) batch: Option<u64>,
    /// How many numbers queries have been given.
    pub(super) queries: u64,
    pub(super) records: u64,
    pub(super) bad_records: u64,
    /// Those that have had a record.
    pub(super) partitions: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct About {
    pub(super) id: String,
    language: u32,
    pub(super) script: String,
    pub(super) started: SystemTime,
}

impl About {
    pub(super) fn new(id: String, script: String, started: SystemTime) -> Self {
        Self { id, language: Query::LANGUAGE_VERSION, script, started }
    }

    pub(super) fn put(&self, number: u64) -> Change {
        put(RUNNING, number.to_string(), self)
    }
}

impl Progress {
    pub(super) fn put(&self) -> Change {
        put(BATCHES, String::new(), self)
    }
}

fn put(shelf: &'static str, name: String, document: &impl Serialize) -> Change {
    Change::Put { shelf, name, content: Some(serde_json::to_vec(document).expect("text, numbers and times are JSON")) }
}

pub(super) fn forget(number: u64) -> [Change; 2] {
    [Change::Put { shelf: RUNNING, name: number.to_string(), content: None }, Change::DropCheckpoints(number)]
}

/// Adds what has changed of a query's state.
pub(super) fn snapshot(number: u64, querier: &mut Querier, changes: &mut Vec<Change>) -> crate::Result<()> {
    if let Some(part) = host::snapshot(querier)? {
        changes.extend(part.is_whole.then_some(Change::DropCheckpoints(number)));
        changes.push(Change::Checkpoint(number, part.bytes));
    }
    Ok(())
}

/// Queries by their numbers.
type Resumed = BTreeMap<u64, (About, Querier)>;

/// A query that cannot go on is dropped, and so begins again if its client
/// asks, which then says that the answer is partial.
pub(super) fn load(store: &Arc<Store>, options: &Options) -> Result<(Progress, Resumed)> {
    let (snapshot, declared) = (store.snapshot()?, options.terms.declared.clone());
    let progress = match snapshot.document(BATCHES, "")? {
        Some(document) => serde_json::from_slice(&document).map_err(|_| store.damaged("the last batch's id"))?,
        None => Progress { topic: options.topic.clone(), ..Progress::default() },
    };
    let Progress { topic, .. } = &progress;
    ensure!(*topic == options.topic, "the data folder is that of the topic {topic:?}; give another --data-dir");
    let (mut queries, mut dropped) = (Resumed::new(), Vec::new());
    for name in snapshot.names(RUNNING)? {
        let number = name.parse().map_err(|_| store.damaged("a query's number"))?;
        match resume(&snapshot, number, options, progress.declared == declared) {
            Ok(query) => drop(queries.insert(number, query)),
            Err(error) => {
                tracing::warn!(number, error = format!("{error:#}"), "a saved query cannot go on");
                dropped.extend(forget(number));
            }
        }
    }
    let progress = Progress { declared, ..progress };
    dropped.push(progress.put());
    store.commit(&dropped)?;
    Ok((progress, queries))
}

fn resume(snapshot: &Snapshot, number: u64, options: &Options, is_as_declared: bool) -> Result<(About, Querier)> {
    ensure!(is_as_declared, "--timestamp, --timestamp-format or --time-zone has changed");
    let about: About = serde_json::from_slice(&snapshot.document(RUNNING, &number.to_string())?.unwrap_or_default())?;
    ensure!(about.language <= Query::LANGUAGE_VERSION, "it is in version {} of the language", about.language);
    let mut querier = Querier::new(&about.id, &question(&about.script, &options.settings)?, Mode::All, about.started);
    host::resume(&mut querier, &snapshot.checkpoints(number)?, SystemTime::now())?;
    Ok((about, querier))
}
