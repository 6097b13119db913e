//! A stream of records in a backend.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use querier_io::{Followed, Opened, ReadOptions};
use serde::Serialize;
use tokio::sync::oneshot;

use super::Context;
use super::feed::{Feed, Lines, Tally};
use super::intake::{Intake, OpenFeed};
use super::job::Work;
use super::pace::{Upstream, keep_step};
use super::running::Running;
use crate::{Error, Result, wire};

/// Where records enter a [`Backend`](super::Backend). Clones feed the same stream.
///
/// Records are not kept: they meet the queries that were running when they were accepted, in the order they came.
#[derive(Clone)]
pub struct Stream {
    pub(super) intake: Arc<Intake>,
    /// It is opened by the first push, so that a stream that is fed otherwise never waits for it.
    pushes: Arc<OnceLock<OpenFeed>>,
}

impl Stream {
    pub(super) fn shared(name: &str, context: &Arc<Context>) -> Self {
        Self { intake: Intake::new(name, None, Upstream::default(), context), pushes: Arc::default() }
    }

    /// A stream of the same records, which is read for one query alone.
    pub(super) fn private(&self, owner: &Arc<Running>) -> Self {
        let Intake { name, upstream, context, .. } = &*self.intake;
        Self { intake: Intake::new(name, Some(Arc::clone(owner)), upstream.clone(), context), pushes: Arc::default() }
    }

