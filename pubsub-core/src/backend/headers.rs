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
            write(VERSION, "1");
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

pub(crate) fn size(message: &PubSubMessage) -> usize {
    if message.id().is_empty() && message.sequence() == 0 && message.metadata == Metadata::default() {
        return 0;
    }
    let mut size = 0;
    encode(message, |name, value| size += name.len() + value.len() + FRAMING);
    size
}

/// Fills in `message`, which has the broker's payload and key, from the broker's headers, in any order.
///
/// This cannot fail, so no message stalls a subscription. Where our fields are damaged or of a newer version, all
/// headers are kept as the user's, and [`Metadata::unreadable`](crate::Metadata::unreadable) says why.
pub fn decode<N, V>(message: PubSubMessage, headers: impl IntoIterator<Item = (N, V)> + Clone) -> PubSubMessage
where
    N: AsRef<[u8]>,
    V: AsRef<[u8]>,
{
    let as_foreign = |message| {
        let keep = |message, (name, value): (N, V)| with_user_header(message, name.as_ref(), value.as_ref());
        headers.clone().into_iter().fold(message, keep)
    };
    let Some((_, version)) = headers.clone().into_iter().find(|(name, _)| name.as_ref() == VERSION.as_bytes()) else {
        return as_foreign(message);
    };
    let fields = match version.as_ref() {
        b"1" => decode_fields(headers.clone()),
        other => Err(format!(
            "its headers are of version {:?}, and this program knows version 1",
            String::from_utf8_lossy(other)
        )),
    };
    match fields {
        Ok(fields) => message.with_fields_of(fields),
        Err(reason) => {
            let mut message = as_foreign(message);
            message.metadata.extras_mut().unreadable = Some(reason);
            message
        }
    }
}

fn decode_fields(
    headers: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
) -> Result<PubSubMessage, String> {
    let mut message = PubSubMessage::default();
    let mut reply_partition = None;
    for (name, value) in headers {
        let (name, value) = (name.as_ref(), value.as_ref());
        match str::from_utf8(name).unwrap_or_default() {
            VERSION => {}
            ID => message = message.with_id(text(ID, value)?),
            SEQUENCE => message = message.with_sequence(parse(SEQUENCE, value)?),
            SIGNAL => message.metadata.signal = Some(parse(SIGNAL, value)?),
            CREATED => message.metadata.created = Some(parse(CREATED, value)?),
            DEADLINE => message.metadata.extras_mut().deadline = Some(parse(DEADLINE, value)?),
            REPLY_TO => message = message.with_route(Route::new(text(REPLY_TO, value)?)),
            REPLY_PARTITION => reply_partition = Some(parse(REPLY_PARTITION, value)?),
            RUN => message = message.with_run(text(RUN, value)?),
            _ => match name.strip_prefix(USER.as_bytes()) {
                Some(escaped) => {
                    message = with_user_header(message, &percent_decode(escaped).collect::<Vec<_>>(), value)
                }
                None => message = with_user_header(message, name, value),
            },
        }
    }
    if reply_partition.is_some() {
        let route = message.metadata.extras_mut().route.as_mut();
        route.ok_or_else(|| format!("it has {REPLY_PARTITION} without {REPLY_TO}"))?.partition = reply_partition;
    }
    Ok(message)
}

fn with_user_header(message: PubSubMessage, name: &[u8], value: &[u8]) -> PubSubMessage {
    message.with_header(String::from_utf8_lossy(name), String::from_utf8_lossy(value))
}

fn text<'a>(name: &str, value: &'a [u8]) -> Result<&'a str, String> {
    str::from_utf8(value).map_err(|_| format!("its header {name} is not UTF-8"))
}

fn parse<T: FromStr>(name: &str, value: &[u8]) -> Result<T, String> {
    let value = text(name, value)?;
    value.parse().map_err(|_| format!("its header {name} cannot be {value:?}"))
}
