//! Gives one query the sealed records that it wants, before its tap reads the topic.

use std::collections::VecDeque;
use std::sync::Arc;

use querier_engine::{Plan, host};
use querier_history::{Group, Segment, Snapshot};
use querier_record::time;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::cache::Question;
use super::load::{Decoded, Needs, Piece, Whole};
use super::opener::{Opened, Opener};
use super::wanted::{self, Share, Wanted};
use crate::backend::feed::Feed;
use crate::backend::pace::keep_step;
use crate::backend::running::Running;
use crate::backend::topic::{Carrier, Cursor, Gate, Until};
use crate::backend::{Stream, blocking};
use crate::{Error, Querier, Result};

/// A query with more state than this would push too many others out of the cache.
const LARGEST_MEMO: usize = 16 << 20;

pub(in crate::backend) struct Replay {
    stream: Stream,
    running: Arc<Running>,
    snapshot: Arc<Snapshot<Cursor>>,
    wanted: Wanted,
    opener: Arc<Opener>,
}

impl Replay {
    /// What a history has for a stream that is read for one query, from its gate's cursor on. The topic keeps what
    /// follows that gate for as long as it lasts.
    pub(in crate::backend) fn plan(
        stream: &Stream,
        carrier: &Carrier,
        (gate, from): (&Arc<Mutex<Gate>>, &Cursor),
        until: Option<Until>,
    ) -> Result<Option<Self>> {
        let (intake, context) = (&stream.intake, Arc::clone(&stream.intake.context));
        let Some((running, source)) = intake.owner.clone().zip(intake.own_source()) else { return Ok(None) };
        let Some(history) = context.histories.get(&intake.name)?.filter(|it| it.address == carrier.address) else {
            return Ok(None);
        };
        history.pins.lock().push(Arc::downgrade(gate));
        let (wanted, snapshot) = (Wanted::new(from, until), history.archive.snapshot());
        // The topic may still have those records. If not, reading it tells of the gap.
        if wanted.has_expired(&snapshot) {
            return Ok(None);
        }
        let query = running.feed(&context, context.now(), |querier| querier.query().clone());
        let fingerprint = Plan::of(&query).fingerprint().filter(|_| !running.is_persistent);
        let needs = Needs::new(query, source, running.is_persistent, &history.name);
        let opener = Arc::new(Opener { context, history, needs, fingerprint, has_given_up: false.into() });
        Ok(Some(Self { stream: stream.clone(), running, snapshot, wanted, opener }))
    }

    /// Where the topic is to be read from.
    pub(in crate::backend) fn end(&self) -> Cursor {
        self.wanted.end(&self.snapshot)
    }

    /// Moves the gate's cursor as it goes, just as reading the topic would.
    pub(in crate::backend) async fn give(
        mut self,
        gate: &Mutex<Gate>,
        feed: impl FnMut(u32) -> Arc<Feed>,
    ) -> Result<()> {
        if let Some(earliest) = self.wanted.shortfall(&self.snapshot).map(time::timestamp) {
            let name = &self.opener.history.name;
            let notice = format!("the history of `{name}` begins at {earliest}, by when its records were stored");
            self.with_querier(move |querier| host::notice(querier, &notice)).await?;
        }
        let question = self.question();
        if let Some(question) = &question {
            self.recall(question).await?;
        }
        let has_news = self.segments().next().is_some();
        let is_whole = self.give_segments(gate, feed).await?;
        if let Some(question) = question.filter(|_| has_news && is_whole) {
            self.remember(question).await?;
        }
        gate.lock().await.cursor.catch_up(&self.end());
        Ok(())
    }

    fn segments(&self) -> impl Iterator<Item = (&Arc<Segment>, Share)> {
        let shares = self.snapshot.segments.iter().map(|segment| (segment, self.wanted.share(segment.summary())));
        shares.filter(|&(_, share)| share != Share::None)
    }

    /// After a loss there is none, since the topic may have been made anew and positions would not compare.
    fn question(&self) -> Option<Question> {
        let is_whole = self.snapshot.segments.iter().all(|segment| segment.loss().is_none());
        Some(Question {
            fingerprint: self.opener.fingerprint.filter(|_| is_whole)?,
            stream: self.opener.history.number,
            expired: self.snapshot.expired().rows,
            span: self.wanted.span(&self.snapshot)?,
        })
    }

