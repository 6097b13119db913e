//! `querier run`: a client and a backend over the memory PubSub.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use pubsub_connect::{Bus, MemoryPubSub, Registry};
use querier_engine::Plan;
use tokio::task::JoinSet;

use super::formats::Formats;
use super::inputs::{Input, Planned, Streams};
use super::limits::Limits;
use super::print::{Output, Printing};
use super::rejects::Rejects;
use super::topic::{Destination, Reading, Subscriptions, Topics};
use super::{Failure, say};
use crate::backend::OpenFeed;
use crate::{Backend, Client, Error, Query, ReadOptions, RunningQuery, SERVICE, Settings, SqlSerDe, Stream};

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
    /// Files of JSON, CSV, logfmt or plain lines, also gzip or zstd; topics; or - for the standard input [default: -]
    #[arg(value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// Statements from a file. They run together, with the ids q1, q2, …
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    streams: Streams,
    #[command(flatten)]
    output: Output,
    /// Keep bad and late records in this file, each with its place and the reason
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Stop at the first bad record, and exit with 1
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten)]
    topics: Topics,
    #[command(flatten)]
    limits: Limits,
}

impl Run {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        let settings = self.limits.settings().map_err(Failure::usage)?;
        let queries = self.queries(&settings)?;
        let inputs = self.sql.iter().filter(|_| self.file.is_some()).chain(&self.inputs).map(Input::from).collect();
        let zone = self.limits.time_zone.as_deref();
        let streams = self.streams.plan(&queries, inputs, |input, is_table| {
            self.topics.find(input, is_table, zone).map_err(Failure::Usage)
        })?;
        let topics: Vec<_> = streams.iter().flat_map(|stream| &stream.topics).collect();
        if !topics.is_empty() && streams.iter().all(|stream| stream.inputs.is_empty()) && self.formats.is_other() {
            return Err(Failure::usage(
                "a topic's messages are JSON; --input-format and --encoding are for files and pipes",
            ));
        }
        let destination = self.topics.check(&queries, &topics).map_err(Failure::Usage)?;
        let settings = self.streams.declare(settings, &streams)?;
        if let Some(path) = self
            .rejects
            .as_ref()
            .filter(|path| streams.iter().flat_map(|stream| &stream.inputs).any(|input| input.is(path)))
        {
            return Err(Failure::usage(format_args!("--rejects would overwrite the input {}", path.display())));
        }
        let rejects = Arc::new(Rejects::new(self.rejects.as_deref())?);
        let printing = self.output.start(&queries, destination.is_none())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(self.answer(
            registry,
            &queries,
            streams,
            settings,
            (printing, destination),
            Arc::clone(&rejects),
        ));
        // The process is about to end, which frees everything sooner than the tasks could.
        std::mem::forget(runtime);
        rejects.finish().and(outcome)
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
        registry: &Registry,
        queries: &[Query],
        mut planned: Vec<Planned>,
        settings: Settings,
        (printing, destination): (Printing, Option<Destination>),
        rejects: Arc<Rejects>,
    ) -> Result<(), Failure> {
        let options = self.formats.options()?;
        let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        let bus = Bus::new(MemoryPubSub::new());
        let service = bus.service(SERVICE).lease(PATIENCE).accept_timeout(PATIENCE).recovery_timeout(PATIENCE);
        let backend = self.limits.backend(&bus, settings).service(service.clone()).max_backlog(None).grace(PATIENCE);
        let backend = backend.planned(queries.iter().filter(|query| !Plan::of(query).needs_declarations()));
        let backend = backend.strict(self.strict).on_bad_record(move |record| rejects.add(record)).start().await?;
        let topics: Vec<_> = planned.iter_mut().map(|planned| std::mem::take(&mut planned.topics)).collect();
        let streams: Vec<_> = planned.into_iter().map(|planned| open(&backend, planned)).collect();

        let client = Client::builder(&bus).service(service).serde(SqlSerDe::lazy()).connect().await?;
        let mut started = Vec::new();
        for (number, query) in (1..).zip(queries) {
            let running = client.submit(query.text()).await.map_err(|error| match error {
                Error::Refused(reason) if queries.len() > 1 => Failure::usage(format_args!("q{number}: {reason}")),
                Error::Refused(reason) => Failure::usage(reason),
                error => error.into(),
            })?;
            started.push((running, format!("q{number}")));
        }
        let (mut subscriptions, mut reads) = (Subscriptions::new(registry, &queries[0]), Vec::new());
        for ((stream, inputs), topics) in streams.into_iter().zip(topics) {
            reads.push(read(stream.clone(), inputs, subscriptions.open(&stream, topics).await?, options.clone()));
        }
        let Printing { clips, mut outcome, written } = match destination {
            Some(destination) => destination.open(registry, printing).await?,
            None => printing,
        };
        started.into_iter().for_each(|(running, id)| drop(tokio::spawn(forward(running, id, clips.clone()))));
        drop(clips);
        let mut readers: JoinSet<bool> = reads.into_iter().collect();
        let topics = subscriptions.start(&written);

        let printed = tokio::select! {
            printed = &mut outcome => printed,
            _ = interrupts.recv() => {
                say("notice", "interrupted; this is the result so far");
                let stopped = topics.interrupt();
                tokio::spawn(async {
                    stopped.await;
                    backend.shutdown().await
                });
                tokio::select! {
                    printed = outcome => printed,
                    _ = interrupts.recv() => return Err(Failure::Reported),
                }
            }
        };
        let closed = tokio::select! {
            closed = topics.close() => closed,
            _ = interrupts.recv() => Err(Failure::Reported),
        };
        printed?.and(closed)?;
        let all_read = std::iter::from_fn(|| readers.try_join_next()).all(|is_good| is_good.unwrap_or(false));
        if all_read { Ok(()) } else { Err(Failure::Reported) }
    }
}

/// The stream, and a partition of it for each input: one that is read later still holds windows open.
fn open(backend: &Backend, planned: Planned) -> (Stream, Vec<(OpenFeed, Input)>) {
    let stream = backend.open(planned.names[0].clone());
    planned.names[1..].iter().for_each(|name| backend.alias(name.clone(), &stream));
    let feeds = planned.inputs.into_iter().map(|input| (stream.open_feed(&input.to_string()), input)).collect();
    (stream, feeds)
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
async fn read(stream: Stream, inputs: Vec<(OpenFeed, Input)>, topics: Vec<Reading>, options: ReadOptions) -> bool {
    stream.reindex();
    let mut is_good = true;
    for (feed, input) in inputs {
        match input.read(&stream, feed, options.clone()).await {
            Ok(tally) if tally.records == 0 && tally.bad > 0 => {
                say(
                    "error",
                    format_args!(
                        "{input} holds no good record; if its format was mistaken, name it with --input-format"
                    ),
                );
                is_good = false;
            }
            Ok(_) => {}
            Err(Error::Ended) => return is_good,
            Err(error) => stream.fail(error),
        }
    }
    for topic in topics {
        let Some(is_whole) = topic.outcome().await else { return is_good };
        is_good &= is_whole;
    }
    stream.end();
    is_good
}
