//! One run of one query: its numbered replies, its credit, and its one end.

use std::collections::VecDeque;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::service::context::routed;
use crate::service::outbox::{Outbox, Room};
use crate::service::protocol::{self, EMPTY_REPLY, Listed, RunName, TIMED_OUT};
use crate::{Capabilities, Capability, Error, ErrorKind, Limit, PubSubMessage, Result, Signal};

/// More than a sequence, a signal and the service's headers add to a reply's size.
const REPLY_OVERHEAD: usize = 192;

pub(super) struct Run {
    pub query: PubSubMessage,
    pub attempt: u32,
    pub single_reply: bool,
    pub max_reply_size: Option<usize>,
    pub ended: CancellationToken,
    pub stopping: CancellationToken,
    /// An empty reply.
    template: PubSubMessage,
    /// `None` for a submitter that is no `Client`, and so sends no credit.
    credit: Option<Limit>,
    outbox: Outbox,
    state: Mutex<State>,
    credited: Notify,
}

#[derive(Default)]
struct State {
    /// The number of the last reply.
    sequence: u64,
    /// The size of each reply not yet acknowledged, and their sum.
    sizes: VecDeque<usize>,
    unacknowledged: Limit,
    /// The reply that waits to go with COMPLETE, where there can be only one.
    only_reply: Option<Bytes>,
    /// What a later `send` is told.
    ending: Option<ErrorKind>,
}

/// How a run ends.
pub(super) enum End<'a> {
    Complete(Option<Bytes>),
    Fail(&'a str),
    TimedOut,
    Kill(&'a str),
}

impl Run {
    pub(super) fn new(
        query: PubSubMessage,
        name: RunName,
        capabilities: Capabilities,
        outbox: Outbox,
        stopping: CancellationToken,
    ) -> Self {
        let template = routed(query.reply(Bytes::new()).with_run(name.to_string()));
        let single_reply = capabilities.has(Capability::SingleReply);
        Self {
            attempt: name.attempt,
            single_reply,
            max_reply_size: capabilities
                .max_message_size()
                .map(|max| max.saturating_sub(template.size() + REPLY_OVERHEAD)),
            ended: CancellationToken::new(),
            stopping,
            template,
            credit: protocol::credit(&query).filter(|_| !single_reply),
            query,
            outbox,
            state: Mutex::default(),
            credited: Notify::new(),
        }
    }

    /// The message that tells the client which server has its query.
    pub(super) fn started(&self) -> PubSubMessage {
        self.template.clone().with_signal(Signal::Acknowledge)
    }

    pub(super) fn listed(&self) -> Listed {
        let state = self.state.lock();
        let (sent, credited) = (state.sequence, state.sequence - state.sizes.len() as u64);
        Listed { id: self.query.id().to_owned(), attempt: self.attempt, sent, credited }
    }

    pub(super) async fn send(&self, reply: Bytes) -> Result<()> {
        loop {
            let room = self.wait_for_turn(&reply).await?;
            let mut state = self.state.lock();
            // A clone of the responder may have used the credit meanwhile.
            if !self.may_send(&state)? {
                continue;
            }
            if self.single_reply {
                state.only_reply = Some(reply);
                return Ok(());
            }
            if self.credit.is_some() {
                state.sizes.push_back(reply.len());
                state.unacknowledged += Limit::one(reply.len());
            }
            state.sequence += 1;
            self.outbox.post_in(room, self.template.clone().with_sequence(state.sequence).with_content(reply));
            return Ok(());
        }
    }

    pub(super) async fn finish(&self, reply: Bytes) -> Result<()> {
        let room = self.wait_for_turn(&reply).await?;
        self.end_in(room, End::Complete(Some(reply)))
    }

    /// Waits until the client has given credit and the outbox has room.
    async fn wait_for_turn(&self, reply: &Bytes) -> Result<Option<Room>> {
        if let Some(max) = self.max_reply_size.filter(|&max| reply.len() > max) {
            let message = format!("the reply is {} bytes, and the broker's limit leaves room for {max}", reply.len());
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        loop {
            let credited = self.credited.notified();
            if self.may_send(&self.state.lock())? {
                return Ok(self.outbox.reserve(reply.len()).await);
            }
            credited.await;
        }
    }

    fn may_send(&self, state: &State) -> Result<bool> {
        self.check_running(state)?;
        if state.only_reply.is_some() {
            return Err(Error::new(ErrorKind::Unsupported, "this PubSub carries only one reply to each query"));
        }
        Ok(self.credit.is_none_or(|credit| state.unacknowledged.is_under(credit)))
    }

    fn check_running(&self, state: &State) -> Result<()> {
        state.ending.map_or(Ok(()), |kind| Err(Error::new(kind, format!("query {} has ended", self.query.id()))))
    }

    /// The client has consumed the replies up to number `consumed`.
    pub(super) fn acknowledge(&self, consumed: u64) {
        let mut state = self.state.lock();
        while state.sequence - (state.sizes.len() as u64) < consumed
            && let Some(size) = state.sizes.pop_front()
        {
            state.unacknowledged -= Limit::one(size);
        }
        drop(state);
        self.credited.notify_waiters();
    }

    /// Sends the end, unless there has been one.
    pub(super) fn end(&self, end: End) {
        let _ = self.end_in(None, end);
    }

    fn end_in(&self, room: Option<Room>, end: End) -> Result<()> {
        let mut state = self.state.lock();
        self.check_running(&state)?;
        let message = self.template.clone().with_sequence(state.sequence + 1);
        let with_reason =
            |message: PubSubMessage, signal, reason| message.with_signal(signal).with_content(self.fit(reason));
        let (message, kind) = match end {
            End::Complete(reply) => {
                let message = match reply.or(state.only_reply.take()) {
                    Some(reply) if reply.is_empty() => message.with_header(EMPTY_REPLY, ""),
                    reply => message.with_content(reply.unwrap_or_default()),
                };
                (message.with_signal(Signal::Complete), ErrorKind::Closed)
            }
            End::Fail(reason) => (with_reason(message, Signal::Fail, reason), ErrorKind::Closed),
            End::TimedOut => {
                let reason = "the query's deadline has passed, by its server's clock";
                (with_reason(message.with_header(TIMED_OUT, ""), Signal::Fail, reason), ErrorKind::TimedOut)
            }
            End::Kill(reason) => {
                let signal = if self.single_reply { Signal::Fail } else { Signal::Kill };
                (with_reason(message, signal, reason), ErrorKind::Killed)
            }
        };
        self.outbox.post_in(room, message);
        self.stop(state, kind);
        Ok(())
    }

    /// Ends the run without a word to the client, as a crash does.
    pub(super) fn abandon(&self) {
        self.stop(self.state.lock(), ErrorKind::Closed);
    }

    fn stop(&self, mut state: parking_lot::MutexGuard<State>, kind: ErrorKind) {
        state.ending.get_or_insert(kind);
        drop(state);
        self.credited.notify_waiters();
        self.ended.cancel();
    }

    /// Whether the run was ended from outside, as against by its handler.
    pub(super) fn was_cut_short(&self) -> bool {
        self.state.lock().ending.is_some_and(|kind| kind != ErrorKind::Closed)
    }

    /// `reason`, cut to what the broker takes, with a mark where it was cut.
    fn fit(&self, reason: &str) -> String {
        match self.max_reply_size {
            Some(max) if reason.len() > max => {
                format!("{}…", &reason[..reason.floor_char_boundary(max.saturating_sub('…'.len_utf8()))])
            }
            _ => reason.to_owned(),
        }
    }
}
