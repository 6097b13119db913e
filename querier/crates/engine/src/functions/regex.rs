//! Regular expressions: `RLIKE` and the `REGEXP_` functions. Matching takes linear time, whatever the pattern.

use querier_record::{Arena, Spelling, Value, json};
use regex::{Captures, Regex, RegexBuilder};

use super::prepared::{Cache, check_length, quoted};
use super::{About, Args, Function, Kernel, Refusal, kernel, list};
use crate::expr::compare;
use crate::notice::{Fault, Outcome};

/// The most that a compiled pattern may take, and the most for what it learns as it runs.
const MOST_BYTES: usize = 2 << 20;

pub(super) fn operators() -> Vec<Function> {
    vec![
        About::new("RLIKE", "", "").prepared([1], |[pattern]| whole(pattern, ""), is_match),
        About::new("RLIKE ANY", "", "").bind(|constants| bind_any(constants[1])),
    ]
}

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("REGEXP_MATCHES", "text, pattern[, options]", "Whether the pattern matches some part of the text.")
            .aliases(&["REGEXP_LIKE"])
            .example("REGEXP_MATCHES('Timed out', 'timed', 'i')", "true")
            .prepared([1, 2], |[pattern, options]| compile(pattern, options, 2), is_match),
        About::new("REGEXP_FULL_MATCH", "text, pattern[, options]", "Whether the pattern matches the whole text.")
            .example(r"REGEXP_FULL_MATCH('a1', '\d')", "false")
            .prepared([1, 2], |[pattern, options]| whole(pattern, options), is_match),
        About::new(
            "REGEXP_EXTRACT",
            "text, pattern[, group[, options]]",
            "The first match, or a group of it by number or name; empty if there is none.",
        )
        .example(r"REGEXP_EXTRACT('took 35 ms', '(\d+) ms', 1)", r#""35""#)
        .prepared([1, 3], |[pattern, options]| compile(pattern, options, 3), extract),
        About::new("REGEXP_EXTRACT_ALL", "text, pattern[, group[, options]]", "The list of every match, or its group.")
            .example(r"REGEXP_EXTRACT_ALL('a1b22', '\d+')", r#"["1","22"]"#)
            .prepared([1, 3], |[pattern, options]| compile(pattern, options, 3), extract_all),
        About::new(
            "REGEXP_REPLACE",
            "text, pattern, replacement[, options]",
            r"The text with its first match replaced, or every match with the option `g`. `\1` is the first group.",
        )
        .example(r"REGEXP_REPLACE('/u/7/p/12', '\d+', ':id', 'g')", r#""/u/:id/p/:id""#)
        .prepared([1, 2, 3], Replacer::new, Replacer::apply),
        About::new("REGEXP_SPLIT_TO_ARRAY", "text, pattern[, options]", "The list of the parts between matches.")
            .aliases(&["STRING_SPLIT_REGEX", "STR_SPLIT_REGEX"])
            .example(r"REGEXP_SPLIT_TO_ARRAY('a, b;c', '[,;] *')", r#"["a","b","c"]"#)
            .prepared([1, 2], |[pattern, options]| compile(pattern, options, 2), split),
    ]
}

/// The pattern is always the second argument; `place` is that of the options.
fn compile(pattern: &str, options: &str, place: usize) -> Result<Regex, Refusal> {
    build(&spell(pattern, options), pattern, options, place)
}

fn whole(pattern: &str, options: &str) -> Result<Regex, Refusal> {
    check_length(pattern).map_err(|reason| Refusal::new(1, reason))?;
    // On its own first, or the brackets that are added would mend `a)(b`.
    let part = compile(pattern, options, 2)?;
    build(&format!(r"\A(?:{})\z", part.as_str()), pattern, options, 2)
}

fn build(spelt: &str, pattern: &str, options: &str, place: usize) -> Result<Regex, Refusal> {
    let mut builder = RegexBuilder::new(spelt);
    for option in options.chars() {
        match option {
            'c' | 'i' => _ = builder.case_insensitive(option == 'i'),
            's' | 'm' | 'n' | 'p' => _ = builder.dot_matches_new_line(option == 's'),
            'l' => {}
            _ => {
                return Err(Refusal::new(place, format!("{} is not an option here", quoted(&option.to_string())))
                    .help("`i` ignores case, `s` lets `.` match a line end, and `l` takes the pattern as plain text"));
            }
        }
    }
    builder.size_limit(MOST_BYTES).dfa_size_limit(MOST_BYTES).build().map_err(|error| {
        let error = error.to_string();
        let (reason, help) = match error.lines().last().unwrap_or_default().trim_start_matches("error: ") {
            reason if reason.starts_with("look-around") => {
                ("look-around is not supported", "match the surroundings too, or add a second test with AND NOT")
            }
            reason if reason.starts_with("backreference") || spelt.contains(r"\k<") => {
                ("back-references are not supported", "take both parts with REGEXP_EXTRACT, and compare them")
            }
            reason => (reason, "a backslash makes a symbol stand for itself, as in `\\(`"),
        };
        Refusal::new(1, format!("the pattern {} is refused: {reason}", quoted(pattern))).help(help)
    })
}

/// The pattern as the `regex` crate spells what Java and RE2 mean by it: their `\w`, `\d`, `\s` and `\b` are ASCII.
fn spell(pattern: &str, options: &str) -> String {
    if options.contains('l') {
        return regex::escape(pattern);
    }
    let (mut spelt, mut rest) = (String::new(), pattern);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        spelt.push_str(plain);
        let letter;
        (letter, rest) = escaped.split_at(escaped.chars().next().map_or(0, char::len_utf8));
        match letter {
            "w" => spelt.push_str("[[:word:]]"),
            "W" => spelt.push_str("[[:^word:]]"),
            "d" => spelt.push_str("[[:digit:]]"),
            "D" => spelt.push_str("[[:^digit:]]"),
            "s" => spelt.push_str("[[:space:]]"),
            "S" => spelt.push_str("[[:^space:]]"),
            "b" | "B" => spelt.extend([r"(?-u:\", letter, ")"]),
            "<" | ">" => spelt.push_str(letter),
            "Q" => {
                let literal;
                (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                spelt.push_str(&regex::escape(literal));
            }
            _ => spelt.extend(["\\", letter]),
        }
    }
    spelt + rest
}

fn is_match<'a>(regex: &Regex, args: Args<'_, 'a>) -> Outcome<'a> {
    Ok(Value::Bool(regex.is_match(args.text(0)?)))
}

fn bind_any(patterns: Option<Value<'_>>) -> Result<Kernel, Refusal> {
    if let Some(Value::List(list)) = patterns {
        let arena = Arena::new();
        let compiled = json::elements(list).map(|raw| match json::read(raw, Spelling::Parsed, &arena) {
            Value::Text(pattern) => whole(pattern, "").map(Some),
            Value::Null => Ok(None),
            other => Err(Refusal::new(1, format!("a pattern is text, and {other} is not"))),
        });
        let compiled: Vec<Option<Regex>> = compiled.collect::<Result<_, _>>()?;
        return Ok(kernel(move |columns, call| {
            call.each(columns, |args| {
                let text = args.text(0)?;
                let tests = compiled.iter().map(|regex| Ok(regex.as_ref().ok_or(Fault::Null)?.is_match(text)));
                compare::connect(true, tests).map(Value::Bool)
            })
        }));
    }
    let cache = Cache::default();
    Ok(kernel(move |columns, call| {
        call.each(columns, |args| {
            let text = args.text(0)?;
            let test = |pattern| match pattern {
                Value::Text(pattern) => Ok(cache.get([pattern], |[pattern]| whole(pattern, ""))?.is_match(text)),
                other => Err(Fault::not("text", other)),
            };
            compare::connect(true, list::elements(args, 1)?.map(test)).map(Value::Bool)
        })
    }))
}

/// The number of the group that the third argument names.
fn group<'a>(regex: &Regex, args: Args<'_, 'a>) -> Outcome<'a, usize> {
    let Some(wanted) = args.optional(2, Args::value)? else { return Ok(0) };
    let number = match wanted {
        Value::Text(name) if wanted.number().is_none() => regex.capture_names().position(|known| known == Some(name)),
        _ => usize::try_from(args.integer(2)?).ok().filter(|&number| number < regex.captures_len()),
    };
    number.ok_or(Fault::Expected("a group that the pattern has", wanted))
}

fn extract<'a>(regex: &Regex, args: Args<'_, 'a>) -> Outcome<'a> {
    let text = args.text(0)?;
    let found = match group(regex, args)? {
        0 => regex.find(text),
        group => regex.captures(text).and_then(|groups| groups.get(group)),
    };
    Ok(Value::Text(found.map_or("", |found| found.as_str())))
}

fn extract_all<'a>(regex: &Regex, args: Args<'_, 'a>) -> Outcome<'a> {
    let (text, group) = (args.text(0)?, group(regex, args)?);
    let part = |groups: Captures<'a>| groups.get(group).map_or(Value::Null, |found| Value::Text(found.as_str()));
    args.give_list(regex.captures_iter(text).map(part))
}

fn split<'a>(regex: &Regex, args: Args<'_, 'a>) -> Outcome<'a> {
    let (text, mut start) = (args.text(0)?, 0);
    let inside = |found: &regex::Match<'_>| !found.is_empty() || (1..text.len()).contains(&found.start());
    let gaps = regex.find_iter(text).filter(inside).map(|found| (found.start(), found.end()));
    let part = |(end, next)| Value::Text(&text[std::mem::replace(&mut start, next)..end]);
    args.give_list(gaps.chain([(text.len(), text.len())]).map(part))
}

struct Replacer {
    regex: Regex,
    pieces: Vec<Piece>,
    /// How many matches are replaced.
    most: usize,
}

enum Piece {
    Plain(String),
    Group(usize),
}

impl Replacer {
    fn new([pattern, replacement, options]: [&str; 3]) -> Result<Self, Refusal> {
        let regex = compile(pattern, &options.replace('g', ""), 3)?;
        let (mut pieces, mut rest) = (Vec::new(), replacement);
        while let Some((plain, escaped)) = rest.split_once('\\') {
            pieces.push(Piece::Plain(plain.to_owned()));
            pieces.push(match escaped.bytes().next() {
                Some(b'\\') => Piece::Plain("\\".to_owned()),
                Some(digit @ b'0'..=b'9') if usize::from(digit - b'0') < regex.captures_len() => {
                    Piece::Group((digit - b'0').into())
                }
                _ => {
                    return Err(Refusal::new(2, "a backslash in the replacement names no group of the pattern")
                        .help(r"write \0 for the match, \1 for its first group, and \\ for a backslash"));
                }
            });
            rest = &escaped[1..];
        }
        pieces.push(Piece::Plain(rest.to_owned()));
        Ok(Self { regex, pieces, most: if options.contains('g') { usize::MAX } else { 1 } })
    }

    fn apply<'a>(&self, args: Args<'_, 'a>) -> Outcome<'a> {
        let (text, mut result, mut done) = (args.text(0)?, String::new(), 0);
        for groups in self.regex.captures_iter(text).take(self.most) {
            result.push_str(&text[done..groups.get_match().start()]);
            done = groups.get_match().end();
            for piece in &self.pieces {
                let piece = match piece {
                    Piece::Plain(plain) => plain,
                    Piece::Group(group) => groups.get(*group).map_or("", |found| found.as_str()),
                };
                args.scope.has_room(result.len() + piece.len())?;
                result.push_str(piece);
            }
        }
        args.give_text(&(result + &text[done..]))
    }
}
