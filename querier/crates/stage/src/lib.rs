//! A backend in three stages, for a scheduler such as Spark to run batch by batch. Internal to `querier`: nothing here
//! is promised.
//!
//! `combine` holds the queries, and gives out an `assignment` for each batch. A `filter` runs that on the `records` of
//! some partitions. Its `results` go back to `combine`, through any number of `merge`s. All of them speak in `frame`s.
//! `combine` needs the PubSub, and so is in `querier` itself.

mod assignment;
mod filter;
pub mod frame;
mod records;
pub mod results;

use std::io::{Read, Write};

use anyhow::{Context, Result};

pub use self::assignment::{Assignment, Declared, Terms, question};
pub use self::filter::filter;
use self::frame::{Frames, Kind};
use self::results::{Results, Tally};

/// Takes an assignment and then results, and gives them as one.
pub fn merge(input: impl Read, output: impl Write) -> Result<()> {
    let mut frames = Frames::new(input);
    let assignment = Assignment::read(&mut frames)?;
    let (mut shares, mut tally) = (assignment.shares(&assignment.terms.settings()?)?, Tally::default());
    while let Some(frame) = frames.next_of(Kind::Results)? {
        let results = Results::decode(frame, &assignment).with_context(|| frames.place())?;
        if tally.add(&results.tally)? {
            shares.iter_mut().zip(&results.partials).for_each(|(share, partial)| results::combine(share, partial));
        }
    }
    Results::of(&assignment, tally, shares).write(output)
}
