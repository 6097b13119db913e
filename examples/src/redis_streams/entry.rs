//! A message as an entry of a stream: the fields `content` (or `tombstone`) and `key`, and a `header:NAME`
//! for each header.

use pubsub_core::backend::headers;
use pubsub_core::{Error, PubSubMessage, Result};
use redis::{Cmd, FromRedisValue, Value, cmd, from_redis_value};

pub(super) struct Entry {
    pub id: String,
    pub message: PubSubMessage,
}

/// A name and a value.
type Field = (Vec<u8>, Vec<u8>);

/// The command that adds `message` to a stream.
pub(super) fn add(topic: &str, message: &PubSubMessage) -> Cmd {
    let mut command = cmd("XADD");
    let field = if message.is_tombstone() { "tombstone" } else { "content" };
    command.arg(&[topic, "*", field]).arg(&message.content()[..]);
    if let Some(key) = message.key() {
        command.arg("key").arg(&key[..]);
    }
    headers::encode(message, |name, value| {
        command.arg(format!("header:{name}")).arg(value);
    });
    command
}

/// The entries in a reply. Fields are taken as bytes, so that no other program's entry can fail the whole reply.
pub(super) fn parse_all(entries: Value) -> Result<Vec<Entry>> {
    parse::<Vec<Value>>(entries)?.into_iter().map(parse_one).collect()
}

fn parse_one(entry: Value) -> Result<Entry> {
    let (id, fields): (String, Vec<Field>) = parse(entry)?;
    let field = |wanted: &str| fields.iter().find(|(name, _)| name == wanted.as_bytes()).map(|field| field.1.clone());
    let mut message = field("content").map_or_else(PubSubMessage::tombstone, PubSubMessage::from_content);
    if let Some(key) = field("key") {
        message = message.with_key(key);
    }
    let found = fields.iter().filter_map(|(name, value)| Some((name.strip_prefix(b"header:")?, value)));
    Ok(Entry { id, message: headers::decode(message, found) })
}

pub(super) fn parse<T: FromRedisValue>(value: Value) -> Result<T> {
    from_redis_value(value).map_err(|error| Error::other("a reply from Redis has an unknown shape").with_source(error))
}
