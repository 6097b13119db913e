//! What a buffering subscriber, its deliveries and its driver share, and how they wake each other.

use std::mem::{replace, take};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::buffer::Buffer;
use crate::backend::DeadLetters;
use crate::delivery::{Ledger, Outcome, Settling, Ticket};
use crate::{Error, SubscribeOptions};

pub(super) struct Shared {
    pub buffer: Mutex<Buffer>,
    pub receivable: Notify,
    pub fetchable: Notify,
    pub committable: Notify,
    pub closing: CancellationToken,
    /// Whether its runtime has closed it, and its receiver has yet to be told.
    pub is_cut_off: AtomicBool,
    pub confirm_commits: bool,
    dead_letters: Option<DeadLetters>,
}

impl Shared {
    pub(super) fn new(options: &SubscribeOptions, dead_letters: Option<DeadLetters>) -> Self {
        Self {
            buffer: Mutex::new(Buffer::new(options)),
            receivable: Notify::new(),
            fetchable: Notify::new(),
            committable: Notify::new(),
            closing: CancellationToken::new(),
            is_cut_off: AtomicBool::new(false),
            confirm_commits: options.confirm_commits,
            dead_letters,
        }
    }

    pub(super) fn close(&self) {
        self.buffer.lock().closed = true;
        self.closing.cancel();
        self.receivable.notify_one();
    }

    /// Closes it because nothing drives it any more, unless it was closed already.
    pub(super) fn cut_off(&self) {
        self.is_cut_off.fetch_or(!self.closing.is_cancelled(), SeqCst);
        self.close();
    }

    pub(super) fn wake_receiver(&self, buffer: &mut Buffer) {
        if take(&mut buffer.receiver_waits) {
            self.receivable.notify_one();
        }
    }

    pub(super) fn wake_fetcher(&self, buffer: &mut Buffer) {
        if buffer.fetcher_waits && buffer.room_to_fetch().is_some() {
            buffer.fetcher_waits = false;
            self.fetchable.notify_one();
        }
    }

    fn commit(&self, buffer: &mut Buffer, tickets: &[Ticket]) -> Settling {
        for &ticket in tickets {
            buffer.unsettled.commit(ticket, |_| ());
        }
        self.wake_fetcher(buffer);
        if buffer.has_ready() || buffer.ended {
            self.wake_receiver(buffer);
        }
        if !replace(&mut buffer.has_new_commits, true) {
            self.committable.notify_one();
        }
        if !self.confirm_commits {
            return Settling::Done(buffer.commit_error.take().map_or(Ok(()), Err));
        }
        let (confirm, confirmed) = oneshot::channel();
        buffer.confirmations.push(confirm);
        Settling::Pending(Box::pin(async { confirmed.await.unwrap_or_else(|_| Err(Error::closed("subscriber"))) }))
    }
}

impl Ledger for Shared {
    fn settle(self: Arc<Self>, tickets: &[Ticket], outcome: Outcome) -> Settling {
        let mut buffer = self.buffer.lock();
        if buffer.closed {
            return Settling::Done(Err(Error::closed("subscriber")));
        }
        let Outcome::Fail { delay } = outcome else { return self.commit(&mut buffer, tickets) };
        let dying = buffer.unsettled.fail(tickets, delay);
        self.wake_receiver(&mut buffer);
        drop(buffer);
        match &self.dead_letters {
            Some(dead_letters) if !dying.is_empty() => dead_letters.bury(self.clone(), dying),
            _ => Settling::Done(Ok(())),
        }
    }
}
