//! A part as the bytes of a segment.

mod choose;
mod column;
mod shred;

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type};
use querier_record::{Arena, Value};

use self::column::Builder;
use self::shred::Shredder;
use crate::error::malformed;
use crate::layout::{Field, Gaps, GroupLayout, Kind, LAYOUT_KEY, Layout, OWN_COLUMNS, REST, VERSION};
use crate::{Envelope, Part, Result, Summary};

/// A row group is one block for a query. It ends with the message that brings it to either of these.
const GROUP_ROWS: usize = if cfg!(test) { 64 } else { 16 << 10 };
const GROUP_BYTES: usize = 8 << 20;

pub(crate) fn encode(part: &Part) -> Result<(Vec<u8>, Summary)> {
    let fields = choose::fields(&part.records);
    let (mut file, mut groups, mut whole) = (begin(&fields)?, Vec::new(), Summary::default());
    for (summary, messages) in part.cut(|group| group.rows >= GROUP_ROWS || group.json_bytes >= GROUP_BYTES) {
        let (columns, gaps) = shred(part, messages, &fields);
        let mut group = file.next_row_group()?;
        for column in columns {
            column.write(summary.rows, group.next_column()?.ok_or_else(|| malformed("a column too many"))?)?;
        }
        group.close()?;
        whole.add(&summary);
        groups.push(GroupLayout { summary, gaps });
    }
    let layout = serde_json::to_string(&Layout { version: VERSION, fields, groups }).map_err(malformed)?;
    file.append_key_value_metadata(KeyValue::new(LAYOUT_KEY.to_owned(), layout));
    Ok((file.into_inner()?, whole))
}

fn begin(fields: &[Field]) -> Result<SerializedFileWriter<Vec<u8>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        // The reader counts on all text having a dictionary.
        .set_dictionary_page_size_limit(i32::MAX as usize);
    let own = OWN_COLUMNS.iter().map(|&(name, kind)| (name.to_owned(), kind));
    let mut columns = Vec::new();
    for (name, kind) in fields.iter().map(|field| (field.name(), field.kind)).chain(own) {
        columns.push(column::declare(&name, kind)?);
        let path = ColumnPath::new(vec![name]);
        properties = match kind {
            Kind::Int => (properties.set_column_dictionary_enabled(path.clone(), false))
                .set_column_encoding(path, Encoding::DELTA_BINARY_PACKED),
            Kind::Json => properties.set_column_statistics_enabled(path, EnabledStatistics::None),
            _ => properties,
        };
    }
    let schema = Type::group_type_builder("record").with_fields(columns).build()?;
    Ok(SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))?)
}

/// Every column of some messages' records.
fn shred(part: &Part, messages: Range<usize>, fields: &[Field]) -> (Vec<Builder>, Vec<Gaps>) {
    let (mut shredder, arena) = (Shredder::new(fields), Arena::new());
    let mut own = OWN_COLUMNS.map(|(_, kind)| Builder::new(kind));
    let records = part.messages[messages].iter().flat_map(|(of, rows)| rows.clone().map(move |row| (of, row)));
    for (row, (envelope, record)) in records.enumerate() {
        own.iter_mut().zip(values(envelope)).for_each(|(column, value)| column.set(row, value));
        own[REST].set(row, Value::Text(shredder.cut(part.records.get(record), &arena)));
    }
    let gaps = shredder.gaps();
    (shredder.columns.into_iter().chain(own).collect(), gaps)
}

fn values(Envelope { time, partition, offset, key, headers }: &Envelope) -> [Value<'_>; REST] {
    let [ledger, entry, offset] = offset.map(|part| Value::Int(part.cast_signed()));
    let key = key.as_deref().map_or(Value::Null, Value::Text);
    [Value::Int(*time), Value::Int((*partition).into()), ledger, entry, offset, key, Value::Text(headers)]
}
