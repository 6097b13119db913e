//! Answers in this process: a client and a backend over the memory PubSub.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use clap::Args;
use futures::{StreamExt, TryStreamExt};
use pubsub_connect::{Bus, MemoryPubSub, Registry};
use querier_engine::Plan;
use tokio::sync::mpsc::Sender;

use super::formats::Formats;
use super::gauge::Gauge;
use super::inputs::{Input, Planned, Streams};
use super::limits::Limits;
use super::pipeline::Pipeline;
use super::print::{Output, Printing};
use super::reader::Reader;
use super::rejects::Rejects;
use super::script::Script;
use super::signals::Signals;
use super::topic::{Destination, Subscriptions, Topics};
use super::{Failure, files, huge_pages, say};
use crate::backend::{PATIENCE, patient_service};
use crate::{Client, Clip, Error, Extent, Query, ReadOptions, RunningQuery, Settings, SqlSerDe, Stream};

/// How many queries may wait for their acknowledgement at once.
const SUBMITTED_AT_ONCE: usize = 256;

/// Credit returns at once within a process, so more would only fill up whenever the output lags.
const CLIP_BYTES_IN_FLIGHT: usize = 256 << 10;

/// The flags that say what is read, and how.
#[derive(Args)]
pub(super) struct Local {
    #[command(flatten)]
    pub(super) streams: Streams,
    /// Keep bad and late records in this file, each with its place and the reason
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Stop at the first bad record, and exit with 1
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    pub(super) formats: Formats,
    #[command(flatten)]
    pub(super) topics: Topics,
    #[command(flatten)]
    pub(super) limits: Limits,
}

/// Queries and their inputs, which are known to fit each other. Nothing has been read or written yet.
pub(super) struct Prepared {
    script: Script,
    queries: Vec<Query>,
    /// Present if the script does more than ask.
    pipeline: Option<Pipeline>,
    streams: Vec<Planned>,
    settings: Settings,
    options: ReadOptions,
    destination: Option<Destination>,
}

impl Prepared {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.streams.iter().flat_map(|stream| &stream.inputs)
    }
}

impl Local {
    pub(super) fn prepare(&self, script: Script, inputs: Vec<Input>) -> Result<Prepared, Failure> {
        let settings = self.limits.settings().map_err(Failure::usage)?;
        let (queries, pipeline) = self.queries(&script, &settings)?;
        let (zone, selects) = (self.limits.time_zone.as_deref(), pipeline.as_ref().map_or(&queries, |it| &it.selects));
        let is_written = |stream: &_| pipeline.as_ref().is_some_and(|pipeline| pipeline.writes(stream));
        let streams = self.streams.plan(&script, selects, is_written, inputs, |input, is_table| {
            self.topics.find(input, is_table, zone).map_err(Failure::Usage)
        })?;
        let topics: Vec<_> = streams.iter().flat_map(|stream| &stream.topics).collect();
        if !topics.is_empty() && streams.iter().all(|stream| stream.inputs.is_empty()) && self.formats.is_other() {
            return Err(Failure::usage(
                "a topic's messages are JSON; --input-format and --encoding are for files and pipes",
            ));
        }
        if pipeline.is_some() && topics.iter().any(|topic| topic.group.is_some()) {
            return Err(Failure::usage(
                "--group is for one SELECT; to go on where a script stopped, submit it to a server",
            ));
        }
        let destination = self.topics.check(&queries, &topics).map_err(Failure::Usage)?;
        let settings = self.streams.declare(settings, &streams)?;
        let options = self.formats.options()?;
        let prepared = Prepared { script, queries, pipeline, streams, settings, options, destination };
        files::keep_apart(prepared.inputs(), self.rejects.as_deref())?;
        Ok(prepared)
    }

    /// Prints the answers. The first signal gives the result so far, and a second gives up on that.
    pub(super) async fn answer(
        &self,
        registry: &Registry,
        prepared: Prepared,
        output: &Output,
        signals: Signals,
    ) -> Result<(), Failure> {
        let rejects = Arc::new(Rejects::new(self.rejects.as_deref())?);
        if prepared.streams.iter().any(|stream| stream.extent() == Extent::Endless) {
            huge_pages::turn_off();
        }
        let gauge = Gauge::new(prepared.streams.iter().map(Planned::size).sum());
        let is_typed = prepared.inputs().any(|input| *input == Input::Stdin) && std::io::stdin().is_terminal();
        let shown = Some(Arc::clone(&gauge)).filter(|_| !is_typed);
        let printing = output.start_with(&prepared.queries, prepared.destination.is_none(), shown)?;
        if is_typed {
            say("notice", "no INPUT is named, so records are read from the keyboard; Ctrl-D ends them");
        }
        let outcome = self.run(registry, prepared, printing, &gauge, Arc::clone(&rejects), signals).await;
        rejects.finish().and(outcome)
    }

    fn queries(&self, script: &Script, settings: &Settings) -> Result<(Vec<Query>, Option<Pipeline>), Failure> {
        let (Script { text, origin }, mistaken) = (script, |mistake| script.refuse(mistake));
        let queries = Query::parse_script(text, settings).map_err(mistaken)?;
        if let Some(pipeline) = Pipeline::of(text, origin, &queries, settings).map_err(mistaken)? {
            return Ok((pipeline.questions(), Some(pipeline)));
        }
        for query in queries.iter().filter(|query| Plan::of(query).past(SystemTime::now()).is_some()) {
            Plan::of(query).check_live().map_err(|mistake| script.refuse(script.place(query, mistake)))?;
        }
        match queries.len() {
            0 => Err(script.refuse("there is no statement; write one such as SELECT COUNT(*)")),
            count if count > self.limits.max_queries => Err(script.refuse(format_args!(
                "there are {count} statements, and the limit on running queries is {}; raise it with --max-queries",
                self.limits.max_queries
            ))),
            _ => Ok((queries, None)),
        }
    }

