//! The manual's pages on SQL say what the engine does.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use querier_engine::{FunctionHelp, Query, Settings};

use crate::functions::answer;

/// Each family of functions, with its heading and what holds for all of it.
const FAMILIES: &[(&str, &str, &str)] = &[
    ("aggregate", "Aggregates", "Each may be followed by `FILTER (WHERE …)`. See [Groups](sql.md#groups)."),
    ("general", "Any value", "`CASE`, `CAST` and the operators are in [the SQL reference](sql.md#operators)."),
    ("text", "Text", "Places and lengths count characters, from 1."),
    ("pattern", "Regular expressions", "[Patterns](sql.md#patterns) has the syntax and the options."),
    ("math", "Numbers", "A result that is too large or is no number, such as `SQRT(-1)`, is null with a notice."),
    ("time", "Times", "[Times](sql.md#times) has the units, the formats and the rules for zones."),
    ("list", "Lists", "These count places from 1. Only the subscript, `list[0]`, counts from 0."),
    ("map", "Maps", "A map is a JSON object: its keys are text."),
    ("JSON", "JSON in text", "A record's own lists and maps need none of these: write `a.b[0]`."),
    ("URL", "URLs", "A URL is cut into its parts and not tidied, so `/a/../b` stays as it was sent."),
    ("encoding", "Encodings and digests", "A text's bytes are its UTF-8."),
];

const INTRODUCTION: &str = "# Functions

<!-- Made from the table in the code: UPDATE_DOCS=1 cargo test -p querier-engine --test it manual -->

Names ignore case. Brackets hold arguments that may be left out, and `…` stands for any number more. Unless its line
says otherwise, a function gives null for a null argument, and null with a notice for one of the wrong type.
`SHOW FUNCTIONS` gives the same list, with the functions that a program has [registered](sql.md#functions-of-your-own).
";

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../docs").join(name)
}

fn row(function: &FunctionHelp) -> String {
    let FunctionHelp { name, arguments, help, example, result, .. } = function;
    let aliases: Vec<String> = function.aliases.iter().map(|alias| format!("`{alias}`")).collect();
    let also = if aliases.is_empty() { String::new() } else { format!(" Also named {}.", aliases.join(", ")) };
    let mut cells = vec![format!("`{name}({arguments})`"), format!("{help}{also}")];
    cells.extend((!function.aggregate).then(|| format!("`{example}` is `{result}`")));
    cells.iter().fold("|".to_owned(), |row, cell| format!("{row} {} |", cell.replace('|', "\\|"))) + "\n"
}

#[test]
fn the_list_of_functions_is_current() {
    let (mut functions, mut text) = (Settings::default().functions(), INTRODUCTION.to_owned());
    for &(family, heading, remark) in FAMILIES {
        let [example, rule] = if family == "aggregate" { ["", ""] } else { [" example |", "---|"] };
        write!(text, "\n## {heading}\n\n{remark}\n\n| function | gives |{example}\n|---|---|{rule}\n").unwrap();
        text.extend(functions.extract_if(.., |function| function.family == family).map(|function| row(&function)));
    }
    assert_eq!(functions, [], "a family has no heading");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(page("functions.md"), &text).unwrap();
    }
    let current = std::fs::read_to_string(page("functions.md")).unwrap() == text;
    assert!(current, "docs/functions.md is stale: run this test with UPDATE_DOCS=1");
}

/// The first block of the page is the input, and each query is followed by its rows or its error.
#[test]
fn each_query_of_the_reference_gives_what_it_shows() {
    let page = std::fs::read_to_string(page("sql.md")).unwrap();
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    let examples: Vec<_> = blocks.iter().enumerate().filter(|(_, (language, _))| *language == "sql").collect();
    assert!(!examples.is_empty());
    for (place, (_, sql)) in examples {
        let shown = match Query::parse(sql.trim(), &Settings::default()) {
            Ok(query) => answer(&query, blocks[0].1).expect(sql).join("\n"),
            Err(error) => error.to_string(),
        };
        assert_eq!(shown, blocks[place + 1].1.trim_end(), "{sql}");
    }
}

#[test]
fn the_reference_lists_the_reserved_words() {
    let page = std::fs::read_to_string(page("sql.md")).unwrap().replace('\n', " ");
    assert!(page.contains(&format!("`{}`", querier_sql::RESERVED.join(" "))));
}
