//! Messages in a body: as JSON for people and scripts, or as envelopes for speed.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pubsub_core::backend::envelope;
use pubsub_core::{Bytes, Error, ErrorKind, PubSubMessage, Result, Route, Signal};
use serde::de::{self, Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::request::parse_json;
use crate::wire::{MAX_BATCH, Time};

pub(super) fn read_envelopes(mut body: Bytes) -> Result<Vec<PubSubMessage>> {
    let mut messages = Vec::new();
    while !body.is_empty() {
        if messages.len() == MAX_BATCH {
            return Err(too_many());
        }
        messages.push(envelope::read(&mut body).map_err(|error| at(messages.len(), error))?);
    }
    Ok(messages)
}

pub(super) fn read_json(body: Bytes) -> Result<Vec<PubSubMessage>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Publish {
        messages: Bounded,
    }

    let messages = parse_json::<Publish>(&body)?.messages.0.ok_or_else(too_many)?;
    let convert = |(index, message): (usize, JsonMessage)| message.try_into().map_err(|error| at(index, error));
    messages.into_iter().enumerate().map(convert).collect()
}

fn too_many() -> Error {
    Error::new(ErrorKind::TooLarge, format!("the request has more than the limit of {MAX_BATCH} messages"))
}

fn at(index: usize, error: Error) -> Error {
    Error::new(error.kind(), format!("messages[{index}]")).with_source(error)
}

/// A list of messages, or `None` if it is too long. Three bytes of JSON would otherwise take hundreds in memory.
struct Bounded(Option<Vec<JsonMessage>>);

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(None))
    }
}

impl<'de> Visitor<'de> for Bounded {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of messages")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        let mut messages = Vec::new();
        while let Some(message) = list.next_element()? {
            if messages.len() == MAX_BATCH {
                return de::Visitor::visit_seq(IgnoredAny, list).map(|_| Self(None));
            }
            messages.push(message);
        }
        Ok(Self(Some(messages)))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a message, such as {\"content\":\"hello\"}")]
pub(super) struct JsonMessage {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_base64: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tombstone: bool,
    #[serde(skip_serializing)]
    partition: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<Signal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<Route>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
}

impl From<&PubSubMessage> for JsonMessage {
    fn from(message: &PubSubMessage) -> Self {
        let metadata = message.metadata();
        let (key, key_base64) = to_text(message.key());
        let (content, content_base64) = to_text((!message.is_tombstone()).then(|| message.content()));
        Self {
            id: Some(message.id().to_owned()).filter(|id| !id.is_empty()),
            sequence: Some(message.sequence()).filter(|&sequence| sequence != 0),
            key,
            key_base64,
            content,
            content_base64,
            tombstone: message.is_tombstone(),
            partition: None,
            signal: message.signal(),
            created: metadata.created().map(Time),
            deadline: metadata.deadline().map(Time),
            route: metadata.route().cloned(),
            run: metadata.run().map(Into::into),
            headers: metadata.headers().map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }
}

impl TryFrom<JsonMessage> for PubSubMessage {
    type Error = Error;

    fn try_from(json: JsonMessage) -> Result<Self> {
        let mut message = match (from_text("content", json.content, json.content_base64)?, json.tombstone) {
            (Some(content), false) => Self::from_content(content),
            (None, true) => Self::tombstone(),
            _ => return Err(Error::invalid("give one of \"content\", \"content_base64\" and \"tombstone\"")),
        };
        message = message.with_sequence(json.sequence.unwrap_or(0)).with_partition(json.partition);
        message = json.id.into_iter().fold(message, Self::with_id);
        message = from_text("key", json.key, json.key_base64)?.into_iter().fold(message, Self::with_key);
        message = json.signal.into_iter().fold(message, Self::with_signal);
        message = json.created.into_iter().fold(message, |message, time| message.with_created(time.0));
        message = json.deadline.into_iter().fold(message, |message, time| message.with_deadline(time.0));
        message = json.route.into_iter().fold(message, Self::with_route);
        message = json.run.into_iter().fold(message, Self::with_run);
        Ok(json.headers.into_iter().fold(message, |message, (name, value)| message.with_header(name, value)))
    }
}

/// Bytes as text if they are UTF-8, and otherwise as Base64.
fn to_text(bytes: Option<&Bytes>) -> (Option<String>, Option<String>) {
    match bytes.map(|bytes| str::from_utf8(bytes).map_err(|_| STANDARD.encode(bytes))) {
        Some(Ok(text)) => (Some(text.to_owned()), None),
        Some(Err(base64)) => (None, Some(base64)),
        None => (None, None),
    }
}

fn from_text(name: &str, text: Option<String>, base64: Option<String>) -> Result<Option<Vec<u8>>> {
    match (text, base64) {
        (text, None) => Ok(text.map(String::into_bytes)),
        (None, Some(base64)) => (STANDARD.decode(base64).map(Some))
            .map_err(|error| Error::invalid(format!("\"{name}_base64\" is not Base64")).with_source(error)),
        _ => Err(Error::invalid(format!("give only one of \"{name}\" and \"{name}_base64\""))),
    }
}