    async fn run(
        &self,
        registry: &Registry,
        Prepared { script, queries, pipeline, mut streams, settings, options, destination }: Prepared,
        printing: Printing,
        gauge: &Arc<Gauge>,
        rejects: Arc<Rejects>,
        mut signals: Signals,
    ) -> Result<(), Failure> {
        let is_join = pipeline.is_none() && streams.len() > 1;
        let one_by_one = is_join && matches!(&queries[..], [only] if joins_whole_files(only, &settings));
        if one_by_one {
            // The file that is read last need not be kept.
            streams.sort_by_cached_key(Planned::size);
        }
        let bus = Bus::new(MemoryPubSub::new());
        let service = patient_service(&bus).credit(256, CLIP_BYTES_IN_FLIGHT);
        let backend = self.limits.backend(&bus, settings).service(service.clone()).max_backlog(None).grace(PATIENCE);
        let backend =
            backend.planned(queries.iter().filter(|query| pipeline.is_none() && !Plan::of(query).needs_declarations()));
        let backend = backend.strict(self.strict).on_bad_record(move |record| rejects.add(record)).start().await?;
        let mut readers: Vec<_> =
            streams.into_iter().map(|planned| Reader::open(&backend, planned, &options, gauge)).collect();

        let client = Client::builder(&bus).service(service).serde(SqlSerDe::lazy()).connect().await?;
        let started = match &pipeline {
            Some(pipeline) => pipeline.start(&client).await?,
            None => (1..).zip(submit(&client, &script, &queries).await?).collect(),
        };
        let mut subscriptions = Subscriptions::new(registry, &queries[0]);
        for reader in &mut readers {
            reader.subscribe(&mut subscriptions).await?;
        }
        let Printing { clips, mut outcome, written } = match destination {
            Some(destination) => destination.open(registry, printing).await?,
            None => printing,
        };
        tokio::spawn(forward_all(started, clips.clone()));
        let inputs: Vec<_> = readers.iter().map(|reader| reader.stream.clone()).collect();
        gauge.watch(inputs.clone());
        let mut readers = Reader::start_all(readers, one_by_one);
        let topics = subscriptions.start(&written);

        let printed = if let Some(pipeline) = pipeline {
            let interrupted = async {
                signals.next().await;
                say("notice", "interrupted; this is the result so far");
                // The end passes through the script's queries, so that its tables are still asked.
                inputs.iter().for_each(Stream::end);
                signals.next().await;
            };
            tokio::select! {
                Err(failure) = pipeline.finish(&backend, &client, clips) => return Err(failure),
                () = interrupted => return Err(Failure::Reported),
                printed = outcome => printed,
            }
        } else {
            drop(clips);
            tokio::select! {
                printed = &mut outcome => printed,
                () = signals.next() => {
                    say("notice", "interrupted; this is the result so far");
                    let stopped = topics.interrupt();
                    tokio::spawn(async {
                        stopped.await;
                        backend.shutdown().await
                    });
                    tokio::select! {
                        printed = outcome => printed,
                        () = signals.next() => return Err(Failure::Reported),
                    }
                }
            }
        };
        let closed = tokio::select! {
            closed = topics.close() => closed,
            () = signals.next() => Err(Failure::Reported),
        };
        printed?.and(closed)?;
        let all_read = std::iter::from_fn(|| readers.try_join_next()).all(|is_good| is_good.unwrap_or(false));
        if all_read { Ok(()) } else { Err(Failure::Reported) }
    }
}

/// The query is planned again, now that the settings say which streams are files.
fn joins_whole_files(query: &Query, settings: &Settings) -> bool {
    Query::parse(query.text(), settings).is_ok_and(|query| Plan::of(&query).joins_whole_files())
}

/// Starts the queries, and gives them in their order. Of several that are refused, the first is told of.
async fn submit(client: &Client, script: &Script, queries: &[Query]) -> Result<Vec<RunningQuery>, Failure> {
    let submissions = (1..).zip(queries).map(|(number, query)| async move {
        client.submit(query.text()).await.map_err(|error| match error {
            Error::Sql(mistake) => script.refuse(script.place(query, mistake)),
            Error::Refused(_) if queries.len() > 1 => script.refuse(format_args!("q{number}: {error}")),
            Error::Refused(_) => script.refuse(error),
            error => error.into(),
        })
    });
    futures::stream::iter(submissions).buffered(SUBMITTED_AT_ONCE).try_collect().await
}

/// The acknowledgements go first, in the order of the queries, and then all other clips as they come.
async fn forward_all(mut queries: Vec<(usize, RunningQuery)>, clips: Sender<Clip>) {
    for (number, query) in &mut queries {
        forward_one(query, *number, &clips).await;
    }
    for (number, query) in queries {
        tokio::spawn(forward(query, number, clips.clone()));
    }
}

pub(super) async fn forward(mut query: RunningQuery, number: usize, clips: Sender<Clip>) {
    while forward_one(&mut query, number, &clips).await {}
}

/// Whether more may follow.
async fn forward_one(query: &mut RunningQuery, number: usize, clips: &Sender<Clip>) -> bool {
    let Some(mut clip) = query.next_clip().await else { return false };
    clip.id = format!("q{number}");
    clips.send(clip).await.is_ok()
}
