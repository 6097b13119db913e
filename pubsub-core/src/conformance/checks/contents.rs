//! Payloads, metadata, sizes and names.

use std::time::{Duration, UNIX_EPOCH};

use tokio::try_join;

use super::prelude::*;
use crate::conformance::reader::still_open;
use crate::{Capabilities, Route, Signal, SubscribeOptions};

pub(super) const CHECKS: &[Check] = &[
    check!(b51_payloads_survive, "Any payload arrives unchanged: empty, one byte, every byte, and not UTF-8."),
    check!(b52_metadata_survives, "Any metadata arrives unchanged, whatever its names and values."),
    check!(b53_size_limit_is_exact, "The largest message passes. One byte more is TooLarge, and harms no other."),
    check!(b54_large_batch_is_split, "Messages that are each allowed pass, however large they are together."),
    check!(b55_foreign_messages_do_no_harm, "Another program's messages are delivered, and stall nothing."),
    check!(b56_bad_names_are_refused, "A bad name or a senseless option is refused as Invalid."),
    check!(b56_undeclared_is_refused, "Asking for a capability that is not declared is refused as Unsupported."),
];

async fn b51_payloads_survive(lab: Lab) -> Step {
    let payloads: [(_, &[u8]); 6] = [
        ("empty", b""),
        ("one-byte", b"x"),
        ("nul", b"\0"),
        ("every-byte", &Vec::from_iter(0..=255)),
        ("not-utf-8", b"\xff\xfe\xc3\x28"),
        ("spaces", b" \r\n padded \t\n"),
    ];
    ensure_survive(&lab, &payloads.map(|(id, payload)| message(id).with_content(payload.to_vec()))).await
}

async fn b52_metadata_survives(lab: Lab) -> Step {
    let with_headers = |id: &str, headers: &[(&str, &str)]| {
        headers.iter().fold(message(id), |message, &(name, value)| message.with_header(name, value))
    };
    let time = UNIX_EPOCH + Duration::new(1_700_000_000, 123_456_789);
    let signals = [Signal::Acknowledge, Signal::Complete, Signal::Fail, Signal::Kill, Signal::Replay, Signal::Custom];
    let mut sent = vec![
        PubSubMessage::new("none", "only an id"),
        with_headers("empty", &[("value", ""), ("", "name")]),
        with_headers("case", &[("Name", "Upper"), ("name", "lower"), ("ALONE", "ALL")]),
        with_headers("unicode", &[("größe", "大きい 🦀")]),
        with_headers("breaks", &[("two\nlines", "a\r\nb: c\n"), (" spaced ", " \t "), ("nul\0", "\0")]),
        with_headers("reserved", &[("pubsub-id", "a"), ("pubsub-version", "9"), ("id", "b"), ("content-type", "c")]),
        (0..100).fold(message("many"), |message, n| message.with_header(format!("name-{n}"), n.to_string())),
        message("odd id: \"é\"/\n").with_sequence(u64::MAX),
        message("times").with_created(time).with_deadline(time + Duration::from_nanos(1)),
        message("routed").with_route(Route::new("submitter").with_partition(3)).with_run("run"),
    ];
    sent.extend(signals.map(|signal| message(signal.as_str()).with_signal(signal)));
    ensure_survive(&lab, &sent).await
}

/// Sends the messages one by one, and then as a batch.
async fn ensure_survive(lab: &Lab, sent: &[PubSubMessage]) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    for message in sent {
        writer.send(message).await?;
        let delivery = reader.next().await.map_err(|stop| stop.noting(format!("{:?} was due", message.id())))?;
        ensure_same(message, &delivery)?;
        reader.commit(delivery).await?;
    }
    try_join!(writer.send_all(sent), reader.drain_exactly(sent)).map(drop)
}

