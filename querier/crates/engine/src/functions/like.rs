//! `LIKE` and `ILIKE`.

use std::borrow::Cow;

use memchr::memmem::Finder;
use querier_record::Value;

use super::prepared::check_length;
use super::{About, Args, Function, Kernel, Refusal, kernel};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("LIKE", "", "").bind(|constants| bind(constants, false)),
        About::new("ILIKE", "", "").bind(|constants| bind(constants, true)),
    ]
}

/// The longest text that every match of a pattern with no escape holds, and whether holding it is enough.
pub(crate) fn longest_literal(pattern: &str) -> (&str, bool) {
    let longest = pattern.split(['%', '_']).max_by_key(|part| part.len()).unwrap_or_default();
    (longest, pattern.strip_prefix('%').and_then(|rest| rest.strip_suffix('%')) == Some(longest))
}

fn bind(constants: &[Option<Value<'_>>], ignore_case: bool) -> Result<Kernel, Refusal> {
    let (text, escape) = match constants {
        [_, Some(Value::Text(text))] => (*text, ""),
        [_, Some(Value::Text(text)), Some(Value::Text(escape))] => (*text, *escape),
        _ => return Ok(kernel(move |columns, call| call.each(columns, |args| with_own_pattern(args, ignore_case)))),
    };
    let pattern = Pattern::new(text, escape, ignore_case).map_err(|reason| Refusal::new(1, reason))?;
    Ok(kernel(move |columns, call| call.each(columns, |args| Ok(Value::Bool(pattern.matches(args.text(0)?))))))
}

fn with_own_pattern<'a>(args: Args<'_, 'a>, ignore_case: bool) -> Outcome<'a> {
    let (text, escape) = (args.text(0)?, if args.len() > 2 { args.text(2)? } else { "" });
    Ok(Value::Bool(Pattern::new(args.text(1)?, escape, ignore_case).map_err(Fault::other)?.matches(text)))
}

/// The parts between the `%`s. Each is matched as early as it can be, so nothing is tried twice.
struct Pattern {
    parts: Vec<Part>,
    ignore_case: bool,
}

struct Part {
    /// `None` is `_`.
    characters: Vec<Option<char>>,
    /// Present if the part has no `_`.
    finder: Option<Finder<'static>>,
}

impl Pattern {
    fn new(pattern: &str, escape: &str, ignore_case: bool) -> Result<Self, &'static str> {
        check_length(pattern)?;
        if escape.chars().count() > 1 {
            return Err("the escape of a pattern must be one character");
        }
        let (mut parts, mut part, mut characters) = (Vec::new(), Vec::new(), pattern.chars());
        let plain = |character| Some(if ignore_case { fold(character) } else { character });
        while let Some(character) = characters.next() {
            match character {
                _ if escape.starts_with(character) => {
                    part.push(plain(characters.next().ok_or("the pattern ends in its escape")?))
                }
                '%' => parts.push(Part::new(std::mem::take(&mut part))),
                '_' => part.push(None),
                _ => part.push(plain(character)),
            }
        }
        parts.push(Part::new(part));
        Ok(Self { parts, ignore_case })
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        let text: Cow<'_, str> = if self.ignore_case { text.chars().map(fold).collect() } else { text.into() };
        match &self.parts[..] {
            [first, middle @ .., last] => {
                let rest = first.at_start(&text).and_then(|rest| last.at_end(rest));
                rest.and_then(|rest| middle.iter().try_fold(rest, |rest, part| part.anywhere(rest))).is_some()
            }
            whole => whole.iter().all(|part| part.at_start(&text) == Some("")),
        }
    }
}

/// Each method gives the text that is left beside the match.
impl Part {
    fn new(characters: Vec<Option<char>>) -> Self {
        let text: Option<String> = characters.iter().copied().collect();
        Self { finder: text.map(|text| Finder::new(&text).into_owned()), characters }
    }

    #[inline]
    fn at_start<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mut rest = text.chars();
        self.characters.iter().all(|&wanted| fits(wanted, rest.next())).then_some(rest.as_str())
    }

    #[inline]
    fn at_end<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mut rest = text.chars();
        self.characters.iter().rev().all(|&wanted| fits(wanted, rest.next_back())).then_some(rest.as_str())
    }

    #[inline]
    fn anywhere<'t>(&self, text: &'t str) -> Option<&'t str> {
        match &self.finder {
            Some(finder) => text.get(finder.find(text.as_bytes())? + finder.needle().len()..),
            None => text.char_indices().find_map(|(start, _)| self.at_start(&text[start..])),
        }
    }
}

#[inline]
fn fits(wanted: Option<char>, found: Option<char>) -> bool {
    found.is_some() && (wanted.is_none() || wanted == found)
}

/// One character for one, so that `_` still counts right.
fn fold(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}