    /// Goes on from where an earlier run of the query came to, unless that is past the snapshot.
    async fn recall(&mut self, question: &Question) -> Result<()> {
        let known = self.opener.context.histories.caches.memos.get(question);
        let Some(known) = known.filter(|known| self.snapshot.cursor().has_reached(&known.1)) else { return Ok(()) };
        let before = self.segments().count();
        self.wanted.skip_to(&known.1);
        self.opener.count_hits(before - self.segments().count());
        self.with_querier(move |querier| host::recall(querier, &known.0)).await
    }

    async fn remember(&self, question: Question) -> Result<()> {
        let copy = |querier: &mut Querier| (querier.memory() <= LARGEST_MEMO).then(|| host::memo(querier)).flatten();
        if let Some(memo) = self.with_querier(copy).await?.filter(|_| self.running.is_running()) {
            let (bytes, known) = (memo.bytes(), Arc::new((memo, self.snapshot.cursor().clone())));
            self.opener.context.histories.caches.memos.insert(question, known, bytes);
        }
        Ok(())
    }

    /// Says whether none was damaged.
    async fn give_segments(&self, gate: &Mutex<Gate>, mut feed: impl FnMut(u32) -> Arc<Feed>) -> Result<bool> {
        let (mut segments, mut ahead, mut is_whole) = (VecDeque::from_iter(self.segments()), VecDeque::new(), true);
        loop {
            while ahead.len() <= self.opener.context.pool.threads()
                && let Some((segment, share)) = segments.pop_front()
            {
                let opening = Arc::clone(&self.opener).open(Arc::clone(segment), share);
                ahead.push_back((segment, AbortOnDropHandle::new(tokio::spawn(opening))));
            }
            let Some((segment, opened)) = ahead.pop_front() else { return Ok(is_whole) };
            segment.loss().into_iter().for_each(|reason| self.running.lose(reason));
            match opened.await.map_err(|error| Error::Failed(error.to_string()))?? {
                Opened::Records(reader) => {
                    for group in reader.groups() {
                        self.give_group(group, gate, &mut feed).await?;
                    }
                }
                Opened::Partial(partial) => self.combine(partial).await?,
                Opened::Damaged(reason) => {
                    self.stream.intake.lose(&reason);
                    is_whole = false;
                }
            }
        }
    }

    async fn give_group(
        &self,
        group: Group,
        gate: &Mutex<Gate>,
        feed: &mut impl FnMut(u32) -> Arc<Feed>,
    ) -> Result<()> {
        let (intake, needs, summary) = (&self.stream.intake, &self.opener.needs, group.summary());
        let (share, after, rows) = (self.wanted.share(summary), wanted::after(summary), summary.rows);
        let Some(first) = summary.reaches.first().filter(|_| share != Share::None) else { return Ok(()) };
        let first = feed(first.partition);
        // Only event time is kept partition by partition.
        let is_one_load = share == Share::All && (summary.reaches.len() == 1 || Plan::of(&needs.query).is_plain());
        keep_step(intake, &first).await;
        let mut gate = gate.lock().await;
        if is_one_load {
            intake.add_load(&first, Whole::new(group, needs)).await?;
        } else {
            let needs = Arc::clone(needs);
            let decoded = blocking(move || Decoded::new(&group, needs)).await?;
            for (partition, rows) in self.wanted.runs(&decoded.envelopes, rows) {
                intake.add_load(&feed(partition), Piece(Arc::clone(&decoded), rows)).await?;
            }
        }
        gate.cursor.catch_up(&after);
        Ok(())
    }

    async fn combine(&self, partial: Arc<[u8]>) -> Result<()> {
        let now = self.opener.context.now();
        let combine =
            move |querier: &mut Querier| if querier.is_done(now) { Ok(()) } else { querier.combine(&partial) };
        Ok(self.with_querier(combine).await??)
    }

    /// Works on the querier once it has met all that it was given.
    async fn with_querier<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Querier) -> T + Send + 'static,
    ) -> Result<T> {
        self.stream.flush().await;
        let (running, context) = (Arc::clone(&self.running), Arc::clone(&self.opener.context));
        blocking(move || Ok(running.feed(&context, context.now(), work))).await
    }
}
