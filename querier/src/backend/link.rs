//! How one source of one query gets its records.
//!
//! A query that starts where its stream's shared read is, or ahead of that, joins it at once. One that starts in the
//! past has a stream and a read of its own until it has caught up, and then joins. A table's rows come before either.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::DropGuard;

use super::entry::Entry;
use super::running::{Reader, Running};
use super::topic::{Carrier, Cursor, Gate, Outset, Tap, Until};
use super::{Shared, Stream, catalog};
use crate::{Error, Query, Result};

/// How long the shared read waits for a query that has nearly caught up with it.
const HANDOVER: Duration = Duration::from_millis(250);

/// Reading stops when this is dropped.
pub(super) struct Link {
    ties: Arc<Ties>,
    _stop: Option<DropGuard>,
}

pub(super) enum Begin {
    /// With the records that come from now on.
    Now,
    /// At a cursor, which is likely to be where the shared read is, or should begin.
    Near(Cursor),
    /// At a cursor in the past.
    Past(Cursor),
    /// With a table's rows, and then their changes.
    Rows,
    /// With only a table's rows, or those of them that have these hashes.
    OnlyRows(Option<Vec<u64>>),
}

/// How a source is read, after where it begins.
#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
    /// Whether it never joins the shared read.
    pub(super) is_dedicated: bool,
    pub(super) until: Option<Until>,
}

struct Ties {
    entry: Arc<Entry>,
    query: Query,
    running: Arc<Running>,
    source: usize,
    /// It changes only while the gates of both the old tap and the new are held.
    current: Mutex<Current>,
}

#[derive(Clone)]
pub(super) enum Current {
    /// No topic feeds it.
    Direct,
    /// It is being given a table's rows.
    Loading,
    Alone(Arc<Tap>),
    Shared(Arc<Tap>, Option<Arc<Outset>>),
}

impl Manner {
    fn may_share(self) -> bool {
        !self.is_dedicated && self.until.is_none()
    }
}

impl Current {
    pub(super) fn tap(&self) -> Option<&Arc<Tap>> {
        match self {
            Self::Alone(tap) | Self::Shared(tap, _) => Some(tap),
            Self::Direct | Self::Loading => None,
        }
    }

    /// How far the query has come, given its tap's gate.
    pub(super) fn cursor(&self, gate: &Gate) -> Cursor {
        gate.cursor_of(if let Self::Shared(_, outset) = self { outset.as_deref() } else { None })
    }
}

impl Link {
    pub(super) async fn open(
        shared: &Arc<Shared>,
        (query, running, source): (&Query, &Arc<Running>, usize),
        entry: Arc<Entry>,
        begin: Begin,
        manner: Manner,
    ) -> Result<Self> {
        entry.make_topic().await?;
        let (query, running, current) = (query.clone(), Arc::clone(running), Mutex::new(Current::Direct));
        let ties = Arc::new(Ties { entry, query, running, source, current });
        let begin = match begin {
            Begin::Now => {
                let Some((carrier, ends)) = ties.entry.ends().await? else {
                    ties.attach(&ties.entry.stream, None);
                    return Ok(Self { ties, _stop: None });
                };
                if !manner.may_share() {
                    Begin::Past(ends)
                } else {
                    let tap = ties.entry.tap_from(&carrier, &ends);
                    tap.wait_for(|status| status.is_open).await?;
                    let mut gate = tap.gate.lock().await;
                    let mut outset = gate.cursor.clone();
                    outset.catch_up(&ends);
                    ties.join(&tap, &mut gate, outset)?;
                    return Ok(Self { ties, _stop: None });
                }
            }
            Begin::Near(cursor) if manner.may_share() => {
                let tap = ties.entry.tap_from(&ties.carrier()?, &cursor);
                let mut gate = tap.gate.lock().await;
                if cursor.has_reached(&gate.cursor) {
                    ties.join(&tap, &mut gate, cursor)?;
                    return Ok(Self { ties, _stop: None });
                }
                Begin::Past(cursor)
            }
            begin => begin,
        };

        let own = ties.entry.stream.private(&ties.running);
        ties.attach(&own, None);
        *ties.current.lock() = match &begin {
            Begin::Near(cursor) | Begin::Past(cursor) => ties.read_alone(&own, cursor.clone(), manner)?,
            _ => Current::Loading,
        };
        let (stop, shared, for_task) = (shared.context.stop.child_token(), Arc::clone(shared), Arc::clone(&ties));
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            if let Err(error) = for_task.go_on(&shared, &own, begin, manner).await {
                own.fail(error);
            }
        }));
        Ok(Self { ties, _stop: Some(stop.drop_guard()) })
    }

    pub(super) fn entry(&self) -> &Arc<Entry> {
        &self.ties.entry
    }

    pub(super) fn current(&self) -> Current {
        self.ties.current.lock().clone()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if matches!(
            std::mem::replace(&mut *self.ties.current.lock(), Current::Loading),
            Current::Direct | Current::Shared(..)
        ) {
            self.ties.entry.stream.note_change();
        }
    }
}

