//! `COLLECT_LIST`, `COLLECT_SET` and `STRING_AGG`.

use querier_record::{Value, json};

use super::distinct::Distinct;
use super::{Aggregate, Binding, Entry, states};
use crate::expr::Scope;
use crate::functions::{About, Args, Refusal, as_text};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Entry> {
    let entries = [
        About::new("COLLECT_LIST", "value", "A list of the values, nulls too, in order of arrival.")
            .aliases(&["LIST", "ARRAY_AGG"])
            .aggregate(|binding| Ok(binding.states(Collect::List))),
        About::new("COLLECT_SET", "value", "A list of the values that differ, in order of arrival.")
            .aggregate(|_| Ok(states(Distinct(Collect::List)))),
        About::new("STRING_AGG", "value[, separator]", "The values as one text, with commas or the separator between.")
            .aliases(&["GROUP_CONCAT", "LISTAGG"])
            .aggregate(|binding| Ok(binding.states(Collect::text(binding)?))),
    ];
    entries.map(Entry::passes_through).into()
}

#[derive(Clone)]
enum Collect {
    List,
    Text { separator: String },
}

impl Collect {
    fn text(binding: &Binding<'_>) -> Result<Self, Refusal> {
        match binding.constants.get(1) {
            None => Ok(Self::Text { separator: ",".into() }),
            Some(&Some(Value::Text(separator))) => Ok(Self::Text { separator: separator.into() }),
            Some(_) => Err(Refusal::new(1, "the separator must be constant text")),
        }
    }

    #[inline]
    fn separator(&self) -> &str {
        if let Self::Text { separator } = self { separator } else { "," }
    }

    /// The text so far, ready for one more value.
    #[inline]
    fn next<'j>(&self, joined: &'j mut Option<String>) -> &'j mut String {
        if let Some(text) = joined {
            text.push_str(self.separator());
        }
        joined.get_or_insert_default()
    }
}

impl Aggregate for Collect {
    /// The values with separators between. A list's are JSON.
    type State = Option<String>;

    #[inline]
    fn add<'a>(&self, joined: &mut Self::State, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        match self {
            Self::List => json::write(self.next(joined), args.any(0)),
            Self::Text { separator } => {
                let text = as_text(args.any(0), args.arena()).ok_or(Fault::Null)?;
                // A long separator could outgrow the budget within one block.
                args.scope.reserve(separator.len())?;
                self.next(joined).push_str(text);
            }
        }
        Ok(())
    }

    fn merge(&self, joined: &mut Self::State, later: &Self::State) {
        if let Some(later) = later {
            self.next(joined).push_str(later);
        }
    }

    fn finish<'a>(&self, joined: &'a Self::State, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let joined = joined.as_deref().ok_or(Fault::Null)?;
        out.push(match self {
            Self::List => Value::List(scope.keep(&format!("[{joined}]"))?),
            Self::Text { .. } => scope.reserve(joined.len()).map(|()| Value::Text(joined))?,
        });
        Ok(())
    }

    #[inline]
    fn heap_bytes(joined: &Self::State) -> usize {
        joined.as_ref().map_or(0, String::capacity)
    }

    /// Each byte is an entry.
    fn entries(joined: &Self::State) -> usize {
        joined.as_ref().map_or(0, String::len)
    }

    fn after(&self, joined: &Self::State, entries: usize) -> Option<Self::State> {
        joined.as_ref().map(|text| text[entries..].strip_prefix(self.separator()).map(str::to_owned))
    }
}
