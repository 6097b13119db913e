//! The values of one expression over many rows.

use crate::{Arena, Kinds, Value};

/// One value for each row, or one for all of them.
///
/// A column knows which kinds of value it may hold, so a kernel can pick a typed loop while they agree.
#[derive(Clone, Debug)]
pub struct Column<'a> {
    values: Values<'a>,
    kinds: Kinds,
    codes: Option<&'a Codes<'a>>,
}

/// A small number for each row of a column. Rows with the same number have the same value.
#[derive(Debug)]
pub struct Codes<'a> {
    /// The number of each row.
    pub of_rows: &'a [u16],
    /// All are below this.
    pub count: usize,
}

#[derive(Clone, Debug)]
enum Values<'a> {
    Same(Value<'a>),
    Owned(Vec<Value<'a>>),
    Shared(&'a [Value<'a>]),
}

impl<'a> Column<'a> {
    /// The same value in every row, however many there are.
    #[inline]
    pub fn constant(value: Value<'a>) -> Self {
        Self { values: Values::Same(value), kinds: Kinds::default().with(value.kind()), codes: None }
    }

    /// Values that are of no other kinds than these.
    pub(crate) fn of_kinds(values: &'a [Value<'a>], kinds: Kinds, codes: Option<&'a Codes<'a>>) -> Self {
        Self { values: Values::Shared(values), kinds, codes }
    }

    /// Its codes, if it came with some.
    #[inline]
    pub fn codes(&self) -> Option<&'a Codes<'a>> {
        self.codes
    }

    /// The value of every row, if the column is a constant.
    #[inline]
    pub fn as_constant(&self) -> Option<Value<'a>> {
        match self.values {
            Values::Same(value) => Some(value),
            _ => None,
        }
    }

    /// The value in a row.
    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        match &self.values {
            Values::Same(value) => *value,
            Values::Owned(values) => values[row],
            Values::Shared(values) => values[row],
        }
    }

    /// Every kind of value that it holds, and perhaps more.
    #[inline]
    pub fn kinds(&self) -> Kinds {
        self.kinds
    }

    /// The function's result for each value. For a constant, it runs once.
    #[inline]
    pub fn map(&self, mut function: impl FnMut(Value<'a>) -> Value<'a>) -> Self {
        match self.each() {
            Err(same) => Self::constant(function(same)),
            Ok(values) => values.iter().map(|&value| function(value)).collect(),
        }
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let Ok(values) = self.each() else { return self.clone() };
        Self {
            values: Values::Owned(rows.iter().map(|&row| values[row as usize]).collect()),
            kinds: self.kinds,
            codes: None,
        }
    }

    /// The rows in a range. Those of a [shared](Self::shared) column are not copied.
    #[inline]
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let values = match &self.values {
            Values::Same(value) => Values::Same(*value),
            Values::Owned(values) => Values::Owned(values[rows].to_vec()),
            Values::Shared(values) => Values::Shared(&values[rows]),
        };
        Self { values, kinds: self.kinds, codes: None }
    }

    /// The same column, borrowed.
    #[inline]
    pub fn view(&self) -> Column<'_> {
        Column { values: self.each().map_or_else(Values::Same, Values::Shared), kinds: self.kinds, codes: self.codes }
    }

    /// The same column with its values in the arena, where cloning it costs nothing.
    pub fn shared(self, arena: &'a Arena) -> Self {
        match self.values {
            Values::Owned(values) => Self { values: Values::Shared(arena.alloc_slice_copy(&values)), ..self },
            _ => self,
        }
    }

    /// The value of each row, or else the one value of all.
    #[inline]
    fn each(&self) -> Result<&[Value<'a>], Value<'a>> {
        match &self.values {
            Values::Same(value) => Err(*value),
            Values::Owned(values) => Ok(values),
            Values::Shared(values) => Ok(values),
        }
    }
}

impl<'a> From<Vec<Value<'a>>> for Column<'a> {
    #[inline]
    fn from(values: Vec<Value<'a>>) -> Self {
        let kinds = values.iter().fold(Kinds::default(), |kinds, value| kinds.with(value.kind()));
        Self { values: Values::Owned(values), kinds, codes: None }
    }
}

impl<'a> FromIterator<Value<'a>> for Column<'a> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}
