//! The threads that scan records.

use std::num::NonZeroUsize;

use crossbeam_channel::Sender;
use querier_record::Block;

use super::job::Job;
use crate::Result;

/// Far past this a thread finds no room for its guard page, and the standard library aborts the process.
pub(crate) const MOST_THREADS: usize = 4096;

/// Threads that take jobs in the order in which they were queued, and end when the pool is dropped.
///
/// The queue has no bound of its own: each job holds one of its stream's few permits.
#[derive(Debug)]
pub(super) struct Pool {
    jobs: Sender<Job>,
    threads: usize,
}

impl Pool {
    pub(super) fn start(threads: NonZeroUsize) -> Result<Self> {
        if threads.get() > MOST_THREADS {
            let message = format!("at most {MOST_THREADS} threads can scan, and not {threads}");
            return Err(pubsub_connect::Error::invalid(message).into());
        }
        let (jobs, queue) = crossbeam_channel::unbounded::<Job>();
        for _ in 0..threads.get() {
            let queue = queue.clone();
            let work = move || {
                let mut block = Block::default();
                for job in queue {
                    // A job that panics has failed its stream's queries, and the thread goes on to serve the others.
                    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run(&mut block)));
                }
            };
            // Nesting in a record or a statement uses the stack, up to their limits.
            let thread = std::thread::Builder::new().name("querier-scan".into()).stack_size(8 << 20);
            thread
                .spawn(work)
                .map_err(|error| pubsub_connect::Error::other(format!("cannot start a thread: {error}")))?;
        }
        Ok(Self { jobs, threads: threads.get() })
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn queue(&self, job: Job) {
        // The threads outlive the sender.
        let _ = self.jobs.send(job);
    }
}
