//! The thread that reads, and that watches for what any process writes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pubsub_core::Result;
use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use super::answer;
use crate::failure::Fallible;
use crate::store::{self, topics};

/// SQLite tells nobody of another process's commit, so we look: often after a change, and less as the file stays idle.
const SHORTEST_POLL: Duration = Duration::from_micros(500);
const LONGEST_POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Reader {
    jobs: Sender<Job>,
}

type Job = Box<dyn FnOnce(&mut Watcher) + Send>;

impl Reader {
    pub(crate) fn start(path: PathBuf, busy_timeout: Duration) -> Fallible<Self> {
        let connection = store::connect(&path, busy_timeout)?;
        let now = Instant::now();
        let watcher = Watcher { connection, path, topics: HashMap::new(), version: None, changed: now, due: now };
        let (jobs, queue) = mpsc::channel();
        std::thread::Builder::new().name("sqlite-reader".into()).spawn(move || watcher.work(&queue))?;
        Ok(Self { jobs })
    }

    /// Runs `query` on one snapshot of the file.
    pub(crate) async fn read<T>(&self, query: impl FnOnce(&Connection) -> Fallible<T> + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
    {
        self.run(|watcher| query(&*watcher.connection.transaction()?)).await
    }

    /// A channel that changes when the topic's subscribers should look again.
    pub(crate) async fn watch(&self, topic: i64) -> Result<watch::Receiver<i64>> {
        self.run(move |watcher| {
            let changes = topics::changes(&watcher.connection, topic)?;
            Ok(watcher.topics.entry(topic).or_insert_with(|| watch::Sender::new(changes)).subscribe())
        })
        .await
    }

    /// Spares this process's subscribers the wait for the next poll.
    pub(super) fn look_for_changes(&self) {
        let _ = self.jobs.send(Box::new(|watcher| watcher.due = Instant::now()));
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Watcher) -> Fallible<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move |watcher| {
            let _ = reply.send(job(watcher).map_err(|failure| failure.explain("read", &watcher.path)));
        }));
        answer(replied).await
    }
}

struct Watcher {
    connection: Connection,
    path: PathBuf,
    /// For each topic that has subscribers here, its count of changes.
    topics: HashMap<i64, watch::Sender<i64>>,
    /// SQLite's `data_version` at the last look.
    version: Option<i64>,
    changed: Instant,
    due: Instant,
}

impl Watcher {
    fn work(mut self, queue: &Receiver<Job>) {
        loop {
            let rest = if self.topics.is_empty() { Duration::MAX } else { self.due.duration_since(Instant::now()) };
            match queue.recv_timeout(rest) {
                Ok(job) => job(&mut self),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if !self.topics.is_empty() && Instant::now() >= self.due {
                self.poll();
            }
        }
    }

    fn poll(&mut self) {
        self.topics.retain(|_, subscribers| !subscribers.is_closed());
        if self.announce_changes().is_err() {
            // They meet the failure themselves, and report it.
            self.topics.values().for_each(|subscribers| subscribers.send_modify(|_| {}));
        }
        self.due = Instant::now() + (self.changed.elapsed() / 8).clamp(SHORTEST_POLL, LONGEST_POLL);
    }

    fn announce_changes(&mut self) -> Fallible<()> {
        let version = self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        if self.version == Some(version) {
            return Ok(());
        }
        let snapshot = self.connection.transaction()?;
        for (&topic, subscribers) in &self.topics {
            let changes = topics::changes(&snapshot, topic)?;
            subscribers.send_if_modified(|seen| std::mem::replace(seen, changes) != changes);
        }
        (self.version, self.changed) = (Some(version), Instant::now());
        Ok(())
    }
}
