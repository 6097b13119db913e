//! What is to be done with one batch. It holds all that `filter` and `merge` need, so they have no flags to disagree on.

use std::io::Read;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use querier_engine::{Error, Plan, Querier, Query, Script, Settings, StreamSettings, host};
use serde::{Deserialize, Serialize};

use crate::frame::{Frames, Kind};

/// The versions of the language and of partial results, which an assignment starts with.
const VERSIONS: [u8; 2] = [Query::LANGUAGE_VERSION as u8, host::PARTIAL_VERSION];

/// The queries of one batch, and their settings.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// Its results carry this, and so cannot be taken for those of another.
    pub token: u64,
    /// The time for the whole batch.
    pub now: SystemTime,
    /// The settings.
    pub terms: Terms,
    /// Each query's script, and its [briefing](host::briefing).
    pub queries: Vec<(String, Bytes)>,
}

/// The settings that all stages share.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    /// Those that state depends on.
    pub declared: Declared,
    /// The longest record, in bytes.
    pub max_record_size: usize,
    /// The budget of one `filter` or `merge`.
    pub memory: usize,
    /// The most that the partial results of one of those may take together.
    pub max_partial_size: usize,
}

/// The settings that a query's state depends on.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    /// The zone of times that name none.
    pub time_zone: Option<String>,
    /// The field that holds event time.
    pub timestamp: Option<String>,
    /// How that field spells time.
    pub timestamp_format: Option<String>,
}

impl Assignment {
    /// The content of its frame.
    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(self, VERSIONS.to_vec())?)
    }

    pub(crate) fn read(frames: &mut Frames<impl Read>) -> Result<Self> {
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
    pub(crate) fn shares(&self, settings: &Settings) -> Result<Vec<Querier>> {
        let share =
            |(script, briefing): &(String, Bytes)| Ok(host::share(&question(script, settings)?, briefing, self.now)?);
        self.queries.iter().map(share).collect::<Result<_>>().context("the assignment has a query that cannot run")
    }
}

/// The query of a script that was taken before.
pub fn question(script: &str, settings: &Settings) -> Result<Query> {
    match Script::parse(script, settings)?.question {
        Some(question) if Plan::of(&question.query).streams().count() == 1 => Ok(question.query),
        _ => bail!("it does not read one stream"),
    }
}

impl Terms {
    /// As the engine takes them.
    pub fn settings(&self) -> Result<Settings, Error> {
        let Declared { time_zone, timestamp, timestamp_format } = &self.declared;
        let stream = timestamp.iter().try_fold(StreamSettings::default(), |stream, field| stream.timestamp(field))?;
        let stream = timestamp_format.iter().try_fold(stream, |stream, format| stream.timestamp_format(format))?;
        let settings = Settings::default().other_streams(stream).memory(self.memory);
        time_zone.iter().try_fold(settings.max_record_size(self.max_record_size)?, |all, zone| all.time_zone(zone))
    }
}
