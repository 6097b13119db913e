//! A script's rehearsal on a copy of the catalog. It changes nothing, and finds all that is to be done.

use std::collections::HashMap;
use std::sync::Arc;

use querier_engine::{Action, Command, Kind, Name, Plan, StreamName};
use querier_store::Output;
use serde::{Deserialize, Serialize};

use super::definition::{Definition, Definitions, Role};
use crate::backend::entry::{Entry, Origin};
use crate::backend::registry::{Declared, unknown};
use crate::backend::script::{Script, Statement};
use crate::backend::topic::{BATCH_ROWS, Cursor};
use crate::backend::transient::{self, About};
use crate::backend::{Shared, listing};
use crate::posting::{self, Framing};
use crate::{Error, Result, SqlError};

pub(super) struct Sandbox<'s> {
    pub(super) shared: &'s Shared,
    pub(super) definitions: Definitions,
    pub(super) effects: Effects,
    /// What the statement that is being tried has to say.
    pub(super) notices: Vec<String>,
}

/// What a script does beside changing the definitions.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) outcomes: Vec<Outcome>,
    /// Where the new queries that start in the past do so.
    pub(super) starts: HashMap<String, Cursor>,
    /// Rows for the sinks with these numbers.
    pub(super) inserts: Vec<(u64, Output)>,
    pub(super) kills: Vec<Arc<About>>,
    /// The queries that are to be tried again at once.
    pub(super) resumed: Vec<String>,
}

/// What one command did.
#[derive(Serialize, Deserialize)]
pub(in crate::backend) struct Outcome {
    pub(in crate::backend) result: String,
    /// The persistent query that it started.
    pub(in crate::backend) query: Option<String>,
    pub(in crate::backend) notices: Vec<String>,
}

/// What a source is.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) is_table: bool,
    pub(super) is_durable: bool,
}

impl<'s> Sandbox<'s> {
    pub(super) fn run(shared: &'s Shared, before: &Definitions, text: &str, script: &Script) -> Result<Self> {
        let mut sandbox =
            Self { shared, definitions: before.clone(), effects: Effects::default(), notices: Vec::new() };
        let place = |statement: &Statement, error| match error {
            Error::Sql(mistake) => statement.place(mistake, text).into(),
            error => error,
        };
        for statement in &script.commands {
            let (result, query) = sandbox.command(statement).map_err(|error| place(statement, error))?;
            sandbox.effects.outcomes.push(Outcome { result, query, notices: std::mem::take(&mut sandbox.notices) });
        }
        if let Some(question) = &script.question {
            sandbox.question(question).map_err(|error| place(question, error))?;
        }
        Ok(sandbox)
    }

    pub(super) fn declared(&self) -> Declared {
        Declared::new(&self.shared.context.options.settings, self.definitions.streams.values())
    }

    /// The entry of this name, if it is not the catalog's own.
    pub(super) fn foreign(&self, name: &StreamName) -> Option<Arc<Entry>> {
        self.shared.registry.get(name).filter(|entry| entry.origin != Origin::Catalog)
    }

    /// What a plan's source is.
    pub(super) fn source(&self, plan: &Plan, source: usize, name: &StreamName) -> Result<Known, SqlError> {
        let defined = crate::engine::name_of(name).and_then(|name| self.definitions.streams.get(name));
        let is_table = defined.is_some_and(|definition| definition.is_stored_table());
        let is_durable = self.foreign(name).map(|entry| entry.is_durable()).or(defined.map(|it| it.route.is_some()));
        is_durable.map(|is_durable| Known { is_table, is_durable }).ok_or_else(|| {
            let foreign: Vec<_> =
                self.shared.registry.all().into_iter().filter(|it| it.origin != Origin::Catalog).collect();
            let foreign =
                foreign.iter().map(|entry| &entry.name).filter(|name| !self.definitions.streams.contains_key(*name));
            unknown(plan, source, self.definitions.streams.keys().chain(foreign).map(String::as_str))
        })
    }

    /// The stream or table that a statement names.
    pub(super) fn defined(&self, plan: &Plan, name: &Name) -> Result<Arc<Definition>, SqlError> {
        let text = &name.text;
        self.definitions.streams.get(text).cloned().ok_or_else(|| {
            if self.foreign(&StreamName::Named(text.clone())).is_some() {
                return plan.mistake(
                    name.span,
                    format!("`{text}` is given by the backend, and not by a statement"),
                    "",
                );
            }
            let nearest = querier_sql::nearest(text, self.definitions.streams.keys().map(String::as_str));
            let help =
                nearest.map_or("SHOW STREAMS and SHOW TABLES list them".into(), |it| format!("did you mean `{it}`?"));
            plan.mistake(name.span, format!("there is no stream or table named `{text}`"), help)
        })
    }

