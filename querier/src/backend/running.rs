//! A query in a backend, between the threads that feed it and whoever takes its output.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use querier_engine::{Checkpoint, Plan, host};
use tokio::sync::{Notify, watch};

use super::Context;
use super::intake::Intake;
use super::topic::{Mark, Outset};
use crate::{Clip, Querier, QueryError, Signal, wire};

/// Where a slow reader slows the input, that waits while this many bytes of one query's results do.
const PATIENT_BACKLOG: usize = 1 << 20;

/// How long a reader may hold up an input that only its own query reads.
const LONGEST_STALL: Duration = Duration::from_secs(60);

/// A query with more state than this may take long to give a result, and so does that off the async runtime.
const SMALL_STATE: usize = 1 << 20;

pub(super) struct Running {
    pub(super) id: String,
    /// Whether its output goes to checkpoints, and not to a handler.
    pub(super) is_persistent: bool,
    state: Mutex<State>,
    /// Whether it takes no more records.
    done: AtomicBool,
    /// Why it is to end with its result so far, once someone has said so.
    killed: Mutex<Option<&'static str>>,
    /// The bytes of its output that wait to be taken, and of its state, as of its last work.
    backlog: AtomicUsize,
    pub(super) memory: AtomicUsize,
    /// Wakes its handler.
    pub(super) changed: Notify,
    /// How many bytes of rows its handler has taken. It is told anew each time that the handler looks, or goes.
    pub(super) taken: watch::Sender<u64>,
    /// Wakes a thread that waits for its reader.
    drained: Condvar,
    /// For each source: its stream, and the source that it waits for.
    sources: Mutex<Vec<(Weak<Intake>, Option<usize>)>>,
}

struct State {
    querier: Querier,
    /// The deadline that the handler knows of.
    deadline: Option<SystemTime>,
    /// Whether records were lost, and the first report of that until it is given.
    is_partial: bool,
    loss: Option<String>,
    /// Its last clip, if that was made before the handler asked.
    last: Option<Clip>,
}

/// One source of a running query: what a stream's roster holds.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) query: Arc<Running>,
    pub(super) source: usize,
    pub(super) outset: Option<Arc<Outset>>,
}

/// What a handler does next.
pub(super) enum Next {
    Send(Vec<Clip>),
    WaitUntil(Option<SystemTime>),
}

/// What a persistent query has done since its last checkpoint.
pub(super) struct Harvest {
    pub(super) clips: Vec<Clip>,
    pub(super) checkpoint: Result<Option<Checkpoint>, QueryError>,
    pub(super) loss: Option<String>,
}

impl Reader {
    /// Whether it takes a load that begins here.
    pub(super) fn takes(&self, mark: Option<Mark>) -> bool {
        self.query.is_running() && self.outset.as_ref().zip(mark).is_none_or(|(outset, mark)| outset.admits(mark))
    }
}

impl Running {
    pub(super) fn new(querier: Querier, is_persistent: bool) -> Arc<Self> {
        let sources = 0..Plan::of(querier.query()).streams().count();
        let sources = Mutex::new(sources.map(|source| (Weak::new(), host::awaited(&querier, source))).collect());
        let (id, memory) = (querier.id().to_owned(), querier.memory().into());
        let state = Mutex::new(State { querier, deadline: None, is_partial: false, loss: None, last: None });
        let (done, killed, backlog, changed, taken, drained) = Default::default();
        Arc::new(Self { id, is_persistent, state, done, killed, backlog, memory, changed, taken, drained, sources })
    }

    pub(super) fn set_stream(&self, source: usize, stream: &Arc<Intake>) {
        self.sources.lock()[source].0 = Arc::downgrade(stream);
    }

    /// The stream that should be read before any more of this source is.
    pub(super) fn awaited(&self, source: usize) -> Option<Arc<Intake>> {
        let sources = self.sources.lock();
        sources[sources[source].1.filter(|_| self.is_running())?].0.upgrade()
    }

    pub(super) fn is_running(&self) -> bool {
        !self.done.load(Relaxed)
    }

    /// Works on the querier from a thread of the pool, and wakes whoever that gave something to do.
    pub(super) fn feed<T>(&self, context: &Context, now: SystemTime, work: impl FnOnce(&mut Querier) -> T) -> T {
        let mut state = self.state.lock();
        // The backlog is judged before the work, so that one large result never counts against a reader that keeps up.
        match context.options.max_backlog {
            _ if self.is_persistent => {}
            Some(most) if state.querier.backlog() > most => {
                state.give_up(&format!("fell more than {most} bytes behind"), now);
            }
            Some(_) => {}
            None => self
                .drained
                .wait_while(&mut state, |state| state.querier.backlog() > PATIENT_BACKLOG && self.is_running()),
        }
        let result = work(&mut state.querier);
        self.note(context, &state.querier, now);
        let has_news = !self.is_running() || state.querier.backlog() > 0 || state.querier.deadline() != state.deadline;
        drop(state);
        if has_news && !self.is_persistent {
            self.changed.notify_one();
        }
        result
    }

