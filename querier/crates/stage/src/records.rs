//! A frame of messages. It is laid out in columns, so that a host can write Arrow's buffers as they are.

use anyhow::{Context, Result, ensure};

pub(crate) struct Message<'f> {
    pub(crate) partition: u32,
    pub(crate) offset: i64,
    /// When it was stored, in microseconds since the epoch.
    pub(crate) time: i64,
    pub(crate) key: Option<&'f [u8]>,
    /// A tombstone's is empty.
    pub(crate) value: &'f [u8],
}

pub(crate) fn decode(mut frame: &[u8]) -> Result<Vec<Message<'_>>> {
    let count = u32::from_le_bytes(column(&mut frame, 1)?[0]) as usize;
    let (partitions, offsets, times) =
        (column(&mut frame, count)?, column(&mut frame, count)?, column(&mut frame, count)?);
    let (key_lengths, value_lengths) = (column(&mut frame, count)?, column(&mut frame, count)?);
    let (keys, values) = (strings(&mut frame, key_lengths)?, strings(&mut frame, value_lengths)?);
    ensure!(frame.is_empty(), "it has {} bytes more than its messages", frame.len());
    let message = |row: usize| Message {
        partition: u32::from_le_bytes(partitions[row]),
        offset: i64::from_le_bytes(offsets[row]),
        time: i64::from_le_bytes(times[row]),
        key: keys[row],
        value: values[row].unwrap_or_default(),
    };
    Ok((0..count).map(message).collect())
}

fn column<'f, const WIDTH: usize>(frame: &mut &'f [u8], count: usize) -> Result<&'f [[u8; WIDTH]]> {
    Ok(take(frame, count.saturating_mul(WIDTH))?.as_chunks().0)
}

/// A length below zero stands for null.
fn strings<'f>(frame: &mut &'f [u8], lengths: &[[u8; 4]]) -> Result<Vec<Option<&'f [u8]>>> {
    let string = |&length| usize::try_from(i32::from_le_bytes(length)).ok().map(|length| take(frame, length));
    lengths.iter().map(string).map(Option::transpose).collect()
}

fn take<'f>(frame: &mut &'f [u8], length: usize) -> Result<&'f [u8]> {
    frame.split_off(..length).context("it is too short for its messages")
}
