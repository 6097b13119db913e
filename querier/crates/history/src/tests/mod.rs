mod archive;
mod segments;

use crate::{Envelope, Part, Reader};

/// The envelope of the message with this number, which is also its time in seconds.
fn envelope(number: u64) -> Envelope {
    Envelope {
        time: number as i64 * 1_000_000,
        partition: (number % 3) as u32,
        offset: [u64::MAX - 1, 7, number],
        key: number.is_multiple_of(2).then(|| format!("k{}", number % 5)),
        headers: r#"{"h":"v"}"#.to_owned(),
    }
}

/// Messages of this many records each, numbered from `first`.
fn part_of(records: &[String], first: u64, each: usize) -> Part {
    let mut part = Part::default();
    for (message, number) in records.chunks(each).zip(first..) {
        part.open(envelope(number));
        message.iter().for_each(|record| part.push(record));
    }
    part
}

fn unsealed(readers: impl IntoIterator<Item = std::sync::Arc<Reader>>) -> Part {
    let mut part = Part::default();
    readers.into_iter().for_each(|reader| reader.unseal(&mut part).unwrap());
    part
}

fn assert_same(found: &Part, expected: &Part) {
    assert_eq!(Vec::from_iter(found.records.iter()), Vec::from_iter(expected.records.iter()));
    assert_eq!(found.messages, expected.messages);
}