    /// What was done, and the id of the query that was started.
    fn command(&mut self, statement: &Statement) -> Result<(String, Option<String>)> {
        let plan = statement.plan();
        match plan.command() {
            Some(Command::Create(create)) => self.create(statement, create),
            Some(Command::InsertSelect { target, select }) => self.insert_select(statement, target, *select),
            Some(Command::InsertValues { target, columns, .. }) => {
                Ok((self.insert(plan, target, columns.as_deref())?, None))
            }
            Some(Command::Control { action, query }) => Ok((self.control(plan, *action, query.as_ref())?, None)),
            Some(Command::Drop { kind, name, if_exists }) => Ok((self.drop(plan, *kind, name, *if_exists)?, None)),
            _ => Ok((String::new(), None)),
        }
    }

    fn question(&self, question: &Statement) -> Result<()> {
        let plan = question.plan();
        if let Some(Command::ExplainQuery(Name { text: id, .. })) = plan.command()
            && !self.definitions.queries.contains_key(id)
            && !self.shared.transients.lock().contains_key(id)
        {
            return Err(listing::no_query(id));
        }
        let streams = self.definitions.streams.values().filter(|definition| !definition.is_stored_table());
        let only = Some(streams.collect::<Vec<_>>()).filter(|streams| streams.len() == 1);
        let only = only.map(|streams| StreamName::Named(streams[0].name.clone()));
        let known = plan.streams().enumerate().map(|(source, name)| {
            let stands_for = only.as_ref().filter(|_| *name == StreamName::Default).unwrap_or(name);
            self.source(plan, source, stands_for)
        });
        let known = known.collect::<Result<Vec<_>, _>>()?;
        if plan.command().is_none() {
            let (declared, are_tables) = (self.declared(), known.iter().map(|known| known.is_table));
            let reads_only_rows = transient::reads_only_rows(&question.query, are_tables);
            let query = question.plan_again(if reads_only_rows { &declared.current } else { &declared.changing })?;
            transient::check(&query, known.iter().map(|known| (known.is_table, known.is_durable)))?;
        }
        Ok(())
    }

    fn insert(&mut self, plan: &Plan, target: &Name, columns: Option<&[Name]>) -> Result<String> {
        let sink = self.writable(plan, target)?;
        let mistake = |message: String, help: &str| plan.mistake(target.span, message, help);
        let names: Vec<&str> = match columns {
            Some(columns) => columns.iter().map(|column| &*column.text).collect(),
            None => sink.columns.iter().map(|(name, _)| &**name).collect(),
        };
        let mut lines = Vec::new();
        for values in plan.values() {
            if values.len() != names.len() {
                let message =
                    format!("`{}` declares {} columns, and a row has {} values", sink.name, names.len(), values.len());
                return Err(mistake(message, "name the columns, as in INSERT INTO name (a, b) VALUES (1, 2)").into());
            }
            let member = |(&name, value)| format!("{}:{value}", serde_json::Value::from(name));
            let row = format!("{{{}}}", names.iter().zip(values).map(member).collect::<Vec<_>>().join(","));
            let key = match sink.route.as_ref().map(|route| &route.framing) {
                Some(Framing::Keyed(columns)) => posting::key(columns, row.as_bytes()),
                _ => Ok(String::new()),
            };
            lines.push(format!("{}\t{row}\n", key.map_err(|error| mistake(error.to_string(), ""))?));
        }
        for batch in lines.chunks(BATCH_ROWS) {
            let (writer, first_row) = (self.definitions.writer(0), self.definitions.counters.inserted);
            self.definitions.counters.inserted += batch.len() as u64;
            self.effects.inserts.push((sink.number, Output { writer, first_row, lines: batch.concat().into() }));
        }
        Ok(format!("inserted {} row{} into {}", lines.len(), if lines.len() == 1 { "" } else { "s" }, sink.name))
    }

