//! Why a value became null, said once.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use querier_record::Value;
use querier_sql::Span;

/// A function's result for one row.
pub(crate) type Outcome<'a, T = Value<'a>> = Result<T, Fault<'a>>;

/// Why a function gives null for a row.
#[derive(Clone, Debug)]
pub(crate) enum Fault<'a> {
    /// An argument is null, which needs no notice.
    Null,
    /// An argument is not of the type that is named.
    Expected(&'static str, Value<'a>),
    /// The two cannot be compared.
    Incomparable(Value<'a>, Value<'a>),
    /// Any other reason, as a short phrase: `division by zero`.
    Other(Cow<'static, str>),
    /// The result would not fit the memory budget, which fails the query.
    Memory,
}

impl<'a> Fault<'a> {
    pub(crate) const OVERFLOW: Self = Self::Other(Cow::Borrowed("overflow"));

    /// The value is null, or else not what is named.
    #[inline]
    pub(crate) fn not(wanted: &'static str, found: Value<'a>) -> Self {
        if found.is_null() { Self::Null } else { Self::Expected(wanted, found) }
    }

    pub(crate) fn other(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Other(reason.into())
    }

    fn describe(&self) -> String {
        let found = |value: &Value<'_>| format!("{} {}", value.type_name(), excerpt(&value.to_string(), 40));
        match self {
            Self::Expected(wanted, value) => format!("expected {wanted}, found {}", found(value)),
            Self::Incomparable(a, b) => format!("cannot compare {} with {}", found(a), found(b)),
            Self::Other(reason) => reason.to_string(),
            Self::Null | Self::Memory => String::new(),
        }
    }
}

/// The first fault at each place in the query, by where the place starts and ends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults(RefCell<BTreeMap<(usize, usize), String>>);

impl Faults {
    pub(crate) fn note(&self, span: Span, fault: &Fault<'_>) {
        self.0.borrow_mut().entry((span.start, span.end)).or_insert_with(|| fault.describe());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// What a notice says of the fault that stands first in the query.
    pub(crate) fn describe_first(self, query: &str) -> Option<String> {
        self.first().map(|(span, reason)| taken_as_null(&quote(query, span), &reason))
    }

    /// The place and the reason of the fault that stands first in the query.
    pub(crate) fn first(self) -> Option<(Span, String)> {
        self.0.into_inner().pop_first().map(|((start, end), reason)| (Span { start, end }, reason))
    }
}

/// A query's notices: those that it has given, and those still to give.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notices {
    /// The text of each notice so far, by its subject.
    all: BTreeMap<String, String>,
    /// The subject and the text of each that is still to give.
    pub(crate) pending: Vec<(String, String)>,
    /// How many faults it has been told of, repeats included.
    pub(crate) faults: usize,
}

impl Notices {
    /// Adds a notice, unless the query has had one about this subject.
    pub(crate) fn add(&mut self, subject: &str, text: impl FnOnce() -> String) {
        if !self.all.contains_key(subject) {
            let text = text();
            self.all.insert(subject.to_owned(), text.clone());
            self.pending.push((subject.to_owned(), text));
        }
    }

    /// Adds every notice that another run of the query has had.
    pub(crate) fn repeat(&mut self, other: &Self) {
        other.all.iter().for_each(|(subject, text)| self.add(subject, || text.clone()));
    }

    #[inline]
    pub(crate) fn add_faults(&mut self, faults: Faults, query: &str) {
        for ((start, end), reason) in faults.0.into_inner() {
            self.faults += 1;
            let written = quote(query, Span { start, end });
            // A long chain of tests on one field is one notice.
            let is_name = |c: char| c.is_alphanumeric() || "_.@\"`[]()".contains(c);
            let subject = written.split(|c| !is_name(c)).next().unwrap_or_default();
            let kind = reason.split(' ').next().unwrap_or_default();
            self.add(&format!("{subject} {kind}"), || taken_as_null(&written, &reason));
        }
    }
}

fn taken_as_null(written: &str, reason: &str) -> String {
    format!("`{written}`: {reason}; taken as null")
}

/// A part of the query, on one line.
pub(crate) fn quote(query: &str, span: Span) -> String {
    let written = excerpt(query.get(span.start..span.end).unwrap_or_default(), 120);
    written.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn excerpt(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