    /// Waits while a transient query's reader is behind, for an input that no other query reads.
    pub(super) async fn wait_for_reader(&self, context: &Context) {
        let mut taken = self.taken.subscribe();
        while !self.is_persistent && self.is_running() && self.backlog.load(Relaxed) > PATIENT_BACKLOG {
            let has_stalled = tokio::time::timeout(LONGEST_STALL, taken.changed()).await.is_err();
            if has_stalled && context.options.max_backlog.is_some() {
                self.state.lock().give_up(&format!("took nothing for {LONGEST_STALL:?}"), context.now());
                return self.done.store(true, Relaxed);
            }
        }
    }

    /// Some of its records are lost.
    pub(super) fn lose(&self, reason: &str) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_partial, true) {
            state.loss = Some(reason.to_owned());
            self.changed.notify_one();
        }
    }

    /// Has its handler end it, with its result so far.
    pub(super) fn kill(&self, reason: &'static str) {
        self.killed.lock().get_or_insert(reason);
        self.changed.notify_one();
    }

    /// Nobody takes its output any more.
    pub(super) fn abandon(&self, context: &Context) {
        self.done.store(true, Relaxed);
        // A thread that has seen it running, and is about to wait, holds the lock until it does wait.
        let mut state = self.state.lock();
        if self.is_persistent {
            // Its memory is free at once, for the run that may follow it.
            state.querier.fail("it was stopped");
            state.querier.finish(context.now());
            self.note(context, &state.querier, context.now());
        }
        drop(state);
        self.taken.send_modify(|_| ());
        self.drained.notify_all();
    }

    /// Takes the clips that are ready.
    pub(super) async fn poll(self: &Arc<Self>, context: &Arc<Context>) -> Next {
        if let Some(mut state) = self.state.try_lock().filter(|state| state.querier.memory() < SMALL_STATE) {
            return self.take(&mut state, context);
        }
        let (this, context) = (Arc::clone(self), Arc::clone(context));
        let taken = tokio::task::spawn_blocking(move || this.take(&mut this.state.lock(), &context));
        taken.await.unwrap_or_else(|error| Next::Send(vec![wire::signal(Signal::Fail, Some(error.to_string()))]))
    }

    /// Takes a persistent query's output, and its state as it is after just that output.
    pub(super) fn harvest(&self, context: &Context) -> Harvest {
        let (mut state, now) = (self.state.lock(), context.now());
        let State { querier, loss, .. } = &mut *state;
        let mut clips: Vec<Clip> = std::iter::from_fn(|| querier.poll(now)).collect();
        let checkpoint = host::checkpoint(querier, now);
        clips.extend(std::iter::from_fn(|| querier.poll(now)));
        self.note(context, querier, now);
        Harvest { clips, checkpoint, loss: loss.take() }
    }

    fn take(&self, state: &mut State, context: &Context) -> Next {
        let (now, killed) = (context.now(), *self.killed.lock());
        if killed.is_some() {
            state.querier.kill(now);
        }
        let mut clips: Vec<Clip> = std::iter::from_fn(|| state.querier.poll(now)).collect();
        clips.extend(state.last.take());
        if let Some(loss) = state.loss.take() {
            clips.resize_with(clips.len().max(1), Clip::default);
            clips[0].meta.notices.push(loss);
        }
        for clip in &mut clips {
            clip.meta.partial |= state.is_partial;
            let reason = killed.filter(|_| clip.signal == Some(Signal::Kill) && !context.options.is_trial);
            clip.meta.notices.extend(reason.map(str::to_owned));
        }
        self.note(context, &state.querier, now);
        self.drained.notify_all();
        self.taken.send_modify(|taken| *taken += clips.iter().map(|clip| clip.records.len() as u64).sum::<u64>());
        state.deadline = state.querier.deadline();
        if clips.is_empty() { Next::WaitUntil(state.deadline) } else { Next::Send(clips) }
    }

    /// Publishes what others may know of the querier without waiting for it.
    fn note(&self, context: &Context, querier: &Querier, now: SystemTime) {
        if !Plan::of(querier.query()).is_plain() {
            let mut sources = self.sources.lock();
            sources.iter_mut().enumerate().for_each(|(source, known)| known.1 = host::awaited(querier, source));
        }
        if querier.is_done(now) {
            self.done.store(true, Relaxed);
        }
        self.memory.store(querier.memory(), Relaxed);
        let (before, after) = (self.backlog.load(Relaxed), querier.backlog());
        self.backlog.store(after, Relaxed);
        if self.is_persistent && before != after {
            context.uncommitted.change(before, after);
        }
    }
}

impl State {
    /// Fails the query for its reader's sake, and drops the rows that wait for that reader.
    fn give_up(&mut self, what_the_reader_did: &str, now: SystemTime) {
        if !self.querier.is_done(now) {
            self.querier.fail(too_slow(what_the_reader_did));
            let mut last = self.querier.finish(now);
            (last.records, last.meta.partial, last.meta.window) = (Default::default(), true, None);
            self.last = Some(last);
        }
    }
}

pub(super) fn too_slow(what_the_reader_did: &str) -> String {
    format!("the reader {what_the_reader_did}; read faster, or ask for less with WHERE or an aggregate")
}
