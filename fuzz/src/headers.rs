//! A message's headers, and its envelope. The input is read both as an envelope, and as lines of `name=value`.

use std::time::SystemTime;

use pubsub_core::backend::{envelope, headers};
use pubsub_core::{Bytes, PubSubMessage, Route, Signal};

use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "headers", seeds, run, forges_state: false };

fn seeds() -> Vec<Vec<u8>> {
    let message = PubSubMessage::new("q1", "ping").with_sequence(3).with_signal(Signal::Kill).with_key("key");
    let message = message.with_header("trace", "é").with_header("odd\n%", "").with_deadline(SystemTime::UNIX_EPOCH);
    let message = message.with_route(Route::new("me").with_partition(2));
    let lines = encode(&message).into_iter().map(|(name, value)| format!("{name}={value}\n"));
    vec![envelope::encode(&message).into(), lines.collect::<String>().into()]
}

fn encode(message: &PubSubMessage) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    headers::encode(message, |name, value| pairs.push((name.to_owned(), value.to_owned())));
    pairs
}

/// Whatever has been read can be written, and is then read as the same.
fn run(input: &[u8]) {
    if let Ok(message) = envelope::decode(Bytes::copy_from_slice(input)) {
        assert_eq!(envelope::decode(envelope::encode(&message)).expect("it is our own"), message);
    }
    let pairs = input.split(|&byte| byte == b'\n').filter_map(|line| {
        let equals = line.iter().position(|&byte| byte == b'=')?;
        Some((&line[..equals], &line[equals + 1..]))
    });
    let message = headers::decode(PubSubMessage::default(), pairs);
    let again = headers::decode(PubSubMessage::default(), encode(&message));
    assert!(again.metadata().headers().eq(message.metadata().headers()), "{again:?} was {message:?}");
    assert!(again == message || message.metadata().unreadable().is_some(), "{again:?} was {message:?}");
}
