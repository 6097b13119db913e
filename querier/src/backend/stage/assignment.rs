//! What is to be done with one batch. It holds all that `filter` and `merge` need, so they have no flags to disagree on.

use std::io::Read;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use querier_engine::{Plan, host};
use serde::{Deserialize, Serialize};

use super::frame::{Frames, Kind};
use crate::backend::script::Script;
use crate::{Querier, Query, QueryError, Settings, StreamSettings};

/// The versions of the language and of partial results, which an assignment starts with.
const VERSIONS: [u8; 2] = [Query::LANGUAGE_VERSION as u8, host::PARTIAL_VERSION];

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    /// Its results carry this, and so cannot be taken for those of another.
    pub(super) token: u64,
    pub(super) now: SystemTime,
    pub(super) terms: Terms,
    /// Each query's script, and its [briefing](host::briefing).
    pub(super) queries: Vec<(String, Bytes)>,
}

/// The settings that all stages share.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) declared: Declared,
    pub(crate) max_record_size: usize,
    /// The budget of one `filter` or `merge`.
    pub(crate) memory: usize,
    /// The most that the partial results of one of those may take together.
    pub(crate) max_partial_size: usize,
}

/// The settings that a query's state depends on.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub(crate) time_zone: Option<String>,
    pub(crate) timestamp: Option<String>,
    pub(crate) timestamp_format: Option<String>,
}

impl Assignment {
    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(self, VERSIONS.to_vec())?)
    }

    pub(super) fn read(frames: &mut Frames<impl Read>) -> Result<Self> {
        let frame =
            frames.next_of(Kind::Assignment)?.context("the input is empty, and must start with an assignment")?;
        let (versions, rest) = frame.split_first_chunk::<2>().context("the assignment is cut off")?;
        for ((what, theirs), ours) in ["the language", "partial results"].iter().zip(versions).zip(VERSIONS) {
            ensure!(
                *theirs == ours,
                "the driver's querier has version {theirs} of {what}, and this one has version {ours}; install the \
                 same querier on the driver and on every executor"
            );
        }
        postcard::from_bytes(rest).context("the assignment is damaged")
    }

    /// A querier for each query, for its share of the batch.
    pub(super) fn shares(&self, settings: &Settings) -> Result<Vec<Querier>> {
        let share =
            |(script, briefing): &(String, Bytes)| Ok(host::share(&question(script, settings)?, briefing, self.now)?);
        self.queries.iter().map(share).collect::<Result<_>>().context("the assignment has a query that cannot run")
    }
}

/// The query of a script that was taken before.
pub(super) fn question(script: &str, settings: &Settings) -> Result<Query> {
    match Script::parse(script, settings)?.question {
        Some(question) if Plan::of(&question.query).streams().count() == 1 => Ok(question.query),
        _ => bail!("it does not read one stream"),
    }
}

impl Terms {
    pub(crate) fn settings(&self) -> Result<Settings, QueryError> {
        let Declared { time_zone, timestamp, timestamp_format } = &self.declared;
        let stream = timestamp.iter().try_fold(StreamSettings::default(), |stream, field| stream.timestamp(field))?;
        let stream = timestamp_format.iter().try_fold(stream, |stream, format| stream.timestamp_format(format))?;
        let settings = Settings::default().other_streams(stream).memory(self.memory);
        time_zone.iter().try_fold(settings.max_record_bytes(self.max_record_size)?, |all, zone| all.time_zone(zone))
    }
}
