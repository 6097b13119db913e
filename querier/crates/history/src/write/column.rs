//! One column of a row group, on its way into the file.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{Type, TypePtr};
use querier_record::Value;

use crate::layout::Kind;

pub(super) struct Builder {
    kind: Kind,
    /// 1 for each row that has a value, and 0 for each other, up to the last that has.
    levels: Vec<i16>,
    truths: Vec<bool>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

impl Builder {
    pub(super) fn new(kind: Kind) -> Self {
        let (levels, truths, integers, floats, text, text_ends) = Default::default();
        Self { kind, levels, truths, integers, floats, text, text_ends }
    }

    /// Gives a row, later than any so far, a value of the column's kind or else null.
    #[inline]
    pub(super) fn set(&mut self, row: usize, value: Value<'_>) {
        match value {
            Value::Bool(truth) => self.truths.push(truth),
            Value::Int(integer) => self.integers.push(integer),
            Value::Float(float) => self.floats.push(float),
            Value::Text(text) => {
                self.text.extend_from_slice(text.as_bytes());
                self.text_ends.push(self.text.len());
            }
            _ => return,
        }
        self.levels.resize(row, 0);
        self.levels.push(1);
    }

    pub(super) fn write(mut self, rows: usize, mut column: SerializedColumnWriter<'_>) -> Result<()> {
        self.levels.resize(rows, 0);
        let levels = Some(&self.levels[..]);
        match self.kind {
            Kind::Bool => column.typed::<BoolType>().write_batch(&self.truths, levels, None),
            Kind::Int => column.typed::<Int64Type>().write_batch(&self.integers, levels, None),
            Kind::Float | Kind::Number => column.typed::<DoubleType>().write_batch(&self.floats, levels, None),
            Kind::Text | Kind::Json => {
                let (text, mut start) = (Bytes::from(self.text), 0);
                let slice = |&end: &usize| ByteArray::from(text.slice(std::mem::replace(&mut start, end)..end));
                let texts: Vec<_> = self.text_ends.iter().map(slice).collect();
                column.typed::<ByteArrayType>().write_batch(&texts, levels, None)
            }
        }?;
        column.close()
    }
}

/// A column as the file's schema has it.
pub(super) fn declare(name: &str, kind: Kind) -> Result<TypePtr> {
    let (physical, logical) = match kind {
        Kind::Bool => (Physical::BOOLEAN, None),
        Kind::Int => (Physical::INT64, (name == "_time").then(|| LogicalType::timestamp(true, TimeUnit::MICROS))),
        Kind::Float | Kind::Number => (Physical::DOUBLE, None),
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    let builder = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    builder.with_logical_type(logical).build().map(Arc::new)
}
