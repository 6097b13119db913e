//! The stage that holds the queries: a driver's frames on one side, and the PubSub on the other.
//!
//! The `combiner` takes the driver's batches. A request comes to the `handler`, which lets `requests` answer it or
//! start a query, and then sends the clips that come through its `outlet`. What outlives the process is `saved`.

mod combiner;
mod handler;
mod outlet;
mod requests;
mod saved;

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use pubsub_connect::{Raw, Server, Service};
use querier_stage::Terms;
use querier_stage::frame::{self, Frames, Kind};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::combiner::Combiner;
use crate::{Settings, SqlSerDe};

/// How long the clips of the last batch may take to reach the broker, once the driver has gone.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Options {
    pub(crate) stream: String,
    pub(crate) topic: String,
    /// Whether that topic is on the service's own PubSub, where api nodes can publish to it.
    pub(crate) takes_posts: bool,
    pub(crate) data_dir: PathBuf,
    pub(crate) terms: Terms,
    /// Those of the terms, with this stage's own budget.
    pub(crate) settings: Settings,
    pub(crate) max_queries: usize,
    pub(crate) max_backlog: usize,
    /// How long a query that was saved waits for its client to ask for it again.
    pub(crate) lease: Duration,
}

/// The running stage.
pub(crate) struct Combine {
    shared: Arc<Shared>,
    server: Server,
}

struct Shared {
    /// `None` once the stage has stopped.
    combiner: Mutex<Option<Combiner>>,
    /// Cancelled at the driver's first frame. Before that it has not fixed where it reads from.
    is_reading: CancellationToken,
    /// The handlers that may have clips to send.
    sending: TaskTracker,
}

impl Combine {
    /// Goes on from the data folder, and serves.
    pub(crate) async fn start(options: Options, service: Service) -> Result<Self> {
        let (service, combiner) = (service.lease(options.lease), Mutex::new(Some(Combiner::open(options)?)));
        let shared = Arc::new(Shared { combiner, is_reading: CancellationToken::new(), sending: TaskTracker::new() });
        let for_handlers = Arc::clone(&shared);
        let answer = move |sql, responder| handler::answer(Arc::clone(&for_handlers), sql, responder);
        let server = service.every_processor().serve_with(SqlSerDe::lazy(), Raw, answer).concurrency(usize::MAX);
        Ok(Self { shared, server: server.start().await? })
    }

    /// Answers a driver's frames until they end.
    pub(crate) async fn follow(
        &self,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        tokio::task::spawn_blocking(move || shared.follow(input, output)).await?
    }

    /// Sends the clips of the saved batches. The queries do not end: they go on when the stage is started again.
    pub(crate) async fn stop(self) {
        let Self { shared, server } = self;
        drop(shared.combiner.lock().take());
        shared.sending.close();
        let sent = tokio::time::timeout(GRACE, shared.sending.wait()).await.is_ok();
        if !(matches!(tokio::time::timeout(GRACE, server.hand_over()).await, Ok(Ok(()))) && sent) {
            tracing::warn!("some clips did not reach the broker, and are lost");
        }
    }
}

impl Shared {
    fn follow(&self, input: impl Read, mut output: impl Write) -> Result<()> {
        let mut frames = Frames::new(input);
        while let Some((kind, content)) = frames.next_any()? {
            let Some(reply) = self.combiner.lock().as_mut().map(|combiner| reply(combiner, kind, content)) else {
                break;
            };
            self.is_reading.cancel();
            if let Some((kind, content)) = reply.with_context(|| frames.place())? {
                frame::write(&mut output, kind, &content)?;
            }
        }
        Ok(())
    }
}

fn reply(combiner: &mut Combiner, kind: Kind, content: &[u8]) -> Result<Option<(Kind, Vec<u8>)>> {
    let saved = Some((Kind::Saved, Vec::new()));
    match kind {
        Kind::Begin => {
            let id = u64::from_le_bytes(content.try_into().context("a batch's id must have 8 bytes")?);
            Ok(combiner.begin(id)?.map(|assignment| (Kind::Assignment, assignment)).or(saved))
        }
        Kind::Results => combiner.take(content).map(|()| None),
        Kind::Commit => combiner.commit().map(|()| saved),
        Kind::Idle => combiner.idle().map(|()| None),
        Kind::Assignment | Kind::Records | Kind::Saved => bail!("combine takes no {kind:?}"),
    }
}
