//! The running queries, batch by batch.
//!
//! Queries start, and their time moves, only at a boundary between batches. What happens there is saved before any of
//! its clips is sent, so no row is given twice.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use querier_engine::{Plan, host};
use querier_stage::Assignment;
use querier_stage::results::{self, Results, Tally};
use querier_store::{Change, Store};

use super::Options;
use super::outlet::{self, Inlet, Outlet};
use super::saved::{self, About, Progress};
use crate::backend::running::too_slow;
use crate::{Clip, Mode, Querier, Query, Signal, wire};

pub(super) struct Combiner {
    pub(super) options: Options,
    store: Arc<Store>,
    pub(super) progress: Progress,
    /// By their numbers.
    pub(super) running: BTreeMap<u64, Running>,
    /// Those that start at the next boundary.
    pub(super) waiting: Vec<Waiting>,
    /// The clips of the queries that were saved, by id, until their clients ask for them again.
    pub(super) unclaimed: HashMap<String, Inlet>,
    open: Option<Batch>,
    /// When the driver was first heard, and when each partition last had records since then.
    first_heard: Option<Instant>,
    last_busy: HashMap<u32, Instant>,
    /// Of the last batch: its records a second, and how long ago the partition that is furthest behind had its last.
    pub(super) pace: (u64, Duration),
}

pub(super) struct Running {
    pub(super) about: About,
    pub(super) querier: Querier,
    pub(super) outlet: Outlet,
}

pub(super) struct Waiting {
    pub(super) id: String,
    pub(super) script: String,
    pub(super) query: Query,
    pub(super) outlet: Outlet,
}

struct Batch {
    id: u64,
    began: Instant,
    assignment: Assignment,
    /// The number of each of its queries.
    numbers: Vec<u64>,
    tally: Tally,
    /// They wait for the commit, so that a batch that begins again has left no trace.
    results: Vec<Results>,
}

impl Combiner {
    pub(super) fn open(options: Options) -> Result<Self> {
        let store = Store::open(&options.data_dir)?;
        let (progress, queries) = saved::load(&store, &options)?;
        let (mut running, mut unclaimed) = (BTreeMap::new(), HashMap::new());
        for (number, (about, querier)) in queries {
            let ((outlet, inlet), mut first) = (outlet::pair(), wire::signal(Signal::Acknowledge, None));
            first.meta.notices.push("the query goes on from its saved state, and each record counts once".into());
            outlet.send(first);
            unclaimed.insert(about.id.clone(), inlet);
            running.insert(number, Running { about, querier, outlet });
        }
        tracing::info!(queries = running.len(), batch = progress.batch, "the data folder is read");
        let (waiting, open, first_heard, last_busy, pace) = Default::default();
        Ok(Self { options, store, progress, running, waiting, unclaimed, open, first_heard, last_busy, pace })
    }

    /// The batch's assignment, or `None` if it has been counted.
    pub(super) fn begin(&mut self, id: u64) -> Result<Option<Vec<u8>>> {
        match self.progress.batch {
            Some(last) if id == last => return Ok(None),
            Some(last) if id.checked_sub(last) != Some(1) => bail!(
                "batch {id} cannot follow batch {last}, so Spark's checkpoint is not that of this data folder; restore \
                 both from one copy, or remove the whole folder"
            ),
            _ => {}
        }
        let assign = |it: &Running| Ok((it.about.script.clone(), host::briefing(&it.querier)?.into()));
        let queries = self.running.values().map(assign).collect::<Result<_>>()?;
        let (token, now, terms) = (fastrand::u64(..), SystemTime::now(), self.options.terms.clone());
        let (assignment, numbers) = (Assignment { token, now, terms, queries }, self.running.keys().copied().collect());
        let batch =
            Batch { id, began: Instant::now(), assignment, numbers, tally: Tally::default(), results: Vec::new() };
        tracing::debug!(id, "a batch begins");
        self.open.insert(batch).assignment.encode().map(Some)
    }

    pub(super) fn take(&mut self, frame: &[u8]) -> Result<()> {
        let batch = self.open.as_mut().context("results came, and no batch has begun")?;
        let results = Results::decode(frame, &batch.assignment)?;
        batch.results.extend(batch.tally.add(&results.tally)?.then_some(results));
        Ok(())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let Batch { id, began, numbers, tally, mut results, .. } = self.open.take().context("no batch has begun")?;
        // The order in which tasks finish must not show in an answer.
        results.sort_by_key(|results| results.tally.partitions.keys().next().copied());
        for (place, number) in numbers.iter().enumerate() {
            if let Some(Running { querier, .. }) = self.running.get_mut(number) {
                results.iter().for_each(|results| results::combine(querier, &results.partials[place]));
            }
        }
        self.count(id, &tally, began);
        Ok(self.pass_boundary(began, vec![self.progress.put()])?)
    }

