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

    /// What the scanner would have read in these records.
    pub(crate) fn read<'a>(&'a self, rows: &[u32], spelling: Spelling, arena: &'a Arena) -> Column<'a> {
        match &self.values {
            Values::Bool(values) => self.coded(rows, arena, [false, true].map(Value::Bool), |row| values[row].into()),
            Values::Int(values) => {
                let least = values.iter().copied().min().unwrap_or(0);
                let most = values.iter().copied().max().unwrap_or(0);
                if most.abs_diff(least) < MOST_CODES as u64 {
                    self.coded(rows, arena, (least..=most).map(Value::Int), |row| (values[row] - least) as u16)
                } else {
                    self.plain(rows, arena, Kind::Int, |row| Value::Int(values[row]))
                }
            }
            Values::Text(words, numbers) if words.iter().len() < MOST_CODES => {
                self.coded(rows, arena, words.iter().map(Value::Text), |row| numbers[row] as u16)
            }
            Values::Text(words, numbers) => {
                self.plain(rows, arena, Kind::Text, |row| Value::Text(words.get(numbers[row] as usize)))
            }
            Values::Float(values) if spelling == Spelling::Parsed => {
                self.plain(rows, arena, Kind::Float, |row| Value::Float(values[row]))
            }
            Values::Float(_) | Values::Number(_) => {
                let mut digits = String::new();
                let spell = |&row: &u32| match self.get(row as usize) {
                    float @ Value::Float(_) if spelling == Spelling::Kept => {
                        digits.clear();
                        json::write(&mut digits, float);
                        Value::Digits(arena.alloc_str(&digits))
                    }
                    other => other,
                };
                rows.iter().map(spell).collect()
            }
        }
    }

    /// Values that are all of one kind, but for the gaps.
    fn plain<'a>(&self, rows: &[u32], arena: &'a Arena, kind: Kind, value: impl Fn(usize) -> Value<'a>) -> Column<'a> {
        let values = self.gather(rows, arena, self.gap, value);
        Column::of_kinds(values, self.with_gaps(Kinds::default().with(kind)), None)
    }

    /// Values that are all in a short list, by their places there.
    fn coded<'a>(
        &self,
        rows: &[u32],
        arena: &'a Arena,
        possible: impl IntoIterator<Item = Value<'a>>,
        code: impl Fn(usize) -> u16,
    ) -> Column<'a> {
        let mut possible = Vec::from_iter(possible);
        let kinds = possible.iter().fold(Kinds::default(), |kinds, value| kinds.with(value.kind()));
        let of_rows = self.gather(rows, arena, possible.len() as u16, code);
        possible.push(self.gap);
        let values = arena.alloc_slice_fill_with(rows.len(), |place| possible[usize::from(of_rows[place])]);
        Column::of_kinds(values, self.with_gaps(kinds), Some(arena.alloc(Codes { of_rows, count: possible.len() })))
    }

    #[inline]
    fn gather<'a, T: Copy>(&self, rows: &[u32], arena: &'a Arena, gap: T, value: impl Fn(usize) -> T) -> &'a [T] {
        if self.is_filled.is_empty() {
            return arena.alloc_slice_fill_with(rows.len(), |place| value(rows[place] as usize));
        }
        let values = arena.alloc_slice_fill_copy(rows.len(), gap);
        for (slot, &row) in values.iter_mut().zip(rows).filter(|(_, row)| self.is_filled[**row as usize]) {
            *slot = value(row as usize);
        }
        values
    }

    fn with_gaps(&self, kinds: Kinds) -> Kinds {
        if self.is_filled.is_empty() { kinds } else { kinds.with(self.gap.kind()) }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.gap == Value::Null || self.is_filled.is_empty() || self.is_filled.contains(&true)
    }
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
