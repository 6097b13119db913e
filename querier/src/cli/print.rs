//! Clips to stdout, and what they say about themselves to stderr.

use std::collections::HashSet;
use std::io::{self, BufWriter, IsTerminal, Write};

use clap::{Args, ValueEnum};
use querier_io::{Format, Printer};
use tokio::sync::{mpsc, oneshot, watch};

use super::{Failure, say};
use crate::{Clip, Query, Signal};

/// The flags that shape the output.
#[derive(Args)]
pub(super) struct Output {
    /// How rows are printed [default: table on a terminal, else jsonl; clips for several queries]
    #[arg(long = "output", short = 'o', value_name = "FORMAT")]
    format: Option<Choice>,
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
    pub(super) fn start(&self, queries: &[Query], has_rows: bool) -> Result<Printing, Failure> {
        let several = queries.len() > 1;
        let format = match self.format {
            Some(Choice::Csv) if several => {
                return Err(Failure::usage("CSV holds the rows of one query; use --output clips"));
            }
            Some(Choice::Table) => Format::Table,
            Some(Choice::Jsonl) => Format::JsonLines,
            Some(Choice::Csv) => Format::Csv,
            Some(Choice::Clips) => Format::Clips,
            None if several => Format::Clips,
            None if has_rows && io::stdout().is_terminal() => Format::Table,
            None => Format::JsonLines,
        };
        let printer =
            Printer::new(format, queries.len(), queries.first().filter(|_| !several).and_then(Query::columns));
        let ((clips, queue), (done, outcome)) = (mpsc::channel(4), oneshot::channel());
        let remarks = Remarks { several, estimates: HashSet::new(), failed: false };
        let (flushed, written) = watch::channel(Written::default());
        let work = move || done.send(print(printer, remarks, queue, flushed));
        std::thread::Builder::new().name("querier-print".into()).spawn(work)?;
        Ok(Printing { clips, outcome, written })
    }
}

fn print(
    mut printer: Printer,
    mut remarks: Remarks,
    mut clips: mpsc::Receiver<Clip>,
    flushed: watch::Sender<Written>,
) -> Result<(), Failure> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut written = Written::default();
    while let Some(clip) = clips.blocking_recv() {
        let said = remarks.on(&clip);
        let is_idle = clips.is_empty() || !said.is_empty();
        match printer.print(&clip, &mut out).and_then(|()| if is_idle { out.flush() } else { Ok(()) }) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            Err(error) => return Err(anyhow::Error::new(error).context("cannot write the output").into()),
            Ok(()) => said.into_iter().for_each(|(level, text)| say(level, text)),
        }
        written.add(&clip);
        if is_idle {
            flushed.send_replace(written);
        }
    }
    if remarks.failed { Err(Failure::Reported) } else { Ok(()) }
}

struct Remarks {
    several: bool,
    /// The estimates that the user has been told of.
    estimates: HashSet<String>,
    failed: bool,
}

impl Remarks {
    /// What to tell the user of a clip: a level and a text each.
    fn on(&mut self, clip: &Clip) -> Vec<(&'static str, String)> {
        self.failed |= clip.signal == Some(Signal::Fail) || !clip.meta.errors.is_empty();
        let about = |text: &str| if self.several { format!("{}: {text}", clip.id) } else { text.to_owned() };
        let mut said: Vec<_> = clip.meta.notices.iter().map(|notice| ("notice", about(notice))).collect();
        for bound in clip.meta.bounds.iter().filter(|bound| self.estimates.insert(about(&bound.of))) {
            let relative = bound.relative_error.map(|error| format!(", within {}%", (error * 1e4).ceil() / 100.0));
            let absolute = bound.count_error.map(|error| format!(", counts within {}", error.ceil()));
            let bounds: String = relative.into_iter().chain(absolute).collect();
            said.push(("notice", about(&format!("`{}` is estimated{bounds} ({})", bound.of, bound.sketch))));
        }
        said.extend(clip.meta.errors.iter().map(|error| ("error", about(error))));
        said
    }
}