    pub(super) fn idle(&mut self) -> Result<()> {
        if self.open.is_none() {
            self.pace = Default::default();
            self.pass_boundary(Instant::now(), Vec::new())?;
        }
        Ok(())
    }

    /// Starts a query now, or else once the open batch is over.
    pub(super) fn enlist(&mut self, query: Waiting) -> crate::Result<()> {
        self.waiting.push(query);
        if self.open.is_some() { Ok(()) } else { self.settle(Vec::new(), Vec::new()) }
    }

    /// Ends queries with their results so far.
    pub(super) fn terminate(&mut self, numbers: &[u64]) -> crate::Result<()> {
        self.store.commit(&numbers.iter().copied().flat_map(saved::forget).collect::<Vec<_>>())?;
        let now = SystemTime::now();
        for Running { mut querier, outlet, .. } in numbers.iter().filter_map(|number| self.running.remove(number)) {
            querier.kill(now);
            for mut clip in std::iter::from_fn(|| querier.poll(now)) {
                clip.meta.notices.extend(clip.is_last().then(|| "the query was terminated".to_owned()));
                outlet.send(clip);
            }
        }
        Ok(())
    }

    fn count(&mut self, id: u64, tally: &Tally, began: Instant) {
        let Tally { partitions, records, bad_records, example } = tally;
        self.progress.batch = Some(id);
        self.progress.records = self.progress.records.saturating_add(*records);
        self.progress.bad_records = self.progress.bad_records.saturating_add(*bad_records);
        self.progress.partitions.extend(partitions.keys());
        let since = self.last_busy.values().copied().max().unwrap_or(began).min(began);
        self.last_busy.extend(partitions.keys().map(|&partition| (partition, Instant::now())));
        let reached = partitions.values().filter_map(|stretch| u64::try_from(stretch.last_time).ok()).min();
        let lag =
            reached.and_then(|time| SystemTime::UNIX_EPOCH.elapsed().ok()?.checked_sub(Duration::from_micros(time)));
        self.pace = ((*records as f64 / since.elapsed().as_secs_f64()) as u64, lag.unwrap_or_default());
        tracing::debug!(id, records, "a batch is combined");
        if let Some(example) = example {
            tracing::warn!(batch = id, count = bad_records, example, "bad records were skipped");
        }
    }

    /// Moves every query's time on. All that the topic had at the given instant has been read.
    fn pass_boundary(&mut self, read_at: Instant, mut changes: Vec<Change>) -> crate::Result<()> {
        let (now, first_heard) = (SystemTime::now(), *self.first_heard.get_or_insert_with(Instant::now));
        if first_heard.elapsed() > self.options.lease {
            self.unclaimed.clear();
        }
        let quiet = |&partition: &u32| {
            let busy = self.last_busy.get(&partition).unwrap_or(&first_heard);
            (partition, querier_engine::Progress::Quiet(read_at.saturating_duration_since(*busy)))
        };
        let partitions: Vec<_> = self.progress.partitions.iter().map(quiet).collect();
        let (mut clips, most) = (Vec::new(), self.options.max_backlog);
        let abandoned = self.running.extract_if(.., |_, running| !running.outlet.has_reader());
        changes.extend(abandoned.flat_map(|(number, _)| saved::forget(number)));
        for (&number, Running { querier, outlet, .. }) in &mut self.running {
            if outlet.backlog() > most {
                querier.fail(too_slow(&format!("fell more than {most} bytes behind")));
            }
            if !Plan::of(querier.query()).is_plain() {
                host::note(querier, 0, &partitions, now);
            }
            clips.extend(std::iter::from_fn(|| querier.poll(now)).map(|clip| (number, clip)));
            if querier.is_done(now) {
                changes.extend(saved::forget(number));
            } else {
                saved::snapshot(number, querier, &mut changes)?;
            }
        }
        self.settle(changes, clips)
    }

    /// Starts the queries that wait, saves all the changes as one, and then sends the clips.
    fn settle(&mut self, mut changes: Vec<Change>, clips: Vec<(u64, Clip)>) -> crate::Result<()> {
        let mut started = Vec::new();
        for Waiting { id, script, query, outlet } in std::mem::take(&mut self.waiting) {
            let (number, about) = (self.progress.queries, About::new(id, script, SystemTime::now()));
            let mut querier = Querier::new(&about.id, &query, Mode::All, about.started);
            self.progress.queries += 1;
            changes.push(about.put(number));
            saved::snapshot(number, &mut querier, &mut changes)?;
            started.push((number, Running { about, querier, outlet }));
        }
        changes.extend((!started.is_empty()).then(|| self.progress.put()));
        self.store.commit(&changes)?;
        for (number, clip) in clips {
            let is_last = clip.is_last();
            self.running[&number].outlet.send(clip);
            if is_last {
                self.running.remove(&number);
            }
        }
        started.iter().for_each(|(_, running)| running.outlet.send(wire::signal(Signal::Acknowledge, None)));
        self.running.extend(started);
        Ok(())
    }
}
