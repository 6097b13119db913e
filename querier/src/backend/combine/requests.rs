//! What the stage makes of a client's statements: which it runs, which it answers at once, and which it refuses.

use std::time::SystemTime;

use querier_engine::{Action, Command, Listing, Name, Plan, Script, Span, Statement, StreamName};
use querier_sql::Pseudo;

use super::combiner::{Combiner, Running, Waiting};
use super::outlet::{self, Inlet};
use crate::backend::listing::{self, QueryRow, StreamRow};
use crate::backend::{registry, transient};
use crate::posting::{Address, Framing, Route};
use crate::{Clip, Error, Mode, Querier, Result, Signal, SqlError, wire};

impl Combiner {
    /// The clips that answer a script, from its acknowledgement on.
    pub(super) fn ask(&mut self, id: String, text: String) -> Result<Inlet> {
        if let Some(clips) = self.unclaimed.remove(&id) {
            return Ok(clips);
        }
        let Script { commands, question } = Script::parse(&text, &self.options.settings)?;
        for statement in commands.iter().chain(&question) {
            self.check(statement).map_err(|mistake| statement.place(mistake, &text))?;
        }
        let mut done = Vec::new();
        for statement in &commands {
            if let Some(Command::Control { query, .. }) = statement.plan().command() {
                let numbers = self.named(query.as_ref())?;
                self.terminate(&numbers)?;
                let which =
                    query.as_ref().map_or_else(|| format!("all queries: {}", numbers.len()), |id| id.text.clone());
                done.push(serde_json::json!({"result": format!("terminated {which}"), "query": null}));
            }
        }
        let Some(Statement { query, .. }) = question else { return Ok(whole(listing::rows(&done)?)) };
        let answer = match Plan::of(&query).command() {
            Some(Command::Show(Listing::Queries)) => listing::rows(&self.queries())?,
            Some(Command::Show(Listing::Streams)) => listing::rows(&[self.stream()])?,
            Some(Command::ExplainQuery(id)) => {
                let mut clip = Clip::default();
                clip.records = Plan::of(self.running[&self.named(Some(id))?[0]].querier.query()).explain().into();
                clip
            }
            Some(_) => Clip::default(),
            None if Plan::of(&query).streams().next().is_none() => {
                Querier::new(id, &query, Mode::All, SystemTime::now()).finish(SystemTime::now())
            }
            None if self.listened().count() + self.waiting.len() >= self.options.max_queries => {
                return Err(transient::too_many(self.options.max_queries));
            }
            None => {
                let (outlet, inlet) = outlet::pair();
                return self.enlist(Waiting { id, script: text, query, outlet }).map(|()| inlet);
            }
        };
        Ok(whole(answer))
    }

    /// Tells an api node where to publish a stream's records.
    pub(super) fn route(&self, name: &str) -> Result<Inlet> {
        let super::Options { stream, topic, takes_posts, .. } = &self.options;
        if name != stream {
            return Err(Error::Name(format!("the backend on Spark has only the stream `{stream}`")));
        }
        if !takes_posts {
            return Err(Error::Name(format!(
                "the topic of `{stream}` is not on the service's PubSub; publish to it there"
            )));
        }
        let route = Route { address: Address::own(topic), framing: Framing::Records };
        listing::rows(&[wire::Opened { route, is_durable: true }]).map(whole)
    }

    fn check(&self, statement: &Statement) -> Result<(), SqlError> {
        let plan = statement.plan();
        if let Some(what) = unsupported(statement) {
            let (all, message) =
                (Span { start: 0, end: statement.query.text().len() }, format!("the backend on Spark has no {what}"));
            return Err(plan.mistake(all, message, "send it to a backend from `querier serve`"));
        }
        match plan.streams().next() {
            None | Some(StreamName::Default) => Ok(()),
            Some(StreamName::Named(name)) if *name == self.options.stream => Ok(()),
            Some(_) => Err(registry::unknown(plan, 0, [&*self.options.stream].into_iter())),
        }?;
        if plan.command().is_some() { Ok(()) } else { plan.check() }
    }

    fn listened(&self) -> impl Iterator<Item = (&u64, &Running)> {
        self.running.iter().filter(|(_, running)| running.outlet.has_reader())
    }

    /// The number of the query with this id, or else of every query.
    fn named(&self, id: Option<&Name>) -> Result<Vec<u64>> {
        let named = self.listened().filter(|(_, running)| id.is_none_or(|id| id.text == running.about.id));
        let numbers: Vec<u64> = named.map(|(&number, _)| number).collect();
        id.filter(|_| numbers.is_empty()).map_or(Ok(numbers), |id| Err(listing::no_query(&id.text)))
    }

    fn queries(&self) -> Vec<QueryRow> {
        let row = |(_, Running { about, querier, .. }): (_, &Running)| QueryRow {
            id: about.id.clone(),
            kind: "transient",
            state: "running",
            sources: vec![self.options.stream.clone()],
            started: listing::timestamp(about.started),
            memory: querier.memory(),
            sql: querier.query().text().to_owned(),
            ..QueryRow::default()
        };
        self.listened().map(row).collect()
    }

    fn stream(&self) -> StreamRow {
        StreamRow {
            name: self.options.stream.clone(),
            durable: true,
            topic: Some(self.options.topic.clone()),
            records: self.progress.records,
            bad_records: self.progress.bad_records,
            rate: self.pace.0,
            lag_ms: self.pace.1.as_millis(),
            queries: self.listened().count(),
            timestamp: self.options.terms.declared.timestamp.clone(),
            ..StreamRow::default()
        }
    }
}

/// What a statement needs that does not merge, or that Spark does not give.
fn unsupported(statement: &Statement) -> Option<&'static str> {
    let plan = statement.plan();
    match plan.command() {
        Some(Command::Show(_) | Command::ExplainQuery(_) | Command::Control { action: Action::Terminate, .. }) => None,
        Some(_) => Some("persistent queries, and no streams or tables of its own"),
        None if plan.past(SystemTime::now()).is_some() || statement.sets.starts_earliest => {
            Some("history: no SINCE, UNTIL or 'auto.offset.reset'")
        }
        None if plan.counts_records() => Some("windows by RECORD"),
        None if plan.described().is_some() => Some("DESCRIBE"),
        None if plan.reads(Pseudo::Headers) => Some("ROWHEADERS"),
        None => plan.unmergeable(),
    }
}

/// An answer that is known at once.
fn whole(mut clip: Clip) -> Inlet {
    let (outlet, inlet) = outlet::pair();
    clip.signal = clip.signal.or(Some(Signal::Complete));
    [wire::signal(Signal::Acknowledge, None), clip].into_iter().for_each(|clip| outlet.send(clip));
    inlet
}
