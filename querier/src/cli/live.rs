//! What is drawn in place while a query runs: its result so far, and a line of status.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use querier_io::Printer;

use super::gauge::{Status, counted};
use super::screen;
use crate::Clip;

/// A query that is done sooner than this is never drawn.
const FIRST_FRAME: Duration = Duration::from_millis(200);
const FRAME: Duration = Duration::from_millis(100);
/// A query stands still while its result so far is made, so the pause after that is this many times as long.
const REST: u32 = 20;

/// A thread that draws, until this is dropped.
pub(super) struct Live(Arc<Mutex<Shown>>);

#[derive(Default)]
struct Shown {
    rows: u64,
    /// A closed window that stands for the result so far.
    window: Option<(Clip, usize)>,
    is_over: bool,
}

impl Live {
    /// With a printer, the result so far is drawn too.
    pub(super) fn start(status: Status, preview: Option<Printer>, is_one_query: bool) -> io::Result<Self> {
        let shown = Arc::default();
        let painter = Painter { shown: Arc::clone(&shown), status, preview, is_one_query };
        std::thread::Builder::new().name("querier-live".into()).spawn(|| painter.run())?;
        Ok(Self(shown))
    }

    pub(super) fn set_rows(&self, rows: u64) {
        self.0.lock().rows = rows;
    }

    /// Shows a window, where the query itself cannot be looked at.
    pub(super) fn set_window(&self, clips: &[Clip]) {
        let rows = clips.iter().map(|clip| clip.lines().count()).sum();
        self.0.lock().window = clips.first().map(|first| (first.clone(), rows));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.0.lock().is_over = true;
        screen::draw(&[]);
    }
}

struct Painter {
    shown: Arc<Mutex<Shown>>,
    status: Status,
    preview: Option<Printer>,
    is_one_query: bool,
}

impl Painter {
    fn run(mut self) {
        std::thread::sleep(FIRST_FRAME);
        let (mut so_far, mut next_preview) = (None, Instant::now());
        loop {
            let started = Instant::now();
            let with_preview = self.preview.is_some() && started >= next_preview;
            let glance = self.status.gauge.glance(with_preview).filter(|_| self.is_one_query);
            let matched = glance.as_ref().map(|glance| glance.matched);
            if with_preview {
                so_far = glance.and_then(|glance| glance.preview).map(|clip| (clip.lines().count(), clip));
                next_preview = started + started.elapsed() * REST;
            }
            let shown = self.shown.lock();
            if shown.is_over {
                return;
            }
            let result = so_far.as_ref().map(|(rows, clip)| (clip, *rows));
            let result = result.or(shown.window.as_ref().map(|(clip, rows)| (clip, *rows)));
            let mut lines = result.and_then(|(clip, rows)| self.table(clip, rows)).unwrap_or_default();
            lines.push(screen::dim(&self.status.running(matched, shown.rows)));
            screen::draw(&lines);
            drop(shown);
            std::thread::sleep(FRAME);
        }
    }

    /// As many of the first rows as the screen has room for.
    fn table(&self, clip: &Clip, rows: usize) -> Option<Vec<String>> {
        // The header takes two lines, and the count of the rest and the status take one each.
        let room = screen::height().checked_sub(4)?;
        let (mut first, mut text) = (Clip::default(), Vec::new());
        first.records = clip.records.slice(..clip.lines().take(room).map(|line| line.len() + 1).sum::<usize>());
        self.preview.clone()?.print(&first, Some(screen::terminal()), &mut text).ok()?;
        let mut lines: Vec<_> = String::from_utf8_lossy(&text).lines().take(room + 2).map(str::to_owned).collect();
        if rows > room {
            lines.push(screen::dim(&format!("… {}", counted((rows - room) as u64, "more row"))));
        }
        Some(lines)
    }
}
