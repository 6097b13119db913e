//! Our fields as a broker's headers, version 1.
//!
//! The payload and the key are the broker's own. Everything else is text, and a field that is absent has no header:
//!
//! | header | value |
//! |---|---|
//! | `pubsub-version` | `1`; present whenever another header of this table is |
//! | `pubsub-id` | the id |
//! | `pubsub-sequence` | a number; absent for 0 |
//! | `pubsub-signal` | `ACKNOWLEDGE`, `COMPLETE`, `FAIL`, `KILL`, `REPLAY` or `CUSTOM` |
//! | `pubsub-created`, `pubsub-deadline` | nanoseconds since 1970 |
//! | `pubsub-reply-to`, `pubsub-reply-partition` | the route: a submitter's id, and its partition |
//! | `pubsub-run` | the run of a query |
//! | `pubsub-user-NAME` | a user's header whose name is empty, starts with `pubsub-` or holds NUL; percent-encoded |
//!
//! The user's other headers travel as they are. A message with no `pubsub-version` is another program's, and all of
//! its headers are the user's. Of a repeated name the last counts, and bytes that are not UTF-8 become U+FFFD.
//!
//! ```
//! use pubsub_core::PubSubMessage;
//! use pubsub_core::backend::headers;
//!
//! let message = PubSubMessage::new("m1", "hello").with_header("pubsub-id", "mine");
//! let mut wire = Vec::new();
//! headers::encode(&message, |name, value| wire.push((name.to_owned(), value.to_owned())));
//! assert_eq!(headers::decode(PubSubMessage::from_content("hello"), wire.iter().map(|(n, v)| (n, v))), message);
//! ```

use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use crate::{Metadata, PubSubMessage, Route};

const PREFIX: &str = "pubsub-";
const VERSION: &str = "pubsub-version";
const KNOWN_VERSION: &str = "1";
const ID: &str = "pubsub-id";
const SEQUENCE: &str = "pubsub-sequence";
const SIGNAL: &str = "pubsub-signal";
const CREATED: &str = "pubsub-created";
const DEADLINE: &str = "pubsub-deadline";
const REPLY_TO: &str = "pubsub-reply-to";
const REPLY_PARTITION: &str = "pubsub-reply-partition";
const RUN: &str = "pubsub-run";
const USER: &str = "pubsub-user-";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// What [`PubSubMessage::size`] counts for each header besides its name and value, to cover a broker's framing.
pub const FRAMING: usize = 12;

/// Calls `write` with the name and value of each header that `message` needs. A bare payload needs none.
pub fn encode(message: &PubSubMessage, mut write: impl FnMut(&str, &str)) {
    let mut versioned = false;
    let mut write_ours = |name: &str, value: &str| {
        if !std::mem::replace(&mut versioned, true) {
            write(VERSION, KNOWN_VERSION);
        }
        write(name, value);
    };
    let metadata = message.metadata();
    let route = metadata.route();
    for (name, text) in [
        (ID, Some(message.id()).filter(|id| !id.is_empty())),
        (SIGNAL, metadata.signal.map(|signal| signal.as_str())),
        (REPLY_TO, route.map(|route| &*route.submitter)),
        (RUN, metadata.run()),
    ] {
        if let Some(text) = text {
            write_ours(name, text);
        }
    }
    for (name, number) in [
        (SEQUENCE, Some(message.sequence()).filter(|&sequence| sequence != 0)),
        (CREATED, metadata.created),
        (DEADLINE, metadata.extras.as_ref().and_then(|extras| extras.deadline)),
        (REPLY_PARTITION, route.and_then(|route| route.partition).map(u64::from)),
    ] {
        if let Some(number) = number {
            write_ours(name, itoa::Buffer::new().format(number));
        }
    }
    for (name, value) in metadata.headers().filter(|(name, _)| needs_escape(name)) {
        write_ours(&format!("{USER}{}", utf8_percent_encode(name, ESCAPED)), value);
    }
    for (name, value) in metadata.headers().filter(|(name, _)| !needs_escape(name)) {
        write(name, value);
    }
}

fn needs_escape(name: &str) -> bool {
    name.is_empty() || name.starts_with(PREFIX) || name.contains('\0')
}

