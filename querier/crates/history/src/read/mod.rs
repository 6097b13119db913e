//! A segment's records, a row group at a time.

mod column;
mod envelopes;
mod pages;
mod rebuild;

use std::sync::Arc;

use bytes::Bytes;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::statistics::Statistics;
use querier_record::{Block, Path, Typed, Value};

pub use self::envelopes::Envelopes;
use self::pages::Pages;
use crate::error::malformed;
use crate::layout::{self, Field, Gaps, Kind, LAYOUT_KEY, Layout, OWN_COLUMNS, REST};
use crate::{Part, Result, Summary};

/// A segment that is open.
pub struct Reader {
    file: Arc<Bytes>,
    metadata: ParquetMetaData,
    layout: Layout,
}

/// Some thousands of a segment's records. No message is in two groups.
#[derive(Clone)]
pub struct Group {
    reader: Arc<Reader>,
    number: usize,
}

impl Reader {
    pub(crate) fn new(bytes: Bytes) -> Result<Arc<Self>> {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes)?;
        let mut pairs = metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let json = pairs.find(|pair| pair.key == LAYOUT_KEY).and_then(|pair| pair.value.as_deref());
        let layout = layout::parse(json.unwrap_or_default().as_bytes(), malformed)?;
        Ok(Arc::new(Self { file: Arc::new(bytes), metadata, layout }))
    }

    /// Its groups, in order.
    pub fn groups(self: Arc<Self>) -> impl Iterator<Item = Group> {
        (0..self.layout.groups.len()).map(move |number| Group { reader: Arc::clone(&self), number })
    }

    /// Adds all its records to a part.
    pub(crate) fn unseal(self: Arc<Self>, part: &mut Part) -> Result<()> {
        for group in self.groups() {
            let (envelopes, mut row) = (group.envelopes()?, 0);
            let message = |row| (envelopes.time(row), envelopes.partition(row), envelopes.offset(row));
            group.records(None, |record| {
                if row == 0 || message(row) != message(row - 1) {
                    part.open(envelopes.get(row));
                }
                part.push(record);
                row += 1;
            })?;
        }
        Ok(())
    }
}

impl Group {
    /// What is known of its records.
    pub fn summary(&self) -> &Summary {
        &self.reader.layout.groups[self.number].summary
    }

    /// Puts its records into an empty block, for a reader of these paths or else of whole records. They come as typed
    /// columns where those say all that there is to say of the paths.
    pub fn fill(&self, paths: Option<&[Path]>, block: &mut Block) -> Result<()> {
        let typed = |path: &Path| self.typed(path).map(|(field, gap)| (path.clone(), field, gap));
        let Some(typed) = paths.and_then(|paths| paths.iter().map(typed).collect::<Option<Vec<_>>>()) else {
            return self.records(paths, |record| {
                block.extend(record.as_bytes());
                block.extend(b"\n");
            });
        };
        let decode = |(path, field, gap)| Ok((path, Typed { gap, ..self.column(field)? }));
        block.set_typed(self.summary().rows, typed.into_iter().map(decode).collect::<Result<_>>()?);
        Ok(())
    }

    /// Gives each record as JSON: just as it came, or else right only at these paths.
    pub fn records(&self, paths: Option<&[Path]>, give: impl FnMut(&str)) -> Result<()> {
        // By their names, since a path also finds keys that have dots in them.
        let names = paths.map(|paths| paths.iter().map(|path| format!("{path}.")).collect::<Vec<_>>());
        let is_wanted = |field: &Field| {
            let own = field.name() + ".";
            names.as_ref().is_none_or(|names| names.iter().any(|name| name.starts_with(&own) || own.starts_with(name)))
        };
        let decode = |(number, field): (usize, &Field)| {
            is_wanted(field).then(|| self.column(number).map(|column| (field.kind, column))).transpose()
        };
        let columns = self.fields().iter().enumerate().map(decode).collect::<Result<Vec<_>>>()?;
        rebuild::records(&self.column(self.fields().len() + REST)?, &columns, give)
    }

    /// The messages of its records.
    pub fn envelopes(&self) -> Result<Envelopes> {
        let columns = (0..REST).map(|own| self.column(self.fields().len() + own)).collect::<Result<Vec<_>>>()?;
        Ok(Envelopes(columns.try_into().expect("there are as many as were asked for")))
    }

    /// If a field's values are all numbers or all text, apart from nulls: one that none is below, and one that none is
    /// above.
    pub fn bounds(&self, path: &Path) -> Option<(Value<'_>, Value<'_>)> {
        let chunk = self.reader.metadata.row_group(self.number).column(self.typed(path)?.0);
        match chunk.statistics()? {
            Statistics::Int64(range) => Some((Value::Int(*range.min_opt()?), Value::Int(*range.max_opt()?))),
            Statistics::Double(range) => Some((Value::Float(*range.min_opt()?), Value::Float(*range.max_opt()?))),
            Statistics::ByteArray(range) => {
                Some((Value::Text(range.min_opt()?.as_utf8().ok()?), Value::Text(range.max_opt()?.as_utf8().ok()?)))
            }
            _ => None,
        }
    }

    /// The column that says all that there is to say of a path, and what its gaps are.
    fn typed(&self, path: &Path) -> Option<(usize, Value<'static>)> {
        let field = self.fields().iter().position(|field| field.keys == path.keys() && field.kind != Kind::Json)?;
        match self.reader.layout.groups[self.number].gaps[field] {
            Gaps::Missing => Some((field, Value::Missing)),
            Gaps::Null => Some((field, Value::Null)),
            Gaps::Mixed => None,
        }
    }

    fn fields(&self) -> &[Field] {
        &self.reader.layout.fields
    }

    fn column(&self, number: usize) -> Result<Typed> {
        let kind = self.fields().get(number).map_or_else(|| OWN_COLUMNS[number - self.fields().len()].1, |it| it.kind);
        let (chunk, rows) = (self.reader.metadata.row_group(self.number).column(number), self.summary().rows);
        column::decode(kind, Pages::read(&self.reader.file, chunk, rows)?, rows)
    }
}
