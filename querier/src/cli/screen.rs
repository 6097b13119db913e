//! The terminal behind stderr: messages, and below them some lines that are drawn again in place.
//!
//! The cursor rests at the end of the last of those, with room for the `^C` that the terminal echoes. A progress
//! bar that fills its line would be wrapped by that, and leave a line behind.

use std::fmt::Display;
use std::io::{self, Write};

use console::{Style, Term, truncate_str};
use parking_lot::Mutex;
use querier_io::{Terminal, printable};

/// The lines that are on the screen.
static DRAWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

const ERASE_LINE_END: &str = "\x1b[K";
const ERASE_BELOW: &str = "\x1b[J";

/// Writes a message to stderr. What it quotes of a record or a query cannot act on the terminal.
pub(super) fn say(level: &str, message: impl Display) {
    let style = match level {
        "error" => Style::new().red(),
        "warning" => Style::new().yellow(),
        _ => Style::new().cyan(),
    };
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(printable).collect();
    let text = format!("{} {}\n", style.bold().for_stderr().apply_to(format_args!("{level}:")), lines.join("\n"));
    above(|| write(&text));
}

/// Writes a line to stderr that should draw no attention.
pub(super) fn whisper(line: &str) {
    above(|| write(&format!("{}\n", dim(&printable(line)))));
}

pub(super) fn dim(text: &str) -> String {
    Style::new().dim().for_stderr().apply_to(text).to_string()
}

/// The terminal behind stdout, for one print.
pub(super) fn terminal() -> Terminal {
    let width = Term::stdout().size_checked().map_or(80, |(_, width)| usize::from(width));
    // Terminals differ on where the cursor is after a line that is full.
    Terminal { width: width - 1, has_color: console::colors_enabled() }
}

/// How many lines can be drawn in place.
pub(super) fn height() -> usize {
    usize::from(Term::stderr().size().0) - 1
}

/// Draws these lines in place of those before.
pub(super) fn draw(lines: &[String]) {
    let (mut drawn, width) = (DRAWN.lock(), usize::from(Term::stderr().size().1));
    let room = |place: usize| width.saturating_sub(if place + 1 == lines.len() { "^C".len() + 1 } else { 1 });
    let lines: Vec<_> =
        lines.iter().enumerate().map(|(place, line)| truncate_str(line, room(place), "…").into_owned()).collect();
    replace(&drawn, &lines);
    *drawn = lines;
}

/// Lets whole lines be written to the terminal, which then stand above those that are drawn in place.
pub(super) fn above<T>(print: impl FnOnce() -> T) -> T {
    let drawn = DRAWN.lock();
    replace(&drawn, &[]);
    let result = print();
    replace(&[], &drawn);
    result
}

/// Each line is written over the old one, since to erase them all first would flicker.
fn replace(old: &[String], new: &[String]) {
    if old != new {
        let up = if old.len() > 1 { format!("\x1b[{}A", old.len() - 1) } else { String::new() };
        write(&format!("\r{up}{}{ERASE_BELOW}", new.join(&format!("{ERASE_LINE_END}\n"))));
    }
}

fn write(text: &str) {
    // There is nowhere to report that stderr is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}
