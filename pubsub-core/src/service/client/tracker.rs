//! All of a client's queries, and what it knows of the servers.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::query::{Query, Terms};
use super::timed_out;
use crate::service::ServiceOptions;
use crate::service::outbox::Outbox;
use crate::service::protocol::{self, BUSY, Listed, RunName, UNGROUPED};
use crate::service::pulse::Tick;
use crate::{Error, ErrorKind, PubSubMessage, Result, Signal};

/// A run that its server leaves out of this many heartbeats has ended, and its end was lost.
const MAX_UNLISTED: u32 = 4;

pub(super) struct Tracker {
    options: ServiceOptions,
    pub queries: HashMap<Arc<str>, Query>,
    servers: HashMap<String, Server>,
    /// When a server last said that it had queries waiting.
    last_busy: Option<Instant>,
    /// `None` on a broker that carries no signals.
    signals: Option<Outbox>,
    closed: bool,
}

struct Server {
    heard: Instant,
    /// It has just started, or has been heard for long enough that any other living server would have been too.
    can_take_over: bool,
    heard_since: Instant,
}

impl Tracker {
    pub(super) fn new(options: ServiceOptions, signals: Option<Outbox>) -> Self {
        Self { options, queries: HashMap::new(), servers: HashMap::new(), last_busy: None, signals, closed: false }
    }

    /// Starts to track a query that is about to be sent. The `Notify` tells its consumer of news.
    pub(super) fn register(&mut self, id: Arc<str>, message: PubSubMessage, terms: Terms) -> Result<Arc<Notify>> {
        if self.closed {
            return Err(Error::closed("client"));
        }
        let query = Query::new(message, terms, self.signals.clone());
        Ok(self.queries.entry(id).insert_entry(query).get().changed.clone())
    }

    pub(super) fn note_sent(&mut self, id: &str) {
        if let Some(query) = self.queries.get_mut(id) {
            query.sent = Some(Instant::now());
        }
    }

    pub(super) fn fail_all(&mut self, error: &Error) {
        self.queries.values_mut().for_each(|query| query.fail(error.clone()));
    }

    pub(super) fn close(&mut self) {
        self.closed = true;
        self.fail_all(&Error::closed("client"));
    }

    pub(super) fn on_result(&mut self, result: &PubSubMessage) {
        let name = RunName::of(result);
        let was_silent = self.hear(name.server);
        match result.signal() {
            Some(Signal::Replay) => self.on_replay(result, name.server),
            _ if protocol::is_heartbeat(result) => {
                if was_silent && result.header(UNGROUPED).is_some() {
                    // Its REPLAY may have been missed.
                    self.resend_awaiting();
                }
                self.on_heartbeat(result, name.server);
            }
            Some(Signal::Acknowledge) => _ = self.follow_or_kill(result.id(), name),
            _ => {
                if let Some(query) = self.follow(result.id(), name) {
                    query.on_reply(result);
                }
            }
        }
    }

    /// Notes that `server` is alive, and says whether that is news.
    fn hear(&mut self, server: &str) -> bool {
        let now = Instant::now();
        if let Some(known) = self.servers.get_mut(server).filter(|known| now - known.heard < self.options.silence()) {
            known.heard = now;
            known.can_take_over |= now - known.heard_since > self.options.heartbeat() * 3 / 2;
            return false;
        }
        self.servers.insert(server.to_owned(), Server { heard: now, can_take_over: false, heard_since: now });
        true
    }

    fn on_replay(&mut self, replay: &PubSubMessage, server: &str) {
        if !replay.id().is_empty() {
            let asked_for = self.queries.get_mut(replay.id()).filter(|query| query.is_running() && query.awaits_run);
            return asked_for.into_iter().for_each(Query::resend);
        }
        if let Some(server) = self.servers.get_mut(server) {
            server.can_take_over = true;
        }
        // A group that has another member keeps the queries that wait.
        let silence = self.options.silence();
        let is_alone = self.servers.iter().all(|(name, other)| name == server || other.heard.elapsed() >= silence);
        if is_alone || replay.header(UNGROUPED).is_some() {
            self.resend_awaiting();
        }
    }

    fn resend_awaiting(&mut self) {
        self.queries.values_mut().filter(|query| query.is_running() && query.awaits_run).for_each(Query::resend);
    }

