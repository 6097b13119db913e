//! A query in a backend, between the threads that feed it and the task that sends its clips.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::{Condvar, Mutex};
use querier_engine::host;
use tokio::sync::{Notify, watch};

use super::Context;
use super::intake::Intake;
use crate::{Clip, Querier};

/// Where a slow reader slows the input, a thread waits while this many bytes of one query's results do.
const PATIENT_BACKLOG: usize = 1 << 20;

/// A query with more state than this may take long to give a result, and so does that off the async runtime.
const SMALL_STATE: usize = 1 << 20;

pub(super) struct Running {
    state: Mutex<State>,
    /// Whether it takes no more records.
    done: AtomicBool,
    /// Wakes its handler.
    pub(super) changed: Notify,
    /// How many bytes of rows its handler has taken. It is told anew each time that the handler looks, or goes.
    pub(super) taken: watch::Sender<u64>,
    /// Wakes a thread that waits for its reader.
    drained: Condvar,
    /// The stream of each source, and the source that each waits for.
    streams: Vec<Weak<Intake>>,
    awaited: Mutex<Vec<Option<usize>>>,
}

struct State {
    querier: Querier,
    /// The deadline that the handler knows of.
    deadline: Option<SystemTime>,
}

/// One source of a running query: what a stream's roster holds.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) query: Arc<Running>,
    pub(super) source: usize,
}

/// What a handler does next.
pub(super) enum Next {
    Send(Vec<Clip>),
    WaitUntil(Option<SystemTime>),
}

impl Running {
    pub(super) fn new(querier: Querier, streams: Vec<Weak<Intake>>) -> Self {
        let awaited = Mutex::new((0..streams.len()).map(|source| host::awaited(&querier, source)).collect());
        let state = Mutex::new(State { querier, deadline: None });
        let (done, changed, taken, drained) = Default::default();
        Self { state, done, changed, taken, drained, streams, awaited }
    }

    /// The stream that should be read before any more of this source is.
    pub(super) fn awaited(&self, source: usize) -> Option<Arc<Intake>> {
        self.streams[self.awaited.lock()[source].filter(|_| self.is_running())?].upgrade()
    }

    pub(super) fn is_running(&self) -> bool {
        !self.done.load(Relaxed)
    }

    /// Works on the querier from a thread of the pool, and wakes the handler if that gave it something to do.
    pub(super) fn feed<T>(&self, context: &Context, now: SystemTime, work: impl FnOnce(&mut Querier) -> T) -> T {
        let mut state = self.state.lock();
        // The backlog is judged before the work, so that one large result never counts against a reader that keeps up.
        match context.options.max_backlog {
            Some(most) if state.querier.backlog() > most => state.querier.fail(format!(
                "the reader fell more than {most} bytes behind; read faster, or ask for less with WHERE or an aggregate"
            )),
            Some(_) => {}
            None => self
                .drained
                .wait_while(&mut state, |state| state.querier.backlog() > PATIENT_BACKLOG && self.is_running()),
        }
        let result = work(&mut state.querier);
        if self.streams.len() > 1 {
            *self.awaited.lock() =
                (0..self.streams.len()).map(|source| host::awaited(&state.querier, source)).collect();
        }
        let is_done = state.querier.is_done(now);
        if is_done {
            self.done.store(true, Relaxed);
        }
        let has_news = is_done || state.querier.backlog() > 0 || state.querier.deadline() != state.deadline;
        drop(state);
        if has_news {
            self.changed.notify_one();
        }
        result
    }

    /// Its handler is gone.
    pub(super) fn abandon(&self) {
        self.done.store(true, Relaxed);
        // A thread that has seen it running, and is about to wait, holds the lock until it does wait.
        drop(self.state.lock());
        self.taken.send_modify(|_| ());
        self.drained.notify_all();
    }

    /// Takes the clips that are ready, first ending the query if asked to.
    pub(super) async fn poll(self: &Arc<Self>, context: &Arc<Context>, kill: bool) -> Next {
        if let Some(mut state) = self.state.try_lock().filter(|state| state.querier.memory() < SMALL_STATE) {
            return self.take(&mut state, context.now(), kill);
        }
        let (this, context) = (Arc::clone(self), Arc::clone(context));
        let taken = tokio::task::spawn_blocking(move || this.take(&mut this.state.lock(), context.now(), kill));
        taken
            .await
            .unwrap_or_else(|error| Next::Send(vec![crate::wire::signal(crate::Signal::Fail, Some(error.to_string()))]))
    }

    fn take(&self, state: &mut State, now: SystemTime, kill: bool) -> Next {
        if kill {
            state.querier.kill(now);
        }
        let clips: Vec<Clip> = std::iter::from_fn(|| state.querier.poll(now)).collect();
        if state.querier.is_done(now) {
            self.done.store(true, Relaxed);
        }
        self.drained.notify_all();
        self.taken.send_modify(|taken| *taken += clips.iter().map(|clip| clip.records.len() as u64).sum::<u64>());
        state.deadline = state.querier.deadline();
        if clips.is_empty() { Next::WaitUntil(state.deadline) } else { Next::Send(clips) }
    }
}
