//! Runs the `console` blocks of the README and of the pages on the command line.

use std::path::Path;
use std::process::Command;

use crate::program::feed;

fn check(page: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let text = std::fs::read_to_string(root.join(page)).unwrap();
    let blocks = text.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let examples: Vec<&str> = blocks.flat_map(|block| block["$ ".len()..].split("\n$ ")).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
        // `scripts/test` runs the README's first command as it is written. Here it uses the program that is built.
        let script = format!(
            "querier() {{ \"$QUERIER\" \"$@\"; }}; {{ {}; }} 2>&1",
            command.replace("cargo run --release --", "querier")
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("QUERIER", env!("CARGO_BIN_EXE_querier")).current_dir(root);
        assert_eq!(feed(&mut shell, "").out.trim_end(), expected.trim_end(), "{page}: {command}");
    }
}

#[test]
fn the_readme() {
    check("README.md");
}

#[test]
fn the_page_on_the_command_line() {
    check("docs/command-line.md");
}

#[test]
fn the_page_on_input() {
    check("docs/input.md");
}

#[test]
fn the_page_on_the_terminal() {
    check("docs/terminal.md");
}

#[test]
fn the_page_on_time_and_joins() {
    check("docs/time-and-joins.md");
}

#[test]
fn the_page_on_persistent_queries() {
    check("docs/persistent.md");
}
