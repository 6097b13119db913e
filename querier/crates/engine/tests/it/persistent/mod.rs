//! Persistent queries, under a host that keeps its checkpoints and its output in memory.

mod crashes;
mod format;
mod plans;
mod rows;
mod tables;

use std::collections::BTreeMap;

use querier_engine::{
    Checkpoint, Extent, Kind, Miss, Mode, Origin, Plan, Querier, Query, Roster, Settings, StreamName, StreamSettings,
    Worker, host,
};
use querier_record::{Arena, Block, Value};
use querier_sql::Pseudo;

use crate::hosting::at;

/// Streams have their time in `ts`. `users` is a table with the key `id`, and `file` a lookup that ends.
fn settings() -> Settings {
    let timed = StreamSettings::default().timestamp("ts").unwrap().timestamp_format("ms").unwrap();
    Settings::default()
        .other_streams(timed)
        .stream("users", host::table(StreamSettings::default(), &[Some("id".into())], false))
        .stream("file", StreamSettings::default().extent(Extent::Table))
}

fn plan_under(settings: &Settings, kind: Kind, sql: &str) -> Query {
    host::persistent(sql, settings, kind).unwrap_or_else(|error| panic!("{error}"))
}

fn table(sql: &str) -> Query {
    plan_under(&settings(), Kind::Table, sql)
}

fn stream(sql: &str) -> Query {
    plan_under(&settings(), Kind::Stream, sql)
}

/// A block of one partition of a stream.
#[derive(Clone, Default)]
struct Fed {
    stream: &'static str,
    partition: u32,
    lines: Vec<String>,
    /// For a table: each line's key, and whether it is deleted.
    changes: Vec<(String, bool)>,
}

impl Fed {
    fn of(stream: &'static str, lines: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { stream, lines: lines.into_iter().map(|line| line.to_string()).collect(), ..Self::default() }
    }

    /// Changes to `users`: an id with a name, or with none to delete it.
    fn users<'n>(changes: impl IntoIterator<Item = (u32, Option<&'n str>)>) -> Self {
        let change = |(id, name): (u32, Option<&str>)| {
            let line = name.map_or("{}".to_owned(), |name| format!(r#"{{"id":{id},"name":"{name}"}}"#));
            (line, (id.to_string(), name.is_none()))
        };
        let (lines, changes) = changes.into_iter().map(change).unzip();
        Self { stream: "users", partition: 0, lines, changes }
    }
}

impl Origin for Fed {
    fn partition(&self) -> Option<u32> {
        Some(self.partition)
    }

    fn pseudo<'a>(&'a self, _: Pseudo, _: usize, _: &'a Arena) -> Value<'a> {
        Value::Null
    }

    fn change(&self, line: usize) -> Option<(&str, bool)> {
        self.changes.get(line).map(|(key, is_deleted)| (&**key, *is_deleted))
    }
}

struct Host {
    querier: Querier,
    parts: Vec<Vec<u8>>,
    /// The lines that it has polled, and how many of them were stored with a checkpoint.
    lines: Vec<String>,
    committed: usize,
    notices: Vec<String>,
    committed_notices: usize,
    millis: u64,
}

impl Host {
    fn new(query: &Query) -> Self {
        let querier = Querier::new("q", query, Mode::All, at(0));
        let (parts, lines, notices) = Default::default();
        Self { querier, parts, lines, committed: 0, notices, committed_notices: 0, millis: 0 }
    }

    /// The sources that read a stream. The default one is `a`.
    fn sources(&self, stream: &str) -> Vec<usize> {
        let reads = |name: &StreamName| stream == if let StreamName::Named(name) = name { name } else { "a" };
        let sources = Plan::of(self.querier.query()).streams().enumerate();
        sources.filter_map(|(source, name)| reads(name).then_some(source)).collect()
    }

    fn feed(&mut self, fed: &Fed) -> Vec<(usize, Miss)> {
        let (mut roster, mut worker, mut block) = (Roster::new(&settings()), Worker::default(), Block::default());
        roster.add(self.querier.query(), self.sources(fed.stream).into_iter().map(|source| (source, ())));
        let roster = roster.reindexed(|()| true);
        block.extend((fed.lines.join("\n") + "\n").as_bytes());
        let scan = worker.scan(&roster, &mut block, fed, at(self.millis), |()| true);
        let missed = scan.prepared.into_iter().flat_map(|(_, prepared)| prepared.give(&mut self.querier)).collect();
        self.poll();
        missed
    }

    fn load(&mut self, stream: &str) {
        self.sources(stream).into_iter().for_each(|source| host::loaded(&mut self.querier, source, at(self.millis)));
        self.poll();
    }

    fn poll(&mut self) {
        while let Some(clip) = self.querier.poll(at(self.millis)) {
            assert_eq!(clip.meta.errors, [""; 0], "{}", self.querier);
            self.lines.extend(clip.lines().map(|line| String::from_utf8(line.to_vec()).unwrap()));
            self.notices.extend(clip.meta.notices);
        }
    }

    fn checkpoint(&mut self) -> Option<Checkpoint> {
        let part = host::checkpoint(&mut self.querier, at(self.millis)).unwrap();
        self.poll();
        (self.committed, self.committed_notices) = (self.lines.len(), self.notices.len());
        if let Some(Checkpoint { bytes, is_whole }) = &part {
            self.parts.truncate(if *is_whole { 0 } else { usize::MAX });
            self.parts.push(bytes.clone());
        }
        part
    }

    /// Takes a checkpoint, and gives the lines since the one before.
    fn commit(&mut self) -> Vec<String> {
        let before = self.committed;
        self.checkpoint();
        self.lines[before..].to_vec()
    }

    /// Loses all since the last checkpoint, and goes on under this query.
    fn restart_as(&mut self, query: &Query) {
        self.lines.truncate(self.committed);
        self.notices.truncate(self.committed_notices);
        self.querier = host::restore("q", query, &self.parts, at(self.millis)).unwrap();
    }

    fn restart(&mut self) {
        self.restart_as(&self.querier.query().clone());
    }

    fn end(&mut self) {
        self.querier.end(at(self.millis));
        self.poll();
    }

    /// The row of each key, once all lines are applied.
    fn table(&self) -> BTreeMap<&str, &str> {
        let mut table = BTreeMap::new();
        for (key, row) in self.lines.iter().map(|line| line.split_once('\t').unwrap()) {
            _ = if row.is_empty() { table.remove(key) } else { table.insert(key, row) };
        }
        table
    }
}
