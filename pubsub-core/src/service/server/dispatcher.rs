//! A server's one loop: it reads queries and signals, starts handlers, and keeps the leases.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::ServerBuilder;
use super::ended::Ended;
use super::handling::handle;
use super::run::{End, Run};
use crate::service::inbox::Inbox;
use crate::service::outbox::Outbox;
use crate::service::protocol::{self, BUSY, Listed, RESENT, RunName, UNGROUPED};
use crate::service::pulse::{Pulse, Tick};
use crate::{Capabilities, Capability, Delivery, Error, PubSubMessage, Publisher, Result, Route, Signal};

pub(super) struct Dispatcher {
    settings: ServerBuilder,
    capabilities: Capabilities,
    started: SystemTime,
    stopping: CancellationToken,
    /// Those that wait, and those that have started.
    runs: HashMap<Key, Entry>,
    /// In order of arrival. A key stays here when its query is killed.
    waiting: VecDeque<Key>,
    tasks: JoinSet<Key>,
    ended: Ended,
    /// When each submitter was last heard.
    submitters: HashMap<Option<Route>, Instant>,
    pub(super) outbox: Outbox,
    _sending: AbortOnDropHandle<()>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    route: Option<Route>,
    id: Arc<str>,
    attempt: u32,
}

impl Key {
    fn of(message: &PubSubMessage) -> Self {
        Self {
            route: message.metadata().route().cloned(),
            id: message.id().into(),
            attempt: RunName::of(message).attempt,
        }
    }
}

struct Entry {
    run: Arc<Run>,
    /// The query, until it starts.
    delivery: Option<Delivery>,
}

impl Dispatcher {
    /// Sends REPLAY.
    pub(super) async fn announce(
        settings: ServerBuilder,
        publisher: Box<dyn Publisher>,
        stopping: CancellationToken,
    ) -> Result<Self> {
        let publisher: Arc<dyn Publisher> = publisher.into();
        let (outbox, _sending) = Outbox::start(publisher.clone(), settings.service.options.lease);
        let this = Self {
            capabilities: settings.service.bus.capabilities(),
            settings,
            started: SystemTime::now(),
            stopping,
            runs: HashMap::new(),
            waiting: VecDeque::new(),
            tasks: JoinSet::new(),
            ended: Ended::default(),
            submitters: HashMap::new(),
            outbox,
            _sending,
        };
        if this.has_signals() {
            publisher.send(this.signed(PubSubMessage::default().with_signal(Signal::Replay))).await?;
        }
        Ok(this)
    }

    pub(super) async fn run(mut self, mut inbox: Inbox) -> Result<()> {
        let mut pulse = Pulse::new(self.settings.service.options.heartbeat());
        let (stopping, grace) = (self.stopping.clone(), self.settings.grace);
        let mut stop = pin!(stopping.cancelled());
        let mut out_of_grace = pin!(stopping.cancelled().then(|()| sleep(grace)));
        let (mut is_stopping, mut is_out_of_grace, mut result) = (false, false, Ok(()));
        while !(is_stopping && self.tasks.is_empty()) {
            tokio::select! {
                biased;
                () = &mut stop, if !is_stopping => is_stopping = true,
                () = &mut out_of_grace, if is_stopping && !is_out_of_grace => {
                    is_out_of_grace = true;
                    self.started_runs().for_each(|(_, run)| run.end(End::Kill("the server shut down")));
                }
                tick = pulse.tick(), if self.has_signals() => self.on_tick(tick),
                Some(finished) = self.tasks.join_next() => finished.into_iter().for_each(|key| self.forget(&key)),
                received = inbox.receive(), if result.is_ok() => match received {
                    Ok(Some(delivery)) => self.on_delivery(delivery),
                    Ok(None) => {
                        result = Err(Error::closed("server's subscriber"));
                        stopping.cancel();
                    }
                    Err(error) => tracing::warn!(server = self.settings.name, %error, "could not receive a query"),
                },
            }
            self.start_waiting();
        }
        // The waiting queries are held until the subscriber has closed, which gives them back with no back-off.
        result.and(inbox.close_with(&self.outbox).await)
    }

    fn has_signals(&self) -> bool {
        !self.capabilities.has(Capability::SingleReply)
    }

    /// Says in a REPLAY or heartbeat which server it is from.
    fn signed(&self, message: PubSubMessage) -> PubSubMessage {
        let message = message.with_run(RunName { server: &self.settings.name, attempt: 0 }.to_string());
        if self.settings.service.options.group.is_some() { message } else { message.with_header(UNGROUPED, "") }
    }

    fn started_runs(&self) -> impl Iterator<Item = (&Key, &Run)> {
        self.runs.iter().filter(|(_, entry)| entry.delivery.is_none()).map(|(key, entry)| (key, &*entry.run))
    }

    fn on_delivery(&mut self, delivery: Delivery) {
        let key = Key::of(&delivery);
        if self.has_signals() {
            self.submitters.insert(key.route.clone(), Instant::now());
        }
        let Some(signal) = delivery.signal() else { return self.on_query(key, delivery) };
        let server = RunName::of(&delivery).server;
        if server.is_empty() || server == self.settings.name {
            match (signal, self.runs.get(&key)) {
                (Signal::Acknowledge, Some(entry)) => entry.run.acknowledge(delivery.sequence()),
                (Signal::Kill, Some(_)) => self.kill(&key, "its submitter killed the query"),
                (Signal::Kill, None) => self.ended.insert(&key),
                _ => {}
            }
        }
        delivery.commit_in_background();
    }

