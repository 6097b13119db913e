//! The synchronous way in.

use std::collections::HashMap;
use std::fmt;
use std::time::SystemTime;

use querier_engine::{Plan, Roster, Worker, host};
use querier_record::Block;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Clip, Error, Mode, Querier, Query, Result, Settings, client, wire};

/// Runs any number of queries on the caller's thread, over one read of the records. It needs no async runtime.
///
/// [`push`](Self::push) feeds every query that reads one stream, whatever it calls that stream.
/// [`push_to`](Self::push_to) feeds the queries that name a stream, and is the way to feed a join. An engine opens
/// no file or URL: one that a query has in quotes is a name like any other.
pub struct Engine {
    settings: Settings,
    queriers: HashMap<QueryId, Querier>,
    /// By name; the one with none is what `push` feeds.
    streams: HashMap<Option<String>, Readers>,
    block: Block,
    added: u64,
    time: Option<SystemTime>,
}

/// One query of an [`Engine`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueryId(u64);

/// The queries of one stream.
struct Readers {
    roster: Roster<(QueryId, usize)>,
    worker: Worker,
    /// Those that name a field that no record has had yet.
    watching: Vec<(QueryId, usize)>,
    /// The bytes scanned since the roster changed, if it has.
    stale_for: Option<usize>,
}

/// A changed roster is indexed again once this many bytes have met it, so changes between small pushes stay cheap.
const BYTES_BEFORE_REINDEXING: usize = 16 << 10;

impl Default for Engine {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Engine {
    /// An engine with no queries yet.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            queriers: HashMap::new(),
            streams: HashMap::new(),
            block: Block::default(),
            added: 0,
            time: None,
        }
    }

    /// Starts a query. It counts every record pushed from now on.
    pub fn add(&mut self, sql: &str) -> Result<QueryId> {
        let query = Query::parse(sql, &self.settings)?;
        let (plan, id) = (Plan::of(&query), QueryId(self.added + 1));
        plan.check_live()?;
        for (source, stream) in plan.streams().enumerate() {
            let name = stream.name().map(str::to_owned);
            let also_unnamed = (name.is_some() && plan.streams().count() == 1).then_some(None);
            for name in [name].into_iter().chain(also_unnamed) {
                let readers = self.streams.entry(name).or_insert_with(|| Readers::new(&self.settings));
                readers.roster.add(&query, [(source, (id, source))]);
                readers.watching.push((id, source));
                readers.stale_for.get_or_insert(0);
            }
        }
        self.added += 1;
        self.queriers.insert(id, Querier::new(id.to_string(), &query, Mode::All, self.now()));
        Ok(id)
    }

    /// Gives one record: any value that serializes to a JSON object.
    pub fn push(&mut self, record: &impl Serialize) -> Result<()> {
        self.feed(None, &wire::line(record)?)
    }

    /// Gives whole lines of JSON Lines. Bad lines give an error, and the others are still taken.
    pub fn push_lines(&mut self, lines: &[u8]) -> Result<()> {
        self.feed(None, lines)
    }

    /// [`push`](Self::push), to a named stream.
    pub fn push_to(&mut self, stream: &str, record: &impl Serialize) -> Result<()> {
        self.feed(Some(stream.to_owned()), &wire::line(record)?)
    }

    /// [`push_lines`](Self::push_lines), to a named stream.
    pub fn push_lines_to(&mut self, stream: &str, lines: &[u8]) -> Result<()> {
        self.feed(Some(stream.to_owned()), lines)
    }

    /// Says that the input has ended, which completes every query that is running.
    pub fn end(&mut self) {
        let now = self.now();
        self.queriers.values_mut().for_each(|querier| querier.end(now));
    }

    /// Says that a named stream has ended. A lookup is joined to once it has.
    pub fn end_stream(&mut self, stream: &str) {
        let now = self.now();
        for (id, source) in
            self.streams.get(&Some(stream.to_owned())).into_iter().flat_map(|readers| readers.roster.handles())
        {
            self.queriers.get_mut(id).into_iter().for_each(|querier| host::end_source(querier, *source, now));
        }
    }

    /// Ends one query early. Its result so far can still be taken.
    pub fn kill(&mut self, query: QueryId) {
        let now = self.now();
        self.queriers.get_mut(&query).into_iter().for_each(|querier| querier.kill(now));
    }

    /// The query's next clip, if one is ready. After its last, the engine forgets the query.
    pub fn poll(&mut self, query: QueryId) -> Option<Clip> {
        let now = self.now();
        let clip = self.queriers.get_mut(&query)?.poll(now)?;
        if clip.is_last() {
            self.queriers.remove(&query);
            self.streams.values_mut().for_each(|readers| readers.stale_for = readers.stale_for.or(Some(0)));
        }
        Some(clip)
    }

    /// The rows that are ready, or an error if the query has failed. [`poll`](Self::poll) gives notices too.
    pub fn rows<T: DeserializeOwned>(&mut self, query: QueryId) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        while let Some(clip) = self.poll(query) {
            if let Some(reason) = client::failure(&clip).filter(|_| !clip.meta.errors.is_empty()) {
                return Err(Error::Failed(reason));
            }
            clip.rows().try_for_each(|row| row.map(|row| rows.push(row)))?;
        }
        Ok(rows)
    }

    /// From now on the time is this, until it is set again, and not the system's. Windows and durations follow it.
    pub fn set_time(&mut self, now: SystemTime) {
        self.time = Some(now);
    }

    fn now(&self) -> SystemTime {
        self.time.unwrap_or_else(SystemTime::now)
    }

    fn feed(&mut self, stream: Option<String>, lines: &[u8]) -> Result<()> {
        let (now, queriers) = (self.now(), &mut self.queriers);
        let readers = self.streams.entry(stream).or_insert_with(|| Readers::new(&self.settings));
        readers.stale_for = readers.stale_for.map(|bytes| bytes + lines.len());
        if readers.stale_for.take_if(|bytes| *bytes >= BYTES_BEFORE_REINDEXING).is_some() {
            readers.roster = readers.roster.reindexed(|(id, _)| queriers.contains_key(id));
        }
        let Readers { roster, worker, watching, .. } = readers;
        Ok(worker.scan_lines(roster, &mut self.block, lines, now, |scan| {
            watching.retain(|(id, source)| queriers.get_mut(id).is_some_and(|querier| scan.show(querier, *source)));
            for ((id, _), prepared) in scan.prepared.drain(..) {
                if let Some(querier) = queriers.get_mut(id) {
                    prepared.give(querier);
                }
            }
        })?)
    }
}

impl Readers {
    fn new(settings: &Settings) -> Self {
        Self { roster: Roster::new(settings), worker: Worker::default(), watching: Vec::new(), stale_for: None }
    }
}

/// `q1`, `q2` and so on: the id in the query's clips.
impl fmt::Display for QueryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "q{}", self.0)
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("queries", &self.queriers.len()).finish_non_exhaustive()
    }
}
