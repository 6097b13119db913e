//! The side that asks.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use pubsub_connect::{Bus, ErrorKind, Raw, Replies, ReplyEvent, Request, SerDe, Service};
use serde::de::DeserializeOwned;

use crate::posting::{Route, Topics};
use crate::wire::{self, Decoder, OPEN, Opened};
use crate::{Clip, Error, QueryError, Result, SERVICE, Settings, Signal, SqlError, SqlSerDe, Writer};

/// How long a writer waits for the backend, where it knows the stream's topic from before.
const KNOWN_ROUTE_PATIENCE: Duration = Duration::from_secs(1);

/// Sends queries and records to a [`Backend`](crate::Backend) over a PubSub. Clones share one connection.
#[derive(Clone, Debug)]
pub struct Client {
    requests: pubsub_connect::Client<String, Bytes>,
    topics: Arc<Topics>,
    /// The topics that keep records while the backend is away, by their streams.
    durable: Arc<Mutex<HashMap<String, Route>>>,
}

/// A [`Client`]'s settings.
#[derive(Debug)]
#[must_use]
pub struct ClientBuilder<S = SqlSerDe> {
    service: Service,
    topics: Topics,
    serde: S,
}

impl Client {
    /// A client that checks each query before it sends it.
    pub async fn new(bus: &Bus) -> Result<Self> {
        Self::builder(bus).connect().await
    }

    /// A client with other settings.
    pub fn builder(bus: &Bus) -> ClientBuilder {
        ClientBuilder {
            service: bus.service(SERVICE),
            topics: Topics::new(bus),
            serde: SqlSerDe::checked(Settings::default()),
        }
    }

    /// Starts a query, or a script of statements that may end in one. Every record that the backend is given after
    /// this returns is counted. On a PubSub of single replies, such as DRPC, it returns only with the whole answer.
    pub async fn submit(&self, sql: &str) -> Result<RunningQuery> {
        Self::send(self.requests.request(&sql.to_owned())).await
    }

    /// Adds records to a stream or table, through its topic. A name that is new becomes a stream in the backend's memory.
    pub async fn writer(&self, name: &str) -> Result<Writer> {
        let open = async {
            let opened =
                Self::send(self.requests.request(&String::new()).header(OPEN, name)).await?.rows().await?.pop();
            opened.ok_or_else(|| Error::Refused(format!("the backend did not say where `{name}` is")))
        };
        let known = self.durable.lock().get(name).cloned();
        let Opened { route, is_durable } = match known {
            Some(route) => match tokio::time::timeout(KNOWN_ROUTE_PATIENCE, open).await {
                Err(_) | Ok(Err(Error::PubSub(_))) => Opened { route, is_durable: true },
                Ok(opened) => opened?,
            },
            None => open.await?,
        };
        if is_durable {
            self.durable.lock().insert(name.to_owned(), route.clone());
        } else {
            self.durable.lock().remove(name);
        }
        Writer::to_topic(&self.topics, route).await
    }

    /// Kills the queries that are running, and returns when the broker has been told.
    pub async fn close(&self) -> Result<()> {
        Ok(self.requests.close().await?)
    }

    async fn send(request: Request<Bytes>) -> Result<RunningQuery> {
        let replies = request.allow_restarts().exclusive().await.map_err(|error| {
            let mistake = error.get_ref().and_then(|source| source.downcast_ref::<SqlError>()).cloned();
            mistake.map_or(Error::PubSub(error), Error::Sql)
        })?;
        let mut query = RunningQuery {
            id: replies.id().to_owned(),
            replies: Some(replies),
            decoder: Decoder::default(),
            first: None,
            sequence: 0,
            partial: false,
            rows: Bytes::new(),
            failure: None,
        };
        let first = query.receive().await?;
        if first.signal == Some(Signal::Fail) {
            return Err(query.decoder.refusal(&first));
        }
        query.first = Some(first);
        Ok(query)
    }
}

impl<S: SerDe<String>> ClientBuilder<S> {
    /// Uses this service, whose name, topics and timeouts the backend must have too.
    pub fn service(self, service: Service) -> Self {
        Self { service, ..self }
    }

    /// Lets it write to the streams whose topics are on the backend's connection of this name.
    pub fn connection(mut self, name: impl Into<String>, bus: Bus) -> Self {
        self.topics.connections.insert(name.into(), bus);
        self
    }

