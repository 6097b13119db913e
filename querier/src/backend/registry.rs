//! The names that queries can read, and what is declared of them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use querier_engine::{Plan, StreamName, host};

use super::catalog::{Definition, Definitions};
use super::entry::{Entry, Origin};
use super::{Context, Stream, log};
use crate::{Extent, Query, Settings, SqlError};

pub(super) struct Registry {
    entries: Mutex<HashMap<StreamName, Arc<Entry>>>,
    declared: Mutex<Arc<Declared>>,
    default_stream: Option<String>,
}

/// The settings that queries are planned under. A table is one thing in each.
#[derive(Clone)]
pub(super) struct Declared {
    /// A table is its current rows, and ends.
    pub(super) current: Settings,
    /// A table is its rows and all their changes.
    pub(super) changing: Settings,
}

impl Declared {
    pub(super) fn new<'d>(settings: &Settings, definitions: impl Iterator<Item = &'d Arc<Definition>>) -> Self {
        let (mut current, mut changing) = (settings.clone(), settings.clone());
        for definition in definitions {
            let name = &definition.name;
            let stream = definition.declare(host::declared(settings, &StreamName::Named(name.clone())));
            let (rows, changes) = match &definition.key {
                None => (stream.clone(), stream),
                Some(_) if definition.route.is_none() => {
                    (stream.clone().extent(Extent::Table), stream.extent(Extent::Table))
                }
                Some(key) => (stream.clone().extent(Extent::File), host::table(stream, &key.columns, key.is_windowed)),
            };
            (current, changing) = (current.stream(name, rows), changing.stream(name, changes));
        }
        Self { current, changing }
    }

    /// Makes the default stream the one with this name.
    fn with_default(self, name: &StreamName) -> Self {
        let of = |settings: Settings| {
            let declared = host::declared(&settings, name);
            settings.other_streams(declared)
        };
        Self { current: of(self.current), changing: of(self.changing) }
    }
}

