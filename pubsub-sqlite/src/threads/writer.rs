//! The thread that writes.

use std::mem::take;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pubsub_core::{Error, Result};
use rusqlite::Connection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::group_commit::{Append, GroupCommit};
use super::housekeeping::Housekeeping;
use super::{Reader, answer};
use crate::failure::Fallible;
use crate::store::{Durability, Store};

/// How many bytes of messages may be queued or being written. Senders wait for room.
const QUEUE_BYTES: usize = 32 << 20;
const LONGEST_LINGER: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub(crate) struct Writer {
    jobs: Sender<Job>,
    room: Arc<Semaphore>,
}

type Task = Box<dyn FnOnce(&Store) + Send>;

enum Job {
    Append(Append),
    Run(Task),
}

impl Writer {
    pub(crate) fn start(store: Store, reader: Reader, handover_timeout: Duration) -> Fallible<Self> {
        let (jobs, queue) = mpsc::channel();
        let housekeeping = Housekeeping::new(handover_timeout);
        std::thread::Builder::new()
            .name("sqlite-writer".into())
            .spawn(move || work(&store, &queue, &reader, housekeeping))?;
        Ok(Self { jobs, room: Arc::new(Semaphore::new(QUEUE_BYTES)) })
    }

    /// Waits until the queue has room for `bytes`, or is empty if they are more than it holds.
    pub(crate) async fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        self.room.clone().acquire_many_owned(bytes.min(QUEUE_BYTES) as u32).await.map_err(Error::other)
    }

    pub(crate) fn append(&self, append: Append) {
        let _ = self.jobs.send(Job::Append(append));
    }

    /// Runs `task` after all that was queued before it, even if the caller stops waiting.
    pub(crate) async fn run<T>(&self, task: impl FnOnce(&Store) -> Fallible<T> + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let _ = self.jobs.send(Job::Run(Box::new(move |store| {
            let _ = reply.send(task(store).map_err(|failure| failure.explain("write to", &store.path)));
        })));
        answer(replied).await
    }

    /// Runs `change` in a transaction of its own.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Connection) -> Fallible<T> + Send + 'static,
    ) -> Result<T> {
        self.run(move |store| store.write(durability, change)).await
    }
}

fn work(store: &Store, queue: &Receiver<Job>, reader: &Reader, mut housekeeping: Housekeeping) {
    let mut round = Round::default();
    loop {
        if round.appends.is_empty() && round.tasks.is_empty() {
            match queue.recv_timeout(housekeeping.time_left()) {
                Ok(job) => round.add(job),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
        queue.try_iter().for_each(|job| round.add(job));
        let Round { appends, tasks } = take(&mut round);
        if !appends.is_empty() {
            let start = Instant::now();
            let commit = GroupCommit::write(store, appends);
            reader.look_for_changes();
            queue.try_iter().for_each(|job| round.add(job));
            let senders = round.appends.len() + commit.answer();
            round.linger(queue, senders, (start.elapsed() / 4).min(LONGEST_LINGER));
        }
        for task in tasks {
            task(store);
            reader.look_for_changes();
        }
        housekeeping.run_if_due(store);
    }
}

/// The jobs that are to be done next.
#[derive(Default)]
struct Round {
    appends: Vec<Append>,
    tasks: Vec<Task>,
}

impl Round {
    fn add(&mut self, job: Job) {
        match job {
            Job::Append(append) => self.appends.push(append),
            Job::Run(task) => self.tasks.push(task),
        }
    }

    /// Gives the senders that were just answered a moment to send again. Otherwise the quickest would get a commit to
    /// itself, and the rest would wait for two.
    fn linger(&mut self, queue: &Receiver<Job>, senders: usize, longest: Duration) {
        let deadline = Instant::now() + longest;
        while senders > 1
            && self.appends.len() < senders
            && let Ok(job) = queue.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.add(job);
        }
    }
}
