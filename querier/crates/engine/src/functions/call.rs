//! What the body of a function is given.

use std::sync::Arc;

use jiff::tz::TimeZone;
use querier_record::{Arena, Column, Number, Value, json, time};
use querier_sql::Span;

use crate::Micros;
use crate::expr::{Scope, truth};
use crate::notice::{Fault, Outcome};

/// A function from the columns of its arguments to the column of its results.
pub(crate) type Kernel = Arc<dyn for<'a> Fn(&[Column<'a>], Call<'_, 'a>) -> Column<'a> + Send + Sync>;

pub(crate) fn kernel(
    body: impl for<'a> Fn(&[Column<'a>], Call<'_, 'a>) -> Column<'a> + Send + Sync + 'static,
) -> Kernel {
    Arc::new(body)
}

/// One call of a function, on some rows.
#[derive(Clone, Copy)]
pub(crate) struct Call<'c, 'a> {
    pub(crate) scope: &'c Scope<'a>,
    pub(crate) span: Span,
    pub(crate) len: usize,
}

impl<'a> Call<'_, 'a> {
    /// The body's result for each row.
    #[inline]
    pub(crate) fn each(self, columns: &[Column<'a>], mut body: impl FnMut(Args<'_, 'a>) -> Outcome<'a>) -> Column<'a> {
        (0..self.len).map(|row| self.settle(body(Args { columns, row, scope: self.scope }))).collect()
    }

    /// The value, or null with a notice.
    #[inline]
    pub(crate) fn settle(self, outcome: Outcome<'a>) -> Value<'a> {
        self.scope.settle(outcome, self.span)
    }
}

/// The arguments in one row. A typed getter fails quietly on null, so `?` makes a function strict.
#[derive(Clone, Copy)]
pub(crate) struct Args<'r, 'a> {
    pub(crate) columns: &'r [Column<'a>],
    pub(crate) row: usize,
    pub(crate) scope: &'r Scope<'a>,
}

impl<'r, 'a> Args<'r, 'a> {
    /// How many there are.
    #[inline]
    pub(crate) fn len(self) -> usize {
        self.columns.len()
    }

    /// An argument as it is, null or not.
    #[inline]
    pub(crate) fn any(self, index: usize) -> Value<'a> {
        self.columns[index].get(self.row)
    }

    /// Every argument, null or not.
    #[inline]
    pub(crate) fn all(self) -> impl Iterator<Item = Value<'a>> + 'r {
        self.columns.iter().map(move |column| column.get(self.row))
    }

    /// An argument that may be left out, by its getter.
    #[inline]
    pub(crate) fn optional<T>(
        self,
        index: usize,
        get: impl FnOnce(Self, usize) -> Outcome<'a, T>,
    ) -> Outcome<'a, Option<T>> {
        (index < self.len()).then(|| get(self, index)).transpose()
    }

    /// An argument of any type but null.
    #[inline]
    pub(crate) fn value(self, index: usize) -> Outcome<'a> {
        Some(self.any(index)).filter(|value| !value.is_null()).ok_or(Fault::Null)
    }

    #[inline]
    pub(crate) fn text(self, index: usize) -> Outcome<'a, &'a str> {
        match self.any(index) {
            Value::Text(text) => Ok(text),
            other => Err(Fault::not("text", other)),
        }
    }

    #[inline]
    pub(crate) fn boolean(self, index: usize) -> Outcome<'a, bool> {
        truth(self.any(index))
    }

    /// A number, or text that spells one.
    #[inline]
    pub(crate) fn number(self, index: usize) -> Outcome<'a, Number> {
        let value = self.any(index);
        value.number().ok_or_else(|| Fault::not("a number", value))
    }

    #[inline]
    pub(crate) fn float(self, index: usize) -> Outcome<'a, f64> {
        self.number(index).map(Number::to_float)
    }

    /// A whole number of 64 signed bits.
    #[inline]
    pub(crate) fn integer(self, index: usize) -> Outcome<'a, i64> {
        let whole = self.number(index)?.to_exact_integer().and_then(|whole| i64::try_from(whole).ok());
        whole.ok_or(Fault::Expected("an integer", self.any(index)))
    }

    /// A timestamp, or text or a number that names one as a record's time would.
    #[inline]
    pub(crate) fn time(self, index: usize) -> Outcome<'a, Micros> {
        let value = self.any(index);
        time::of_record(value, self.zone()).ok_or_else(|| Fault::not("a time", value))
    }

    /// A list's JSON.
    #[inline]
    pub(crate) fn list(self, index: usize) -> Outcome<'a, &'a str> {
        match self.any(index) {
            Value::List(list) => Ok(list),
            other => Err(Fault::not("a list", other)),
        }
    }

    /// A text result, which is copied.
    #[inline]
    pub(crate) fn give_text(self, text: &str) -> Outcome<'a> {
        self.scope.keep(text).map(Value::Text)
    }

    /// A text result that may be far larger than the arguments, so it is made only if this many bytes fit.
    #[inline]
    pub(crate) fn make_text(self, bytes: usize, make: impl FnOnce() -> String) -> Outcome<'a> {
        self.scope.has_room(bytes)?;
        self.give_text(&make())
    }

    /// A list result, which is counted against the memory budget as it grows.
    pub(crate) fn give_list<'v>(self, values: impl IntoIterator<Item = Value<'v>>) -> Outcome<'a> {
        let mut list = String::from('[');
        for value in values {
            if list.len() > 1 {
                list.push(',');
            }
            json::write(&mut list, value);
            self.scope.has_room(list.len())?;
        }
        list.push(']');
        self.scope.keep(&list).map(Value::List)
    }

    /// A number result: an integer within the signed or the unsigned 64 bits, or a finite float.
    #[inline]
    pub(crate) fn give_number(self, number: Number) -> Outcome<'a> {
        match number {
            Number::Int(integer) if is_64_bits(integer) => Ok(Value::integer(integer, self.arena())),
            Number::Float(float) if float.is_finite() => Ok(Value::Float(float)),
            Number::Float(float) if float.is_nan() => Err(Fault::other("the result is not a number")),
            _ => Err(Fault::OVERFLOW),
        }
    }

    #[inline]
    pub(crate) fn arena(self) -> &'a Arena {
        self.scope.arena
    }

    #[inline]
    pub(crate) fn zone(self) -> &'a TimeZone {
        &self.scope.settings.zone
    }
}

#[inline]
pub(super) fn is_64_bits(integer: i128) -> bool {
    (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&integer)
}
