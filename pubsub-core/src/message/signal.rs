//! Bullet's signals.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a message means for its query, besides its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Signal {
    /// The other side has the query, or has consumed its replies so far.
    Acknowledge,
    /// The query ended well.
    Complete,
    /// The query ended with an error.
    Fail,
    /// The query is to end, or was ended, before its time.
    Kill,
    /// A processor has started, and asks for the queries that lost theirs.
    Replay,
    /// A meaning of the sender's own.
    Custom,
}

impl Signal {
    /// The signal's name, in capitals.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Acknowledge => "ACKNOWLEDGE",
            Self::Complete => "COMPLETE",
            Self::Fail => "FAIL",
            Self::Kill => "KILL",
            Self::Replay => "REPLAY",
            Self::Custom => "CUSTOM",
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Signal {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Acknowledge, Self::Complete, Self::Fail, Self::Kill, Self::Replay, Self::Custom]
            .into_iter()
            .find(|signal| signal.as_str() == name)
            .ok_or_else(|| Error::invalid(format!("{name:?} is not a signal")))
    }
}
