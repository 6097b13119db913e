//! The README's picture is the screen of a real run. `REDRAW=1 cargo test picture` draws it anew.

use std::path::Path;

use vt100::{Cell, Color, Screen};

use crate::program::folder;
use crate::pty::Pty;

const COLUMNS: u16 = 106;
const CELL_WIDTH: f32 = 8.0;
const CELL_HEIGHT: f32 = 18.0;
const MARGIN: f32 = 16.0;

#[test]
fn the_picture_in_the_readme_is_what_the_program_shows() {
    let folder = folder(&[("flights.jsonl", include_str!("../../../examples/data/flights.jsonl"))]);
    let mut pty = Pty::start(folder.path(), [COLUMNS, 30], "PS1='$ ' exec sh -i");
    pty.ends_with("$").press("querier shell flights.jsonl\r").ends_with("querier>");
    pty.press("SELECT origin, COUNT(*) AS n, ROUND(AVG(dep_delay), 1) AS delay, MAX(dep_delay) GROUP BY origin\r");
    pty.shows("3 rows").ends_with("querier>").press("exit\r").ends_with("$");
    pty.press("querier run --follow \"SELECT TOP(6, dest) WHERE dep_delay > 15\" flights.jsonl\r");
    // The table may be a moment behind the line below it.
    let sum = |text: &str| -> u32 {
        let bars = text.lines().filter(|line| line.contains('█'));
        bars.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u32>().ok()).sum()
    };
    pty.until("the whole file", |text| sum(text) == 191 && text.contains("839 matched · "));
    let drawn = svg(pty.screen());
    pty.press("\x03").ends_with("$");

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/terminal.svg");
    if std::env::var_os("REDRAW").is_some() {
        std::fs::write(&path, &drawn).unwrap();
    }
    let timeless = |svg: &str| svg.lines().filter(|line| !line.contains(" · ")).collect::<Vec<_>>().join("\n");
    assert_eq!(timeless(&drawn), timeless(&std::fs::read_to_string(path).unwrap()));
}

fn svg(screen: &Screen) -> String {
    let rows = screen.cursor_position().0 + 1;
    let (width, height) =
        (f32::from(COLUMNS) * CELL_WIDTH + 2.0 * MARGIN, f32::from(rows) * CELL_HEIGHT + 2.0 * MARGIN);
    let lines = (0..rows).map(|row| {
        let cells: Vec<_> = (0..COLUMNS).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        let runs = cells.chunk_by(|(_, a), (_, b)| paint(a) == paint(b) && is_blank(a) == is_blank(b));
        let top = MARGIN + f32::from(row) * CELL_HEIGHT;
        let shapes = runs.filter(|run| !is_blank(run[0].1)).map(|run| shape(run, top));
        let text = screen.rows(0, COLUMNS).nth(row.into()).unwrap();
        format!("<g aria-label=\"{}\">{}</g>\n", escaped(text.trim_end()), shapes.collect::<String>())
    });
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"13.3\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"#14181f\"/>\n{}</svg>\n",
        lines.collect::<String>()
    )
}

/// A word, a rule or a bar. The last two are rectangles, since fonts leave gaps in them.
fn shape(run: &[(u16, &Cell)], top: f32) -> String {
    let (left, paint) = (MARGIN + f32::from(run[0].0) * CELL_WIDTH, paint(run[0].1));
    let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
    let width = run.len() as f32 * CELL_WIDTH;
    let eighths: Option<usize> =
        text.chars().map(|c| "▏▎▍▌▋▊▉█".chars().position(|block| block == c).map(|at| at + 1)).sum();
    let rectangle = |down: f32, width: f32, height: f32| {
        format!("<rect x=\"{left}\" y=\"{}\" width=\"{width}\" height=\"{height}\" {paint}/>", top + down)
    };
    match eighths {
        Some(eighths) => rectangle(2.0, eighths as f32 * CELL_WIDTH / 8.0, CELL_HEIGHT - 4.0),
        None if text.starts_with('─') => rectangle(CELL_HEIGHT / 2.0, width, 1.0),
        None => {
            format!("<text x=\"{left}\" y=\"{}\" textLength=\"{width}\" {paint}>{}</text>", top + 14.0, escaped(&text))
        }
    }
}

fn paint(cell: &Cell) -> String {
    let color = match cell.fgcolor() {
        Color::Idx(2) => "#7ee787",
        Color::Idx(6) => "#56c2d6",
        _ if cell.dim() => "#8b949e",
        _ => "#e6edf3",
    };
    format!("fill=\"{color}\"{}", if cell.bold() { " font-weight=\"bold\"" } else { "" })
}

fn is_blank(cell: &Cell) -> bool {
    cell.contents().trim().is_empty()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
