//! How far each partition of a topic has been read, and whether that is far enough.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use pubsub_connect::{Position, Record};

use super::{TopicOptions, Until};
use crate::Result;
use crate::backend::feed::Feed;
use crate::backend::intake::OpenFeed;
use crate::backend::{Stream, Tally};

/// A member of a group is not told which partitions it has. It hears of each soon, if only that it is caught up, so
/// one that stays silent for this long after the last news of a backlog is another member's.
const SILENCE: Duration = Duration::from_secs(10);

/// How long a message may take from being stored to being received.
const TRANSIT: Duration = Duration::from_secs(1);

pub(super) struct Partitions {
    stream: Stream,
    topic: String,
    all: BTreeMap<u32, Partition>,
    until: Option<Until>,
    /// Whether a partition that is caught up has been read to the end.
    is_end_past: bool,
    in_group: bool,
    is_sole: bool,
    /// Whether the PubSub says when a partition is caught up. If not, it always counts as that, as a pipe does.
    tells_of_backlog: bool,
    /// When the silent partitions will count as another member's.
    silence_ends: Option<Instant>,
}

struct Partition {
    feed: Arc<Feed>,
    /// `None` once it takes no more messages.
    open: Option<OpenFeed>,
    /// After the last message that it took.
    next: Option<Position>,
    /// The time that its messages must reach to count, until one has.
    since: Option<SystemTime>,
    /// Where it ended when reading began.
    first_end: Option<Position>,
    /// Where reading ends.
    end: Option<Position>,
    state: State,
    is_read: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Silent,
    Backlog,
    /// It has been caught up, or is another member's.
    Live,
}

impl Partitions {
    pub(super) fn open(stream: &Stream, topic: &str, ends: &[Position], options: &TopicOptions) -> Self {
        let mut partitions = Self {
            stream: stream.clone(),
            topic: topic.to_owned(),
            all: BTreeMap::new(),
            until: options.until,
            is_end_past: options.until == Some(Until::End),
            in_group: options.group.is_some(),
            is_sole: options.is_sole,
            tells_of_backlog: !ends.is_empty(),
            silence_ends: None,
        };
        for &end in ends {
            let partition = partitions.get(end.partition());
            partition.since = options.since;
            partition.end = Some(end).filter(|_| options.until == Some(Until::End));
            partition.first_end = Some(end).filter(|_| options.group.is_none());
        }
        for &next in &options.skipped {
            partitions.get(next.partition()).next = Some(next);
        }
        partitions
    }

    pub(super) fn are_read(&self) -> bool {
        self.until.is_some() && self.all.values().all(|partition| partition.is_read)
    }

    pub(super) fn are_live(&self) -> bool {
        self.all.values().all(|partition| partition.state == State::Live)
    }

    pub(super) fn are_caught_up(&self) -> bool {
        self.all.values().all(|partition| partition.feed.is_caught_up.load(Relaxed))
    }

    /// The position before which a partition has nothing more to give.
    pub(super) fn next(&self, number: u32) -> Option<Position> {
        self.all.get(&number)?.next
    }

    #[cfg(feature = "history")]
    pub(super) fn feed(&mut self, number: u32) -> Arc<Feed> {
        Arc::clone(&self.get(number).feed)
    }

    /// Which of a partition's messages count, and the feed to give them to.
    pub(super) fn admit(
        &mut self,
        number: u32,
        records: &[Record],
        run: Range<usize>,
    ) -> Option<(Arc<Feed>, Range<usize>)> {
        let (until, in_group, tells_of_backlog) = (self.until, self.in_group, self.tells_of_backlog);
        if self.get(number).state != State::Live {
            self.get(number).state = State::Backlog;
            self.expect_news();
        }
        let (partition, records) = (self.get(number), &records[run.clone()]);
        partition.open.as_ref()?;
        partition.feed.is_caught_up.store(!tells_of_backlog, Relaxed);
        let before = |limit| records.partition_point(|record| record.position.is_some_and(|found| found < limit));
        // A broadcast's message that comes again was counted. A group's may have been another member's until now.
        let mut seen = partition.next.filter(|_| !in_group).map_or(0, before);
        seen += records[seen..].iter().take_while(|record| record.stored < partition.since).count();
        partition.since.take_if(|_| seen < records.len());
        let wanted = match (until, partition.end) {
            (Some(Until::Time(end)), _) => records.iter().take_while(|record| record.stored < Some(end)).count(),
            // A group takes all that it is given, since what it left unsettled would use up its room.
            (_, Some(end)) if !in_group => before(end),
            _ => records.len(),
        };
        partition.next = partition.next.max(records.last()?.position.map(Position::next));
        partition.is_read |= wanted < records.len() || partition.end.is_some_and(|end| partition.next >= Some(end));
        (seen < wanted).then(|| (Arc::clone(&partition.feed), run.start + seen..run.start + wanted))
    }