impl Registry {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        let options = &context.options;
        let followed = options.followed.iter();
        let mut entries: Vec<_> =
            followed.map(|(name, bus, topic)| Entry::on_topic(name, Origin::Followed, (bus, topic), context)).collect();
        if !options.is_trial {
            let topic = log::address(options).topic;
            entries.push(Entry::on_topic(log::STREAM, Origin::Log, (&options.topics.own, &topic), context));
        }
        let entries = entries.into_iter().map(|entry| (StreamName::Named(entry.name.clone()), Arc::new(entry)));
        let declared = Arc::new(Declared::new(&options.settings, [].iter()));
        let default_stream = options.default_stream.clone();
        Self { entries: Mutex::new(entries.collect()), declared: Mutex::new(declared), default_stream }
    }

    pub(super) fn get(&self, name: &StreamName) -> Option<Arc<Entry>> {
        self.entries.lock().get(name).cloned()
    }

    pub(super) fn named(&self, name: &str) -> Option<Arc<Entry>> {
        self.get(&StreamName::Named(name.to_owned()))
    }

    /// In the order of their names.
    pub(super) fn all(&self) -> Vec<Arc<Entry>> {
        let mut all: Vec<_> = self.entries.lock().values().cloned().collect();
        all.sort_by(|left, right| left.name.cmp(&right.name));
        all
    }

    /// The stream with this name, which the host feeds. If there is none it is the given one, or else a new one.
    pub(super) fn host(&self, name: StreamName, stream: Option<Stream>, context: &Arc<Context>) -> Stream {
        let written = name.name().unwrap_or("STREAM").to_owned();
        let stream = || stream.unwrap_or_else(|| Stream::shared(&written, context));
        let new = || Arc::new(Entry::new(&written, stream(), Origin::Host));
        self.entries.lock().entry(name).or_insert_with(new).stream.clone()
    }

    /// What a query is planned under. One with no `FROM` takes the declaration of the stream that it will read.
    pub(super) fn declared(&self) -> Arc<Declared> {
        Arc::clone(&self.declared.lock())
    }

    /// What a query must be planned under again, if it has no `FROM` and reads a stream with a declaration.
    pub(super) fn declared_for_default(&self, entry: &Entry) -> Option<Declared> {
        entry.definition().filter(|definition| definition.timestamp.is_some())?;
        Some(Declared::clone(&self.declared()).with_default(&StreamName::Named(entry.name.clone())))
    }

    /// Makes the entries those of the catalog's definitions.
    pub(super) async fn define(&self, definitions: &Definitions, context: &Arc<Context>) {
        for entry in self.all() {
            let number = |definition: &Arc<Definition>| definition.number;
            let (old, new) = (entry.definition(), definitions.streams.get(&entry.name));
            if old.is_some() && old.as_ref().map(number) != new.map(number) {
                if entry.origin == Origin::Catalog {
                    self.entries.lock().remove(&StreamName::Named(entry.name.clone()));
                    entry.stream.fail(format_args!("`{}` was dropped", entry.name));
                }
                entry.define(None).await;
            }
        }
        *self.declared.lock() = Arc::new(Declared::new(&context.options.settings, definitions.streams.values()));
        for (name, definition) in &definitions.streams {
            let entry = self.named(name);
            let entry =
                entry.unwrap_or_else(|| Arc::new(Entry::new(name, Stream::shared(name, context), Origin::Catalog)));
            if entry.definition().is_none_or(|known| !Arc::ptr_eq(&known, definition)) {
                entry.define(Some(Arc::clone(definition))).await;
                self.entries.lock().insert(StreamName::Named(name.clone()), entry);
            }
        }
    }

    /// What each source of a query reads.
    pub(super) fn sources(&self, query: &Query) -> Result<Vec<Arc<Entry>>, SqlError> {
        let (plan, entries) = (Plan::of(query), self.entries.lock());
        let find = |(source, name): (_, &StreamName)| {
            if let Some(chosen) = self.default_stream.as_ref().filter(|_| *name == StreamName::Default) {
                let message = format!("the default stream `{chosen}` does not exist");
                let missing = || plan.mistake_at(source, message, "post records to it, or create it".into());
                return entries.get(&StreamName::Named(chosen.clone())).cloned().ok_or_else(missing);
            }
            let mut streams = entries.values().filter(|entry| entry.origin != Origin::Log && entry.table().is_none());
            let only = || streams.next().filter(|_| streams.next().is_none());
            let found = entries.get(name).or_else(|| (*name == StreamName::Default).then(only).flatten());
            let known =
                entries.keys().filter_map(|name| if let StreamName::Named(name) = name { Some(&**name) } else { None });
            found.cloned().ok_or_else(|| unknown(plan, source, known))
        };
        plan.streams().enumerate().map(find).collect()
    }
}

/// The mistake of a source that is none of the known ones.
pub(super) fn unknown<'k>(plan: &Plan, source: usize, known: impl Iterator<Item = &'k str>) -> SqlError {
    let mut known: Vec<&str> = known.filter(|&name| name != log::STREAM).collect();
    known.sort_unstable();
    let listed = match known.len() {
        0 => "there are no streams yet; post records to one, or write CREATE STREAM and a name".to_owned(),
        1..=20 => format!("write FROM and one of: {}", known.join(", ")),
        count => format!("write FROM and one of the {count} streams"),
    };
    let (message, help) = match plan.streams().nth(source) {
        Some(StreamName::Location(_)) => ("a backend reads streams, and no file or URL".into(), listed),
        Some(StreamName::Named(name)) => {
            let nearest = querier_sql::nearest(name, known).map(|nearest| format!("did you mean `{nearest}`?"));
            (format!("there is no stream named `{name}`"), nearest.unwrap_or(listed))
        }
        _ => ("there is no default stream".into(), listed),
    };
    plan.mistake_at(source, message, help)
}
