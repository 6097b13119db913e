//! What may follow the start of a statement.

use querier_io::printable;
use querier_sql::Unfinished;

use crate::{FunctionHelp, Settings};

/// The words that clauses are made of, and the pseudo-columns.
const KEYWORDS: &str = "ADVANCE AND AS ASC BETWEEN BY CASE CAST CHANGES CREATE DESC DESCRIBE DISTINCT DROP ELSE EMIT END \
    EVERY EXPLAIN EXPLODE FILTER FOR FREQ FROM FULL FUNCTIONS GRACE GROUP HAVING HOPPING ILIKE IN INSERT INTERVAL INTO IS JOIN \
    LATERAL LEFT LIKE LIMIT NOT NULL OFFSET ON OR ORDER PERIOD QUANTILE QUERIES RIGHT ROWFILE ROWHEADERS ROWKEY ROWOFFSET \
    ROWPARTITION ROWTIME SELECT SESSION SHOW SINCE SIZE STREAM STREAMS TABLE TABLES TERMINATE THEN TOP TUMBLING UNTIL \
    VALUES VIEW WHEN WHERE WINDOW WINDOWEND WINDOWING WINDOWSTART WITH WITHIN";

/// The words that a statement starts with.
const FIRST_WORDS: &str = "CREATE DESCRIBE DROP EXPLAIN INSERT PAUSE RESUME SELECT SET SHOW TERMINATE";

/// The user's own names, as a query spells them.
#[derive(Default)]
pub(super) struct Names {
    pub(super) streams: Vec<String>,
    pub(super) fields: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Words {
    functions: Vec<FunctionHelp>,
}

impl Words {
    pub(super) fn new() -> Self {
        Self { functions: Settings::default().functions() }
    }

    /// Where the last word of the text starts, and what it may become. Keywords and functions keep the case it has.
    pub(super) fn complete(&self, text: &str, names: &Names) -> (usize, Vec<String>) {
        let (before, typed) = text.split_at(last_word(text));
        let is_lower = typed.contains(char::is_lowercase);
        let cased = |word: &str| if is_lower { word.to_lowercase() } else { word.to_owned() };
        let mut choices: Vec<String> = if Unfinished::of(text).quote.is_some_and(|(_, quote)| quote == '\'') {
            Vec::new()
        } else if before.trim().is_empty() || before.trim_end().ends_with(';') {
            FIRST_WORDS.split(' ').map(cased).collect()
        } else if is_before_source(before) {
            names.streams.iter().cloned().chain([cased("STREAM")]).collect()
        } else {
            let functions = self.functions.iter().map(|function| cased(&function.name) + "(");
            let built_in = functions.chain(KEYWORDS.split_whitespace().map(cased)).filter(|_| !typed.is_empty());
            let fields = names.fields.iter().map(|field| field.replace("[]", "[0]"));
            // The name of a source, or an alias, may stand before a field.
            let has_own_dot = fields.clone().any(|field| starts_as(&field, typed));
            let source = &typed[..typed.find('.').filter(|_| !has_own_dot).map_or(0, |dot| dot + 1)];
            fields.map(|field| source.to_owned() + &field).chain(built_in).collect()
        };
        choices.retain(|choice| starts_as(choice, typed) && printable(choice) == *choice);
        choices.sort();
        choices.dedup();
        (before.len(), choices)
    }

    /// The rest of a call that has just been opened, and what the function does.
    pub(super) fn arguments(&self, text: &str) -> Option<String> {
        let name = text.strip_suffix('(')?;
        let FunctionHelp { arguments, help, .. } = self.function(&name[last_word(name)..])?;
        Some(format!("{arguments})  -- {}", help.split(". ").next().unwrap_or_default().trim_end_matches('.')))
    }

    fn function(&self, name: &str) -> Option<&FunctionHelp> {
        let is_named = |known: &String| known.eq_ignore_ascii_case(name);
        self.functions.iter().find(|function| is_named(&function.name) || function.aliases.iter().any(is_named))
    }
}

/// Whether the text ends within the quotes of a file's name.
pub(super) fn ends_in_file(text: &str) -> bool {
    Unfinished::of(text).quote.is_some_and(|(at, quote)| quote == '\'' && is_before_source(&text[..at]))
}

/// The files that a statement names.
pub(super) fn files(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split('\'');
    parts.clone().zip(parts.skip(1)).filter(|(before, _)| is_before_source(before)).map(|(_, file)| file)
}

/// Whether a statement names this stream.
pub(super) fn mentions(text: &str, stream: &str) -> bool {
    text.match_indices(stream).any(|(at, _)| {
        is_before_source(text[..at].trim_end_matches(['"', '`'])) && !text[at + stream.len()..].starts_with(is_in_word)
    })
}

/// Whether another line is due. A semicolon, or an empty line, ends it whatever is open.
pub(super) fn goes_on(text: &str) -> bool {
    let Unfinished { quote, brackets } = Unfinished::of(text);
    let is_open = quote.is_some() || brackets > 0 || text.trim_end().ends_with(',');
    text.ends_with('\\') || (is_open && !text.ends_with([';', '\n']))
}

fn is_before_source(text: &str) -> bool {
    let last = text.split_whitespace().next_back().unwrap_or_default();
    ["FROM", "JOIN", "DESCRIBE", "INTO"].iter().any(|word| word.eq_ignore_ascii_case(last))
}

/// Where the path or word starts that the text ends in.
fn last_word(text: &str) -> usize {
    let end = Unfinished::of(text).quote.map_or(text.len(), |(at, _)| at);
    let mut rest = &text[..end];
    loop {
        rest = rest.trim_end_matches(|c| is_in_word(c) || c == '.');
        let index = rest.strip_suffix(']').map(|rest| rest.trim_end_matches(|c: char| c.is_ascii_digit()));
        let name = || Some(rest.strip_suffix('"')?.rsplit_once('"')?.0);
        match index.and_then(|rest| rest.strip_suffix('[')).or_else(name) {
            Some(before) => rest = before,
            None => return rest.len(),
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '@' | '$')
}

/// Case does not count, nor do quotes that the name needs and that were not typed.
fn starts_as(choice: &str, typed: &str) -> bool {
    let bare = |text: &str| text.replace('"', "").to_lowercase();
    bare(choice).starts_with(&bare(typed)) && (choice.contains('"') || !typed.contains('"'))
}
