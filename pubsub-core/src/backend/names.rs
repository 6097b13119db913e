//! Names that every broker accepts.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, ErrorKind, Result};

const LONGEST: usize = 249;

/// Accepts 1 to 249 ASCII letters, digits, `.`, `_` and `-`, other than `.` and `..`.
pub fn check_topic(name: &str) -> Result<()> {
    check_name("topic", name)
}

/// Accepts what [`check_topic`] does.
pub fn check_group(name: &str) -> Result<()> {
    check_name("group", name)
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() > LONGEST {
        return Err(Error::invalid(format!("a {what} name is at most {LONGEST} bytes, and this is {}", name.len())));
    }
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if matches!(name, "" | "." | "..") || !name.bytes().all(allowed) {
        return Err(Error::invalid(format!("{name:?} is not a {what} name: use letters, digits, '.', '_' and '-'")));
    }
    Ok(())
}

/// The error for a topic that does not exist and is not to be created.
pub fn missing_topic(topic: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("topic {topic:?} does not exist"))
}

/// The error for a partition past the `count` that a topic has.
pub fn missing_partition(topic: &str, partition: u32, count: u32) -> Error {
    Error::invalid(format!("topic {topic:?} has no partition {partition}: it has {count}, numbered from 0"))
}

/// Refuses any of `partitions` that is past the `count` that a topic has.
pub fn check_partitions(topic: &str, partitions: impl IntoIterator<Item = u32>, count: u32) -> Result<()> {
    let missing = partitions.into_iter().find(|&partition| partition >= count);
    missing.map_or(Ok(()), |partition| Err(missing_partition(topic, partition, count)))
}

/// The error for a group that cannot be held or released, since it is being read.
pub fn group_in_use(group: &str) -> Error {
    Error::invalid(format!("group {group:?} still has members: close them first"))
}

/// An id that no other call gives, in this process or another. It can be part of a topic's or group's name.
pub fn unique_id() -> String {
    static PROCESS: LazyLock<String> = LazyLock::new(|| format!("{:016x}-", RandomState::new().hash_one(0)));
    static COUNT: AtomicU64 = AtomicU64::new(0);
    [&PROCESS, itoa::Buffer::new().format(COUNT.fetch_add(1, Ordering::Relaxed))].concat()
}
