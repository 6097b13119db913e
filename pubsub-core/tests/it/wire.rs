use std::time::{Duration, UNIX_EPOCH};

use pubsub_core::backend::{envelope, headers};
use pubsub_core::*;

fn full() -> PubSubMessage {
    PubSubMessage::new("q1", "ping")
        .with_sequence(3)
        .with_key("k")
        .with_signal(Signal::Kill)
        .with_created(UNIX_EPOCH + Duration::from_nanos(5))
        .with_deadline(UNIX_EPOCH + Duration::from_nanos(6))
        .with_route(Route::new("me").with_partition(2))
        .with_run("r")
        .with_header("a", "b")
}

fn samples() -> Vec<PubSubMessage> {
    let awkward = ["", "pubsub-id", "pubsub-version", "pubsub-user-%41", "nul\0", "Grüße\r\n"];
    let bare = PubSubMessage::from_content((0..=255).collect::<Vec<u8>>());
    let mut samples = vec![full(), bare.clone(), PubSubMessage::tombstone().with_key(""), PubSubMessage::default()];
    samples.extend(awkward.map(|name| bare.clone().with_header(name, "two\nlines")));
    samples.push(awkward.iter().fold(full().with_sequence(u64::MAX), |message, name| message.with_header(*name, "")));
    samples
}

fn encoded(message: &PubSubMessage) -> Vec<(String, String)> {
    let mut wire = Vec::new();
    headers::encode(message, |name, value| wire.push((name.to_owned(), value.to_owned())));
    wire
}

fn decoded(wire: &[(&[u8], &[u8])]) -> PubSubMessage {
    headers::decode(PubSubMessage::from_content("payload"), wire.iter().copied())
}

#[test]
fn headers_carry_every_field_in_any_order() {
    for message in samples() {
        let mut bare = if message.is_tombstone() {
            PubSubMessage::tombstone()
        } else {
            PubSubMessage::from_content(message.content().clone())
        };
        if let Some(key) = message.key() {
            bare = bare.with_key(key.clone());
        }
        let wire = encoded(&message);
        assert!(wire.iter().all(|(name, _)| !name.is_empty() && !name.contains('\0')));
        assert_eq!(headers::decode(bare, wire.iter().rev().map(|(name, value)| (name, value))), message);
    }
}

#[test]
fn headers_of_version_1_stay_as_they_are() {
    let wire: Vec<_> = encoded(&full()).into_iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(
        wire.join(" "),
        "pubsub-version=1 pubsub-id=q1 pubsub-signal=KILL pubsub-reply-to=me pubsub-run=r pubsub-sequence=3 \
         pubsub-created=5 pubsub-deadline=6 pubsub-reply-partition=2 a=b"
    );
    assert_eq!(encoded(&PubSubMessage::from_content("bare")), []);
}

#[test]
fn another_programs_headers_are_all_the_users() {
    let message = decoded(&[(b"pubsub-id", b"theirs"), (b"twice", b"1"), (b"twice", b"2"), (b"\xff", b"\xfe")]);
    assert_eq!((message.id(), message.metadata().unreadable()), ("", None));
    let headers: Vec<_> = message.metadata().headers().collect();
    assert_eq!(headers, [("pubsub-id", "theirs"), ("twice", "2"), ("\u{fffd}", "\u{fffd}")]);
}

#[tokio::test]
async fn newer_or_damaged_headers_are_refused_by_name_and_kept() {
    let topic = Bus::new(MemoryPubSub::new()).topic_with::<Bytes>("t", Raw);
    let mut subscription = topic.subscribe(SubscribeOptions::broadcast()).await.unwrap();
    for (version, reason) in [(b"2", "of version \"2\""), (b"1", "pubsub-sequence cannot be \"x\"")] {
        topic.send(decoded(&[(b"pubsub-version", version), (b"pubsub-sequence", b"x")])).await.unwrap();
        let received = subscription.receive().await.unwrap().unwrap();
        assert!(received.value().unwrap_err().to_string().contains(reason));
        assert_eq!(received.header("pubsub-sequence"), Some("x"));
        received.commit().await.unwrap();
    }
}

#[test]
fn envelopes_carry_every_field_back_to_back() {
    let mut wire = Vec::new();
    for message in samples() {
        assert!(envelope::encode(&message).len() <= message.size() + envelope::OVERHEAD);
        envelope::write(&message.with_partition(7), &mut wire);
    }
    let mut wire = Bytes::from(wire);
    for message in samples() {
        assert_eq!(envelope::read(&mut wire).unwrap(), message.with_partition(7));
    }
    assert!(wire.is_empty());
}

#[test]
fn envelopes_of_version_1_stay_as_they_are() {
    let wire = b"\xb5E\x01\x02q1\x03\x01\x03\x01\x05\x01\x06\x01\x02me\x01\x02\x01\x01r\x01\x01a\x01b\0\0\x01\x01\x01\x04kping";
    assert_eq!(envelope::encode(&full()), &wire[..]);
}

#[test]
fn a_cut_padded_or_newer_envelope_is_refused() {
    let wire = envelope::encode(&full());
    for length in 0..wire.len() {
        assert_eq!(envelope::decode(wire.slice(..length)).unwrap_err().kind(), ErrorKind::SerDe);
    }
    assert!(envelope::decode([&wire[..], b"x"].concat().into()).is_err());
    let newer = envelope::decode(Bytes::from_static(b"\xb5E\x02")).unwrap_err();
    assert_eq!(newer.to_string(), "the message's envelope is of version 2, and this program knows 1");
}

#[test]
fn positions_are_ordered_and_storable() {
    let positions =
        [Position::from_offset(1, 9), Position::from_parts(1, [4, 9, 9]), Position::from_parts(1, [4, 10, 0])];
    assert!(positions.is_sorted() && positions[1].next() < positions[2]);
    let json = serde_json::to_string(&positions).unwrap();
    assert_eq!(json, r#"["v1:1:9","v1:1:4:9:9","v1:1:4:10:0"]"#);
    assert_eq!(serde_json::from_str::<[Position; 3]>(&json).unwrap(), positions);
    for bad in ["", "v2:1:9", "v1:1", "v1:1:2:3", "v1:1:-2"] {
        assert!(bad.parse::<Position>().is_err(), "{bad}");
    }
}

#[test]
fn every_capability_has_its_own_name() {
    let all = Capabilities::log().with(Capability::Durable).with(Capability::SingleReply).with(Capability::Holds);
    assert!(all.iter().enumerate().all(|(index, capability)| capability as usize == index));
    assert_eq!(Capability::SingleReply.unsupported().to_string(), "this PubSub does not support single replies");
}

#[test]
fn a_messages_size_counts_each_header_that_it_needs() {
    let bare = PubSubMessage::from_content("hello");
    for message in [bare.clone(), bare.clone().with_id("m1"), bare.with_id("m1").with_sequence(10)] {
        let mut size = message.content().len();
        headers::encode(&message, |name, value| size += name.len() + value.len() + headers::FRAMING);
        assert_eq!(message.size(), size);
    }
}
