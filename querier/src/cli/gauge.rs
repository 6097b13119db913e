//! How far a query has come, in a line for a person.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use querier_io::bar;

use crate::backend::Glance;
use crate::{ReadOptions, Stream};

/// A rate is that of about this long.
const RATE_SPAN: Duration = Duration::from_secs(2);
const BAR_LENGTH: usize = 16;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

/// What can be seen of the inputs. Of a query that runs in another process, that is nothing.
#[derive(Default)]
pub(super) struct Gauge {
    /// The size of the inputs, if all are files that end.
    size: Option<u64>,
    read: AtomicU64,
    streams: OnceLock<Vec<Stream>>,
}

impl Gauge {
    pub(super) fn new(size: Option<u64>) -> Arc<Self> {
        Arc::new(Self { size: size.filter(|&size| size > 0), ..Self::default() })
    }

    /// Watches streams whose queries have started.
    pub(super) fn watch(&self, streams: Vec<Stream>) {
        self.streams.get_or_init(|| streams);
    }

    /// Options for one input, whose bytes are counted.
    pub(super) fn counting(self: &Arc<Self>, options: ReadOptions) -> ReadOptions {
        let (gauge, furthest) = (Arc::clone(self), AtomicU64::new(0));
        options.on_progress(move |place| {
            gauge.read.fetch_add(place.saturating_sub(furthest.fetch_max(place, Relaxed)), Relaxed);
        })
    }

    /// A look at the first query.
    pub(super) fn glance(&self, with_preview: bool) -> Option<Glance> {
        self.streams.get()?.first()?.glance(with_preview)
    }

    fn records(&self) -> Option<u64> {
        Some(self.streams.get().filter(|streams| !streams.is_empty())?.iter().map(Stream::records).sum())
    }
}

/// Makes the lines that tell of a gauge.
#[derive(Clone)]
pub(super) struct Status {
    pub(super) gauge: Arc<Gauge>,
    started: Instant,
    /// How many records had been read at some recent times.
    recent: VecDeque<(Instant, u64)>,
}

impl Status {
    pub(super) fn new(gauge: Arc<Gauge>) -> Self {
        let started = Instant::now();
        Self { gauge, started, recent: [(started, 0)].into() }
    }

    /// The line while a query runs. Its spinner turns even if nothing else changes.
    pub(super) fn running(&mut self, matched: Option<u64>, rows: u64) -> String {
        let (elapsed, records) = (self.started.elapsed(), self.gauge.records());
        let matches = matched.map_or_else(|| counted(rows, "row"), |matched| format!("{} matched", grouped(matched)));
        let parts = match (self.gauge.size, records) {
            (Some(size), Some(records)) => {
                let read = self.gauge.read.load(Relaxed).min(size);
                let (share, speed) = (read as f64 / size as f64, read as f64 / elapsed.as_secs_f64());
                vec![
                    format!("{:░<BAR_LENGTH$} {:.0}%", bar(share, BAR_LENGTH), (100.0 * share).floor()),
                    counted(records, "record"),
                    matches,
                    format!("{}/s", ByteSize(speed as u64).display().si()),
                ]
            }
            (None, Some(0)) => vec!["waiting for records".to_owned(), clock(elapsed)],
            (None, Some(records)) => {
                vec![counted(records, "record"), format!("{}/s", grouped(self.rate(records))), matches, clock(elapsed)]
            }
            (_, None) => vec![matches, clock(elapsed), "Ctrl-C gives the result so far".to_owned()],
        };
        format!("{} {}", SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()], parts.join(" · "))
    }

    /// The line below a whole result.
    pub(super) fn ended(&self, rows: u64) -> String {
        let read = self.gauge.records().map(|records| format!(" · {} read", counted(records, "record")));
        let time = match self.started.elapsed() {
            elapsed if elapsed.as_secs() >= 60 => clock(elapsed),
            elapsed if elapsed.as_secs() >= 1 => format!("{:.1} s", elapsed.as_secs_f64()),
            elapsed => format!("{} ms", elapsed.as_millis()),
        };
        format!("{}{} · {time}", counted(rows, "row"), read.unwrap_or_default())
    }

    fn rate(&mut self, records: u64) -> u64 {
        let now = Instant::now();
        self.recent.push_back((now, records));
        while now - self.recent[1].0 > RATE_SPAN {
            self.recent.pop_front();
        }
        let (then, before) = self.recent[0];
        ((records - before) as f64 / (now - then).as_secs_f64()).round() as u64
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn clock(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
