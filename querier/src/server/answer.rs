//! A query's clips, on their way to an HTTP client.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{Clip, RunningQuery, Signal};

/// A quiet answer sends filler this often, so that proxies keep it open and each end notices if the other is gone.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// A running query. Dropping it kills the query.
pub(super) struct Answer {
    /// `None` once the last clip has been given.
    query: Option<RunningQuery>,
    sequence: u64,
    stopped: CancellationToken,
    _open: TaskTrackerToken,
}

/// How clips are told apart in a response.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Lines,
    Events,
    /// With no space after `data:`, as Bullet writes them.
    BareEvents,
}

impl Answer {
    pub(super) fn new(query: RunningQuery, stopped: CancellationToken, open: TaskTrackerToken) -> Self {
        Self { query: Some(query), sequence: 0, stopped, _open: open }
    }

    /// The query's id, until its last clip has been given.
    pub(super) fn id(&self) -> &str {
        self.query.as_ref().map_or("", RunningQuery::id)
    }

    /// The next clip. There is exactly one last clip, also if the node stops. This is cancel safe.
    pub(super) async fn next_clip(&mut self) -> Option<Clip> {
        let query = self.query.as_mut()?;
        let clip = match self.stopped.run_until_cancelled(query.next_clip()).await {
            Some(clip) => clip?,
            None => {
                let mut clip = Clip::default();
                (clip.id, clip.sequence, clip.signal) = (query.id().to_owned(), self.sequence, Some(Signal::Kill));
                clip.meta.partial = true;
                clip.meta.errors.push("the server is shutting down; submit the query again".into());
                clip
            }
        };
        self.sequence += 1;
        self.query.take_if(|_| clip.is_last());
        Some(clip)
    }

    pub(super) fn respond(self, framing: Framing) -> Response {
        framing.respond(stream::unfold(self, async |mut answer| {
            let clip = answer.next_clip().await?;
            let mut json = Vec::with_capacity(clip.records.len() + 256);
            clip.write_json(&mut json).expect("a Vec takes any bytes");
            Some((json, answer))
        }))
    }
}

impl Framing {
    /// A response that takes the JSON of a clip only when the client has room for it.
    pub(super) fn respond(self, clips: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response {
        let frames = stream::unfold(clips.boxed(), move |mut clips| async move {
            let frame = match tokio::time::timeout(HEARTBEAT, clips.next()).await {
                Ok(json) => self.frame(json?),
                Err(_) => Bytes::from_static(self.filler()),
            };
            Some((Ok::<_, Infallible>(frame), clips))
        });
        let headers = [
            (CONTENT_TYPE, self.content_type()),
            (CACHE_CONTROL, "no-store"),
            // nginx would otherwise hold clips back until its buffer is full.
            (HeaderName::from_static("x-accel-buffering"), "no"),
        ];
        (headers.map(|(name, value)| (name, HeaderValue::from_static(value))), Body::from_stream(frames))
            .into_response()
    }

    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Lines => "application/x-ndjson",
            Self::Events | Self::BareEvents => "text/event-stream",
        }
    }

    /// What no reader takes for a clip: space before the next one's JSON, or a comment.
    fn filler(self) -> &'static [u8] {
        match self {
            Self::Lines => b" ",
            Self::Events | Self::BareEvents => b":\n\n",
        }
    }

    fn frame(self, mut frame: Vec<u8>) -> Bytes {
        let (before, after) = match self {
            Self::Lines => ("", "\n"),
            Self::Events => ("data: ", "\n\n"),
            Self::BareEvents => ("data:", "\n\n"),
        };
        // In JSON a return can only be white space, but to a reader of lines or events it ends one.
        if memchr::memchr(b'\r', &frame).is_some() {
            frame.retain(|&byte| byte != b'\r');
        }
        frame.splice(..0, before.bytes());
        frame.extend_from_slice(after.as_bytes());
        frame.into()
    }
}
