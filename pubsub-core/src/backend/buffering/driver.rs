//! The task that calls a source, so that no caller's cancellation ever interrupts it.

use std::mem::take;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::{sleep, timeout};

use super::shared::Shared;
use super::{Fetched, Source};
use crate::{BackOff, Error, ErrorKind, Event, Result};

/// Commits that nobody waits for are gathered for this long.
const COMMIT_INTERVAL: Duration = Duration::from_millis(5);
/// The rest after a fetch that found nothing.
const IDLE_REST: Duration = Duration::from_millis(1);
const AFTER_ERROR: BackOff = BackOff::new(Duration::from_millis(20), Duration::from_secs(1));
/// How long each of the last commit and the source's own closing may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Cuts the subscriber off when its task is dropped, as it is when the runtime shuts down.
pub(super) struct Driven(pub(super) Arc<Shared>);

impl Drop for Driven {
    fn drop(&mut self) {
        self.0.cut_off();
    }
}

pub(super) async fn run(driven: Driven, source: Arc<dyn Source>) -> Result<()> {
    let shared = &*driven.0;
    let fetching = shared.closing.run_until_cancelled(keep_fetching(shared, &*source));
    let committing = async {
        let too_long = shared.closing.cancelled().then(|()| sleep(CLOSE_TIMEOUT));
        tokio::select! {
            result = keep_committing(shared, &*source) => result,
            () = too_long => Err(no_answer("the last commit")),
        }
    };
    let (_, committed) = tokio::join!(fetching, committing);
    shared.buffer.lock().confirmations.clear();
    let closed = timeout(CLOSE_TIMEOUT, source.close()).await.unwrap_or_else(|_| Err(no_answer("closing")));
    committed.and(closed)
}

pub(super) async fn close_at_shutdown(shared: Arc<Shared>, source: Arc<dyn Source>) -> Result<()> {
    shared.cut_off();
    let commits: Vec<_> = shared.buffer.lock().commits_due().iter().map(|due| due.position).collect();
    source.close_at_shutdown(&commits).await
}

fn no_answer(what: &str) -> Error {
    Error::new(ErrorKind::OutcomeUnknown, format!("the broker did not confirm {what} within {CLOSE_TIMEOUT:?}"))
}

/// Makes a source's panic an error, which its user hears of.
async fn contained<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(call)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(Error::other("the subscriber's source panicked")))
}

async fn keep_fetching(shared: &Shared, source: &dyn Source) {
    let mut failures = 0;
    loop {
        let room = {
            let mut buffer = shared.buffer.lock();
            let room = buffer.room_to_fetch();
            buffer.fetcher_waits = room.is_none();
            room
        };
        let fetched = match room {
            Some(room) => contained(source.fetch(room)).await,
            None => tokio::select! {
                biased;
                () = shared.fetchable.notified() => continue,
                partitions = source.taken_away() => {
                    let events = partitions.into_iter().map(|partition| Event::TakenAway { partition });
                    Ok(Some(events.fold(Fetched::default(), Fetched::with_event)))
                }
            },
        };
        failures = if fetched.is_err() { failures + 1 } else { 0 };
        let rest = match &fetched {
            Ok(Some(fetched)) => (fetched.records.is_empty() && fetched.events.is_empty()).then_some(IDLE_REST),
            Ok(None) => None,
            Err(_) => Some(AFTER_ERROR.delay(failures)),
        };
        {
            let mut buffer = shared.buffer.lock();
            match fetched {
                Ok(Some(fetched)) => buffer.add(fetched),
                Ok(None) => buffer.ended = true,
                Err(error) => buffer.add_error(error),
            }
            shared.wake_receiver(&mut buffer);
            if buffer.ended {
                return;
            }
        }
        match rest {
            Some(rest) => sleep(rest).await,
            None => tokio::task::coop::consume_budget().await,
        }
    }
}

/// Returns how the last commit went, once the subscriber closes.
async fn keep_committing(shared: &Shared, source: &dyn Source) -> Result<()> {
    let mut failures = 0;
    while shared.closing.run_until_cancelled(shared.committable.notified()).await.is_some() {
        if commit(shared, source).await.is_ok() {
            failures = 0;
            if !shared.confirm_commits {
                shared.closing.run_until_cancelled(sleep(COMMIT_INTERVAL)).await;
            }
        } else {
            failures += 1;
            shared.closing.run_until_cancelled(sleep(AFTER_ERROR.delay(failures))).await;
            shared.committable.notify_one();
        }
    }
    commit(shared, source).await
}

async fn commit(shared: &Shared, source: &dyn Source) -> Result<()> {
    let (commits, confirmations) = {
        let mut buffer = shared.buffer.lock();
        buffer.has_new_commits = false;
        (buffer.commits_due(), take(&mut buffer.confirmations))
    };
    let mut result = Ok(());
    for due in commits {
        // The partition may have been taken away while an earlier one was committed.
        if shared.buffer.lock().is_current(due) {
            match contained(source.commit(due.position)).await {
                Ok(()) => shared.buffer.lock().note_committed(due),
                Err(error) => result = Err(error),
            }
        }
    }
    shared.buffer.lock().commit_error = result.clone().err();
    for confirm in confirmations {
        let _ = confirm.send(result.clone());
    }
    result
}