impl Ties {
    fn carrier(&self) -> Result<Carrier> {
        let no_topic = || Error::Refused(format!("`{}` has no topic that keeps its records", self.entry.name));
        self.entry.carrier()?.ok_or_else(no_topic)
    }

    fn attach(&self, stream: &Stream, outset: Option<Arc<Outset>>) {
        self.running.set_stream(self.source, &stream.intake);
        stream.intake.attach(&self.query, Reader { query: Arc::clone(&self.running), source: self.source, outset });
    }

    fn join(&self, tap: &Arc<Tap>, gate: &mut Gate, cursor: Cursor) -> Result<()> {
        tap.status.borrow().check()?;
        let outset = gate.expect(cursor);
        self.attach(&tap.stream, outset.clone());
        *self.current.lock() = Current::Shared(Arc::clone(tap), outset);
        Ok(())
    }

    fn read_alone(&self, own: &Stream, cursor: Cursor, manner: Manner) -> Result<Current> {
        Ok(Current::Alone(Tap::open(own, &self.carrier()?, cursor, manner.until)))
    }

    /// What is left to do once the query is on a stream of its own.
    async fn go_on(&self, shared: &Arc<Shared>, own: &Stream, begin: Begin, manner: Manner) -> Result<()> {
        match begin {
            Begin::OnlyRows(hashes) => {
                catalog::give_rows(shared, &self.entry, own, hashes).await?;
                own.end();
                return Ok(());
            }
            Begin::Rows => {
                let cursor = catalog::give_rows_to_follow(shared, &self.entry, own).await?;
                *self.current.lock() = self.read_alone(own, cursor, manner)?;
            }
            _ => {}
        }
        let current = self.current.lock().clone();
        let Some(alone) = current.tap().filter(|_| manner.may_share()) else {
            return Ok(());
        };
        alone.wait_for(|status| status.is_live).await?;
        while !self.hand_over(alone).await? {
            tokio::time::sleep(HANDOVER * 4).await;
        }
        Ok(())
    }

    /// Stops the shared read until the query's own has reached it, and moves the query there.
    async fn hand_over(&self, alone: &Tap) -> Result<bool> {
        let cursor = alone.gate.lock().await.cursor.clone();
        let tap = self.entry.tap_from(&self.carrier()?, &cursor);
        let mut gate = tap.gate.lock().await;
        let arrive = async {
            alone.reach(&gate.cursor).await;
            alone.gate.lock().await
        };
        let Ok(own_gate) = tokio::time::timeout(HANDOVER, arrive).await else { return Ok(false) };
        if alone.has_failed() {
            return Ok(true);
        }
        alone.stream.intake.detach();
        alone.stream.flush().await;
        let joined = self.join(&tap, &mut gate, own_gate.cursor.clone());
        if let Err(error) = joined {
            self.running
                .feed(&tap.stream.intake.context, tap.stream.intake.context.now(), |querier| querier.fail(error));
        }
        Ok(true)
    }
}
