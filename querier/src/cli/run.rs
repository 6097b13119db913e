//! `querier run`: a client and a backend over the memory PubSub.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use clap::Args;
use pubsub_connect::{Bus, MemoryPubSub, Registry};
use tokio::task::JoinSet;

use super::inputs::{Input, Planned, Streams};
use super::limits::Limits;
use super::print::{Output, Printing};
use super::{Failure, say};
use crate::{Backend, BadRecord, Client, Error, Query, RunningQuery, SERVICE, Settings, SqlSerDe, Stream};

/// Bad records after this many are only counted.
const BAD_RECORDS_SHOWN: u64 = 10;

/// Both ends are in this process, so neither gives up on the other, even if the process is stopped for a long while.
const PATIENCE: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Args)]
#[command(after_help = "\
Examples:
  querier run \"SELECT carrier, COUNT(*) AS n GROUP BY carrier ORDER BY n DESC\" flights.jsonl
  tail -f app.log | querier run \"SELECT status, COUNT(*) GROUP BY status WINDOWING TUMBLING(1000, TIME)\"")]
pub(super) struct Run {
    /// The query, unless --file gives it
    #[arg(value_name = "SQL", required_unless_present = "file")]
    sql: Option<OsString>,
    /// Files of JSON Lines, or - for the standard input [default: -]
    #[arg(value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// Statements from a file. They run together, with the ids q1, q2, …
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    streams: Streams,
    #[command(flatten)]
    output: Output,
    /// Stop at the first bad record, and exit with 1
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    limits: Limits,
}

impl Run {
    pub(super) fn execute(self, _registry: &Registry) -> Result<(), Failure> {
        let settings = self.limits.settings().map_err(Failure::usage)?;
        let queries = self.queries(&settings)?;
        let inputs = self.sql.iter().filter(|_| self.file.is_some()).chain(&self.inputs).map(Input::from).collect();
        let streams = self.streams.plan(&queries, inputs)?;
        let printing = self.output.start(&queries)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let bad = Arc::new(AtomicU64::new(0));
        let outcome = runtime.block_on(self.answer(&queries, streams, settings, printing, Arc::clone(&bad)));
        // The process is about to end, which frees everything sooner than the tasks could.
        std::mem::forget(runtime);
        if let count @ 1.. = bad.load(Relaxed) {
            say("warning", format_args!("skipped {count} bad record{}", if count == 1 { "" } else { "s" }));
        }
        outcome
    }

    fn queries(&self, settings: &Settings) -> Result<Vec<Query>, Failure> {
        let (script, origin) = match &self.file {
            Some(file) => {
                let unreadable = |error| Failure::usage(format_args!("cannot read {}: {error}", file.display()));
                (std::fs::read_to_string(file).map_err(unreadable)?, format!("{}: ", file.display()))
            }
            None => {
                let sql = self.sql.as_deref().and_then(|sql| sql.to_str());
                (sql.ok_or_else(|| Failure::usage("the SQL is not UTF-8"))?.to_owned(), String::new())
            }
        };
        let queries =
            Query::parse_script(&script, settings).map_err(|error| Failure::usage(format_args!("{origin}{error}")))?;
        match queries.len() {
            0 => Err(Failure::usage(format_args!("{origin}there is no statement; write one such as SELECT COUNT(*)"))),
            count if count > self.limits.max_queries => Err(Failure::usage(format_args!(
                "{origin}there are {count} statements, and the limit on running queries is {}; raise it with --max-queries",
                self.limits.max_queries
            ))),
            _ => Ok(queries),
        }
    }

    async fn answer(
        &self,
        queries: &[Query],
        planned: Vec<Planned>,
        settings: Settings,
        Printing { clips, mut outcome }: Printing,
        bad: Arc<AtomicU64>,
    ) -> Result<(), Failure> {
        let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        let bus = Bus::new(MemoryPubSub::new());
        let service = bus.service(SERVICE).lease(PATIENCE).accept_timeout(PATIENCE).recovery_timeout(PATIENCE);
        let backend = self.limits.backend(&bus, settings).service(service.clone()).max_backlog(None).grace(PATIENCE);
        let backend = backend.strict(self.strict).on_bad_record(move |record| report(record, &bad)).start().await?;
        let streams: Vec<_> = planned.into_iter().map(|planned| (open(&backend, &planned), planned.inputs)).collect();

        let client = Client::builder(&bus).service(service).serde(SqlSerDe::lazy()).connect().await?;
        for (number, query) in (1..).zip(queries) {
            tokio::spawn(forward(client.submit(query.text()).await?, format!("q{number}"), clips.clone()));
        }
        drop(clips);
        let mut readers: JoinSet<bool> = streams.into_iter().map(|(stream, inputs)| read(stream, inputs)).collect();

        let printed = tokio::select! {
            printed = &mut outcome => printed,
            _ = interrupts.recv() => {
                say("notice", "interrupted; this is the result so far");
                tokio::spawn(backend.shutdown());
                tokio::select! {
                    printed = outcome => printed,
                    _ = interrupts.recv() => return Err(Failure::Reported),
                }
            }
        };
        printed??;
        let all_read = std::iter::from_fn(|| readers.try_join_next()).all(|is_good| is_good.unwrap_or(false));
        if all_read { Ok(()) } else { Err(Failure::Reported) }
    }
}

fn open(backend: &Backend, planned: &Planned) -> Stream {
    let stream = backend.open(planned.names[0].clone());
    planned.names[1..].iter().for_each(|name| backend.alias(name.clone(), &stream));
    stream
}

async fn forward(mut query: RunningQuery, id: String, clips: tokio::sync::mpsc::Sender<crate::Clip>) {
    while let Some(mut clip) = query.next_clip().await {
        clip.id.clone_from(&id);
        if clips.send(clip).await.is_err() {
            break;
        }
    }
}

/// Reads a stream's inputs one after another, and says whether each that held anything held a record.
async fn read(stream: Stream, inputs: Vec<Input>) -> bool {
    stream.reindex();
    let mut is_good = true;
    for input in inputs {
        match input.read(&stream).await {
            Ok(tally) if tally.records == 0 && tally.bad > 0 => {
                say(
                    "error",
                    format_args!("{input} holds no good record; it should be JSON Lines: one object on each line"),
                );
                is_good = false;
            }
            Ok(_) => {}
            Err(Error::Ended) => return is_good,
            Err(error) => stream.fail(error),
        }
    }
    stream.end();
    is_good
}

fn report(record: &BadRecord<'_>, count: &AtomicU64) {
    match count.fetch_add(1, Relaxed) {
        ..BAD_RECORDS_SHOWN => say("warning", record),
        BAD_RECORDS_SHOWN => say("warning", "further bad records are only counted"),
        _ => {}
    }
}
