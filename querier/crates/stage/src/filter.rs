//! The stage that reads records.

use std::io::{Read, Write};
use std::time::SystemTime;

use anyhow::{Context, Result};
use querier_engine::{Origin, Querier, Roster, Worker};
use querier_io::message::{key_text, registered_json};
use querier_record::{Arena, Block, Value, time};
use querier_sql::Pseudo;

use crate::assignment::Assignment;
use crate::frame::{Frames, Kind};
use crate::records::{self, Message};
use crate::results::{Results, Stretch, Tally};

const BLOCK_BYTES: usize = 1 << 20;

/// Takes an assignment and then records, and gives their results.
pub fn filter(input: impl Read, output: impl Write) -> Result<()> {
    let mut frames = Frames::new(input);
    let assignment = Assignment::read(&mut frames)?;
    let mut filter = Filter::new(&assignment)?;
    while let Some(frame) = frames.next_of(Kind::Records)? {
        match records::decode(frame) {
            Ok(messages) => messages.chunk_by(|a, b| a.partition == b.partition).for_each(|run| filter.take(run)),
            Err(error) => return Err(error).context(frames.place()),
        }
    }
    Results::of(&assignment, filter.tally, filter.shares).write(output)
}

struct Filter {
    shares: Vec<Querier>,
    /// Its handles are places among the shares.
    roster: Roster<usize>,
    /// The shares that name a field that no record has had yet.
    watching: Vec<usize>,
    worker: Worker,
    block: Block,
    tally: Tally,
    now: SystemTime,
}

impl Filter {
    fn new(assignment: &Assignment) -> Result<Self> {
        let settings = assignment.terms.settings()?;
        let (shares, mut roster) = (assignment.shares(&settings)?, Roster::new(&settings));
        shares.iter().enumerate().for_each(|(place, share)| roster.add(share.query(), [(0, place)]));
        let (roster, watching) = (roster.reindexed(|_| true), (0..shares.len()).collect());
        let (worker, block, tally) = Default::default();
        Ok(Self { shares, roster, watching, worker, block, tally, now: assignment.now })
    }

    /// Takes messages of one partition.
    fn take(&mut self, messages: &[Message<'_>]) {
        let mut start = 0;
        for (place, message) in messages.iter().enumerate() {
            self.block.push_record(registered_json(message.value).unwrap_or(message.value));
            if self.block.len() >= BLOCK_BYTES || place + 1 == messages.len() {
                self.scan(&messages[start..=place]);
                self.block.clear();
                start = place + 1;
            }
        }
    }

    /// Runs the queries on the block, which holds these messages.
    fn scan(&mut self, messages: &[Message<'_>]) {
        let Self { shares, roster, watching, worker, block, tally, now } = self;
        let (origin, [first, last]) = (Lines(messages), [0, messages.len() - 1].map(|place| &messages[place]));
        let mut scan = worker.scan(roster, block, &origin, *now, |&place| !shares[place].is_done(*now));
        watching.retain(|&place| scan.show(&mut shares[place], 0));
        scan.prepared.drain(..).for_each(|(&place, prepared)| drop(prepared.give(&mut shares[place])));

        let first_offset = tally.partitions.get(&first.partition).map_or(first.offset, |known| known.first_offset);
        let stretch = Stretch { first_offset, last_offset: last.offset, last_time: last.time };
        tally.partitions.insert(first.partition, stretch);
        tally.records += scan.batch.len() as u64;
        tally.bad_records += scan.batch.bad().len() as u64;
        if let (None, Some(bad)) = (&tally.example, scan.batch.bad().first()) {
            tally.example = Some(format!("partition {}, offset {}: {bad}", first.partition, messages[bad.line].offset));
        }
    }
}

/// The message of each line of a block.
struct Lines<'m>(&'m [Message<'m>]);

impl Origin for Lines<'_> {
    fn partition(&self) -> Option<u32> {
        self.0.first().map(|message| message.partition)
    }

    fn pseudo<'a>(&'a self, column: Pseudo, line: usize, arena: &'a Arena) -> Value<'a> {
        let message = &self.0[line];
        match column {
            // Kafka's -1 is a message with no time.
            Pseudo::Time if (0..=*time::RANGE.end()).contains(&message.time) => Value::Time(message.time),
            Pseudo::Key => message.key.map_or(Value::Null, |key| Value::Text(key_text(key, arena))),
            Pseudo::Partition => Value::Int(message.partition.into()),
            Pseudo::Offset => Value::Int(message.offset),
            _ => Value::Null,
        }
    }
}
