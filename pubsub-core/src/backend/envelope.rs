//! A whole message as bytes, version 1: for a broker with no headers, and for storing or forwarding messages.
//!
//! An envelope is the two bytes `0xB5 'E'`, the version as a byte, the fields, the key, and the payload. The fields
//! are in [postcard](https://postcard.jamesmunns.com/wire-format)'s format, in this order:
//!
//! | field | type |
//! |---|---|
//! | id | string |
//! | sequence | u64 |
//! | signal | optional enum: ACKNOWLEDGE, COMPLETE, FAIL, KILL, REPLAY, CUSTOM |
//! | created, deadline | optional u64 each: nanoseconds since 1970 |
//! | route | optional: the submitter as a string, its partition as an optional u32 |
//! | run | optional string |
//! | headers | sequence of name and value, both strings |
//! | why the fields were unreadable | optional string |
//! | chosen partition | optional u32 |
//! | length of the key, length of the payload | optional u64 each; a tombstone has no payload |
//!
//! An envelope knows its length, so a batch is one after another.
//!
//! ```
//! use pubsub_core::PubSubMessage;
//! use pubsub_core::backend::envelope;
//!
//! let message = PubSubMessage::new("m1", "hello").with_key("k");
//! assert_eq!(envelope::decode(envelope::encode(&message))?, message);
//! # Ok::<(), pubsub_core::Error>(())
//! ```

use std::mem::take;

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::message::Extras;
use crate::{Error, ErrorKind, PubSubMessage, Result, Route, Signal};

const MAGIC: [u8; 2] = [0xB5, b'E'];
const VERSION: u8 = 1;

/// The most by which an envelope is longer than the [`PubSubMessage::size`] of a message whose fields were readable.
pub const OVERHEAD: usize = 48;

#[derive(Serialize, Deserialize)]
struct Fields<'a> {
    id: &'a str,
    sequence: u64,
    signal: Option<Signal>,
    created: Option<u64>,
    deadline: Option<u64>,
    route: Option<(&'a str, Option<u32>)>,
    run: Option<&'a str>,
    headers: Vec<(&'a str, &'a str)>,
    unreadable: Option<&'a str>,
    partition: Option<u32>,
    key_length: Option<usize>,
    content_length: Option<usize>,
}

/// The envelope of one message.
pub fn encode(message: &PubSubMessage) -> Bytes {
    let mut out = Vec::with_capacity(message.size() + OVERHEAD);
    write(message, &mut out);
    out.into()
}

/// The message in `bytes`, which hold one envelope and nothing more.
pub fn decode(mut bytes: Bytes) -> Result<PubSubMessage> {
    let message = read(&mut bytes)?;
    if bytes.is_empty() { Ok(message) } else { Err(damaged(&format!("{} bytes follow its end", bytes.len()))) }
}

/// Whether `bytes` start as an envelope does, of any version.
pub fn is_envelope(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// Appends the envelope of `message` to `out`.
pub fn write(message: &PubSubMessage, out: &mut Vec<u8>) {
    let metadata = message.metadata();
    let fields = Fields {
        id: message.id(),
        sequence: message.sequence(),
        signal: metadata.signal,
        created: metadata.created,
        deadline: metadata.extras.as_ref().and_then(|extras| extras.deadline),
        route: metadata.route().map(|route| (&*route.submitter, route.partition)),
        run: metadata.run(),
        headers: metadata.headers().collect(),
        unreadable: metadata.unreadable(),
        partition: message.partition(),
        key_length: message.key().map(Bytes::len),
        content_length: (!message.is_tombstone()).then_some(message.content().len()),
    };
    out.extend_from_slice(&MAGIC);
    out.push(VERSION);
    *out = postcard::to_extend(&fields, take(out)).expect("numbers and strings can be written to a vector");
    out.extend_from_slice(message.key().map_or(&[], |key| key));
    out.extend_from_slice(message.content());
}

/// Takes one envelope off the front of `bytes`. The message's key and payload share their memory.
pub fn read(bytes: &mut Bytes) -> Result<PubSubMessage> {
    let body = match bytes.strip_prefix(&MAGIC) {
        Some([VERSION, body @ ..]) => body,
        Some([version, ..]) => {
            let message = format!("the message's envelope is of version {version}, and this program knows {VERSION}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        _ => return Err(damaged("it does not start as one")),
    };
    let (fields, rest): (Fields, _) = postcard::take_from_bytes(body).map_err(|error| damaged(&error.to_string()))?;
    let cut_short = || damaged("it is cut short");
    let (key, rest) = rest.split_at_checked(fields.key_length.unwrap_or(0)).ok_or_else(cut_short)?;
    let (content, rest) = rest.split_at_checked(fields.content_length.unwrap_or(0)).ok_or_else(cut_short)?;

    let mut message = match fields.content_length {
        Some(_) => PubSubMessage::from_content(bytes.slice_ref(content)),
        None => PubSubMessage::tombstone(),
    };
    if fields.key_length.is_some() {
        message = message.with_key(bytes.slice_ref(key));
    }
    let extras = Extras {
        deadline: fields.deadline,
        route: fields.route.map(|(submitter, partition)| Route::new(submitter).with_partition(partition)),
        run: fields.run.map(Into::into),
        headers: fields.headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
        unreadable: fields.unreadable.map(Into::into),
    };
    message.metadata.extras = (extras != Extras::default()).then(|| extras.into());
    message.metadata.signal = fields.signal;
    message.metadata.created = fields.created;
    let message = message.with_id(fields.id).with_sequence(fields.sequence).with_partition(fields.partition);
    bytes.advance(bytes.len() - rest.len());
    Ok(message)
}

fn damaged(reason: &str) -> Error {
    Error::new(ErrorKind::SerDe, format!("the message is not a whole envelope: {reason}"))
}
