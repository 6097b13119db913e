//! The kit's messages, and how what arrived is compared with what was sent.

use std::collections::{HashMap, HashSet};

use super::check::{Step, broken, ensure};
use crate::{ErrorKind, PubSubMessage, Record, Result};

/// The key of every message that is not spread out. They share a partition, so a marker arrives after them all.
pub(super) const KEY: &str = "key";

pub(super) fn message(id: &str) -> PubSubMessage {
    PubSubMessage::new(id, format!("content of {id}")).with_key(KEY)
}

/// Messages with one key, called `name-0`, `name-1` and so on.
pub(super) fn series(name: &str, count: usize) -> Vec<PubSubMessage> {
    (0..count).map(|number| message(&format!("{name}-{number}"))).collect()
}

/// A series that takes turns over some keys.
pub(super) fn spread(name: &str, count: usize, keys: usize) -> Vec<PubSubMessage> {
    let with_key = |(number, message): (usize, PubSubMessage)| message.with_key(format!("key-{}", number % keys));
    series(name, count).into_iter().enumerate().map(with_key).collect()
}

/// A series whose payloads have `size` bytes, and differ.
pub(super) fn bulky(name: &str, count: usize, size: usize) -> Vec<PubSubMessage> {
    series(name, count).into_iter().map(|message| padded(message, size)).collect()
}

pub(super) fn padded(message: PubSubMessage, size: usize) -> PubSubMessage {
    let mut content = message.content().repeat(size / message.content().len() + 1);
    content.truncate(size);
    message.with_content(content)
}

/// The first few ids, and how many more there are.
pub(super) fn list<'a>(ids: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 12;
    let ids: Vec<_> = ids.into_iter().collect();
    match ids.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{:?} and {more} more", &ids[..SHOWN]),
        _ => format!("{ids:?}"),
    }
}

pub(super) fn ids(records: &[Record]) -> impl Iterator<Item = &str> {
    records.iter().map(|record| record.id())
}

/// A message in full, but for the most of a long payload.
fn describe(message: &PubSubMessage) -> String {
    let (length, mut brief) = (message.content().len(), message.clone());
    if length > 64 {
        brief = brief.with_content(message.content().slice(..64));
    }
    format!("{:.1000} with a payload of {length} bytes", format!("{brief:?}"))
}

pub(super) fn ensure_same(sent: &PubSubMessage, arrived: &PubSubMessage) -> Step {
    let is_same = sent.clone().with_partition(None) == arrived.clone().with_partition(None);
    ensure!(is_same, "{:?} changed\n    sent: {}\n arrived: {}", sent.id(), describe(sent), describe(arrived));
    Ok(())
}

/// Each message arrived at least once.
pub(super) fn ensure_all<'a>(sent: &[PubSubMessage], arrived: impl IntoIterator<Item = &'a str>) -> Step {
    let arrived: HashSet<_> = arrived.into_iter().collect();
    let missing: Vec<_> = sent.iter().map(PubSubMessage::id).filter(|id| !arrived.contains(id)).collect();
    ensure!(missing.is_empty(), "of {} messages, {} did not arrive", sent.len(), list(missing));
    Ok(())
}

/// Each message arrived once and unchanged, and nothing else did.
pub(super) fn ensure_exactly(sent: &[PubSubMessage], arrived: &[Record]) -> Step {
    let sent_by_id: HashMap<_, _> = sent.iter().map(|message| (message.id(), message)).collect();
    let strangers: Vec<_> = ids(arrived).filter(|id| !sent_by_id.contains_key(id)).collect();
    ensure!(strangers.is_empty(), "{} arrived, and should not have", list(strangers));
    let mut seen = HashSet::new();
    let repeats: Vec<_> = ids(arrived).filter(|id| !seen.insert(*id)).collect();
    ensure!(repeats.is_empty(), "{} arrived more than once", list(repeats));
    ensure_all(sent, seen)?;
    arrived.iter().try_for_each(|record| ensure_same(sent_by_id[record.id()], record))
}

/// No message arrived before all that were sent earlier with its key. Repeats are allowed.
pub(super) fn ensure_key_order(sent: &[PubSubMessage], arrived: &[Record]) -> Step {
    let mut last_of_key = HashMap::new();
    let predecessors: HashMap<_, _> =
        sent.iter().filter_map(|sent| Some((sent.id(), last_of_key.insert(sent.key(), sent.id())?))).collect();
    let mut seen = HashSet::new();
    for id in ids(arrived) {
        if let Some(earlier) = predecessors.get(id) {
            ensure!(
                seen.contains(earlier),
                "{id:?} arrived ahead of {earlier:?}, which has its key and was sent first"
            );
        }
        seen.insert(id);
    }
    Ok(())
}

pub(super) fn ensure_refused<T>(doing: &str, result: Result<T>, kind: ErrorKind) -> Step {
    match result {
        Err(error) if error.kind() == kind => Ok(()),
        Err(error) => broken!("{doing} should fail as {kind:?}, and failed with: {error:?}"),
        Ok(_) => broken!("{doing} should fail as {kind:?}, and succeeded"),
    }
}
