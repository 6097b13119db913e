//! A script's rehearsal on a copy of the catalog. It changes nothing, and finds all that is to be done.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use querier_engine::{Command, Kind, Name, Plan, Script, Statement, StreamName};
use querier_store::Output;
use serde::{Deserialize, Serialize};

use super::definition::{Definition, Definitions};
use crate::backend::entry::{Entry, Origin};
use crate::backend::registry::{Declared, unknown};
use crate::backend::topic::Cursor;
use crate::backend::transient::{self, About, Known};
use crate::backend::{Shared, listing};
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

impl Effects {
    /// Ends the transient queries, once they have met what was posted before. That is the last thing to do.
    pub(super) async fn kill(self) -> Vec<Outcome> {
        let mut sources: Vec<_> = self.kills.iter().flat_map(|about| &about.sources).collect();
        sources.sort_by_key(|source| &source.name);
        sources.dedup_by_key(|source| &source.name);
        join_all(sources.into_iter().map(|source| source.settle()).collect::<Vec<_>>()).await;
        self.kills.iter().for_each(|about| about.running.kill("the query was terminated"));
        self.outcomes
    }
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
        let defined = if let StreamName::Named(name) = name { self.definitions.streams.get(name) } else { None };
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
        let chosen = self.shared.context.options.default_stream.clone();
        let only = chosen.or_else(|| only.map(|streams| streams[0].name.clone())).map(StreamName::Named);
        let known = plan.streams().enumerate().map(|(source, name)| {
            let stands_for = only.as_ref().filter(|_| *name == StreamName::Default).unwrap_or(name);
            self.source(plan, source, stands_for)
        });
        let known = known.collect::<Result<Vec<_>, _>>()?;
        if plan.command().is_none() {
            let (declared, are_tables) = (self.declared(), known.iter().map(|known| known.is_table));
            let reads_only_rows = transient::reads_only_rows(&question.query, are_tables);
            let query = question.plan_again(if reads_only_rows { &declared.current } else { &declared.changing })?;
            transient::check(&query, &known)?;
        }
        Ok(())
    }
}

pub(super) fn word(kind: Kind) -> &'static str {
    match kind {
        Kind::Stream => "stream",
        Kind::Table => "table",
    }
}
