//! What crosses the PubSub: a query as its text, and clips. `docs/formats.md` describes both.

use bytes::{BufMut, Bytes, BytesMut};
use pubsub_connect::{Error, ErrorKind, Result, SerDe, Service};
use serde::{Deserialize, Serialize};

use crate::posting::Route;
use crate::{Clip, Meta, Query, Settings, Signal, SqlError};

/// The header of a request that holds no SQL, and asks where to publish the records of the stream that it names.
pub(crate) const OPEN: &str = "querier-open";

const CLIP_VERSION: u8 = 1;
/// A reply's first two bytes: the version, and whether the clip goes on in the next reply.
const PREFIX: usize = 2;

/// Queries go to no group, so that a backend that restarts waits for no rebalance. A broker of single replies has none.
pub(crate) fn ungrouped(service: Service) -> Service {
    if service.is_single_reply() { service } else { service.every_processor() }
}

/// How a query's text becomes a message, and where it is first parsed.
#[derive(Clone, Debug)]
pub struct SqlSerDe(Option<Settings>);

#[derive(Serialize, Deserialize)]
struct Submission<S> {
    language: u32,
    sql: S,
}

impl SqlSerDe {
    /// Parses each query before it is sent, so that bad SQL never is. The settings give the functions and limits.
    pub fn checked(settings: Settings) -> Self {
        Self(Some(settings))
    }

    /// Leaves parsing to the backend, which may know functions that this program does not.
    pub fn lazy() -> Self {
        Self(None)
    }
}

impl SerDe<String> for SqlSerDe {
    fn encode(&self, sql: &String) -> Result<Bytes> {
        if let Some(settings) = &self.0 {
            Query::parse_script(sql, settings)
                .map_err(|error| Error::serde("the SQL has a mistake").with_source(error))?;
        }
        serde_json::to_vec(&Submission { language: Query::LANGUAGE_VERSION, sql })
            .map(Bytes::from)
            .map_err(Error::serde)
    }

    fn decode(&self, payload: &Bytes) -> Result<String> {
        let Submission { language, sql } =
            serde_json::from_slice(payload).map_err(|error| Error::serde(format!("not a query: {error}")))?;
        if language > Query::LANGUAGE_VERSION {
            let known = Query::LANGUAGE_VERSION;
            return Err(Error::serde(format!(
                "the query is in language version {language}, and this backend knows {known}"
            )));
        }
        Ok(sql)
    }
}

/// The row that answers an [`OPEN`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Opened {
    pub(crate) route: Route,
    pub(crate) is_durable: bool,
}

#[derive(Serialize, Deserialize)]
struct Header {
    signal: Option<Signal>,
    meta: Meta,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    refusal: Option<Refusal>,
    /// Whether the clip is all of the answer, and stands for its acknowledgement too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    only: bool,
}

/// Why a request was not started, where a client can do more with that than show it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refusal {
    Sql(SqlError),
    NotFound,
    Name,
    Storage,
    /// The backend could not use a PubSub.
    Unavailable,
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

/// The clip as replies of at most `largest` bytes. Its id and sequence are the client's to give.
pub(crate) fn encode(clip: Clip, largest: usize) -> Result<Vec<Bytes>> {
    encode_whole(clip, None, false).map(|whole| cut(whole, largest))
}

/// The one reply of a request that was started, on a PubSub that carries no more.
pub(crate) fn encode_only(clip: Clip) -> Result<Bytes> {
    encode_whole(clip, None, true).map(Bytes::from)
}

/// The only clip of a request that was not started.
pub(crate) fn refuse(error: &crate::Error, largest: usize) -> Result<Vec<Bytes>> {
    let refusal = match error {
        crate::Error::Sql(mistake) => Some(Refusal::Sql(mistake.clone())),
        crate::Error::NotFound(_) => Some(Refusal::NotFound),
        crate::Error::Name(_) => Some(Refusal::Name),
        crate::Error::Storage(_) => Some(Refusal::Storage),
        crate::Error::PubSub(_) | crate::Error::Topic { .. } | crate::Error::Ended => Some(Refusal::Unavailable),
        _ => None,
    };
    encode_whole(signal(Signal::Fail, Some(error.to_string())), refusal, false).map(|whole| cut(whole, largest))
}

