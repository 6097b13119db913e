//! One column of a row group, out of the file.

use std::sync::Arc;

use parquet::basic::{Repetition, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{BoolType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescriptor, ColumnPath, Type};
use querier_record::{Typed, Value, Values, Words};

use crate::Result;
use crate::error::malformed;
use crate::layout::Kind;

/// Its gaps are null.
pub(super) fn decode(kind: Kind, pages: Box<dyn PageReader>, rows: usize) -> Result<Typed> {
    let mut is_filled = Vec::new();
    let values = match kind {
        Kind::Bool => Values::Bool(values::<BoolType>(pages, rows, &mut is_filled)?),
        Kind::Int => Values::Int(values::<Int64Type>(pages, rows, &mut is_filled)?),
        Kind::Float => Values::Float(values::<DoubleType>(pages, rows, &mut is_filled)?),
        Kind::Number => Values::Number(values::<DoubleType>(pages, rows, &mut is_filled)?),
        Kind::Text | Kind::Json => {
            let (words, numbered) = Numbered::open(pages)?;
            Values::Text(words, values::<Int32Type>(Box::new(numbered), rows, &mut is_filled)?)
        }
    };
    Ok(Typed { values, is_filled, gap: Value::Null })
}

/// One for each row.
fn values<T: DataType<T: Copy>>(pages: Box<dyn PageReader>, rows: usize, filled: &mut Vec<bool>) -> Result<Vec<T::T>> {
    let physical: Physical = T::get_physical_type();
    let declared = Type::primitive_type_builder("", physical).with_repetition(Repetition::OPTIONAL).build()?;
    let column = ColumnDescriptor::new(Arc::new(declared), 1, 0, ColumnPath::new(Vec::new()));
    let (mut levels, mut values) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    ColumnReaderImpl::<T>::new(Arc::new(column), pages).read_records(rows, Some(&mut levels), None, &mut values)?;
    if levels.len() != rows {
        return Err(malformed("a column is too short"));
    }
    if values.len() == rows {
        return Ok(values);
    }
    filled.extend(levels.iter().map(|&level| level == 1));
    let mut values = values.into_iter();
    Ok(filled.iter().map(|&is_filled| is_filled.then(|| values.next()).flatten().unwrap_or_default()).collect())
}

/// A column of text whose dictionary is swapped for 0, 1, 2 and so on, so that it reads as the numbers of its words.
/// No row's text is then copied or checked.
struct Numbered {
    dictionary: Option<Page>,
    data: Box<dyn PageReader>,
}

impl Numbered {
    fn open(mut pages: Box<dyn PageReader>) -> Result<(Words, Self)> {
        let Some(Page::DictionaryPage { buf, num_values, encoding, .. }) = pages.get_next_page()? else {
            return Err(malformed("text has no dictionary"));
        };
        let (mut words, mut rest) = (Words::default(), &buf[..]);
        for _ in 0..num_values {
            let sized = rest.split_first_chunk().map(|(length, after)| (u32::from_le_bytes(*length), after));
            let split = sized.and_then(|(length, after)| after.split_at_checked(length as usize));
            let (word, after) = split.ok_or_else(|| malformed("a dictionary is cut off"))?;
            words.push(str::from_utf8(word).map_err(malformed)?);
            rest = after;
        }
        let buf = (0..num_values).flat_map(u32::to_le_bytes).collect();
        let dictionary = Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted: false });
        Ok((words, Self { dictionary, data: pages }))
    }
}

impl PageReader for Numbered {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.dictionary.take().map_or_else(|| self.data.get_next_page(), |page| Ok(Some(page)))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        match self.dictionary {
            Some(_) => Ok(Some(PageMetadata { num_rows: None, num_levels: None, is_dict: true })),
            None => self.data.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Numbered {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
