//! One stream's inputs, read into a backend.

use std::sync::Arc;

use futures::StreamExt;
use futures::future::OptionFuture;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::gauge::Gauge;
use super::inputs::{Input, Planned};
use super::topic::{Reading, Subscriptions, Topic};
use super::{Failure, say};
use crate::backend::OpenFeed;
use crate::{Backend, Error, ReadOptions, Stream};

pub(super) struct Reader {
    pub(super) stream: Stream,
    inputs: Vec<(Input, OpenFeed, ReadOptions)>,
    is_followed: bool,
    topics: Vec<Topic>,
    readings: Vec<Reading>,
}

impl Reader {
    /// Opens the stream, and a partition of it for each input: one that is read later still holds windows open.
    pub(super) fn open(backend: &Backend, planned: Planned, options: &ReadOptions, gauge: &Arc<Gauge>) -> Self {
        let Planned { names, inputs, topics, is_followed } = planned;
        let stream = backend.open(names[0].clone());
        names[1..].iter().for_each(|name| backend.alias(name.clone(), &stream));
        let open = |input: Input| {
            let feed = stream.open_feed(&input.to_string());
            (input, feed, gauge.counting(options.clone().follow(is_followed)))
        };
        Self { inputs: inputs.into_iter().map(open).collect(), stream, is_followed, topics, readings: Vec::new() }
    }

    /// Subscribes to its topics, once the queries have started.
    pub(super) async fn subscribe(&mut self, subscriptions: &mut Subscriptions<'_>) -> Result<(), Failure> {
        self.readings = subscriptions.open(&self.stream, std::mem::take(&mut self.topics)).await?;
        Ok(())
    }

    /// Reads the streams all at once, or else in their order. Each task gives what [`Reader::read`] does.
    pub(super) fn start_all(readers: Vec<Self>, one_by_one: bool) -> JoinSet<bool> {
        let mut tasks = JoinSet::new();
        let mut before: Option<oneshot::Receiver<()>> = None;
        for reader in readers {
            let (reading, ended) = oneshot::channel();
            let before = before.replace(ended).filter(|_| one_by_one);
            tasks.spawn(async move {
                let _until_it_ends = reading;
                OptionFuture::from(before).await;
                reader.read().await
            });
        }
        tasks
    }

    /// Reads the inputs one after another, or all at once if they are followed. It says whether each that held anything
    /// held a record.
    async fn read(self) -> bool {
        let Self { stream, inputs, is_followed, readings, .. } = self;
        stream.reindex();
        let at_once = if is_followed { inputs.len().max(1) } else { 1 };
        let reads = inputs.into_iter().map(|(input, feed, options)| {
            let stream = stream.clone();
            async move { (input.read(&stream, feed, options).await, input) }
        });
        let (mut reads, mut is_good) = (futures::stream::iter(reads).buffer_unordered(at_once), true);
        while let Some((tally, input)) = reads.next().await {
            match tally {
                Ok(tally) if tally.records == 0 && tally.bad_records > 0 => {
                    let help = "if its format was mistaken, name it with --input-format";
                    say("error", format_args!("{input} holds no good record; {help}"));
                    is_good = false;
                }
                Ok(_) => {}
                Err(Error::Ended) => return is_good,
                Err(error) => stream.fail(error),
            }
        }
        for topic in readings {
            let Some(is_whole) = topic.outcome().await else { return is_good };
            is_good &= is_whole;
        }
        stream.end();
        is_good
    }
}
