//! The past of each stream that has a `RETENTION`.
//!
//! The stream's topic is its write-ahead log. A `recorder` reads it into a part in memory, and the `keeper` seals that
//! as a segment, after which the broker may forget it. For a query that starts in the past, a `replay` gives the
//! segments' records as `load`s, or what the `cache` has of them. Its tap then reads on in the topic, which is
//! where it finds the records that are not sealed yet.

mod cache;
mod keeper;
mod listing;
mod load;
mod opener;
mod recorder;
mod replay;
mod wanted;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use querier_history::{Archive, Home};
use querier_record::time::{length, micros};
use querier_store::Store;
use tokio::sync::{Mutex as AsyncMutex, RwLock, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

use self::cache::Caches;
pub(super) use self::listing::HistoryRow;
pub(super) use self::recorder::Recorder;
pub(super) use self::replay::Replay;
use super::catalog::{Definition, Definitions, Retention};
use super::topic::{Carrier, Cursor, Gate};
use super::{Context, blocking};
use crate::posting::Address;
use crate::{Error, Result};

/// Those of one backend.
pub(super) struct Histories {
    /// By the names of their streams.
    all: Mutex<HashMap<String, Kept>>,
    /// Whether the store may have histories of streams that are gone.
    is_swept: AtomicBool,
    caches: Caches,
    /// A permit for each segment that may be opened or summed up at once.
    readers: Semaphore,
}

struct Kept {
    number: u64,
    /// Or else why it cannot be opened.
    history: Result<Arc<History>, String>,
    _recording: DropGuard,
}

struct History {
    name: String,
    number: u64,
    address: Address,
    archive: Archive<Cursor>,
    retention: Mutex<Retention>,
    /// The gates of the queries that read its topic alone.
    pins: Mutex<Vec<Weak<AsyncMutex<Gate>>>>,
    /// Written while a part is full and the one before it is not yet sealed.
    pause: RwLock<()>,
    /// Why a part cannot be sealed, while it cannot.
    trouble: Mutex<Option<String>>,
}

impl Histories {
    pub(super) fn new(threads: NonZeroUsize) -> Self {
        let (all, is_swept, caches) = Default::default();
        Self { all, is_swept, caches, readers: Semaphore::new(threads.get()) }
    }

    /// Keeps a history of just the streams that these definitions give one.
    pub(super) async fn adopt(&self, context: &Arc<Context>, store: &Arc<Store>, definitions: &Definitions) {
        let is_defined = |name: &str, number| definitions.streams.get(name).is_some_and(|it| it.number == number);
        let dropped: Vec<_> = self.all.lock().extract_if(|name, kept| !is_defined(name, kept.number)).collect();
        let dropped: Vec<_> = dropped.into_iter().filter_map(|(_, kept)| kept.history.ok()).collect();
        if !self.is_swept.swap(true, Relaxed) || !dropped.is_empty() {
            let (store, numbers) =
                (Arc::clone(store), Vec::from_iter(definitions.streams.values().map(|it| it.number)));
            if let Err(error) = blocking(move || Ok(destroy(&store, &dropped, &numbers)?)).await {
                tracing::warn!(%error, "the history of a stream that was dropped stays until the next start");
            }
        }
        for definition in definitions.streams.values() {
            let Some(retention) = definition.retention else { continue };
            match self.get(&definition.name) {
                Ok(Some(history)) => *history.retention.lock() = retention,
                Ok(None) => {
                    let kept = Kept::open(context, store, definition, retention).await;
                    self.all.lock().insert(definition.name.clone(), kept);
                }
                Err(_) => {}
            }
        }
    }

    /// What the broker must still keep of a stream's topic: all that follows any of these.
    pub(super) async fn held(&self, stream: &str) -> Vec<Cursor> {
        let history = match self.get(stream) {
            Ok(Some(history)) => history,
            Ok(None) => return Vec::new(),
            Err(_) => return vec![Cursor::default()],
        };
        // A query that is pinned after this was read goes on from a later snapshot.
        let mut cursors = vec![history.archive.snapshot().cursor().clone()];
        history.pins.lock().retain(|pin| pin.strong_count() > 0);
        let gates: Vec<_> = history.pins.lock().iter().filter_map(Weak::upgrade).collect();
        for gate in gates {
            cursors.push(gate.lock().await.cursor.clone());
        }
        cursors
    }

    /// Waits while sealing is behind, unless it is failing.
    pub(super) async fn wait_for_room(&self, stream: &str) {
        let Ok(Some(history)) = self.get(stream) else { return };
        while self.check_room(stream).is_ok() && timeout(keeper::TICK, history.pause.read()).await.is_err() {}
    }

    /// Refuses more records for a stream whose history cannot be written.
    pub(super) fn check_room(&self, stream: &str) -> Result<()> {
        let trouble = self.get(stream)?.and_then(|history| history.trouble.lock().clone());
        let refuse =
            |cause| Error::Storage(format!("`{stream}` takes no records until its history is written: {cause}"));
        trouble.map(refuse).map_or(Ok(()), Err)
    }

    fn get(&self, stream: &str) -> Result<Option<Arc<History>>> {
        self.all.lock().get(stream).map(|kept| kept.history.clone()).transpose().map_err(Error::Storage)
    }
}

impl Kept {
    async fn open(context: &Arc<Context>, store: &Arc<Store>, definition: &Definition, retention: Retention) -> Self {
        let (name, number, stop) = (&definition.name, definition.number, context.stop.child_token());
        let open = async {
            let carrier: Option<Carrier> = definition.carrier(&context.options.topics)?;
            let carrier = carrier.ok_or_else(|| Error::Storage("it has no topic".into()))?;
            let (store, home) = (Arc::clone(store), Home { name: name.clone(), number });
            let history = Arc::new(History {
                name: name.clone(),
                number,
                address: carrier.address.clone(),
                archive: blocking(move || Ok(Archive::open(&store, home)?)).await?,
                retention: Mutex::new(retention),
                pins: Mutex::default(),
                pause: RwLock::default(),
                trouble: Mutex::default(),
            });
            let keeping = keeper::keep(Arc::clone(context), Arc::clone(&history), carrier);
            tokio::spawn(stop.clone().run_until_cancelled_owned(keeping));
            Ok(history)
        };
        let history = open.await.map_err(|error: Error| format!("cannot open the history of `{name}`: {error}"));
        Self { number, history: history.inspect_err(|reason| tracing::error!(reason)), _recording: stop.drop_guard() }
    }
}

/// Removes these histories, and any in the store whose stream has none of the numbers.
fn destroy(store: &Arc<Store>, dropped: &[Arc<History>], numbers: &[u64]) -> querier_history::Result<()> {
    dropped.iter().try_for_each(|history| history.archive.destroy())?;
    let mut orphans = Home::all(store)?.into_iter().filter(|home| !numbers.contains(&home.number));
    orphans.try_for_each(|home| Archive::<Cursor>::open(store, home)?.destroy())
}

impl std::fmt::Debug for Histories {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.all.lock().keys()).finish()
    }
}

impl From<querier_history::Error> for Error {
    fn from(error: querier_history::Error) -> Self {
        Self::Storage(error.to_string())
    }
}
