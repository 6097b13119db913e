//! What must hold of each reader of files.

use std::io::{self, Cursor};
use std::sync::Arc;

use querier_io::{Opened, ReadOptions};
use querier_record::{Block, json};
use serde_json::value::RawValue;

const LONGEST: usize = 1000;
const FIELD: &str = "a";

/// A record's line, and then its field `a` or else why it is bad.
type Record = (u64, Result<Option<String>, String>);

/// Records are JSON objects in the order of their lines, and the same whichever fields are asked for.
pub(crate) fn check(input: &[u8], options: &ReadOptions) {
    let [all, narrow] = [false, true].map(|is_narrow| read(input, options, is_narrow).map_err(|it| it.to_string()));
    assert_eq!(all, narrow);
    assert!(all.unwrap_or_default().is_sorted_by_key(|(line, _)| *line));
}

fn read(input: &[u8], options: &ReadOptions, is_narrow: bool) -> io::Result<Vec<Record>> {
    let opened = Opened::reader("input", Box::new(Cursor::new(input.to_vec())), options, LONGEST)?;
    let (Opened::Records(mut reader), mut records) = (opened, Vec::new()) else {
        panic!("it was taken for JSON Lines")
    };
    while let Some(mut chunk) = reader.next_chunk()? {
        if is_narrow {
            chunk.narrow(&Arc::new([FIELD.to_owned()].into_iter().collect()));
        }
        let mut block = Block::default();
        chunk.convert(&mut block);
        for (place, line) in str::from_utf8(block.bytes()).expect("JSON is UTF-8").lines().enumerate() {
            let original = chunk.original(place).expect("each line is a record's");
            if let Some(reason) = original.reason {
                records.push((original.line, Err(reason.to_owned())));
            } else if !line.is_empty() {
                assert!(line.starts_with('{') && serde_json::from_str::<&RawValue>(line).is_ok(), "no object: {line}");
                records.push((original.line, Ok(json::member(line, FIELD).map(str::to_owned))));
            }
        }
    }
    Ok(records)
}
