//! DRPC carries text, so a message travels as the Base64 of its envelope.

use base64::prelude::{BASE64_STANDARD, Engine};
use pubsub_core::backend::envelope;
use pubsub_core::{Error, PubSubMessage, Result};

pub(crate) fn encode(message: &PubSubMessage) -> String {
    BASE64_STANDARD.encode(envelope::encode(message))
}

pub(crate) fn decode(text: &str) -> Result<PubSubMessage> {
    let foreign = |_| Error::serde("the text is not Base64, so it is from a program that does not use this PubSub");
    envelope::decode(BASE64_STANDARD.decode(text).map_err(foreign)?.into())
}

/// The largest [`PubSubMessage::size`] whose text fits in so many bytes.
pub(crate) fn largest_message(bytes: usize) -> usize {
    bytes / 4 * 3 - envelope::OVERHEAD
}
