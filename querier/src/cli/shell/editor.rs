//! The prompt: editing, history, completion and hints.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use console::{measure_text_width, style, truncate_str};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor, Helper};
use tokio::sync::{mpsc, oneshot};

use super::Request;
use super::words::{self, Words};
use crate::cli::{say, screen};

const PROMPT: &str = "querier> ";
const HISTORY_ENTRIES: usize = 10_000;

const HELP: &str = r"Enter runs a statement. It goes on in the next line after a comma or a \, or within brackets.

  DESCRIBE STREAM                      the fields, their types and examples
  SELECT * WHERE status >= 500 LIMIT 5
  SELECT TOP(10, path)
  SELECT COUNT(*) FROM 'other.csv'
  SHOW FUNCTIONS

Tab      completes fields, functions, streams and files
Up       earlier statements; Ctrl-R searches them
Ctrl-C   ends a query with its result so far, or clears the line
Ctrl-D   leaves, as does `exit`";

/// Reads statements and has them run, until the person leaves.
pub(super) fn run(requests: mpsc::Sender<Request>) -> rustyline::Result<()> {
    let colors = if console::colors_enabled() { ColorMode::Enabled } else { ColorMode::Disabled };
    let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.color_mode(colors);
    let config = config.completion_type(CompletionType::List).completion_show_all_if_ambiguous(true);
    let mut editor = Editor::with_config(config.build())?;
    let assistant = Assistant { requests, words: Words::new() };
    editor.set_helper(Some(assistant.clone()));
    let mut history = history_file();
    keep_history(&mut history, |file| if file.exists() { editor.load_history(file) } else { Ok(()) });
    loop {
        let text = match editor.readline(PROMPT) {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            text => text?.replace("\\\n", "\n"),
        };
        match text.trim().trim_end_matches(';').to_ascii_lowercase().as_str() {
            "" => {}
            "exit" | "quit" | r"\q" => return Ok(()),
            "help" | "?" | r"\?" => eprintln!("{HELP}"),
            _ => {
                editor.add_history_entry(text.trim_end())?;
                keep_history(&mut history, |file| {
                    file.parent().map(std::fs::create_dir_all).transpose()?;
                    editor.append_history(file)
                });
                assistant.ask(|done| Request::Run(text, done));
            }
        }
    }
}

fn history_file() -> Option<PathBuf> {
    let folder = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(folder.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("querier/history"))
}

/// Works on the file of history, until that fails once.
fn keep_history(file: &mut Option<PathBuf>, work: impl FnOnce(&Path) -> rustyline::Result<()>) {
    if let Some(path) = file
        && let Err(error) = work(path)
    {
        say("warning", format_args!("cannot keep the history in {}: {error}", path.display()));
        *file = None;
    }
}

#[derive(Clone)]
struct Assistant {
    requests: mpsc::Sender<Request>,
    words: Words,
}

impl Assistant {
    fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Option<T> {
        let (reply, replied) = oneshot::channel();
        self.requests.blocking_send(request(reply)).ok()?;
        replied.blocking_recv().ok()
    }
}

impl Helper for Assistant {}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        if words::ends_in_file(&line[..cursor]) {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let names = self.ask(|reply| Request::Names(line.to_owned(), reply)).unwrap_or_default();
        let (start, choices) = self.words.complete(&line[..cursor], &names);
        Ok((start, choices.into_iter().map(|choice| Pair { display: choice.clone(), replacement: choice }).collect()))
    }
}

/// The arguments of a function, which are to be read and not to be taken.
struct Arguments(String);

impl Hint for Arguments {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Arguments;

    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<Arguments> {
        // Without colour it could not be told from what was typed.
        let arguments = self.words.arguments(line).filter(|_| cursor == line.len() && console::colors_enabled())?;
        let typed = measure_text_width(format!("{PROMPT}{line}").lines().next_back()?);
        let room = screen::terminal().width.checked_sub(typed).filter(|&room| room > 1)?;
        Some(Arguments(truncate_str(&arguments, room, "…").into_owned()))
    }
}

impl Highlighter for Assistant {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        style(prompt).green().bold().to_string().into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        style(hint).dim().to_string().into()
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if words::goes_on(context.input()) { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}
