//! A query's clips, on their way to an HTTP client.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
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
}

impl Answer {
    pub(super) fn new(query: RunningQuery, stopped: CancellationToken, open: TaskTrackerToken) -> Self {
        Self { query: Some(query), sequence: 0, stopped, _open: open }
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

    /// A response that takes a clip only when the client has room for it.
    pub(super) fn respond(self, framing: Framing) -> Response {
        let frames = futures::stream::unfold(self, move |mut answer| async move {
            let frame = match tokio::time::timeout(HEARTBEAT, answer.next_clip()).await {
                Ok(clip) => framing.frame(&clip?),
                Err(_) => Bytes::from_static(framing.filler()),
            };
            Some((Ok::<_, Infallible>(frame), answer))
        });
        let headers = [
            (CONTENT_TYPE, framing.content_type()),
            (CACHE_CONTROL, "no-store"),
            // nginx would otherwise hold clips back until its buffer is full.
            (HeaderName::from_static("x-accel-buffering"), "no"),
        ];
        (headers.map(|(name, value)| (name, HeaderValue::from_static(value))), Body::from_stream(frames))
            .into_response()
    }
}

impl Framing {
    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Lines => "application/x-ndjson",
            Self::Events => "text/event-stream",
        }
    }

    /// What no reader takes for a clip: space before the next one's JSON, or a comment.
    fn filler(self) -> &'static [u8] {
        match self {
            Self::Lines => b" ",
            Self::Events => b":\n\n",
        }
    }

    fn frame(self, clip: &Clip) -> Bytes {
        let (before, after) = match self {
            Self::Lines => ("", "\n"),
            Self::Events => ("data: ", "\n\n"),
        };
        let mut frame = Vec::with_capacity(clip.records.len() + 256);
        frame.extend_from_slice(before.as_bytes());
        clip.write_json(&mut frame).expect("a Vec takes any bytes");
        // In JSON a return can only be white space, but to a reader of lines or events it ends one.
        if memchr::memchr(b'\r', &frame).is_some() {
            frame.retain(|&byte| byte != b'\r');
        }
        frame.extend_from_slice(after.as_bytes());
        frame.into()
    }
}
