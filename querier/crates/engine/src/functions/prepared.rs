//! Arguments that are worked on before any row is: patterns, formats, units and zones.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use querier_record::Value;

use super::{About, Args, Function, Kernel, Refusal, kernel};
use crate::notice::{Fault, Outcome};

/// How many different texts one call in a query remembers.
const REMEMBERED: usize = 128;

/// In bytes. What is made of a pattern may be a thousand times as large, and no budget counts that.
const LONGEST_PATTERN: usize = 64 << 10;

impl About {
    /// A function whose text arguments at these places are prepared for its body. One that is left out is empty.
    ///
    /// The first is the pattern. Constants are prepared with the query, which is refused if they are wrong. Other texts go
    /// through a [`Cache`].
    pub(super) fn prepared<T: Send + Sync + 'static, const N: usize>(
        self,
        places: [usize; N],
        prepare: impl Fn([&str; N]) -> Result<T, Refusal> + Copy + Send + Sync + 'static,
        body: impl for<'a> Fn(&T, Args<'_, 'a>) -> Outcome<'a> + Copy + Send + Sync + 'static,
    ) -> Function {
        self.bind(move |constants| bind(constants, places, prepare, body))
    }
}

/// The kernel of [`About::prepared`].
pub(super) fn bind<T: Send + Sync + 'static, const N: usize>(
    constants: &[Option<Value<'_>>],
    places: [usize; N],
    prepare: impl Fn([&str; N]) -> Result<T, Refusal> + Copy + Send + Sync + 'static,
    body: impl for<'a> Fn(&T, Args<'_, 'a>) -> Outcome<'a> + Send + Sync + 'static,
) -> Result<Kernel, Refusal> {
    let prepare = move |texts: [&str; N]| {
        check_length(texts[0]).map_err(|reason| Refusal::new(places[0], reason))?;
        prepare(texts)
    };
    let Some(texts) = constant_texts(constants, places)? else {
        let cache = Cache::default();
        return Ok(kernel(move |columns, call| {
            call.each(columns, |args| body(&*cache.get(row_texts(args, places)?, prepare)?, args))
        }));
    };
    let prepared = prepare(texts)?;
    Ok(kernel(move |columns, call| call.each(columns, |args| body(&prepared, args))))
}

pub(super) fn check_length(pattern: &str) -> Result<(), &'static str> {
    if pattern.len() > LONGEST_PATTERN {
        Err("a pattern or a format is longer than the limit of 64 KiB")
    } else {
        Ok(())
    }
}

fn constant_texts<'a, const N: usize>(
    constants: &[Option<Value<'a>>],
    places: [usize; N],
) -> Result<Option<[&'a str; N]>, Refusal> {
    let mut texts = [""; N];
    for (text, place) in texts.iter_mut().zip(places) {
        match constants.get(place) {
            None => {}
            Some(Some(Value::Text(constant))) => *text = constant,
            Some(None | Some(Value::Null)) => return Ok(None),
            Some(Some(other)) => {
                let message = format!("expected text here, found {}", other.type_name());
                return Err(Refusal::new(place, message).help("text takes single quotes; see SHOW FUNCTIONS"));
            }
        }
    }
    Ok(Some(texts))
}

fn row_texts<'a, const N: usize>(args: Args<'_, 'a>, places: [usize; N]) -> Outcome<'a, [&'a str; N]> {
    let mut texts = [""; N];
    for (text, place) in texts.iter_mut().zip(places).filter(|(_, place)| *place < args.len()) {
        *text = args.text(place)?;
    }
    Ok(texts)
}

/// What was made of texts that came from records, or why nothing could be. It forgets one at random when full.
pub(super) struct Cache<T>(Mutex<HashMap<u128, Result<Arc<T>, String>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    pub(super) fn get<'a, const N: usize>(
        &self,
        texts: [&str; N],
        prepare: impl Fn([&str; N]) -> Result<T, Refusal>,
    ) -> Outcome<'a, Arc<T>> {
        let hash = |before: u128, text: &&str| xxhash_rust::xxh3::xxh3_128_with_seed(text.as_bytes(), before as u64);
        let key = texts.iter().fold(0, hash);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= REMEMBERED && !known.contains_key(&key) {
            let forgotten = known.keys().nth(key as usize % REMEMBERED).copied();
            known.remove(&forgotten.unwrap_or_default());
        }
        let made = known.entry(key).or_insert_with(|| prepare(texts).map(Arc::new).map_err(|refusal| refusal.message));
        made.clone().map_err(Fault::other)
    }
}

/// The meaning of a word among some, whatever its case. `what` names them: `unit of time`.
pub(super) fn choose<T: Copy>(argument: usize, what: &str, word: &str, among: &[(&[&str], T)]) -> Result<T, Refusal> {
    let found = among.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(word)));
    found.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let names: Vec<&str> = among.iter().map(|(names, _)| names[0]).collect();
        let help = match querier_sql::nearest(word, names.iter().copied()) {
            Some(near) => format!("did you mean '{near}'?"),
            None => format!("write one of {}", names.join(", ")),
        };
        Refusal::new(argument, format!("{} is not a {what}", quoted(word))).help(help)
    })
}

/// The start of a text, for a message.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(40).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("'{start}{}'", if text.chars().nth(40).is_some() { "…" } else { "" })
}