    /// Sends queries with this SerDe: [`SqlSerDe::lazy`] leaves parsing to the backend.
    pub fn serde<T: SerDe<String>>(self, serde: T) -> ClientBuilder<T> {
        ClientBuilder { service: self.service, topics: self.topics, serde }
    }

    /// Opens the client.
    pub async fn connect(self) -> Result<Client> {
        let requests = wire::ungrouped(self.service).client_with(self.serde, Raw).await?;
        Ok(Client { requests, topics: Arc::new(self.topics), durable: Arc::default() })
    }
}

/// The answer to a query, as it comes. Read it by clips or by rows. Dropping it kills the query.
#[must_use = "dropping a query kills it"]
pub struct RunningQuery {
    id: String,
    /// `None` once the last clip has come.
    replies: Option<Replies<Bytes>>,
    decoder: Decoder,
    first: Option<Clip>,
    sequence: u64,
    /// Whether the query has started again on another backend, and so missed records.
    partial: bool,
    /// The rows of the current clip that `next_row` has yet to give, and the error to give after them.
    rows: Bytes,
    failure: Option<String>,
}

impl RunningQuery {
    /// The id in its clips.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The next clip: first the acknowledgement, and in the end exactly one with COMPLETE, FAIL or KILL, also if the
    /// PubSub fails. This is cancel safe.
    pub async fn next_clip(&mut self) -> Option<Clip> {
        if self.first.is_some() {
            return self.first.take();
        }
        self.replies.as_ref()?;
        Some(self.receive().await.unwrap_or_else(|error| {
            let signal = if error.kind() == ErrorKind::Killed { Signal::Kill } else { Signal::Fail };
            self.partial = true;
            self.stamp(wire::signal(signal, Some(error.to_string())))
        }))
    }

    /// The next row, or `None` once the answer is complete. A query that fails or is killed gives an error, after
    /// the rows that came before. This is cancel safe.
    pub async fn next_row<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            if let Some(feed) = memchr::memchr(b'\n', &self.rows) {
                let line = self.rows.split_to(feed + 1);
                return serde_json::from_slice(&line)
                    .map(Some)
                    .map_err(|error| QueryError::Row(error.to_string()).into());
            }
            let Some(clip) = self.next_clip().await else {
                return self.failure.clone().map_or(Ok(None), |reason| Err(Error::Failed(reason)));
            };
            self.failure = failure(&clip);
            self.rows = clip.records;
        }
    }

    /// Waits for all the remaining rows.
    pub async fn rows<T: DeserializeOwned>(mut self) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        while let Some(row) = self.next_row().await? {
            rows.push(row);
        }
        Ok(rows)
    }

    async fn receive(&mut self) -> pubsub_connect::Result<Clip> {
        let cut_short = || pubsub_connect::Error::other("the backend ended the query without a last clip");
        if let Some(clip) = self.decoder.held.take() {
            return Ok(self.stamp(clip));
        }
        loop {
            match self.replies.as_mut().ok_or_else(cut_short)?.receive_event().await?.ok_or_else(cut_short)? {
                ReplyEvent::Restarted => (self.decoder, self.partial) = (Decoder::default(), true),
                ReplyEvent::Reply(reply) => match self.decoder.decode(&reply)? {
                    Some(mut clip) if clip.signal == Some(Signal::Acknowledge) && self.sequence > 0 => {
                        clip.signal = None;
                        clip.meta.notices.push("the backend restarted, and the query began again there".into());
                        return Ok(self.stamp(clip));
                    }
                    Some(clip) => return Ok(self.stamp(clip)),
                    None => {}
                },
                _ => {}
            }
        }
    }

    fn stamp(&mut self, mut clip: Clip) -> Clip {
        (clip.id, clip.sequence) = (self.id.clone(), self.sequence);
        clip.meta.partial |= self.partial;
        self.sequence += 1;
        self.replies.take_if(|_| clip.is_last());
        clip
    }
}

/// Why the answer is not whole, if this clip ends it so.
pub(crate) fn failure(clip: &Clip) -> Option<String> {
    match clip.signal {
        Some(Signal::Kill) if clip.meta.errors.is_empty() => Some("the query was killed".into()),
        Some(Signal::Kill | Signal::Fail) => Some(clip.meta.errors.join("\n")),
        _ => None,
    }
}

impl fmt::Debug for RunningQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunningQuery").field("id", &self.id).finish_non_exhaustive()
    }
}
