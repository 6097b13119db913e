//! Runs the files in `tests/cases`.
//!
//! A case is a statement, a line `----`, and its outline or its error; an empty line ends it. To add one, write the
//! statement alone, run the tests with `UPDATE_CASES=1`, and read the difference.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::outline::outline;
use crate::parse;

const RULE: &str = "\n----\n";

#[test]
fn valid_statements_check_as_pinned() {
    run("valid.txt", valid);
}

#[test]
fn commands_and_history_check_as_pinned() {
    run("commands.txt", valid);
}

#[test]
fn mistakes_in_commands_and_history_are_reported_as_pinned() {
    run("command-errors.txt", mistaken);
}

#[test]
fn mistakes_are_reported_as_pinned() {
    run("errors.txt", mistaken);
}

fn valid(text: &str) -> Result<String, String> {
    parse(text).map(|statement| outline(&statement, text)).map_err(|error| error.render(text))
}

fn mistaken(text: &str) -> Result<String, String> {
    match parse(text) {
        Ok(statement) => Err(outline(&statement, text)),
        Err(error) => Ok(error.render(text)),
    }
}

/// The statements of a file, each with its pinned answer.
pub(crate) fn read(file: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(path(file)).unwrap();
    let cases = text.trim().split("\n\n").map(|case| case.split_once(RULE).unwrap_or((case, "")));
    cases.map(|(statement, answer)| (statement.to_owned(), answer.to_owned())).collect()
}

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(file)
}

/// `answer` fails for a statement that does not belong in the file at all.
fn run(file: &str, answer: impl Fn(&str) -> Result<String, String>) {
    let update = env::var_os("UPDATE_CASES").is_some();
    let (mut updated, mut failures) = (Vec::new(), Vec::new());
    for (statement, pinned) in read(file) {
        let answer = answer(&statement);
        let (Ok(given) | Err(given)) = &answer;
        if answer.is_err() || !update && *given != pinned {
            failures.push(format!("{statement}\n---- pinned\n{pinned}\n---- given\n{given}\n"));
        }
        updated.push(format!("{statement}{RULE}{given}\n"));
    }
    if update {
        fs::write(path(file), updated.join("\n")).unwrap();
    }
    assert!(failures.is_empty(), "in {file}:\n\n{}", failures.join("\n"));
}
