//! A query's clips, cut into results as Bullet's are: one for each window, or else one in all.

use std::time::SystemTime;

use bytesize::ByteSize;

use super::errors::BulletError;
use super::question::Question;
use super::{Bullet, metadata};
use crate::gathered::Gathered;
use crate::server::answer::Answer;
use crate::{Clip, Signal};

/// A running query. Dropping it kills the query.
pub(super) struct Results {
    pub(super) id: String,
    pub(super) question: Question,
    pub(super) received: SystemTime,
    /// The number of the latest result's window.
    pub(super) window: u64,
    /// `None` once the last result has been given.
    answer: Option<Answer>,
    largest: usize,
}

impl Results {
    pub(super) async fn start(bullet: &Bullet, question: Question) -> Result<Self, BulletError> {
        let received = SystemTime::now();
        let answer = bullet.node.submit(&question.text).await?;
        let id = answer.id().to_owned();
        Ok(Self { id, question, received, window: 0, answer: Some(answer), largest: bullet.largest_result })
    }

    /// The next result, of which exactly one is the last. This is not cancel safe.
    pub(super) async fn next(&mut self) -> Option<Clip> {
        let (is_windowed, mut room) = (self.question.is_windowed(), self.question.fills_at());
        let mut gathered = Gathered::default();
        let result = loop {
            let mut clip = self.answer.as_mut()?.next_clip().await?;
            if let Some(room) = &mut room {
                fill(&mut clip, room);
            }
            if !is_windowed && gathered.size() + clip.records.len() > self.largest {
                let largest = ByteSize(self.largest as u64);
                clip.records.clear();
                (clip.signal, clip.meta.partial) = (Some(Signal::Fail), true);
                clip.meta.errors.push(format!("the result is over {largest} (--max-backlog); add a LIMIT or a window"));
            }
            let is_due = clip.is_last() || is_windowed && (clip.meta.window.is_some() || !clip.records.is_empty());
            gathered.add(clip);
            if is_due {
                break gathered.take();
            }
        };
        self.window = result.meta.window.as_ref().map_or(self.window + 1, |window| window.number);
        self.answer.take_if(|_| result.is_last());
        Some(result)
    }

    /// The latest result, as the JSON of Bullet's `Clip`.
    pub(super) fn json(&self, result: &Clip) -> Vec<u8> {
        let rows = result.lines().collect::<Vec<_>>().join(&b',');
        let meta = metadata::of(self, result).to_string();
        [br#"{"records":["#, &rows[..], br#"],"meta":"#, meta.as_bytes(), b"}"].concat()
    }
}

/// Counts a clip's rows against the room that is left, and makes it the last if they fill that.
fn fill(clip: &mut Clip, room: &mut usize) {
    let Some(end) = memchr::memchr_iter(b'\n', &clip.records).nth(*room - 1) else {
        *room -= clip.lines().count();
        return;
    };
    clip.records.truncate(end + 1);
    clip.signal = Some(Signal::Complete);
    clip.meta.errors.clear();
    clip.meta.notices.push("a query with no LIMIT and no duration ends here, as it does in Bullet".into());
}