    /// The target of an `INSERT`.
    pub(super) fn writable(&self, plan: &Plan, target: &Name) -> Result<Arc<Definition>, SqlError> {
        let (sink, name) = (self.defined(plan, target)?, &target.text);
        let (message, help) = match &sink.route {
            None if self.foreign(&StreamName::Named(name.clone())).is_some() => {
                (format!("`{name}` has an input of its own"), "insert into another stream".into())
            }
            None => (format!("`{name}` lives in memory"), format!("write CREATE STREAM {name} first")),
            Some(_) if sink.key.is_some() && sink.is_derived => {
                (format!("only its query writes the table `{name}`"), "insert into that query's source".into())
            }
            Some(_) => return Ok(sink),
        };
        Err(plan.mistake(target.span, message, help))
    }

    fn control(&mut self, plan: &Plan, action: Action, id: Option<&Name>) -> Result<String> {
        let is_meant = |candidate: &String| id.is_none_or(|id| id.text == *candidate);
        let (keepers, persistent): (Vec<_>, Vec<_>) = (self.definitions.queries.values().cloned())
            .filter(|query| is_meant(&query.id))
            .partition(|query| query.role == Role::KeepsTable);
        let mut transient: Vec<_> = match id {
            Some(id) => self.shared.transients.lock().get(&id.text).cloned().into_iter().collect(),
            None => self.shared.transients.lock().values().cloned().collect(),
        };
        transient.retain(|_| id.is_some() || action == Action::Terminate);
        match (id, keepers.first(), transient.first()) {
            (Some(id), Some(keeper), _) => {
                let message = format!("this query keeps the rows of the table `{}`", keeper.sink);
                return Err(plan.mistake(id.span, message, "it ends with DROP TABLE").into());
            }
            (Some(id), _, Some(_)) if action != Action::Terminate => {
                return Err(plan
                    .mistake(id.span, "only a persistent query can be paused", "TERMINATE ends this one")
                    .into());
            }
            (Some(id), _, None) if persistent.is_empty() => return Err(listing::no_query(&id.text)),
            _ => {}
        }
        let count = persistent.len() + transient.len();
        self.effects.kills.extend(transient);
        for mut query in persistent {
            if action == Action::Terminate {
                self.definitions.queries.remove(&query.id);
                continue;
            }
            Arc::make_mut(&mut query).is_paused = action == Action::Pause;
            self.effects.resumed.extend((action == Action::Resume).then(|| query.id.clone()));
            self.definitions.queries.insert(query.id.clone(), query);
        }
        let done = match action {
            Action::Pause => "paused",
            Action::Resume => "resumed",
            Action::Terminate => "terminated",
        };
        Ok(match id {
            Some(id) => format!("{done} {}", id.text),
            None => format!("{done} {count} quer{}", if count == 1 { "y" } else { "ies" }),
        })
    }

    fn drop(&mut self, plan: &Plan, kind: Kind, name: &Name, if_exists: bool) -> Result<String> {
        let text = &name.text;
        if if_exists && !self.definitions.streams.contains_key(text) {
            return Ok(format!("there is no {} {text} to drop", word(kind)));
        }
        let found = self.defined(plan, name)?.kind();
        if found != kind {
            let (message, help) =
                (format!("`{text}` is a {}", word(found)), format!("write DROP {}", word(found).to_uppercase()));
            return Err(plan.mistake(name.span, message, help).into());
        }
        let inserters = self.definitions.writers_of(text).filter(|query| query.role == Role::Inserts);
        let mut dependants: Vec<_> =
            self.definitions.readers_of(text).chain(inserters).map(|it| it.id.clone()).collect();
        let is_killed = |about: &Arc<About>| self.effects.kills.iter().any(|killed| Arc::ptr_eq(killed, about));
        let transients = self.shared.transients.lock().clone().into_values();
        let transients = transients.filter(|about| about.running.is_running() && !is_killed(about));
        let reading = transients.filter(|about| about.sources.iter().any(|source| source.name == *text));
        dependants.extend(reading.map(|about| about.running.id.clone()));
        if let Some(first) = dependants.first() {
            let named = dependants.iter().take(10).map(String::as_str).collect::<Vec<_>>().join(", ");
            let more =
                if dependants.len() > 10 { format!(" and {} more", dependants.len() - 10) } else { String::new() };
            let message = format!("`{text}` cannot be dropped while a query depends on it: {named}{more}");
            return Err(plan.mistake(name.span, message, format!("end each first, as in TERMINATE '{first}'")).into());
        }
        self.definitions.queries.retain(|_, query| query.sink != *text);
        self.definitions.streams.remove(text);
        Ok(format!("dropped {} {text}", word(kind)))
    }
}

pub(super) fn word(kind: Kind) -> &'static str {
    match kind {
        Kind::Stream => "stream",
        Kind::Table => "table",
    }
}
