//! The format of a partial result: `QP`, a version byte, a hash of the query's text, a hash of the rest, and the
//! rest in postcard. Both hashes are 64-bit XXH3, little-endian.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::event::Advance;
use crate::rows::Runs;
use crate::unseen::Unseen;

const MAGIC: &[u8] = b"QP";
pub(crate) const VERSION: u8 = 1;

/// What one querier has made of its share of the records.
#[derive(Serialize, Deserialize)]
pub(crate) struct Partial {
    pub(crate) state: State,
    /// The subject and the text of each notice.
    pub(crate) notices: Vec<(String, String)>,
    pub(crate) unseen: Unseen,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum State {
    /// Rows that have yet to meet the first operator.
    Rows(Runs),
    /// Saved groups.
    Groups(Vec<u8>),
    /// Parts of event-time windows.
    Panes(Vec<Pane>, Advance),
}

/// The rows that are in the same windows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pane {
    /// The numbers of the first and the last of those windows.
    pub(crate) span: (i64, i64),
    pub(crate) rows: usize,
    pub(crate) held: Held,
}

/// As [`State`], but with no way to nest.
#[derive(Serialize, Deserialize)]
pub(crate) enum Held {
    Rows(Runs),
    Groups(Vec<u8>),
}

impl Partial {
    pub(crate) fn encode(&self, query: &str) -> Result<Vec<u8>> {
        let body = postcard::to_stdvec(self).map_err(damaged)?;
        Ok([MAGIC, &[VERSION], &digest(query.as_bytes()), &digest(&body), &body].concat())
    }

    pub(crate) fn decode(bytes: &[u8], query: &str) -> Result<Self> {
        let refuse = |reason: String| Err(Error::Partial(reason));
        let Some([version, rest @ ..]) = bytes.strip_prefix(MAGIC) else { return refuse("has no header".into()) };
        if *version != VERSION {
            return refuse(format!("has format version {version}, and this program reads version {VERSION}"));
        }
        match rest.split_at_checked(16) {
            Some((hashes, body)) if hashes[8..] != digest(body) => Err(damaged("its checksum is wrong")),
            Some((hashes, _)) if hashes[..8] != digest(query.as_bytes()) => refuse("is of another query".into()),
            Some((_, body)) => postcard::from_bytes(body).map_err(damaged),
            None => Err(damaged("it is cut off")),
        }
    }
}

pub(crate) fn damaged(reason: impl Display) -> Error {
    Error::Partial(format!("is damaged: {reason}"))
}

fn digest(bytes: &[u8]) -> [u8; 8] {
    xxh3_64(bytes).to_le_bytes()
}
