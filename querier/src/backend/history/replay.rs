//! Gives one query the sealed records that it wants, before its tap reads the topic.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use querier_engine::Plan;
use querier_history::{Group, Reader, Segment, Snapshot};
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use super::History;
use super::load::{Decoded, Needs, Piece, Whole};
use super::wanted::{Share, Wanted};
use crate::backend::feed::Feed;
use crate::backend::pace::keep_step;
use crate::backend::running::Running;
use crate::backend::topic::{Carrier, Cursor, Gate, Status, Until};
use crate::backend::{Context, Stream, blocking};
use crate::{Error, Result};

pub(in crate::backend) struct Replay {
    stream: Stream,
    running: Arc<Running>,
    snapshot: Arc<Snapshot<Cursor>>,
    wanted: Wanted,
    opener: Arc<Opener>,
    /// Has the broker keep what follows the snapshot.
    pin: Arc<Cursor>,
}

/// Makes segments ready, a few ahead of the one that is being given.
struct Opener {
    context: Arc<Context>,
    history: Arc<History>,
    needs: Arc<Needs>,
    fingerprint: Option<u128>,
    /// Whether a segment has had no partial result, so that the next is not likely to have one.
    has_given_up: AtomicBool,
}

enum Opened {
    Records(Arc<Reader>),
    Partial(Arc<[u8]>),
    Damaged(String),
}

impl Replay {
    /// What a history has for a stream that is read for one query, from a cursor on.
    pub(in crate::backend) fn plan(
        stream: &Stream,
        carrier: &Carrier,
        from: &Cursor,
        until: Option<Until>,
    ) -> Result<Option<Self>> {
        let (intake, context) = (&stream.intake, Arc::clone(&stream.intake.context));
        let Some((running, source)) = intake.owner.clone().zip(intake.own_source()) else { return Ok(None) };
        let Some(history) = context.histories.get(&intake.name)?.filter(|it| it.address == carrier.address) else {
            return Ok(None);
        };
        let (wanted, mut pins) = (Wanted::new(from, until), history.pins.lock());
        let snapshot = history.archive.snapshot();
        // The topic may still have those records. If not, reading it tells of the gap.
        if wanted.has_expired(&snapshot) {
            return Ok(None);
        }
        let pin = Arc::new(snapshot.cursor().clone());
        pins.push(Arc::downgrade(&pin));
        drop(pins);

        let query = running.feed(&context, context.now(), |querier| querier.query().clone());
        let fingerprint = Plan::of(&query).fingerprint().filter(|_| !running.is_persistent);
        let needs = Needs::new(query, source, running.is_persistent, &history.name);
        let opener = Arc::new(Opener { context, history, needs, fingerprint, has_given_up: AtomicBool::new(false) });
        Ok(Some(Self { stream: stream.clone(), running, snapshot, wanted, opener, pin }))
    }

    /// Where the topic is to be read from.
    pub(in crate::backend) fn end(&self) -> Cursor {
        self.wanted.end(&self.snapshot)
    }

    /// Moves the gate's cursor as it goes, just as reading the topic would.
    pub(in crate::backend) async fn give(
        self,
        gate: &Mutex<Gate>,
        mut status: watch::Receiver<Status>,
        mut feed: impl FnMut(u32) -> Arc<Feed>,
    ) -> Result<()> {
        let (mut segments, mut ahead) = (self.snapshot.segments.iter(), VecDeque::new());
        loop {
            while ahead.len() <= self.opener.context.pool.threads()
                && let Some(segment) = segments.next()
            {
                let share = self.wanted.share(segment.summary());
                let open = || Arc::clone(&self.opener).open(Arc::clone(segment), share);
                ahead.extend((share != Share::None).then(|| (segment, AbortOnDropHandle::new(tokio::spawn(open())))));
            }
            let Some((segment, opened)) = ahead.pop_front() else { break };
            segment.loss().into_iter().for_each(|reason| self.running.lose(reason));
            match opened.await.map_err(|error| Error::Failed(error.to_string()))?? {
                Opened::Records(reader) => {
                    for group in reader.groups() {
                        self.give_group(group, gate, &mut feed).await?;
                    }
                }
                Opened::Partial(partial) => self.combine(partial).await?,
                Opened::Damaged(reason) => self.stream.intake.lose(&reason),
            }
        }
        gate.lock().await.cursor.catch_up(&self.end());
        let pin = self.pin;
        tokio::spawn(async move {
            let _ = status.wait_for(|status| status.is_live).await;
            drop(pin);
        });
        Ok(())
    }

    async fn give_group(
        &self,
        group: Group,
        gate: &Mutex<Gate>,
        feed: &mut impl FnMut(u32) -> Arc<Feed>,
    ) -> Result<()> {
        let (intake, needs, summary) = (&self.stream.intake, &self.opener.needs, group.summary());
        let (share, after, rows) = (self.wanted.share(summary), self.wanted.after(summary), summary.rows);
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
        self.stream.flush().await;
        let (running, context) = (Arc::clone(&self.running), Arc::clone(&self.opener.context));
        blocking(move || {
            let now = context.now();
            running.feed(
                &context,
                now,
                |querier| if querier.is_done(now) { Ok(()) } else { Ok(querier.combine(&partial)?) },
            )
        })
        .await
    }
}

impl Opener {
    async fn open(self: Arc<Self>, segment: Arc<Segment>, share: Share) -> Result<Opened> {
        let (histories, this) = (&self.context.histories, Arc::clone(&self));
        let key = self.fingerprint.filter(|_| share == Share::All).map(|plan| (plan, segment.checksum()));
        if let Some(partial) = key.and_then(|key| histories.cache.get(key)) {
            metrics::counter!("querier_history_cache_hits_total", &self.history.label()).increment(1);
            return Ok(Opened::Partial(partial));
        }
        let _permit = histories.readers.acquire().await;
        blocking(move || {
            let reader = match segment.open() {
                Err(damaged @ querier_history::Error::Damaged(_)) => return Ok(Opened::Damaged(damaged.to_string())),
                opened => opened?,
            };
            let Some(key) = key.filter(|_| !this.has_given_up.load(Relaxed)) else {
                return Ok(Opened::Records(reader));
            };
            metrics::counter!("querier_history_cache_misses_total", &this.history.label()).increment(1);
            let partial = super::cache::partial(Arc::clone(&reader), &this.needs, &this.context);
            this.has_given_up.fetch_or(partial.is_none(), Relaxed);
            let partial = partial.inspect(|partial| this.context.histories.cache.insert(key, partial));
            Ok(partial.map_or(Opened::Records(reader), Opened::Partial))
        })
        .await
    }
}
