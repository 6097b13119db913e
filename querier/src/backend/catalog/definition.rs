//! What the catalog says there is, as it is stored. `docs/formats.md` describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use pubsub_connect::Position;
use querier_engine::{Kind, Plan, Sets, host};
use querier_store::{Change, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::retention::Retention;
use crate::backend::topic::{Carrier, Keying};
use crate::posting::{Framing, Route, Topics};
use crate::{Error, Query, Result, Settings, StreamSettings};

const COUNTERS: &str = "counters";
const STREAMS: &str = "definition";
const QUERIES: &str = "query";

#[derive(Clone, Default)]
pub(in crate::backend) struct Definitions {
    pub(super) counters: Counters,
    /// Tables too.
    pub(in crate::backend) streams: BTreeMap<String, Arc<Definition>>,
    pub(in crate::backend) queries: BTreeMap<String, Arc<StoredQuery>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Counters {
    /// Sets this catalog's writers apart from those of any other.
    instance: String,
    /// How many streams, tables and queries have been given a number.
    numbers: u64,
    /// How many rows `INSERT … VALUES` has written.
    pub(super) inserted: u64,
}

/// A stream or a table.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::backend) struct Definition {
    pub(in crate::backend) name: String,
    pub(in crate::backend) number: u64,
    /// Each with its type.
    pub(in crate::backend) columns: Vec<(String, String)>,
    /// Present in a table.
    pub(in crate::backend) key: Option<Key>,
    /// `None` if nothing keeps its records, or the backend's settings give its input.
    pub(in crate::backend) route: Option<Route>,
    /// Where its topic ended when it was created, unless its statement named that topic.
    pub(super) first: Option<Vec<Position>>,
    pub(in crate::backend) timestamp: Option<String>,
    pub(super) timestamp_format: Option<String>,
    /// Whether it was created `AS SELECT`.
    pub(in crate::backend) is_derived: bool,
    /// Present if it has a history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::backend) retention: Option<Retention>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::backend) struct Key {
    /// For each part but the window, the column that shows it.
    pub(in crate::backend) columns: Vec<Option<String>>,
    pub(in crate::backend) is_windowed: bool,
}

/// A persistent query.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::backend) struct StoredQuery {
    pub(super) id: String,
    pub(super) number: u64,
    pub(super) role: Role,
    pub(super) language: u32,
    pub(super) select: String,
    pub(super) sets: Sets,
    /// By name. The default stream of a trial has none.
    pub(super) sources: Vec<Option<String>>,
    pub(super) sink: String,
    pub(super) is_dedicated: bool,
    pub(super) is_paused: bool,
    pub(super) created: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    CreatesStream,
    CreatesTable,
    Inserts,
    /// It makes a table's rows from the table's own topic.
    KeepsTable,
}

impl Definitions {
    pub(super) fn load(store: &Arc<Store>) -> Result<Self> {
        let snapshot = store.snapshot()?;
        let (names, ids) = (snapshot.names(STREAMS)?, snapshot.names(QUERIES)?);
        let read = |shelf, name: &str| snapshot.document(shelf, name);
        let counters = match read(COUNTERS, "")? {
            Some(content) => parse(store, &content)?,
            None => Counters { instance: format!("{:012x}", fastrand::u64(..) >> 16), ..Counters::default() },
        };
        let mut all = Self { counters, ..Self::default() };
        for name in names {
            all.streams.insert(name.clone(), parse(store, &read(STREAMS, &name)?.unwrap_or_default())?);
        }
        if let Some(kept) = all.streams.values().find(|it| it.retention.is_some() && !cfg!(feature = "history")) {
            return Err(Error::Storage(format!("`{}` has a RETENTION, and this build has no history", kept.name)));
        }
        for id in ids {
            all.queries.insert(id.clone(), parse(store, &read(QUERIES, &id)?.unwrap_or_default())?);
        }
        Ok(all)
    }

    /// What makes the stored definitions, which are `before`, these.
    pub(super) fn changes_since(&self, before: &Self) -> Vec<Change> {
        let mut changes = vec![put(COUNTERS, "", Some(&self.counters))];
        changes.extend(differences(&before.streams, &self.streams).map(|(name, now)| put(STREAMS, name, now)));
        changes.extend(differences(&before.queries, &self.queries).map(|(id, now)| put(QUERIES, id, now)));
        changes
    }

    pub(super) fn check_room(&self, most: usize) -> Result<()> {
        if self.streams.len() < most {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the backend has its limit of {most} streams and tables; drop one, or raise the limit"
        )))
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.counters.numbers += 1;
        self.counters.numbers
    }

    /// The id that the rows of the query with this number carry. `INSERT … VALUES` has the number 0.
    pub(super) fn writer(&self, number: u64) -> String {
        format!("{}-{number}", self.counters.instance)
    }

    /// The persistent queries that read a stream or table, other than to keep that table.
    pub(in crate::backend) fn readers_of(&self, name: &str) -> impl Iterator<Item = &Arc<StoredQuery>> {
        self.queries.values().filter(move |query| query.role != Role::KeepsTable && query.reads(name))
    }

    pub(super) fn writers_of(&self, name: &str) -> impl Iterator<Item = &Arc<StoredQuery>> {
        self.queries.values().filter(move |query| query.sink == name)
    }
}

