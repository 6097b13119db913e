//! Clips to stdout, and what they say about themselves to stderr.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use querier_engine::{Look, Plan};
use querier_io::Printer;
use tokio::sync::{mpsc, oneshot, watch};

use super::gauge::{Gauge, Status};
use super::live::Live;
use super::remarks::Remarks;
use super::{Failure, say, screen};
use crate::{Clip, Query, Signal};

/// The flags that shape the output.
#[derive(Args)]
pub(super) struct Output {
    /// How rows are printed [default: table on a terminal, else jsonl; clips for several queries]
    #[arg(long = "output", short = 'o', value_name = "FORMAT")]
    format: Option<Choice>,
    /// In CSV, put no ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    allow_formulas: bool,
    /// On a terminal, show no progress, no result so far and no count of rows
    #[arg(long)]
    no_progress: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Choice {
    /// Aligned columns
    Table,
    /// One JSON object for each row
    Jsonl,
    /// A header, then one line for each row
    Csv,
    /// One JSON object for each clip, with its query's id and its metadata
    Clips,
}

/// A thread that prints clips. While stdout is blocked it takes none, which in the end stops the input.
pub(super) struct Printing {
    pub(super) clips: mpsc::Sender<Clip>,
    /// How it went, once every sender is gone or stdout has failed.
    pub(super) outcome: oneshot::Receiver<Result<(), Failure>>,
    pub(super) written: watch::Receiver<Written>,
}

/// What has been confirmed as output.
#[derive(Clone, Copy, Default)]
pub(super) struct Written {
    /// The size of the rows, as JSON Lines.
    pub(super) bytes: u64,
    /// The signal of the last clip, once that is out.
    pub(super) end: Option<Signal>,
}

impl Written {
    pub(super) fn add(&mut self, clip: &Clip) {
        self.bytes += clip.records.len() as u64;
        self.end =
            if clip.meta.errors.is_empty() { clip.signal.filter(|_| clip.is_last()) } else { Some(Signal::Fail) };
    }
}

impl Output {
    /// Prints the clips of these queries, which may run anywhere. Without `has_rows`, the rows go elsewhere.
    #[cfg(feature = "server")]
    pub(super) fn start(&self, queries: &[Query], has_rows: bool) -> Result<Printing, Failure> {
        self.start_with(queries, has_rows, Some(Arc::default()))
    }

    /// The same, with what can be seen of the inputs; `None` if the terminal is in use as one.
    pub(super) fn start_with(
        &self,
        queries: &[Query],
        has_rows: bool,
        gauge: Option<Arc<Gauge>>,
    ) -> Result<Printing, Failure> {
        let (several, is_on_terminal) = (queries.len() > 1, io::stdout().is_terminal());
        let format = match self.format {
            Some(Choice::Csv) if several => {
                return Err(Failure::usage("CSV holds the rows of one query; use --output clips"));
            }
            Some(format) => format,
            None if several => Choice::Clips,
            None if has_rows && is_on_terminal => Choice::Table,
            None => Choice::Jsonl,
        };
        let only = queries.first().filter(|_| !several);
        let is_watched = is_on_terminal && format == Choice::Table;
        let look = only.filter(|_| is_watched).map_or_else(Look::default, |query| Plan::of(query).look());
        let names = only.and_then(Query::columns).unwrap_or_default();
        let printer = match format {
            Choice::Table => Printer::table(names, several, look.clone()),
            Choice::Jsonl => Printer::json_lines(),
            Choice::Csv => Printer::csv(names, self.allow_formulas),
            Choice::Clips => Printer::clips(),
        };
        let status = gauge.filter(|_| !self.no_progress && can_draw(has_rows)).map(Status::new);
        let live =
            status.clone().map(|status| Live::start(status, look.has_preview.then(|| printer.clone()), !several));
        let stdout = Stdout {
            out: BufWriter::with_capacity(64 << 10, io::stdout()),
            is_on_terminal,
            printer,
            held: (look.is_cumulative && live.is_some()).then(Vec::new),
            live: live.transpose()?,
            rows: 0,
        };
        let ((clips, queue), (done, outcome)) = (mpsc::channel(4), oneshot::channel());
        let (flushed, written) = watch::channel(Written::default());
        let work = move || done.send(stdout.run(queue, several, status.filter(|_| is_watched), flushed));
        std::thread::Builder::new().name("querier-print".into()).spawn(work)?;
        Ok(Printing { clips, outcome, written })
    }
}

/// The program that reads a pipe, such as a pager, may write to the terminal too, at any time.
fn can_draw(has_rows: bool) -> bool {
    let is_stored = || Path::new("/dev/stdout").metadata().is_ok_and(|about| about.is_file());
    io::stderr().is_terminal() && !console::is_dumb() && (!has_rows || io::stdout().is_terminal() || is_stored())
}

struct Stdout {
    out: BufWriter<io::Stdout>,
    is_on_terminal: bool,
    printer: Printer,
    live: Option<Live>,
    /// Where each window outdates the one before: the clips of the latest, which is printed only if it is the last.
    held: Option<Vec<Clip>>,
    rows: u64,
}

impl Stdout {
    fn run(
        mut self,
        mut clips: mpsc::Receiver<Clip>,
        several: bool,
        summary: Option<Status>,
        flushed: watch::Sender<Written>,
    ) -> Result<(), Failure> {
        let (mut remarks, mut written) = (Remarks::new(several), Written::default());
        while let Some(clip) = clips.blocking_recv() {
            let said = remarks.on(&clip);
            let is_idle = clips.is_empty() || !said.is_empty();
            self.live.take_if(|_| clip.is_last() && !several);
            written.add(&clip);
            match self.take(clip).and_then(|()| if is_idle { self.out.flush() } else { Ok(()) }) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                Err(error) => return Err(anyhow::Error::new(error).context("cannot write the output").into()),
                Ok(()) => said.into_iter().for_each(|(level, text)| say(level, text)),
            }
            if is_idle {
                flushed.send_replace(written);
            }
        }
        self.live = None;
        self.printer.left_out().into_iter().for_each(|left_out| say("notice", left_out));
        if remarks.failed {
            return Err(Failure::Reported);
        }
        summary.filter(|_| written.end.is_some()).inspect(|status| screen::whisper(&status.ended(self.rows)));
        Ok(())
    }

    fn take(&mut self, clip: Clip) -> io::Result<()> {
        let Some(held) = &mut self.held else { return self.print(&clip) };
        held.retain(|earlier| clip.meta.window.is_none() || earlier.meta.window == clip.meta.window);
        if clip.is_last() {
            return std::mem::take(held).iter().chain([&clip]).try_for_each(|clip| self.print(clip));
        }
        held.extend(Some(clip).filter(|clip| !clip.records.is_empty()));
        self.live.iter().for_each(|live| live.set_window(held));
        Ok(())
    }

    fn print(&mut self, clip: &Clip) -> io::Result<()> {
        if self.is_on_terminal || self.live.is_some() {
            self.rows += clip.lines().count() as u64;
            self.live.iter().for_each(|live| live.set_rows(self.rows));
        }
        if !self.is_on_terminal {
            return self.printer.print(clip, None, &mut self.out);
        }
        screen::above(|| {
            self.printer.print(clip, Some(screen::terminal()), &mut self.out).and_then(|()| self.out.flush())
        })
    }
}
