//! The `SELECT` of a persistent query, in the sandbox.

use std::collections::HashSet;
use std::sync::Arc;

use querier_engine::{Kind, Name, Plan, Sets, Span, Statement, StreamName, host};

use super::definition::{Role, StoredQuery};
use super::sandbox::Sandbox;
use crate::backend::topic::Cursor;
use crate::backend::{listing, transient};
use crate::{Query, Result};

/// A `SELECT` that can run for ever.
pub(super) struct Selected {
    pub(super) query: Query,
    pub(super) sets: Sets,
    pub(super) sources: Vec<Option<String>>,
    /// Where it starts, if in the past.
    pub(super) since: Option<Cursor>,
}

impl Sandbox<'_> {
    pub(super) fn insert_select(
        &mut self,
        statement: &Statement,
        target: &Name,
        select: Span,
    ) -> Result<(String, Option<String>)> {
        let plan = statement.plan();
        if self.writable(plan, target)?.key.is_some() {
            let message = format!("a query can insert only into a stream, and `{}` is a table", target.text);
            return Err(plan.mistake(target.span, message, "write CREATE TABLE … AS SELECT").into());
        }
        let selected = self.select(statement, select, Kind::Stream)?;
        let id = self.add_query(plan, target, Role::Inserts, selected, false)?;
        Ok((format!("inserting into {}", target.text), Some(id)))
    }

    pub(super) fn select(&self, statement: &Statement, span: Span, kind: Kind) -> Result<Selected> {
        let (text, context) = (statement.query.text(), &self.shared.context);
        let settings = statement.sets.apply(&self.declared().changing)?;
        let select = || {
            let text = &text[span.start..span.end];
            let query = host::persistent(text, &settings, kind).or_else(|mistake| {
                // A table whose name is misspelt is planned as a stream, which may be all that is wrong.
                let plain = Query::parse(text, &settings).map_err(|_| mistake.clone())?;
                let plan = Plan::of(&plain);
                for (source, name) in plan.streams().enumerate().filter(|(_, name)| **name != StreamName::Default) {
                    self.source(plan, source, name)?;
                }
                Err(mistake)
            })?;
            let (plan, mut known) = (Plan::of(&query), Vec::new());
            for (source, name) in plan.streams().enumerate() {
                let mistake = |message: &str, help: String| plan.mistake_at(source, message.into(), help);
                if *name == StreamName::Default && !context.options.is_trial {
                    return Err(mistake("a persistent query must name its stream", "write FROM and the name".into()));
                }
                known.push(self.source(plan, source, name)?);
                if !known[source].is_durable && !context.options.is_trial {
                    let help = format!("write CREATE STREAM {} first", name.name().unwrap_or_default());
                    return Err(mistake("this stream does not keep its records, so a crash would lose some", help));
                }
            }
            transient::check(&query, &known)?;
            let (since, until) = transient::start_of(plan, statement.sets.starts_earliest, context.now());
            if until.is_some() {
                return Err(plan.mistake_at(0, "a persistent query has no end".into(), "leave out UNTIL".into()));
            }
            let sources = plan.streams().map(|name| name.name().map(str::to_owned)).collect();
            Ok(Selected { query: query.clone(), sets: statement.sets.clone(), sources, since })
        };
        Ok(select().map_err(|mistake| host::place(mistake, text, span.start))?)
    }

    /// Adds a query, or replaces the one that made the sink, and gives its id.
    pub(super) fn add_query(
        &mut self,
        plan: &Plan,
        sink: &Name,
        role: Role,
        selected: Selected,
        is_dedicated: bool,
    ) -> Result<String> {
        let Selected { query, sets, sources, since } = selected;
        if role != Role::KeepsTable && self.feeds(&sink.text, &sources) {
            let message = format!("the rows of `{}` would come back to the query that writes them", sink.text);
            return Err(plan
                .mistake(sink.span, message, "write to a stream and a topic that its sources do not depend on")
                .into());
        }
        let (select, language, context) = (query.text().to_owned(), Query::LANGUAGE_VERSION, &self.shared.context);
        let replaced =
            self.definitions.writers_of(&sink.text).find(|query| query.role == role && role != Role::Inserts);
        let stored = if let Some(old) = replaced {
            self.notices.extend(since.map(|_| "a query that is replaced goes on from where it was".to_owned()));
            StoredQuery { language, select, sets, is_dedicated, ..StoredQuery::clone(old) }
        } else {
            if self.definitions.queries.len() + self.shared.transients.lock().len() >= context.options.max_queries {
                return Err(transient::too_many(context.options.max_queries));
            }
            let prefix = match role {
                Role::CreatesStream => "CSAS",
                Role::CreatesTable => "CTAS",
                Role::Inserts => "INSERT",
                Role::KeepsTable => "TABLE",
            };
            let (number, created) = (self.definitions.next_number(), listing::timestamp(context.now()));
            let (id, sink) = (format!("{prefix}_{}_{number}", sink.text), sink.text.clone());
            self.effects.starts.extend(since.map(|since| (id.clone(), since)));
            StoredQuery {
                id,
                number,
                role,
                language,
                select,
                sets,
                sources,
                sink,
                is_dedicated,
                is_paused: false,
                created,
            }
        };
        let id = stored.id.clone();
        self.definitions.queries.insert(id.clone(), Arc::new(stored));
        Ok(id)
    }

    /// Whether what is written to a sink reaches any of these sources, through topics and queries.
    fn feeds(&self, sink: &str, sources: &[Option<String>]) -> bool {
        let topic_of = |name: &str| match self.foreign(&StreamName::Named(name.to_owned())) {
            Some(entry) => Some(entry.carrier().ok()??.address),
            None => Some(self.definitions.streams.get(name)?.route.as_ref()?.address.clone()),
        };
        let (mut reached, mut next) = (HashSet::new(), Vec::from_iter(topic_of(sink)));
        while let Some(topic) = next.pop() {
            let is_read = |sources: &[Option<String>]| {
                sources.iter().flatten().any(|name| topic_of(name).as_ref() == Some(&topic))
            };
            if is_read(sources) {
                return true;
            }
            if reached.insert(topic.clone()) {
                let readers = self.definitions.queries.values().filter(|query| is_read(&query.sources));
                next.extend(readers.filter_map(|query| topic_of(&query.sink)));
            }
        }
        false
    }
}
