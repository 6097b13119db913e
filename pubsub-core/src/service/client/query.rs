//! One query, as its client sees it: which run it follows, and the replies not yet consumed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::ReplyEvent;
use crate::service::outbox::Outbox;
use crate::service::protocol::{EMPTY_REPLY, Listed, RESENT, RunName, failed_as};
use crate::{Error, ErrorKind, Limit, PubSubMessage, Result, Signal};

/// What a request asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    pub deadline: Option<Instant>,
    pub allows_restarts: bool,
    pub is_exclusive: bool,
}

pub(super) struct Query {
    message: PubSubMessage,
    pub terms: Terms,
    /// When the broker first had it.
    pub sent: Option<Instant>,
    /// The latest attempt sent, and whether it still waits for a server to start it.
    attempt: u32,
    pub awaits_run: bool,
    /// When it was last sent again.
    pub resent: Option<Instant>,
    pub run: Option<Run>,
    /// In order, for the consumer. The end comes after them.
    ready: VecDeque<ReplyEvent<Bytes>>,
    end: Option<Result<()>>,
    has_consumed: bool,
    pub changed: Arc<Notify>,
    /// `None` on a broker that carries no signals.
    signals: Option<Outbox>,
}

/// The run that a query follows.
pub(super) struct Run {
    /// Empty for a processor that is no `Server`. Its replies are taken as they come.
    pub server: Arc<str>,
    attempt: u32,
    /// The number of the last reply that came in order.
    received: u64,
    /// Replies that overtook another, and since when one has been missing.
    early: BTreeMap<u64, PubSubMessage>,
    pub missing_since: Option<Instant>,
    /// The heartbeats of its server since it was last heard of.
    pub unlisted: u32,
    consumed: u64,
    unacknowledged: Limit,
}

impl Run {
    pub(super) fn name(&self) -> RunName<'_> {
        RunName { server: &self.server, attempt: self.attempt }
    }
}