fn encode_whole(clip: Clip, refusal: Option<Refusal>, only: bool) -> Result<Vec<u8>> {
    let mut whole = vec![CLIP_VERSION, 0];
    serde_json::to_writer(&mut whole, &Header { signal: clip.signal, meta: clip.meta, refusal, only })
        .map_err(Error::serde)?;
    whole.push(b'\n');
    whole.extend_from_slice(&clip.records);
    Ok(whole)
}

fn cut(whole: Vec<u8>, largest: usize) -> Vec<Bytes> {
    if whole.len() <= largest {
        return vec![whole.into()];
    }
    let parts = whole[PREFIX..].chunks(largest.saturating_sub(PREFIX).max(1));
    let last = parts.len() - 1;
    parts.enumerate().map(|(place, part)| [&[CLIP_VERSION, u8::from(place < last)], part].concat().into()).collect()
}

/// Puts replies together again.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    parts: BytesMut,
    refusal: Option<Refusal>,
    /// The clip that follows the acknowledgement which a single reply has stood for.
    pub(crate) held: Option<Clip>,
}

impl Decoder {
    /// The clip that this reply completes, if it does.
    pub(crate) fn decode(&mut self, reply: &Bytes) -> Result<Option<Clip>> {
        let whole = match reply[..] {
            [CLIP_VERSION, 0, ..] if self.parts.is_empty() => reply.slice(PREFIX..),
            [CLIP_VERSION, goes_on, ref part @ ..] => {
                self.parts.put_slice(part);
                if goes_on != 0 {
                    return Ok(None);
                }
                std::mem::take(&mut self.parts).freeze()
            }
            [version, _, ..] => {
                return Err(Error::serde(format!(
                    "a clip has format version {version}, and this program reads {CLIP_VERSION}"
                )));
            }
            _ => return Err(Error::serde("a clip is cut off")),
        };
        let rows = memchr::memchr(b'\n', &whole).map_or(whole.len(), |feed| feed + 1);
        let Header { signal, meta, refusal, only } =
            serde_json::from_slice(&whole[..rows]).map_err(|error| Error::serde(format!("not a clip: {error}")))?;
        let mut clip = Clip::default();
        (clip.signal, clip.meta, clip.records) = (signal, meta, whole.slice(rows..));
        self.refusal = refusal;
        if only {
            self.held = Some(std::mem::replace(&mut clip, self::signal(Signal::Acknowledge, None)));
        }
        Ok(Some(clip))
    }

    /// The error that the last clip stands for, which was a request's first and failed it.
    pub(crate) fn refusal(&mut self, clip: &Clip) -> crate::Error {
        let reason = clip.meta.errors.join("\n");
        match self.refusal.take() {
            Some(Refusal::Sql(mistake)) => mistake.into(),
            Some(Refusal::NotFound) => crate::Error::NotFound(reason),
            Some(Refusal::Name) => crate::Error::Name(reason),
            Some(Refusal::Storage) => crate::Error::Storage(reason),
            Some(Refusal::Unavailable) => Error::new(ErrorKind::Unavailable, reason).into(),
            Some(Refusal::Unknown(_)) | None => crate::Error::Refused(reason),
        }
    }
}

/// A clip that holds only a signal, and the reason if there is one.
pub(crate) fn signal(signal: Signal, reason: Option<String>) -> Clip {
    let mut clip = Clip::default();
    (clip.signal, clip.meta.errors) = (Some(signal), reason.into_iter().collect());
    clip
}

/// A value as one line of JSON Lines.
pub(crate) fn line(record: &impl Serialize) -> crate::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(record).map_err(|error| crate::Error::Record(error.to_string()))?;
    if !line.starts_with(b"{") {
        return Err(crate::Error::Record("it is not a JSON object".into()));
    }
    // A raw value may be indented.
    line.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
    line.push(b'\n');
    Ok(line)
}
