//! What a share of the records and the whole tell each other of event time.

use serde::{Deserialize, Serialize};

use super::{Inputs, Misses};
use crate::Micros;
use crate::plan::Role;

/// The latest time of some partitions.
pub(super) type Latest = Vec<(Option<u32>, Micros)>;

/// How far time had come before a share, so that the same records are late in it as would be in the whole.
#[derive(Serialize, Deserialize)]
pub(crate) struct Briefing {
    latest: Latest,
    watermark: Micros,
}

/// How far a share's records have brought their partitions, and how many did not count.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Advance {
    latest: Latest,
    misses: Misses,
}

impl Inputs {
    pub(crate) fn briefing(&self) -> Option<Briefing> {
        let clock = self.clocks.first().filter(|clock| clock.role != Role::Plain)?;
        Some(Briefing { latest: clock.latest(|_| true), watermark: clock.last_raised() })
    }

    pub(crate) fn brief(&mut self, Briefing { latest, watermark }: Briefing) {
        if let Some(clock) = self.clocks.first_mut() {
            clock.merge(&latest, false);
            clock.raise(watermark);
        }
    }

    pub(crate) fn advance_of_share(&self) -> Advance {
        let latest = self.clocks.first().map(|clock| clock.latest(|is_busy| is_busy));
        Advance { latest: latest.unwrap_or_default(), misses: self.misses.clone() }
    }

    /// Takes in a share, of which this many more rows turned out to be late. No window closes yet, since other shares
    /// of the same time may follow.
    pub(crate) fn merge(&mut self, Advance { latest, misses }: Advance, late: usize) {
        self.clocks.iter_mut().take(1).for_each(|clock| clock.merge(&latest, true));
        self.misses.merge(&misses, late);
        self.has_merged = true;
    }

    /// The share has been given, and its counts with it.
    pub(crate) fn forget_misses(&mut self) {
        self.misses = Misses::default();
    }
}
