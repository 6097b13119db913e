//! A script with statements such as `CREATE TABLE … AS`, tried on inputs and with no server.
//!
//! Its streams, tables and persistent queries are made first, and its queries on streams are started. Then the inputs
//! are read, and the rows that it inserts into streams. What it asks of tables is answered when all that has ended.

use std::collections::HashSet;

use querier_engine::{Command, Kind, Plan, Span, StreamName, host};
use querier_sql::quoted;
use tokio::sync::mpsc;

use super::{Failure, say};
use crate::{Backend, Client, Clip, Error, Query, RunningQuery, Settings, SqlError};

#[derive(Default)]
pub(super) struct Pipeline {
    /// What a message about the script starts with.
    origin: String,
    /// Each of these is the script with only some of its statements, so that a mistake keeps its place.
    setup: String,
    inserts: String,
    questions: Vec<Question>,
    /// Every `SELECT`, also those within other statements.
    pub(super) selects: Vec<Query>,
    /// The streams and tables whose records the script itself writes.
    written: HashSet<String>,
}

struct Question {
    query: Query,
    script: String,
    is_asked_last: bool,
}

impl Pipeline {
    /// `None` if the statements are all plain queries.
    pub(super) fn of(
        text: &str,
        origin: &str,
        statements: &[Query],
        settings: &Settings,
    ) -> Result<Option<Self>, SqlError> {
        if statements.iter().all(|statement| Plan::of(statement).command().is_none()) {
            return Ok(None);
        }
        let mut pipeline = Self { origin: origin.to_owned(), ..Self::default() };
        let (mut sets, mut setup, mut inserts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut tables, mut sinks, mut asked) = (HashSet::new(), Vec::new(), Vec::new());
        for (statement, span) in statements.iter().zip(host::split(text)?) {
            let (target, select) = match Plan::of(statement).command() {
                None | Some(Command::Show(_) | Command::ExplainQuery(_)) => {
                    asked.push((statement.clone(), excerpt(text, &[&sets[..], &[span]].concat())));
                    continue;
                }
                Some(Command::Set { .. }) => {
                    sets.push(span);
                    (None, None)
                }
                Some(Command::InsertValues { target, .. }) if !tables.contains(&target.text) => {
                    pipeline.written.insert(target.text.clone());
                    inserts.push(span);
                    continue;
                }
                Some(Command::InsertValues { target, .. }) => (Some(target), None),
                Some(Command::InsertSelect { target, select }) => (Some(target), Some(*select)),
                Some(Command::Create(create)) => {
                    tables.extend((create.kind == Kind::Table).then(|| create.name.text.clone()));
                    (create.select.map(|_| &create.name), create.select)
                }
                Some(Command::Control { .. } | Command::Drop { .. }) => (None, None),
            };
            setup.push(span);
            pipeline.written.extend(target.map(|target| target.text.clone()));
            if let Some(select) = select {
                let query = Query::parse(&statement.text()[select.start..select.end], settings);
                pipeline.selects.push(query.map_err(|mistake| host::place(mistake, text, span.start + select.start))?);
                sinks.extend(target.map(|target| target.text.clone()).filter(|sink| !sinks.contains(sink)));
            }
        }
        if asked.is_empty() {
            asked =
                pipeline.ends(&sinks).map(|sql| Ok((Query::parse(&sql, settings)?, sql))).collect::<Result<_, _>>()?;
        }
        for (query, script) in asked {
            let is_table = |name: &StreamName| {
                name.name().is_some_and(|name| tables.contains(name) && pipeline.written.contains(name))
            };
            let is_asked_last = !Plan::of(&query).emits_changes() && Plan::of(&query).streams().all(is_table);
            pipeline.selects.push(query.clone());
            pipeline.questions.push(Question { query, script, is_asked_last });
        }
        (pipeline.setup, pipeline.inserts) = (excerpt(text, &setup), excerpt(text, &inserts));
        Ok(Some(pipeline))
    }

    /// The queries whose rows are printed.
    pub(super) fn questions(&self) -> Vec<Query> {
        self.questions.iter().map(|question| question.query.clone()).collect()
    }

    /// Whether a stream needs no input.
    pub(super) fn writes(&self, stream: &StreamName) -> bool {
        stream.name().is_some_and(|name| self.written.contains(name))
    }

    /// Does all that comes before the inputs are read, and gives each query that has started with its number.
    pub(super) async fn start(&self, client: &Client) -> Result<Vec<(usize, RunningQuery)>, Failure> {
        self.execute(client, &self.setup).await?;
        let started = self.ask(client, false).await?;
        self.execute(client, &self.inserts).await?;
        Ok(started)
    }

    /// Waits until the end of the inputs has passed through every query, and asks what is left to ask.
    pub(super) async fn finish(
        &self,
        backend: &Backend,
        client: &Client,
        clips: mpsc::Sender<Clip>,
    ) -> Result<(), Failure> {
        // With nothing left to ask, the output ends when the other queries do.
        let clips = self.questions.iter().any(|question| question.is_asked_last).then_some(clips);
        backend.run_out(|notice| say("notice", notice)).await?;
        let Some(clips) = clips else { return Ok(()) };
        for (number, running) in self.ask(client, true).await? {
            super::local::forward(running, number, clips.clone()).await;
        }
        Ok(())
    }

    /// What a script that asks nothing is taken to ask: the rows that none of its queries reads.
    fn ends(&self, sinks: &[String]) -> impl Iterator<Item = String> + use<> {
        let sources: Vec<_> =
            self.selects.iter().flat_map(|select| Plan::of(select).streams().filter_map(StreamName::name)).collect();
        let unread = sinks.iter().filter(|sink| !sources.contains(&sink.as_str()));
        let mut questions: Vec<_> = unread.map(|sink| format!("SELECT * FROM {}", quoted(sink, '"'))).collect();
        questions.resize(questions.len().max(1), "SHOW STREAMS".to_owned());
        questions.into_iter()
    }

    async fn ask(&self, client: &Client, last: bool) -> Result<Vec<(usize, RunningQuery)>, Failure> {
        let mut started = Vec::new();
        for (number, question) in (1..).zip(&self.questions).filter(|(_, question)| question.is_asked_last == last) {
            started.push((number, self.submit(client, &question.script).await?));
        }
        Ok(started)
    }

    async fn execute(&self, client: &Client, script: &str) -> Result<(), Failure> {
        if !script.is_empty() {
            self.submit(client, script).await?.rows::<serde::de::IgnoredAny>().await?;
        }
        Ok(())
    }

    async fn submit(&self, client: &Client, script: &str) -> Result<RunningQuery, Failure> {
        client.submit(script).await.map_err(|error| match error {
            Error::Sql(_) | Error::Refused(_) | Error::NotFound(_) => {
                Failure::usage(format_args!("{}{error}", self.origin))
            }
            error => error.into(),
        })
    }
}

/// The script with only these statements, each on its own line and column.
fn excerpt(text: &str, statements: &[Span]) -> String {
    let (mut excerpt, mut end) = (String::new(), 0);
    for span in statements {
        let gap = &text[end..span.start];
        let (lines, last) = (gap.matches('\n').count(), gap.rsplit('\n').next().unwrap_or_default());
        let semicolon = if end > 0 { ";" } else { "" };
        let indent = last.chars().count().saturating_sub(if lines == 0 { semicolon.len() } else { 0 });
        excerpt += &format!("{semicolon}{}{}{}", "\n".repeat(lines), " ".repeat(indent), &text[span.start..span.end]);
        end = span.end;
    }
    excerpt
}