    /// Lets a partition that has been read hold no window open.
    pub(super) fn end_if_read(&mut self, number: u32) {
        if !self.in_group && self.get(number).is_read {
            self.get(number).open = None;
        }
    }

    /// Whether a message at this position would have counted.
    pub(super) fn wants(&self, position: Position) -> bool {
        self.all.get(&position.partition()).is_none_or(|partition| partition.open.is_some())
    }

    pub(super) fn note_caught_up(&mut self, number: u32) {
        if self.get(number).state != State::Live {
            self.expect_news();
        }
        let partition = self.get(number);
        partition.next = partition.next.max(partition.first_end.take());
        self.rest(number);
    }

    /// Says whether the partition has given messages that may now come again.
    pub(super) fn note_taken_away(&mut self, number: u32) -> bool {
        if !self.in_group {
            return false;
        }
        self.expect_news();
        let partition = self.get(number);
        (partition.state, partition.is_read) = (State::Silent, false);
        partition.feed.is_caught_up.store(false, Relaxed);
        partition.next.take().is_some()
    }

    pub(super) fn forget_positions(&mut self) {
        self.all.values_mut().for_each(|partition| (partition.next, partition.first_end) = (None, None));
    }

    /// How long until [`heed_clock`](Self::heed_clock) has something to do.
    pub(super) fn patience(&self) -> Option<Duration> {
        let silence = self.silence_ends.map(|end| end.saturating_duration_since(Instant::now()));
        silence.into_iter().chain(self.time_to_end()).min()
    }

    pub(super) fn heed_clock(&mut self) {
        if self.silence_ends.take_if(|end| *end <= Instant::now()).is_some() {
            self.rest_all(|partition| partition.state == State::Silent);
        }
        if self.time_to_end() == Some(Duration::ZERO) {
            self.is_end_past = true;
            self.rest_all(|partition| partition.feed.is_caught_up.load(Relaxed));
        }
    }

    pub(super) fn tally(&self) -> Result<Tally> {
        self.all.values().try_fold(Tally::default(), |sum, partition| {
            let tally = partition.feed.tally()?;
            Ok(Tally { records: sum.records + tally.records, bad_records: sum.bad_records + tally.bad_records, ..sum })
        })
    }

    fn time_to_end(&self) -> Option<Duration> {
        let Some(Until::Time(end)) = self.until.filter(|_| !self.is_end_past) else { return None };
        Some(end.checked_add(TRANSIT)?.duration_since(SystemTime::now()).unwrap_or_default())
    }

    fn expect_news(&mut self) {
        self.silence_ends = self.in_group.then(|| Instant::now() + SILENCE);
    }

    fn rest_all(&mut self, is_due: impl Fn(&Partition) -> bool) {
        let due: Vec<u32> = self.all.iter().filter(|(_, partition)| is_due(partition)).map(|(&due, _)| due).collect();
        due.into_iter().for_each(|number| self.rest(number));
    }

    /// Nothing waits in this partition.
    fn rest(&mut self, number: u32) {
        let is_end_past = self.is_end_past;
        let partition = self.get(number);
        (partition.state, partition.is_read) = (State::Live, partition.is_read || is_end_past);
        partition.feed.is_caught_up.store(true, Relaxed);
        self.end_if_read(number);
    }

    /// A partition that is added to the topic is opened when it is first heard of.
    fn get(&mut self, number: u32) -> &mut Partition {
        self.all.entry(number).or_insert_with(|| {
            let open = self.stream.intake.open_feed(&self.topic, Some(number).filter(|_| self.is_sole));
            let feed = Arc::clone(&open.feed);
            Partition {
                feed,
                open: Some(open),
                next: None,
                since: None,
                first_end: None,
                end: None,
                state: State::Silent,
                is_read: false,
            }
        })
    }
}