#[inline]
pub(crate) fn size(message: &PubSubMessage) -> usize {
    match (&message.metadata, message.sequence, message.id.len()) {
        (Metadata { signal: None, created: None, extras: None }, 0, 0) => 0,
        (Metadata { signal: None, created: None, extras: None }, 0, id) => {
            VERSION.len() + KNOWN_VERSION.len() + ID.len() + id + 2 * FRAMING
        }
        _ => size_of_many(message),
    }
}

fn size_of_many(message: &PubSubMessage) -> usize {
    let mut size = 0;
    encode(message, |name, value| size += name.len() + value.len() + FRAMING);
    size
}

/// Fills in `message`, which has the broker's payload and key, from the broker's headers, in any order.
///
/// This cannot fail, so no message stalls a subscription. Where our fields are damaged or of a newer version, all
/// headers are kept as the user's, and [`Metadata::unreadable`](crate::Metadata::unreadable) says why.
#[inline]
pub fn decode<N, V>(mut message: PubSubMessage, headers: impl IntoIterator<Item = (N, V)> + Clone) -> PubSubMessage
where
    N: AsRef<[u8]>,
    V: AsRef<[u8]>,
{
    let mut rest = headers.clone().into_iter().enumerate();
    let unreadable = match rest.find(|(_, (name, _))| name.as_ref() == VERSION.as_bytes()) {
        None => None,
        Some((index, (_, version))) if version.as_ref() == KNOWN_VERSION.as_bytes() => {
            let before = headers.clone().into_iter().take(index);
            let Err(reason) = decode_fields(&mut message, before.chain(rest.map(|(_, header)| header))) else {
                return message;
            };
            (message.id, message.sequence, message.metadata) = Default::default();
            Some(reason)
        }
        Some((_, (_, version))) => Some(format!(
            "its headers are of version {:?}, and this program knows version {KNOWN_VERSION}",
            String::from_utf8_lossy(version.as_ref())
        )),
    };
    for (name, value) in headers {
        add_user_header(&mut message, name.as_ref(), value.as_ref());
    }
    if unreadable.is_some() {
        message.metadata.extras_mut().unreadable = unreadable;
    }
    message
}

fn decode_fields(
    message: &mut PubSubMessage,
    headers: impl Iterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
) -> Result<(), String> {
    let mut reply_partition = None;
    for (name, value) in headers {
        let (name, value) = (name.as_ref(), value.as_ref());
        let metadata = &mut message.metadata;
        let is = |ours: &str| name == ours.as_bytes();
        match name {
            _ if is(ID) => message.id = text(ID, value)?.into(),
            _ if is(SEQUENCE) => message.sequence = parse(SEQUENCE, value)?,
            _ if is(SIGNAL) => metadata.signal = Some(parse(SIGNAL, value)?),
            _ if is(CREATED) => metadata.created = Some(parse(CREATED, value)?),
            _ if is(DEADLINE) => metadata.extras_mut().deadline = Some(parse(DEADLINE, value)?),
            _ if is(REPLY_TO) => metadata.extras_mut().route = Some(Route::new(text(REPLY_TO, value)?)),
            _ if is(REPLY_PARTITION) => reply_partition = Some(parse(REPLY_PARTITION, value)?),
            _ if is(RUN) => metadata.extras_mut().run = Some(text(RUN, value)?.into()),
            _ if is(VERSION) => {}
            _ => match name.strip_prefix(USER.as_bytes()) {
                Some(escaped) => add_user_header(message, &percent_decode(escaped).collect::<Vec<_>>(), value),
                None => add_user_header(message, name, value),
            },
        }
    }
    if reply_partition.is_some() {
        let route = message.metadata.extras_mut().route.as_mut();
        route.ok_or_else(|| format!("it has {REPLY_PARTITION} without {REPLY_TO}"))?.partition = reply_partition;
    }
    Ok(())
}

fn add_user_header(message: &mut PubSubMessage, name: &[u8], value: &[u8]) {
    let [name, value] = [name, value].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    message.metadata.extras_mut().headers.insert(name, value);
}

#[inline]
fn text<'a>(name: &str, value: &'a [u8]) -> Result<&'a str, String> {
    str::from_utf8(value).map_err(|_| format!("its header {name} is not UTF-8"))
}

fn parse<T: FromStr>(name: &str, value: &[u8]) -> Result<T, String> {
    let value = text(name, value)?;
    value.parse().map_err(|_| format!("its header {name} cannot be {value:?}"))
}
