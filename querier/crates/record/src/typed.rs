//! Fields that come as typed columns, with no JSON to scan.

use crate::{Arena, Codes, Column, Kind, Kinds, Spelling, Value, json};

/// A column with fewer possible values than this is read with [`Codes`].
const MOST_CODES: usize = 2048;

/// One field of some records.
#[derive(Debug)]
pub struct Typed {
    /// One for each record. Those of the gaps mean nothing.
    pub values: Values,
    /// Whether each record has a value; empty if all have.
    pub is_filled: Vec<bool>,
    /// What the field is in the other records: null, or missing.
    pub gap: Value<'static>,
}

/// Values of one type.
#[derive(Debug)]
pub enum Values {
    /// Booleans.
    Bool(Vec<bool>),
    /// Integers.
    Int(Vec<i64>),
    /// Floats that were spelt as [`json::write`] spells them.
    Float(Vec<f64>),
    /// The same, but each that is whole was an integer.
    Number(Vec<f64>),
    /// Texts, by their numbers.
    Text(Words, Vec<i32>),
}

/// Texts, numbered from 0.
#[derive(Debug)]
pub struct Words {
    text: String,
    bounds: Vec<usize>,
}

impl Typed {
    /// The value in a record, with a float's digits not kept.
    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        match &self.values {
            _ if self.is_filled.get(row) == Some(&false) => self.gap,
            Values::Bool(values) => Value::Bool(values[row]),
            Values::Int(values) => Value::Int(values[row]),
            Values::Number(values) if values[row].fract() == 0.0 => Value::Int(values[row] as i64),
            Values::Float(values) | Values::Number(values) => Value::Float(values[row]),
            Values::Text(words, numbers) => Value::Text(words.get(numbers[row] as usize)),
        }
    }

    /// What the scanner would have read in these records, or else in all.
    pub(crate) fn read<'a>(&'a self, rows: Option<&[usize]>, spelling: Spelling, arena: &'a Arena) -> Column<'a> {
        let reading = Reading { of: self, rows, arena };
        let mut digits = String::new();
        let mut spell = |float| match spelling {
            Spelling::Parsed => Value::Float(float),
            Spelling::Kept => {
                digits.clear();
                json::write(&mut digits, Value::Float(float));
                Value::Digits(arena.alloc_str(&digits))
            }
        };
        match &self.values {
            Values::Bool(values) => reading.coded(values, [false, true].map(Value::Bool), u16::from),
            Values::Int(values) => match narrow_range(values) {
                Some((least, most)) => reading.coded(values, (least..=most).map(Value::Int), |it| (it - least) as u16),
                None => reading.plain(values, &[Kind::Int], Value::Int),
            },
            Values::Text(words, numbers) if words.iter().len() < MOST_CODES => {
                reading.coded(numbers, words.iter().map(Value::Text), |number| number as u16)
            }
            Values::Text(words, numbers) => {
                reading.plain(numbers, &[Kind::Text], |number| Value::Text(words.get(number as usize)))
            }
            Values::Float(values) if spelling == Spelling::Parsed => {
                reading.plain(values, &[Kind::Float], Value::Float)
            }
            Values::Float(values) => reading.plain(values, &[Kind::Digits], spell),
            Values::Number(values) => {
                let kinds = [Kind::Int, if spelling == Spelling::Kept { Kind::Digits } else { Kind::Float }];
                reading.plain(
                    values,
                    &kinds,
                    |it| if it as i64 as f64 == it { Value::Int(it as i64) } else { spell(it) },
                )
            }
        }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.gap == Value::Null || self.is_filled.is_empty() || self.is_filled.contains(&true)
    }
}

/// Some rows of a field, on their way into a column.
struct Reading<'r, 'a> {
    of: &'r Typed,
    rows: Option<&'r [usize]>,
    arena: &'a Arena,
}

impl<'a> Reading<'_, 'a> {
    fn plain<S: Copy>(&self, stored: &[S], kinds: &[Kind], value: impl FnMut(S) -> Value<'a>) -> Column<'a> {
        Column::of_kinds(self.gather(stored, self.of.gap, value), self.with_gaps(kinds.iter().copied()), None)
    }

    /// Values that are all in a short list, by their places there.
    fn coded<S: Copy>(
        &self,
        stored: &[S],
        possible: impl IntoIterator<Item = Value<'a>>,
        code: impl FnMut(S) -> u16,
    ) -> Column<'a> {
        let mut possible = Vec::from_iter(possible);
        let kinds = self.with_gaps(possible.iter().map(|value| value.kind()));
        let of_rows = self.gather(stored, possible.len() as u16, code);
        possible.push(self.of.gap);
        let values = self.arena.alloc_slice_fill_iter(of_rows.iter().map(|&code| possible[usize::from(code)]));
        Column::of_kinds(values, kinds, Some(self.arena.alloc(Codes { of_rows, count: possible.len() })))
    }

    #[inline]
    fn gather<S: Copy, T: Copy>(&self, stored: &[S], gap: T, mut value: impl FnMut(S) -> T) -> &'a [T] {
        let (is_filled, arena) = (&self.of.is_filled[..], self.arena);
        match self.rows {
            None if is_filled.is_empty() => arena.alloc_slice_fill_with(stored.len(), |row| value(stored[row])),
            None => {
                arena.alloc_slice_fill_with(stored.len(), |row| if is_filled[row] { value(stored[row]) } else { gap })
            }
            Some(rows) => {
                let at = |&row: &usize| if is_filled.get(row) == Some(&false) { gap } else { value(stored[row]) };
                arena.alloc_slice_fill_iter(rows.iter().map(at))
            }
        }
    }

    fn with_gaps(&self, kinds: impl Iterator<Item = Kind>) -> Kinds {
        let of_gaps = (!self.of.is_filled.is_empty()).then(|| self.of.gap.kind());
        kinds.chain(of_gaps).fold(Kinds::default(), Kinds::with)
    }
}

/// The least and the greatest, if they are close enough for codes.
fn narrow_range(values: &[i64]) -> Option<(i64, i64)> {
    let (mut least, mut most) = (*values.first()?, values[0]);
    for &value in values {
        if value < least || value > most {
            (least, most) = (least.min(value), most.max(value));
            if most.abs_diff(least) >= MOST_CODES as u64 {
                return None;
            }
        }
    }
    Some((least, most))
}

impl Words {
    /// Adds one.
    #[inline]
    pub fn push(&mut self, word: &str) {
        self.text.push_str(word);
        self.bounds.push(self.text.len());
    }

    /// The one with this number.
    #[inline]
    pub fn get(&self, number: usize) -> &str {
        &self.text[self.bounds[number]..self.bounds[number + 1]]
    }

    /// All, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bounds.windows(2).map(|bounds| &self.text[bounds[0]..bounds[1]])
    }
}

impl Default for Words {
    fn default() -> Self {
        Self { text: String::new(), bounds: vec![0] }
    }
}
