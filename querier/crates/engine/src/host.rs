//! What a host with several sources and partitions tells a [`Querier`], and asks of it. Sources go by their number
//! in the [`Plan`]. These are no methods, since `Querier` is public and they are not.

use std::sync::Arc;
use std::time::SystemTime;

use querier_record::Arena;
use querier_sql::{Kind, Span};

use crate::aggregate::Groups;
use crate::plan::{self, Form};
use crate::{
    Checkpoint, Error, Extent, Memo, Plan, Progress, Querier, Query, ResultType, Settings, SqlError, StreamName,
    StreamSettings,
};
use crate::{micros, row_key};

/// A join with less state than this gains nothing by making one source wait for another.
const WORTH_WAITING: usize = 1 << 20;

/// Says how some partitions stand, once all their earlier records have been given.
pub fn note(querier: &mut Querier, source: usize, changes: &[(u32, Progress)], now: SystemTime) {
    let now = micros(now);
    querier.change_inputs(now, |inputs| {
        changes.iter().for_each(|&(partition, progress)| inputs.note(source, partition, progress, now))
    });
}

/// Says that a source has ended. When all have, so has the query.
pub fn end_source(querier: &mut Querier, source: usize, now: SystemTime) {
    querier.change_inputs(micros(now), |inputs| inputs.end(source));
    if querier.inputs().have_ended() {
        querier.end(now);
    }
}

/// Has it give a notice, unless it has given that one.
pub fn notice(querier: &mut Querier, text: &str) {
    querier.notice(text);
}

/// How many rows have passed the filters that its records meet first.
pub fn matched(querier: &Querier) -> u64 {
    querier.matched
}

/// Whether [combining](Querier::combine) its data would give, to the last digit, what its records would. Sums of floats
/// and sketches do not.
pub fn merges_exactly(querier: &Querier) -> bool {
    querier.groups().is_some_and(Groups::merges_exactly)
}

/// A copy of what it has made of its records so far, if its plan has a [fingerprint](Plan::fingerprint).
pub fn memo(querier: &Querier) -> Option<Memo> {
    querier.memo()
}

/// Has a querier that has had no records go on from where one with the same fingerprint was.
pub fn recall(querier: &mut Querier, memo: &Memo) {
    querier.recall(memo);
}

/// The source that should be read before any more of this one is, to keep the state small.
pub fn awaited(querier: &Querier, source: usize) -> Option<usize> {
    querier.inputs().awaited(&querier.query().0, source, querier.memory() > WORTH_WAITING)
}

/// Says that a table has given the rows that it had when the query started. Until then, a join's other sources wait.
pub fn loaded(querier: &mut Querier, source: usize, now: SystemTime) {
    querier.change_inputs(micros(now), |inputs| inputs.end(source));
}

/// Declares a table that changes, with the [`key_columns`](crate::Plan::key_columns) that it has. Its blocks come
/// with their [changes](crate::Origin::change), and it never ends.
pub fn table(declared: StreamSettings, key_columns: &[Option<String>], is_windowed: bool) -> StreamSettings {
    let result = if is_windowed { ResultType::WindowedTable } else { ResultType::Table };
    let table = Form { result, key_columns: key_columns.to_vec(), ..Form::default() };
    StreamSettings { table: Some(table), extent: Extent::Table, ..declared }
}

/// Settings with the same memory budget, of which each query may take only this many bytes.
pub fn cap_memory(mut settings: Settings, bytes: usize) -> Settings {
    settings.budget = settings.budget.capped(bytes);
    settings
}

/// Plans a `SELECT` that runs until it is ended, and whose state can be saved.
///
/// Each line of its clips is a key as JSON, a tab and a row. A stream's row may have no key. A key with no row is a
/// tombstone. A table's groups are given by [`checkpoint`], when their window closes and at the end, if they changed.
pub fn persistent(select: &str, settings: &Settings, kind: Kind) -> Result<Query, SqlError> {
    Plan::persistent(select, settings, kind).map(|plan| Query(Arc::new(plan)))
}

/// Puts the rows that have changed into a persistent querier's output, and gives the state that has changed since the
/// last call, if any has. Each part must be stored, together with all the output so far.
pub fn checkpoint(querier: &mut Querier, now: SystemTime) -> Result<Option<Checkpoint>, Error> {
    querier.checkpoint(now)
}

/// A querier that goes on from a whole part and all the later ones, in order. If the parts are those of another query,
/// which this one [`fits`], its output starts with the rows of its table that now read differently.
pub fn restore(id: impl Into<String>, query: &Query, parts: &[Vec<u8>], now: SystemTime) -> Result<Querier, Error> {
    Querier::restore(id.into(), query, parts, now)
}

/// The version of the format of [`Querier::data`].
pub const PARTIAL_VERSION: u8 = crate::partial::VERSION;

/// What a [`share`] of this querier's next records must know. It is empty unless the query goes by event time.
pub fn briefing(querier: &Querier) -> Result<Vec<u8>, Error> {
    querier.briefing()
}

/// A querier in [`Mode::Partition`](crate::Mode::Partition), for records that follow a [`briefing`].
pub fn share(query: &Query, briefing: &[u8], now: SystemTime) -> Result<Querier, Error> {
    Querier::share(query, briefing, now)
}

/// As [`checkpoint`], for a transient querier whose clips have all been taken.
pub fn snapshot(querier: &mut Querier) -> Result<Option<Checkpoint>, Error> {
    querier.snapshot()
}

/// Gives a new querier, which has the start of the old one, the state in its [`snapshot`]s.
pub fn resume(querier: &mut Querier, parts: &[Vec<u8>], now: SystemTime) -> Result<(), Error> {
    querier.resume(parts, now)
}

/// Whether the new query can be [restored](restore) from the parts of the old one; if not, what differs.
pub fn fits(old: &Query, new: &Query) -> Result<(), String> {
    plan::fits(&old.0, &new.0)
}

/// The key with these parts, each of which is valid JSON, as a persistent query spells it.
pub fn key(parts: &[&str]) -> String {
    let mut key = String::new();
    row_key::write(&mut key, row_key::read(parts, &Arena::new()));
    key
}

/// A hash of a key's parts, each of which is valid JSON. It is the same in every process and version, and for parts
/// that are `=`, such as `"5"`, `5` and `5.0`.
pub fn lookup_hash(parts: &[&str]) -> u64 {
    row_key::lookup_hash(row_key::read(parts, &Arena::new()))
}

/// What the settings declare of a stream.
pub fn declared(settings: &Settings, stream: &StreamName) -> StreamSettings {
    settings.of_stream(stream).clone()
}

/// Where each statement of a script is.
pub fn split(script: &str) -> Result<Vec<Span>, SqlError> {
    querier_sql::split(script).map_err(|error| SqlError::new(error, script))
}

/// The same mistake, placed in the longer text in which its own starts at this byte.
pub fn place(mistake: SqlError, text: &str, offset: usize) -> SqlError {
    mistake.within(text, offset)
}
