//! What `WITH (RETENTION = …)` and its companions say.

use std::time::Duration;

use bytesize::ByteSize;
use querier_engine::{Create, Kind, Plan};
use serde::{Deserialize, Serialize};

use crate::SqlError;

pub(super) const KNOWN: [&str; 5] = ["RETENTION", "RETENTION_SIZE", "SEAL_ROWS", "SEAL_SIZE", "SEAL_AGE"];

const LARGEST_PART: u64 = 1 << 30;

/// How a stream's history is kept.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::backend) struct Retention {
    pub(in crate::backend) age: Duration,
    pub(in crate::backend) file_bytes: Option<u64>,
    /// The part in memory is sealed when it reaches any of these.
    pub(in crate::backend) seal_rows: u64,
    pub(in crate::backend) seal_bytes: u64,
    pub(in crate::backend) seal_age: Duration,
}

impl Retention {
    pub(super) fn of(plan: &Plan, create: &Create) -> Result<Option<Self>, SqlError> {
        let given = || create.properties.iter().filter(|(name, _)| KNOWN.contains(&&*name.text));
        let Some((first, _)) = given().next() else { return Ok(None) };
        let refuse =
            |message: &str, help: &str| Err(plan.mistake(first.span, format!("{} {message}", first.text), help));
        if !cfg!(feature = "history") {
            return refuse("needs a history, which this build lacks", "build it with the feature `history`");
        } else if create.kind == Kind::Table {
            return refuse("is for a stream", "a table has only its current rows; put it on the table's source");
        } else if given().all(|(name, _)| name.text != "RETENTION") {
            return refuse("needs RETENTION", "add RETENTION = '24 hours'");
        }

        let (age, seal_age) = (Duration::ZERO, Duration::from_secs(10));
        let mut retention = Self { age, file_bytes: None, seal_rows: 500_000, seal_bytes: 64 << 20, seal_age };
        for (name, value) in given() {
            let wrong = |help| plan.mistake(value.span, format!("{} cannot be {:?}", name.text, value.text), help);
            let time = |help| duration(&value.text).ok_or_else(|| wrong(help));
            match &*name.text {
                "RETENTION" => retention.age = time("write a time above zero, such as '24 hours'")?,
                "SEAL_AGE" => retention.seal_age = time("write a time above zero, such as '10 seconds'")?,
                "RETENTION_SIZE" => {
                    retention.file_bytes = Some(
                        size(&value.text)
                            .ok_or_else(|| wrong("write a size above zero with its unit, such as '10GB'"))?,
                    );
                }
                "SEAL_SIZE" => {
                    let bytes = size(&value.text).filter(|&bytes| bytes <= LARGEST_PART);
                    retention.seal_bytes =
                        bytes.ok_or_else(|| wrong("write a size above zero with its unit, up to '1GiB'"))?;
                }
                _ => {
                    let rows = value.text.parse().ok().filter(|&rows| rows > 0);
                    retention.seal_rows = rows.ok_or_else(|| wrong("write a whole number above zero"))?;
                }
            }
        }
        Ok(Some(retention))
    }
}

/// A bare `10` is refused: as bytes, it would remove a history that was meant to have megabytes.
fn size(text: &str) -> Option<u64> {
    let bytes = text.parse::<ByteSize>().ok()?.as_u64();
    (bytes > 0 && text.contains(char::is_alphabetic)).then_some(bytes)
}

/// `1M` is a month and `1m` a minute, so case is ignored only where it would be an error.
fn duration(text: &str) -> Option<Duration> {
    let parsed = humantime::parse_duration(text).or_else(|_| humantime::parse_duration(&text.to_lowercase()));
    parsed.ok().filter(|duration| !duration.is_zero())
}
