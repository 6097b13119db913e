//! Records that are posted.
//!
//! A body is `spool`ed until it is whole, and then `unpack`ed, so one that is cut off, damaged or too large leaves
//! nothing behind. Only then is it `sift`ed, a piece at a time, into its stream. A slow sender holds no worker.

mod sift;
mod spool;
mod unpack;

use std::sync::Arc;

use axum::body::Body;
use bytesize::ByteSize;
use futures::StreamExt;
use querier_record::Limits;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

pub(super) use sift::Receipt;
use sift::Sieve;
use spool::{Room, Whole};

use super::{Node, Problem};
use crate::{ReadOptions, Writer};

/// How many whole bodies are worked on at once, for each core. The work includes waiting for the stream.
const WORKERS_PER_CORE: usize = 4;
const MOST_WORKERS: usize = 32;

/// What uploads may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UploadLimits {
    /// One body, packed or not.
    pub(crate) body: usize,
    /// All bodies together.
    pub(crate) memory: usize,
    pub(crate) disk: usize,
    pub(crate) record: Limits,
}

/// What all uploads share.
pub(crate) struct Uploads {
    limits: UploadLimits,
    room: Room,
    workers: Semaphore,
    under_way: TaskTracker,
}

/// How a body is to be read.
pub(super) struct Reading {
    pub(super) options: ReadOptions,
    /// Whether one bad record keeps all the others out.
    pub(super) is_strict: bool,
}

impl Uploads {
    pub(crate) fn new(limits: UploadLimits) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = Semaphore::new(MOST_WORKERS.min(cores * WORKERS_PER_CORE));
        Self { limits, room: Room::new(limits.memory, limits.disk), workers, under_way: TaskTracker::new() }
    }

    pub(super) async fn drain(&self) {
        self.under_way.close();
        self.under_way.wait().await;
    }

    /// Receives a body of text, such as a statement. `flag` names the limit.
    pub(super) async fn text(&self, body: Body, most: usize, flag: &str) -> Result<String, Problem> {
        let whole = self.receive(body, most, flag).await?;
        std::io::read_to_string(whole.reader()?).map_err(|_| Problem::invalid("the body is not UTF-8"))
    }

    async fn receive(&self, body: Body, most: usize, flag: &str) -> Result<Whole, Problem> {
        let (mut chunks, mut spool) = (body.into_data_stream(), self.room.spool());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(Problem::invalid)?;
            if spool.len() + chunk.len() > most {
                let most = ByteSize(most as u64);
                return Err(Problem::too_large(format_args!("the body is over the limit of {most} ({flag})")));
            }
            spool.add(&chunk)?;
        }
        Ok(spool.finish())
    }
}

impl Node {
    /// Adds a body's records to a stream, and returns once they are as durable as the stream is.
    pub(super) async fn upload(self: Arc<Self>, stream: String, body: Body, how: Reading) -> Result<Receipt, Problem> {
        let uploads = Arc::clone(&self.uploads);
        let _receiving = uploads.under_way.token();
        let whole = uploads.receive(body, uploads.limits.body, "--max-body-size").await?;
        // From here on it goes on without its client, who may hang up.
        uploads.under_way.spawn(async move { self.store(stream, whole, how).await }).await.map_err(Problem::internal)?
    }

    async fn store(&self, stream: String, body: Whole, how: Reading) -> Result<Receipt, Problem> {
        let (uploads, mut limits) = (Arc::clone(&self.uploads), self.uploads.limits.record);
        let body = {
            let _worker = self.uploads.workers.acquire().await;
            off_the_runtime(move || unpack::unpack(body, &uploads.room, uploads.limits.body)).await?
        };
        // This may wait for a backend that is away, and so holds no worker.
        let writer = Arc::new(self.writer(&stream).await?);
        limits.bytes = limits.bytes.min(writer.max_record_size());

        let _worker = self.uploads.workers.acquire().await;
        let checker = Arc::clone(&writer);
        let sieve = off_the_runtime(move || Sieve::open(body, how, limits, checker)).await?;
        let mut taken = 0;
        let receipt = pour(sieve, &writer, &mut taken).await.map_err(|problem| problem.after_taking(taken))?;
        metrics::counter!("querier_bad_records_total", "stream" => stream).increment(receipt.rejected);
        Ok(receipt)
    }
}

async fn pour(mut sieve: Sieve, writer: &Writer, taken: &mut u64) -> Result<Receipt, Problem> {
    while !sieve.has_ended() {
        let piece;
        (piece, sieve) = off_the_runtime(move || Ok((sieve.next_piece()?, sieve))).await?;
        if !piece.is_empty() {
            writer.write(piece).await?;
            *taken = sieve.accepted();
        }
    }
    Ok(sieve.finish())
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}
