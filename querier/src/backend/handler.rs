//! A query's life in the backend, from its text to its last clip.

use std::sync::Arc;

use bytes::Bytes;
use pubsub_connect::{Responder, Result};
use querier_engine::{Plan, StreamName};

use super::running::{Next, Reader, Running};
use super::{Shared, Stream};
use crate::{Clip, Mode, Querier, Query, Signal, SqlError, wire};

/// A larger result goes out as several clips.
const CLIP_BYTES: usize = 512 << 10;

pub(super) async fn answer(shared: Arc<Shared>, sql: String, responder: Responder<Bytes>) -> Result<()> {
    let refuse = |reason: String| send(&responder, wire::signal(Signal::Fail, Some(reason)));
    let Ok(_room) = shared.room.try_acquire() else {
        return refuse(format!(
            "the backend runs its limit of {} queries; end one, or raise the limit",
            shared.max_queries
        ))
        .await;
    };
    let started = match Started::new(&shared, &sql, responder.id()) {
        Ok(started) => started,
        Err(mistake) => return refuse(mistake.to_string()).await,
    };
    send(&responder, wire::signal(Signal::Acknowledge, None)).await?;
    let (query, context, mut kill) = (&started.query, &shared.context, false);
    loop {
        match query.poll(context, kill).await {
            Next::Send(clips) => {
                for clip in clips.into_iter().flat_map(split) {
                    if clip.is_last() {
                        return send(&responder, clip).await;
                    }
                    send(&responder, clip).await?;
                }
            }
            Next::WaitUntil(deadline) => {
                let wait = deadline.map(|deadline| deadline.duration_since(context.now()).unwrap_or_default());
                tokio::select! {
                    () = query.changed.notified() => {}
                    () = async { tokio::time::sleep(wait.unwrap_or_default()).await }, if wait.is_some() => {}
                    () = responder.shutting_down() => kill = true,
                }
            }
        }
    }
}

/// A query that is on the rosters of its streams, until this is dropped.
struct Started {
    query: Arc<Running>,
    streams: Vec<Stream>,
}

impl Started {
    fn new(shared: &Shared, sql: &str, id: &str) -> Result<Self, SqlError> {
        let options = &shared.context.options;
        let parsed = options.planned.get(sql).cloned().map_or_else(|| Query::parse(sql, &options.settings), Ok)?;
        let plan = Plan::of(&parsed);
        let find =
            |(source, name)| find(shared, name).map_err(|(message, help)| plan.mistake_at(source, message, help));
        let streams = plan.streams().enumerate().map(find).collect::<Result<Vec<_>, _>>()?;
        plan.check()?;
        let querier = Querier::new(id, &parsed, Mode::All, shared.context.now());
        let query =
            Arc::new(Running::new(querier, streams.iter().map(|stream| Arc::downgrade(&stream.intake)).collect()));
        for (source, stream) in streams.iter().enumerate() {
            stream.attach(&parsed, Reader { query: Arc::clone(&query), source });
        }
        Ok(Self { query, streams })
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.query.abandon();
        self.streams.iter().for_each(Stream::note_change);
    }
}

/// The stream, or else what is wrong and what to write.
fn find(shared: &Shared, name: &StreamName) -> Result<Stream, (String, String)> {
    let streams = shared.streams.lock();
    let only = streams.values().next().filter(|_| streams.len() == 1 && *name == StreamName::Default);
    if let Some(stream) = streams.get(name).or(only) {
        return Ok(stream.clone());
    }
    let mut known: Vec<&str> = streams
        .keys()
        .filter_map(|name| if let StreamName::Named(name) = name { Some(&**name) } else { None })
        .collect();
    known.sort_unstable();
    let listed = match known.len() {
        0 => "there are no streams yet".to_owned(),
        1..=20 => format!("write FROM and one of: {}", known.join(", ")),
        count => format!("write FROM and one of the {count} streams"),
    };
    Err(match name {
        StreamName::Default => ("there is no default stream".into(), listed),
        StreamName::Location(_) => ("a backend reads streams, and no file or URL".into(), listed),
        StreamName::Named(name) => {
            let nearest = querier_sql::nearest(name, known).map(|nearest| format!("did you mean `{nearest}`?"));
            (format!("there is no stream named `{name}`"), nearest.unwrap_or(listed))
        }
    })
}

/// The clip as clips of whole rows. The first has its notices, and the last its signal and errors.
fn split(clip: Clip) -> impl Iterator<Item = Clip> {
    let mut rest = Some(clip);
    std::iter::from_fn(move || {
        let clip = rest.as_mut()?;
        let feed = clip.records.get(CLIP_BYTES..).and_then(|tail| memchr::memchr(b'\n', tail));
        let Some(end) = feed.map(|feed| CLIP_BYTES + feed + 1).filter(|&end| end < clip.records.len()) else {
            return rest.take();
        };
        let mut first = Clip::default();
        (first.records, first.meta) = (clip.records.split_to(end), clip.meta.clone());
        first.meta.errors.clear();
        clip.meta.notices.clear();
        Some(first)
    })
}

async fn send(responder: &Responder<Bytes>, clip: Clip) -> Result<()> {
    let is_last = clip.is_last();
    let mut replies = wire::encode(clip, responder.max_reply_size().unwrap_or(usize::MAX))?.into_iter().peekable();
    while let Some(reply) = replies.next() {
        if is_last && replies.peek().is_none() {
            responder.finish(&reply).await
        } else {
            responder.send(&reply).await
        }?;
    }
    Ok(())
}
