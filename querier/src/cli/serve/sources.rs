//! The streams that a server feeds from topics, files and pipes.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use pubsub_connect::Registry;

use crate::cli::Failure;
use crate::cli::event_time::{EventTime, split};
use crate::cli::listening::connect;
use crate::cli::topic::{Address, Connections};
use crate::{Backend, BackendBuilder, QueryError, ReadOptions, Settings, Stream};

#[derive(Args)]
pub(super) struct Sources {
    /// Feed a stream from a topic, a file as it grows, a named pipe, or - for the standard input; repeatable
    #[arg(long = "stream", value_name = "NAME=INPUT")]
    streams: Vec<String>,
    /// The stream that a query with no FROM, or with Bullet's STREAM(), reads [default: the only one]
    #[arg(long, value_name = "NAME")]
    default_stream: Option<String>,
    #[command(flatten)]
    event_time: EventTime,
}

enum Input {
    Topic(Address),
    /// `None` is the standard input.
    File(Option<PathBuf>),
}

impl Sources {
    /// The settings, with each stream's event time.
    pub(super) fn declare(&self, settings: Settings) -> Result<Settings, QueryError> {
        let EventTime { timestamps, formats } = &self.event_time;
        let of = |names: &[&str]| self.event_time.of(names, is_name);
        let mut names = timestamps.iter().chain(formats).filter_map(|argument| split(argument, is_name).0);
        names.try_fold(settings.other_streams(of(&[])?), |all, name| Ok(all.stream(name, of(&[name])?)))
    }

    /// Starts the backend, and the feeding of its streams.
    pub(super) async fn start(
        &self,
        mut builder: BackendBuilder,
        registry: &Registry,
        connections: &Connections,
    ) -> Result<Backend, Failure> {
        builder = self.default_stream.iter().fold(builder, BackendBuilder::default_stream);
        let mut files = Vec::new();
        for argument in &self.streams {
            match find(argument, connections).map_err(Failure::Usage)? {
                (name, Input::Topic(address)) => {
                    builder = builder.follow(name, &connect(registry, &address.url()).await?, address.topic);
                }
                (name, Input::File(path)) => files.push((name, path)),
            }
        }
        let backend = builder.start().await?;
        for (name, path) in files {
            let stream = backend.stream(name).await.with_context(|| format!("--stream {name}"))?;
            tokio::spawn(feed(name.to_owned(), stream, path));
        }
        Ok(backend)
    }
}

fn find<'a>(argument: &'a str, connections: &Connections) -> Result<(&'a str, Input)> {
    let (stream, input) = split(argument, is_name);
    let stream = stream.filter(|_| !input.is_empty()).context("write --stream NAME=INPUT")?;
    let input = match input.split_once(':').and_then(|(connection, topic)| connections.topic(connection, topic)) {
        _ if input.contains("://") => Input::Topic(Address::parse(input)?),
        Some(address) => Input::Topic(address),
        None if input == "-" => Input::File(None),
        None => {
            let is_there = std::fs::metadata(input).is_ok_and(|about| !about.is_dir());
            ensure!(is_there, "{input} is no file, no topic's URL, and no CONNECTION:TOPIC of --config");
            Input::File(Some(input.into()))
        }
    };
    Ok((stream, input))
}

/// The stream outlives an input that ends, since records may still be posted to it.
async fn feed(name: String, stream: Stream, path: Option<PathBuf>) {
    let options = ReadOptions::default().on_notice(|notice| tracing::info!(notice));
    let read = match path {
        Some(path) => stream.read_file_with(path, options.follow(true)).await,
        None => stream.read_with("stdin", std::io::stdin(), options).await,
    };
    match read {
        Ok(tally) => tracing::info!(stream = name, tally.records, tally.bad_records, "an input has ended"),
        Err(crate::Error::Ended) => {}
        Err(error) => {
            tracing::error!(stream = name, %error, "an input has failed");
            stream.fail(error);
        }
    }
}

/// A server's streams are not all known when it starts, so this is whatever is no part of a path, a pattern or a URL.
fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(['"', '`', '%', '?', '/'])
}