impl Definition {
    /// Whether its topic is the backend's own, and need keep only what its history does not have yet.
    pub(super) fn is_topic_only_a_log(&self) -> bool {
        self.retention.is_some() && self.route.as_ref().is_some_and(|route| route.framing == Framing::Blocks)
    }

    pub(super) fn kind(&self) -> Kind {
        if self.key.is_some() { Kind::Table } else { Kind::Stream }
    }

    pub(in crate::backend) fn is_stored_table(&self) -> bool {
        self.key.is_some() && self.route.is_some()
    }

    /// Adds its event time to what else is declared of it. That was checked when it was created.
    pub(in crate::backend) fn declare(&self, stream: StreamSettings) -> StreamSettings {
        let declared = self.timestamp.iter().try_fold(stream.clone(), |stream, field| stream.timestamp(field));
        let format = |stream| {
            self.timestamp_format.iter().map(String::as_str).try_fold(stream, StreamSettings::timestamp_format)
        };
        declared.and_then(format).unwrap_or(stream)
    }

    pub(in crate::backend) fn carrier(&self, topics: &Topics) -> Result<Option<Carrier>> {
        let Some(Route { address, framing }) = self.route.clone() else { return Ok(None) };
        let keying = match framing {
            Framing::Keyed(columns) => Some(Keying::Columns(columns)),
            _ => self.key.as_ref().map(|_| Keying::OfMessage),
        };
        let (bus, first) = (topics.bus(&address)?.clone(), self.first.clone().unwrap_or_default());
        Ok(Some(Carrier { bus, address, first, keying: keying.map(Arc::new), is_sole: true }))
    }

    /// The hashes of the only rows of this table that a query can want, if it names its keys.
    pub(in crate::backend) fn lookups(&self, plan: &Plan) -> Option<Vec<u64>> {
        let columns: Option<Vec<&str>> = self.key.as_ref()?.columns.iter().map(Option::as_deref).collect();
        let mut hashes = plan.lookups(&columns.filter(|columns| !columns.is_empty() && plan.is_plain())?)?;
        hashes.sort_unstable();
        hashes.dedup();
        Some(hashes)
    }
}

impl Key {
    /// What a row with this key is looked up by.
    pub(super) fn hash(&self, key: &[u8]) -> u64 {
        let key = str::from_utf8(key).unwrap_or("null");
        if self.columns.len() == 1 && !self.is_windowed {
            return host::lookup_hash(&[key]);
        }
        let parts: Vec<&RawValue> = serde_json::from_str(key).unwrap_or_default();
        host::lookup_hash(&parts.iter().take(self.columns.len()).map(|part| part.get()).collect::<Vec<_>>())
    }
}

impl StoredQuery {
    pub(in crate::backend) fn plan(&self, settings: &Settings) -> Result<Query> {
        if self.language > Query::LANGUAGE_VERSION {
            let (version, known) = (self.language, Query::LANGUAGE_VERSION);
            return Err(Error::Storage(format!("it is in language version {version}, and this backend knows {known}")));
        }
        Ok(host::persistent(&self.select, &self.sets.apply(settings)?, self.role.kind())?)
    }

    pub(super) fn reads(&self, name: &str) -> bool {
        self.sources.iter().flatten().any(|source| source == name)
    }
}

impl Role {
    pub(super) fn kind(self) -> Kind {
        if matches!(self, Self::CreatesTable | Self::KeepsTable) { Kind::Table } else { Kind::Stream }
    }
}

pub(super) fn put(shelf: &'static str, name: &str, content: Option<&impl Serialize>) -> Change {
    let json = |content| serde_json::to_vec(content).expect("a document is plain data");
    Change::Put { shelf, name: name.to_owned(), content: content.map(json) }
}

pub(super) fn parse<T: DeserializeOwned>(store: &Store, content: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(content).map_err(|error| store.damaged(format!("a document ({error})")))?)
}

/// Each name that was added, changed or removed, with what it now stands for.
pub(super) fn differences<'m, T: PartialEq>(
    before: &'m BTreeMap<String, Arc<T>>,
    now: &'m BTreeMap<String, Arc<T>>,
) -> impl Iterator<Item = (&'m String, Option<&'m Arc<T>>)> {
    let removed = before.keys().filter(|name| !now.contains_key(*name)).map(|name| (name, None));
    removed.chain(now.iter().filter(|&(name, it)| before.get(name) != Some(it)).map(|(name, it)| (name, Some(it))))
}