    /// Gives one record: any value that serializes to a JSON object. It waits while the backend is behind.
    pub fn push<'s, T: Serialize>(&'s self, record: &T) -> impl Future<Output = Result<()>> + Send + use<'s, T> {
        let line = wire::line(record);
        async move { self.push_lines(&line?).await }
    }

    /// Gives whole lines of JSON Lines. Bad ones go to [`on_bad_record`](super::BackendBuilder::on_bad_record).
    pub async fn push_lines(&self, lines: &[u8]) -> Result<()> {
        self.add_lines(&self.pushes.get_or_init(|| self.open_live_feed("pushed records")).feed, lines).await
    }

    /// Reads a file to its end, on all the backend's threads. Its name or its content tells its format.
    pub async fn read_file(&self, path: impl AsRef<Path>) -> Result<Tally> {
        self.read_file_with(path, ReadOptions::default()).await
    }

    /// Reads a file as the options say.
    pub async fn read_file_with(&self, path: impl AsRef<Path>, options: ReadOptions) -> Result<Tally> {
        self.feed_file(self.open_feed(&path.as_ref().display().to_string()), path.as_ref().to_owned(), options).await
    }

    /// Reads records to their end, and passes each on as soon as it comes. The name is for messages; its extension,
    /// or else the content, tells the format.
    pub async fn read(&self, name: &str, reader: impl Read + Send + 'static) -> Result<Tally> {
        self.read_with(name, reader, ReadOptions::default()).await
    }

    /// Reads records as the options say.
    pub async fn read_with(
        &self,
        name: &str,
        reader: impl Read + Send + 'static,
        options: ReadOptions,
    ) -> Result<Tally> {
        self.feed_reader(self.open_feed(name), reader, options).await
    }

    /// Waits until the queries have met every record that was accepted so far.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        self.intake.add_step(Work::Flush(done));
        let _ = flushed.await;
    }

    /// Says that no record follows, which completes the stream's queries.
    pub fn end(&self) {
        self.intake.end(None);
    }

    /// Says that the rest of the records are lost, which fails the stream's queries with this reason.
    pub fn fail(&self, reason: impl fmt::Display) {
        self.intake.end(Some(reason.to_string()));
    }

    /// A partition for an input that is yet to be read.
    pub(crate) fn open_feed(&self, name: &str) -> OpenFeed {
        self.intake.open_feed(name, None)
    }

    /// A partition for records that are given as they happen, and so have no backlog.
    pub(super) fn open_live_feed(&self, name: &str) -> OpenFeed {
        let open = self.open_feed(name);
        open.feed.is_caught_up.store(true, Relaxed);
        open
    }

    pub(crate) async fn feed_file(&self, open: OpenFeed, path: PathBuf, options: ReadOptions) -> Result<Tally> {
        if options.follows() && path.is_file() {
            return self.follow_file(open, path, options).await;
        }
        let longest = self.longest_record();
        open.feed.is_file.store(true, Relaxed);
        self.feed(&open, move |feed| {
            // Opening a named pipe waits for its writer, and the pipe is quiet meanwhile.
            feed.is_caught_up.store(!path.metadata()?.is_file(), Relaxed);
            Opened::file(&feed.name, File::open(path)?, &options, longest)
        })
        .await
    }

    pub(crate) async fn feed_reader(
        &self,
        open: OpenFeed,
        reader: impl Read + Send + 'static,
        options: ReadOptions,
    ) -> Result<Tally> {
        let longest = self.longest_record();
        open.feed.is_caught_up.store(true, Relaxed);
        self.feed(&open, move |feed| Opened::reader(&feed.name, Box::new(reader), &options, longest)).await
    }

    /// Each life of the file is an input of its own, with its own header and line numbers.
    async fn follow_file(&self, mut open: OpenFeed, path: PathBuf, options: ReadOptions) -> Result<Tally> {
        let (longest, wanted) = (self.longest_record(), Arc::new(()));
        loop {
            let (path, options, wanted) = (path.clone(), options.clone(), Arc::downgrade(&wanted));
            open.feed.is_file.store(true, Relaxed);
            open.feed.is_caught_up.store(true, Relaxed);
            self.feed(&open, move |feed| {
                let file = Followed::open(path, move || wanted.strong_count() > 0)?;
                Opened::reader(&feed.name, Box::new(file), &options, longest)
            })
            .await?;
            open = self.open_feed(&open.feed.name);
        }
    }

    async fn feed(
        &self,
        open: &OpenFeed,
        start: impl FnOnce(&Feed) -> io::Result<Opened> + Send + 'static,
    ) -> Result<Tally> {
        let (stream, feed, runtime) = (self.clone(), Arc::clone(&open.feed), tokio::runtime::Handle::current());
        // The thread stops if this future is dropped.
        let (caller, _is_waiting) = oneshot::channel::<()>();
        let read = on_a_thread(&open.feed.name, move || {
            let (mut input, intake) = (start(&feed)?, &stream.intake);
            loop {
                let in_step = keep_step(intake, &feed);
                let added = match &mut input {
                    Opened::Ranges(ranges) => ranges
                        .next_range(intake.block_size())
                        .map(|range| runtime.block_on(after(in_step, intake.add_load(&feed, range)))),
                    Opened::Lines(reader) => reader
                        .next_lines()?
                        .map(|lines| runtime.block_on(after(in_step, stream.add_lines(&feed, lines)))),
                    Opened::Records(records) => records
                        .next_chunk()?
                        .map(|chunk| runtime.block_on(after(in_step, intake.add_load(&feed, chunk)))),
                };
                if caller.is_closed() || !matches!(added, Some(Ok(()))) {
                    return Ok(added.transpose());
                }
            }
        });
        read.await??;
        self.flush().await;
        open.feed.tally()
    }

    /// Indexes the queries now, and not a moment later as it would by itself.
    #[cfg(feature = "cli")]
    pub(crate) fn reindex(&self) {
        self.intake.reindex();
    }

    pub(super) fn note_change(&self) {
        self.intake.note_change();
    }

    /// Accepts no more records, and waits for those that it has.
    pub(super) async fn close(&self) {
        self.intake.close();
        self.flush().await;
    }

    pub(super) async fn add_lines(&self, feed: &Arc<Feed>, mut lines: &[u8]) -> Result<()> {
        while !lines.is_empty() {
            let size = self.intake.block_size();
            let (piece, rest) = lines.split_at(querier_record::first_lines(lines, size));
            // Only its last line can be long, and the start of one that is too long shows that it is.
            let piece = &piece[..piece.len().min(size + self.longest_record() + 2)];
            self.intake.add(feed, |load: &mut Lines| load.extend(piece)).await?;
            lines = rest;
        }
        Ok(())
    }

    fn longest_record(&self) -> usize {
        self.intake.context.options.settings.record_size_limit()
    }
}

async fn after<T>(first: impl Future<Output = ()>, then: impl Future<Output = T>) -> T {
    first.await;
    then.await
}

/// Runs a call that may wait for ever. It has a thread of its own, since a runtime waits for its blocking tasks.
async fn on_a_thread<T: Send + 'static>(
    input: &str,
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let (done, result) = oneshot::channel();
    let outcome = match std::thread::Builder::new().name("querier-read".into()).spawn(|| done.send(call())) {
        Ok(_) => result.await.unwrap_or_else(|_| Err(io::Error::other("the reader panicked"))),
        Err(error) => Err(error),
    };
    outcome.map_err(|cause| Error::Read { input: input.to_owned(), cause })
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