async fn b53_size_limit_is_exact(lab: Lab) -> Step {
    let Some(limit) = lab.pubsub.capabilities().max_message_size() else {
        return Err(Stop::Skip("it declares no limit on a message's size".into()));
    };
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let largest = message("largest").with_header("counted", "x");
    let room = limit.saturating_sub(largest.size() - largest.content().len());
    let largest = padded(largest, room);
    let too_large = largest.clone().with_id("too-big").with_header("counted", "xx");

    let sent = [message("before"), largest, message("after")];
    let (_, refused, _) = try_join!(writer.send(&sent[0]), writer.try_send(&too_large), writer.send_all(&sent[1..]))?;
    ensure_refused(&format!("sending {limit} bytes and one more"), refused.clone(), ErrorKind::TooLarge)?;
    let text = refused.err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(text.contains(&limit.to_string()), "the error does not name the limit of {limit} bytes: {text}");
    reader.drain_exactly(&sent).await?;
    reader.ensure_no_more(&writer).await
}

async fn b54_large_batch_is_split(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let limit = lab.pubsub.capabilities().max_message_size().unwrap_or(1 << 20);
    let sent = bulky("large", if limit > 4 << 20 { 2 } else { 6 }, limit / 5 * 3);
    try_join!(writer.send_all(&sent), reader.drain_exactly(&sent)).map(drop)
}

async fn b55_foreign_messages_do_no_harm(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let foreign = lab.hook("publishing foreign messages", lab.harness.publish_foreign(&lab.topic)).await?;
    // One that cannot be read may be an error in place of a delivery.
    for number in 1..=foreign {
        let doing = format!("receiving foreign message {number} of {foreign}");
        if let Ok(received) = lab.within(&doing, reader.subscriber.receive()).await? {
            reader.commit(still_open(received)?).await?;
        }
    }
    let bare = PubSubMessage::from_content("no id");
    for sent in [bare.clone(), bare.with_header("theirs", "yes"), PubSubMessage::tombstone().with_key(KEY)] {
        writer.send(&sent).await?;
        reader.drain_exactly(&[sent]).await?;
    }
    reader.ensure_no_more(&writer).await
}

async fn b56_bad_names_are_refused(lab: Lab) -> Step {
    let options = lab.subscription().await?;
    let mut cases = vec![
        ("a bound of no messages".to_owned(), lab.topic.as_str(), options.clone().max_unsettled(0)),
        ("a bound of no bytes".to_owned(), &lab.topic, options.clone().max_unsettled_bytes(0)),
    ];
    let long = "x".repeat(250);
    for name in ["", &long, "nul\0", "a/b", "..", "quote\"'", "two words", "*"] {
        let doing = format!("opening a publisher on topic {name:?}");
        ensure_refused(&doing, lab.within(&doing, lab.pubsub.publisher(name)).await?, ErrorKind::Invalid)?;
        if lab.has(Capability::EndPositions) {
            let doing = format!("asking for the end positions of topic {name:?}");
            ensure_refused(&doing, lab.within(&doing, lab.pubsub.end_positions(name)).await?, ErrorKind::Invalid)?;
        }
        cases.push((format!("topic {name:?}"), name, options.clone()));
        if lab.has(Capability::Groups) {
            cases.push((format!("group {name:?}"), &lab.topic, SubscribeOptions::group(name)));
        }
        if lab.has(Capability::DeadLetters) {
            cases.push((format!("dead-letter topic {name:?}"), &lab.topic, options.clone().dead_letter(name, 1)));
        }
    }
    for (what, topic, options) in cases {
        let doing = format!("subscribing with {what}");
        ensure_refused(&doing, lab.within(&doing, lab.pubsub.subscriber(topic, options)).await?, ErrorKind::Invalid)?;
    }
    Ok(())
}

async fn b56_undeclared_is_refused(lab: Lab) -> Step {
    for capability in Capabilities::log().iter() {
        if let Err(broken @ Stop::Broken(_)) = lab.needs(capability).await {
            return Err(broken);
        }
    }
    Ok(())
}
