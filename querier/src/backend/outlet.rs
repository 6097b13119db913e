//! How a request's clips become replies: each as it comes, or all as one where the PubSub carries no more.

use bytes::Bytes;
use bytesize::ByteSize;
use pubsub_connect::{ErrorKind, Responder, Result};
use querier_engine::{Span, Statement};

use crate::gathered::Gathered;
use crate::{Clip, Error, Signal, SqlError, wire};

/// A larger result goes out as several clips.
const CLIP_BYTES: usize = 512 << 10;

pub(super) struct Outlet<'r> {
    responder: &'r Responder<Bytes>,
    /// The answer so far, if it must be a single reply.
    whole: Option<Gathered>,
}

impl<'r> Outlet<'r> {
    pub(super) fn new(responder: &'r Responder<Bytes>) -> Self {
        Self { responder, whole: responder.is_single_reply().then(Gathered::default) }
    }

    /// Refuses a query whose answer could not be carried.
    pub(super) fn check(&self, question: &Statement) -> Result<(), SqlError> {
        let plan = question.plan();
        if self.whole.is_none() || !plan.checked().is_some_and(|query| query.answers_again_and_again()) {
            return Ok(());
        }
        Err(plan.mistake(
            Span { start: 0, end: question.query.text().len() },
            "this PubSub carries one answer to each query, and a window or EMIT CHANGES gives many",
            "end the query with FOR or LIMIT instead, or ask over another PubSub",
        ))
    }

    /// Answers a request that was not started.
    pub(super) async fn refuse(self, error: &Error) -> Result<()> {
        self.reply(wire::refuse(error, self.largest())?, true).await
    }

    /// After an error the query has ended.
    pub(super) async fn send(&mut self, clips: Vec<Clip>) -> Result<()> {
        for clip in clips.into_iter().flat_map(split) {
            let (is_last, largest) = (clip.is_last(), self.largest());
            let Some(whole) = &mut self.whole else {
                self.reply(wire::encode(clip, largest)?, is_last).await?;
                continue;
            };
            whole.add(clip);
            if is_last || whole.size() > largest {
                let reply = wire::encode_only(whole.take())?;
                return if reply.len() > largest { self.overflow().await } else { self.responder.finish(&reply).await };
            }
        }
        Ok(())
    }

    async fn overflow(&self) -> Result<()> {
        let largest = ByteSize(self.largest() as u64);
        let reason =
            format!("the answer is over the {largest} of this PubSub's one reply; ask for less, as with LIMIT");
        self.responder.finish(&wire::encode_only(wire::signal(Signal::Fail, Some(reason.clone())))?).await?;
        Err(pubsub_connect::Error::new(ErrorKind::TooLarge, reason))
    }

    async fn reply(&self, replies: Vec<Bytes>, is_last: bool) -> Result<()> {
        let responder = self.responder;
        for (place, reply) in (1..).zip(&replies) {
            if is_last && place == replies.len() {
                responder.finish(reply).await
            } else {
                responder.send(reply).await
            }?;
        }
        Ok(())
    }

    fn largest(&self) -> usize {
        self.responder.max_reply_size().unwrap_or(usize::MAX)
    }
}

/// The clip as clips of whole rows. The first has its notices, and the last its signal and errors.
fn split(clip: Clip) -> impl Iterator<Item = Clip> {
    let mut rest = Some(clip);
    std::iter::from_fn(move || {
        let clip = rest.as_mut()?;
        let end = querier_record::first_lines(&clip.records, CLIP_BYTES);
        if end == clip.records.len() {
            return rest.take();
        }
        let mut first = Clip::default();
        (first.records, first.meta) = (clip.records.split_to(end), clip.meta.clone());
        first.meta.errors.clear();
        clip.meta.notices.clear();
        Some(first)
    })
}