    fn on_heartbeat(&mut self, heartbeat: &PubSubMessage, server: &str) {
        let Ok(listed) = serde_json::from_slice::<Vec<Listed>>(heartbeat.content()) else { return };
        if heartbeat.sequence() == 0 {
            let runs = self.queries.values_mut().filter_map(|query| query.run.as_mut());
            runs.filter(|run| *run.server == *server).for_each(|run| run.unlisted = run.unlisted.saturating_add(1));
        }
        if heartbeat.header(BUSY).is_some() {
            self.last_busy = Some(Instant::now());
        }
        for run in listed {
            if self.follow_or_kill(&run.id, RunName { server, attempt: run.attempt })
                && let Some(query) = self.queries.get_mut(&*run.id)
            {
                query.on_listed(&run);
            }
        }
    }

    /// Says whether the query `id` follows the run `name`.
    fn follow_or_kill(&mut self, id: &str, name: RunName) -> bool {
        let follows = self.follow(id, name).is_some();
        if let Some(outbox) = self.signals.as_ref().filter(|_| !follows) {
            outbox.post(name.signal(id, Signal::Kill));
        }
        follows
    }

    /// The query `id`, if it follows the run `name`.
    fn follow(&mut self, id: &str, name: RunName) -> Option<&mut Query> {
        let silence = self.options.silence() - self.options.heartbeat();
        let is_silent = |server: &str| self.servers.get(server).is_none_or(|server| server.heard.elapsed() >= silence);
        let query = self.queries.get_mut(id).filter(|query| query.is_running())?;
        query.follow(name, is_silent).then_some(query)
    }

    pub(super) fn on_tick(&mut self, tick: Tick) {
        let ServiceOptions { name: service, accept_timeout, recovery_timeout, .. } = &self.options;
        let silence = self.options.silence();
        let is_alive = |server: &Server| !tick.is_silent(server.heard, silence);
        let last_heard = self.servers.values().map(|server| server.heard).max();
        let is_fresh = |server: &Server| tick.now - server.heard < self.options.heartbeat() * 2;
        let has_successor =
            self.servers.iter().any(|(name, server)| !name.is_empty() && server.can_take_over && is_fresh(server));
        let no_server = |message| Error::new(ErrorKind::NoServer, message);

        let mut has_queries = false;
        for query in self.queries.values_mut().filter(|query| query.is_running()) {
            has_queries = true;
            if query.terms.deadline.is_some_and(|deadline| deadline <= tick.now) {
                query.fail(timed_out());
            }
            let Some(sent) = query.sent.filter(|_| self.signals.is_some() && query.is_running()) else { continue };
            let nobody_for = |limit| tick.is_silent(last_heard.map_or(sent, |heard| heard.max(sent)), limit);
            // Servers that have nothing waiting would have started it by now.
            let waits_since = sent.max(query.resent.max(self.last_busy).unwrap_or(sent));
            let seems_lost = has_successor && tick.is_silent(waits_since, silence);
            match &query.run {
                None if nobody_for(*accept_timeout) => {
                    query.fail(no_server(format!("no server of {service:?} answered within {accept_timeout:?}")));
                }
                None if seems_lost => query.resend(),
                None => {}
                Some(run) if self.servers.get(&*run.server).is_some_and(is_alive) => {
                    let has_lasting_hole = run.missing_since.is_some_and(|since| tick.is_silent(since, silence));
                    if has_lasting_hole || run.unlisted > MAX_UNLISTED {
                        query.fail_as_incomplete();
                    }
                }
                Some(run) if nobody_for(*recovery_timeout) => {
                    let server = &run.server;
                    query.fail(no_server(format!(
                        "server {server} went silent, and none came within {recovery_timeout:?}"
                    )));
                }
                Some(_) if has_successor && !query.awaits_run => query.replay(),
                Some(_) if seems_lost => query.resend(),
                Some(_) => {}
            }
        }
        // The server last heard stays, as it dates the silence.
        self.servers.retain(|_, server| is_alive(server) || Some(server.heard) == last_heard);
        if let Some(outbox) = self.signals.as_ref().filter(|_| has_queries && tick.is_heartbeat) {
            outbox.post(protocol::heartbeat());
        }
    }
}
