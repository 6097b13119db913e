//! One column of a row group, out of the file.

use std::sync::Arc;

use parquet::basic::{Repetition, Type as Physical};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{BoolType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::schema::types::{ColumnDescriptor, ColumnPath, Type};
use querier_record::{Typed, Value, Values};

use super::pages::Pages;
use crate::Result;
use crate::error::malformed;
use crate::layout::Kind;

/// Its gaps are null.
pub(super) fn decode(kind: Kind, mut pages: Pages, rows: usize) -> Result<Typed> {
    let mut is_filled = Vec::new();
    let values = match kind {
        Kind::Bool => Values::Bool(values::<BoolType>(pages, rows, &mut is_filled)?),
        Kind::Int => Values::Int(values::<Int64Type>(pages, rows, &mut is_filled)?),
        Kind::Float => Values::Float(values::<DoubleType>(pages, rows, &mut is_filled)?),
        Kind::Number => Values::Number(values::<DoubleType>(pages, rows, &mut is_filled)?),
        Kind::Text | Kind::Json => Values::Text(pages.take_words()?, values::<Int32Type>(pages, rows, &mut is_filled)?),
    };
    Ok(Typed { values, is_filled, gap: Value::Null })
}

/// One for each row.
fn values<T: DataType<T: Copy>>(pages: Pages, rows: usize, filled: &mut Vec<bool>) -> Result<Vec<T::T>> {
    let physical: Physical = T::get_physical_type();
    let declared = Type::primitive_type_builder("", physical).with_repetition(Repetition::OPTIONAL).build()?;
    let column = ColumnDescriptor::new(Arc::new(declared), 1, 0, ColumnPath::new(Vec::new()));
    let (mut levels, mut values) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    let mut reader = ColumnReaderImpl::<T>::new(Arc::new(column), Box::new(pages));
    reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    if levels.len() != rows {
        return Err(malformed("a column is too short"));
    }
    if values.len() == rows {
        return Ok(values);
    }
    filled.extend(levels.iter().map(|&level| level == 1));
    // A gap takes the next value too, which spares a branch.
    values.push(values.last().copied().unwrap_or_default());
    let mut next = 0;
    let spread = |&is_filled: &bool| {
        let value = values[next];
        next += usize::from(is_filled);
        value
    };
    Ok(filled.iter().map(spread).collect())
}