    fn on_query(&mut self, mut key: Key, query: Delivery) {
        let is_from_client = protocol::credit(&query).is_some();
        if query.id().is_empty() {
            // Another program's queries may have no ids, and are not repeats of each other.
            key.id = crate::backend::unique_id().into();
        }
        if self.ended.remove(&key) {
            // Only a client promises never to use an id again.
            if is_from_client {
                self.ended.insert(&key);
                if query.header(RESENT).is_some() {
                    // All word of the run was lost. A client that follows it finds that it is over, and fails.
                    let name = RunName { server: &self.settings.name, attempt: key.attempt };
                    self.outbox.post(query.reply("").with_run(name.to_string()).with_signal(Signal::Acknowledge));
                }
            }
            return query.commit_in_background();
        }
        if let Some(entry) = self.runs.get_mut(&key) {
            // Of two deliveries of a waiting query, the later is the one that the broker still waits for.
            let repeat = if let Some(held) = &mut entry.delivery { std::mem::replace(held, query) } else { query };
            return repeat.commit_in_background();
        }
        let is_old = query.metadata().created().is_some_and(|created| created < self.started);
        if is_old && is_from_client && self.has_signals() && query.header(RESENT).is_none() {
            // Its client may have given up, with a KILL that came before this server did. If not, it sends it again.
            self.outbox.post(self.signed(query.reply("").with_signal(Signal::Replay)));
            return query.commit_in_background();
        }
        let name = RunName { server: &self.settings.name, attempt: key.attempt };
        let run =
            Run::new(query.message().clone(), name, self.capabilities, self.outbox.clone(), self.stopping.clone());
        self.runs.insert(key.clone(), Entry { run: Arc::new(run), delivery: Some(query) });
        self.waiting.push_back(key);
    }

    fn kill(&mut self, key: &Key, reason: &str) {
        let Some(entry) = self.runs.get_mut(key) else { return };
        entry.run.end(End::Kill(reason));
        if let Some(query) = entry.delivery.take() {
            query.commit_in_background();
            self.forget(key);
        }
    }

    fn forget(&mut self, key: &Key) {
        if self.runs.remove(key).is_some_and(|entry| protocol::credit(&entry.run.query).is_some()) {
            self.ended.insert(key);
        }
    }

    fn start_waiting(&mut self) {
        while self.tasks.len() < self.settings.concurrency
            && !self.stopping.is_cancelled()
            && let Some(key) = self.waiting.pop_front()
        {
            let Some(Entry { run, delivery }) = self.runs.get_mut(&key) else { continue };
            let Some(query) = delivery.take() else { continue };
            // The client hears of the run before the broker lets go of the query, so one of them can recover it.
            let told = (!run.single_reply).then(|| self.outbox.post_with_receipt(run.started()));
            let commit = async move {
                if let Some(told) = told {
                    let _ = told.await;
                }
                if let Err(error) = query.commit().await {
                    tracing::warn!(%error, "could not commit a query");
                }
            };
            let handle = handle(run.clone(), self.settings.handler.clone());
            self.tasks.spawn(async move {
                tokio::join!(handle, commit);
                key
            });
        }
    }

    fn on_tick(&mut self, tick: Tick) {
        let lease = self.settings.service.options.lease;
        let before = self.submitters.len();
        self.submitters.retain(|_, heard| !tick.is_silent(*heard, lease));
        if self.submitters.len() < before {
            let orphans: Vec<Key> =
                self.runs.keys().filter(|key| !self.submitters.contains_key(&key.route)).cloned().collect();
            let reason = format!("the server heard nothing from the query's client for {lease:?}");
            orphans.iter().for_each(|key| self.kill(key, &reason));
        }
        if tick.is_heartbeat {
            self.waiting.retain(|key| self.runs.contains_key(key));
            self.send_heartbeats(tick);
        }
    }

    /// Tells each client that has runs here, or has lately said that it has queries, which of its runs are alive.
    fn send_heartbeats(&self, tick: Tick) {
        let silence = self.settings.service.options.silence();
        let active = self.submitters.iter().filter(|(_, heard)| !tick.is_silent(**heard, silence));
        let mut lists: HashMap<_, Vec<_>> = active.map(|(route, _)| (route, Vec::new())).collect();
        for (key, run) in self.started_runs().filter(|(_, run)| protocol::credit(&run.query).is_some()) {
            lists.entry(&key.route).or_default().push(run.listed());
        }
        let per_message =
            self.capabilities.max_message_size().map_or(usize::MAX, |max| (max / Listed::MAX_SIZE).max(1));
        for (route, list) in lists {
            let Some(route) = route else { continue };
            let heartbeat = self.signed(protocol::heartbeat()).with_route(route.clone());
            let heartbeat = if self.waiting.is_empty() { heartbeat } else { heartbeat.with_header(BUSY, "") };
            let parts = list.chunks(per_message).chain(list.is_empty().then_some(&list[..]));
            for (number, part) in (0..).zip(parts) {
                let listed = serde_json::to_vec(part).expect("strings and numbers are JSON");
                self.outbox.post(heartbeat.clone().with_sequence(number).with_content(listed));
            }
        }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.runs.values().for_each(|entry| entry.run.abandon());
    }
}