impl Query {
    pub(super) fn new(message: PubSubMessage, terms: Terms, signals: Option<Outbox>) -> Self {
        Self {
            message,
            terms,
            sent: None,
            attempt: 0,
            awaits_run: true,
            resent: None,
            run: None,
            ready: VecDeque::new(),
            end: None,
            has_consumed: false,
            changed: Arc::default(),
            signals,
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.end.is_none()
    }

    fn post(&self, message: PubSubMessage) {
        if let Some(outbox) = &self.signals {
            outbox.post(message);
        }
    }

    fn kill(&self, run: RunName) {
        self.post(run.signal(self.message.id(), Signal::Kill));
    }

    /// Sends the latest attempt once more. A server that already has it takes no notice.
    pub(super) fn resend(&mut self) {
        self.resent = Some(Instant::now());
        self.post(self.message.clone().with_run(RunName::anywhere(self.attempt).to_string()).with_header(RESENT, ""));
    }

    /// Asks for a new run, as the one followed has gone silent.
    pub(super) fn replay(&mut self) {
        self.attempt += 1;
        self.awaits_run = true;
        self.resend();
    }

    /// Decides whether to follow the run `name`, and says whether it now does.
    pub(super) fn follow(&mut self, name: RunName, is_silent: impl FnOnce(&str) -> bool) -> bool {
        if let Some(run) = &mut self.run {
            if run.name() == name {
                run.unlisted = 0;
                return true;
            }
            if self.terms.is_exclusive && run.attempt == name.attempt {
                let message = format!("two processors answered one query: {} and {}", run.server, name.server);
                self.fail(Error::new(ErrorKind::Conflict, message));
                return false;
            }
            let is_awaited = self.awaits_run && name.attempt == self.attempt;
            self.awaits_run &= !is_awaited;
            if !is_awaited || !is_silent(&run.server) {
                return false;
            }
            if self.has_consumed && !self.terms.allows_restarts {
                let message =
                    format!("server {} went silent, and the query began again on {}", run.server, name.server);
                self.fail(Error::new(ErrorKind::Restarted, message));
                return false;
            }
        }
        if let Some(old) = self.run.take() {
            self.kill(old.name());
            self.ready.clear();
            self.ready.extend(self.has_consumed.then_some(ReplyEvent::Restarted));
            self.changed.notify_one();
        }
        self.awaits_run = false;
        self.run = Some(Run {
            server: name.server.into(),
            attempt: name.attempt,
            received: 0,
            early: BTreeMap::new(),
            missing_since: None,
            unlisted: 0,
            consumed: 0,
            unacknowledged: Limit::default(),
        });
        true
    }

    /// Takes a reply or the end of the run followed, putting them in order and dropping repeats.
    pub(super) fn on_reply(&mut self, reply: &PubSubMessage) {
        let Some(run) = &mut self.run else { return };
        if run.server.is_empty() {
            return self.accept(reply);
        }
        if reply.sequence() <= run.received {
            return;
        }
        if reply.sequence() > run.received + 1 {
            run.early.insert(reply.sequence(), reply.clone());
            run.missing_since.get_or_insert_with(Instant::now);
            return;
        }
        run.received += 1;
        let overtakers: Vec<_> = std::iter::from_fn(|| {
            let next = run.early.remove(&(run.received + 1))?;
            run.received += 1;
            Some(next)
        })
        .collect();
        run.missing_since = (!run.early.is_empty()).then(Instant::now);
        std::iter::once(reply).chain(&overtakers).for_each(|reply| self.accept(reply));
    }

    /// Notices replies that are missing with none after them, and repeats credit that has not reached the server.
    pub(super) fn on_listed(&mut self, listed: &Listed) {
        let Some(run) = &mut self.run else { return };
        if listed.sent > run.received {
            run.missing_since.get_or_insert_with(Instant::now);
        }
        if listed.credited < run.consumed - run.unacknowledged.messages as u64 {
            self.give_credit();
        }
    }

    fn give_credit(&mut self) {
        let Some(run) = &mut self.run else { return };
        run.unacknowledged = Limit::default();
        let credit = run.name().signal(self.message.id(), Signal::Acknowledge).with_sequence(run.consumed);
        self.post(credit);
    }

    fn accept(&mut self, reply: &PubSubMessage) {
        let content = reply.content();
        let ended_by = |kind| Some(Err(Error::new(kind, String::from_utf8_lossy(content))));
        let (has_value, end) = match reply.signal() {
            _ if !self.is_running() => return,
            None => (true, None),
            Some(Signal::Complete) => (!content.is_empty() || reply.header(EMPTY_REPLY).is_some(), Some(Ok(()))),
            Some(Signal::Fail) => (false, ended_by(failed_as(reply))),
            Some(Signal::Kill) => (false, ended_by(ErrorKind::Killed)),
            Some(_) => return,
        };
        self.ready.extend(has_value.then(|| ReplyEvent::Reply(content.clone())));
        self.end = end;
        self.changed.notify_one();
    }

    /// Ends the query from this side, after the replies that have come, and kills its runs.
    pub(super) fn fail(&mut self, error: Error) {
        if !self.is_running() {
            return;
        }
        self.kill(RunName::anywhere(self.attempt));
        if let Some(run) = self.run.as_ref().filter(|run| run.attempt != self.attempt) {
            self.kill(run.name());
        }
        self.end = Some(Err(error));
        self.changed.notify_one();
    }

    pub(super) fn fail_as_incomplete(&mut self) {
        let Some(run) = &self.run else { return };
        let message = format!("reply {} from server {} never came", run.received + 1, run.server);
        self.fail(Error::new(ErrorKind::Gap, message));
    }

    /// What the consumer gets next, or `None` if it must wait. Half of `credit`, once consumed, is acknowledged.
    pub(super) fn consume(&mut self, credit: Limit) -> Option<Result<Option<ReplyEvent<Bytes>>>> {
        let Some(event) = self.ready.pop_front() else { return self.end.clone().map(|end| end.map(|()| None)) };
        if let (ReplyEvent::Reply(reply), Some(run), None) = (&event, &mut self.run, &self.end) {
            self.has_consumed = true;
            run.consumed += 1;
            run.unacknowledged += Limit::one(reply.len());
            if !run.unacknowledged.is_under(Limit { messages: credit.messages / 2, bytes: credit.bytes / 2 }) {
                self.give_credit();
            }
        }
        Some(Ok(Some(event)))
    }
}
