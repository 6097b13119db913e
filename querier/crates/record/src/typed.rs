//! Fields that come as typed columns, with no JSON to scan.

use crate::{Arena, Column, Spelling, Value, json};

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
    pub(crate) fn read<'a>(
        &'a self,
        rows: impl Iterator<Item = usize>,
        spelling: Spelling,
        arena: &'a Arena,
    ) -> Column<'a> {
        match (&self.values, spelling) {
            (Values::Float(_) | Values::Number(_), Spelling::Kept) => {
                let mut digits = String::new();
                let keep = |row| match self.get(row) {
                    float @ Value::Float(_) => {
                        digits.clear();
                        json::write(&mut digits, float);
                        Value::Digits(arena.alloc_str(&digits))
                    }
                    other => other,
                };
                rows.map(keep).collect()
            }
            _ if !self.is_filled.is_empty() => rows.map(|row| self.get(row)).collect(),
            (Values::Int(values), _) => rows.map(|row| Value::Int(values[row])).collect(),
            (Values::Float(values), _) => rows.map(|row| Value::Float(values[row])).collect(),
            (Values::Text(words, numbers), _) => {
                rows.map(|row| Value::Text(words.get(numbers[row] as usize))).collect()
            }
            _ => rows.map(|row| self.get(row)).collect(),
        }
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
