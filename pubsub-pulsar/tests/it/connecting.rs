//! URLs, TLS, tokens, and brokers that are not there.

use std::time::Duration;

use anyhow::Result;
use pubsub_core::{Error, ErrorKind, PubSub, SubscribeOptions};
use pubsub_pulsar::{PulsarBuilder, PulsarPubSub};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::time::Instant;

use crate::broker;
use crate::sandbox::{Sandbox, TOPIC, numbered, numbers, publish, take, within};

/// A file in the broker's folder.
fn file(name: &str) -> String {
    format!("{}/.tools/run/pulsar-{}/{name}", broker::root().display(), broker::port())
}

fn tls_url(host: &str, options: &str) -> String {
    broker::require();
    format!("pulsar+ssl://{host}:{}?timeout=60s&ca_file={}&{options}", broker::port() + 1, file("certificate.pem"))
}

/// A socket that is bound and does not listen, so its port refuses connections and nothing else can take it.
fn closed_port() -> Result<(TcpSocket, String)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let address = socket.local_addr()?.to_string();
    Ok((socket, address))
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, parts: &[&str]) {
    assert_eq!(error.kind(), kind, "{error:?}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error:?} lacks one of {parts:?}");
    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
}

#[tokio::test]
async fn tls_and_a_token_carry_messages_and_create_topics() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let (token, namespace, admin_port) = (file("admin.token"), &sandbox.namespace, broker::port() + 3);
    let options =
        format!("token_file={token}&namespace={namespace}&partitions=2&admin_url=https://127.0.0.1:{admin_port}");
    let pulsar = PulsarPubSub::from_url(&tls_url("127.0.0.1", &options)).await?;
    let mut subscriber = pulsar.subscriber(TOPIC, SubscribeOptions::group("readers")).await?;
    publish(&pulsar, numbered(7..8)).await?;
    assert_eq!(numbers(&take(&mut subscriber, 1).await?), [7]);
    assert_eq!(pulsar.partitions(TOPIC).await?, 2);
    Ok(())
}

#[tokio::test]
async fn a_certificate_must_be_trusted_and_name_the_host() {
    let untrusted = format!("pulsar+ssl://127.0.0.1:{}?timeout=60s", broker::port() + 1);
    for url in [tls_url("localhost", ""), untrusted] {
        let error = PulsarPubSub::from_url(&url).await.unwrap_err();
        assert_error(&error, ErrorKind::Unavailable, &[&format!(":{}", broker::port() + 1), "TLS", "certificate"]);
    }
}

#[tokio::test]
async fn a_wrong_token_is_refused_and_not_shown() {
    let error = PulsarPubSub::from_url(&tls_url("127.0.0.1", "token=hunter2")).await.unwrap_err();
    assert_error(
        &error,
        ErrorKind::PermissionDenied,
        &[&format!("127.0.0.1:{}", broker::port() + 1), "Authentication"],
    );
}

#[tokio::test]
async fn a_token_without_rights_is_refused_on_each_topic() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    publish(&sandbox.connect("").await?, numbered(0..1)).await?;
    let guest = sandbox.connect(&format!("token_file={}", file("guest.token"))).await?;
    let errors = [
        guest.publisher(TOPIC).await.err(),
        guest.subscriber(TOPIC, SubscribeOptions::broadcast()).await.err(),
        guest.end_positions(TOPIC).await.err(),
    ];
    for error in errors {
        assert_error(&error.expect("refused"), ErrorKind::PermissionDenied, &["127.0.0.1", "Authorization"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_broker_that_is_down_is_named_with_the_cause() -> Result<()> {
    let ((_first, one), (_second, other)) = (closed_port()?, closed_port()?);
    let error = PulsarPubSub::from_url(&format!("pulsar://{one},{other}?token=hunter2")).await.unwrap_err();
    assert_error(&error, ErrorKind::Unavailable, &[&one, &other, "refused"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_silent_broker_is_given_up_within_ten_seconds() -> Result<()> {
    let (socket, address) = closed_port()?;
    let (_listener, start) = (socket.listen(8)?, Instant::now());
    let error = PulsarPubSub::builder(&address).token("hunter2").connect().await.unwrap_err();
    assert_error(&error, ErrorKind::Unavailable, &[&address, "did not answer within 8s"]);
    assert!(start.elapsed() < Duration::from_secs(10));
    Ok(())
}

#[tokio::test]
async fn one_live_address_is_enough() -> Result<()> {
    let (sandbox, (_socket, down)) = (Sandbox::new().await?, closed_port()?);
    let pulsar = PulsarPubSub::from_url(&sandbox.url("").replacen("://", &format!("://{down},"), 1)).await?;
    assert_eq!(publish(&pulsar, numbered(0..1)).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn bad_settings_are_refused_before_connecting() -> Result<()> {
    let (_socket, address) = closed_port()?;
    for (url, complaint) in [
        ("kafka://HERE", "pulsar://"),
        ("pulsar://", "host and port"),
        ("pulsar://HERE/topic", "host and port"),
        ("pulsar://me:hunter2@HERE", "no user or password"),
        ("pulsar://HERE?tokn=hunter2", "no option \"tokn\""),
        ("pulsar://HERE?partitions=4", "admin_url"),
        ("pulsar://HERE?partitions=0&admin_url=http://HERE", "at least 1"),
        ("pulsar://HERE?admin_url=HERE", "http://"),
        ("pulsar://HERE?admin_url=http://me:hunter2@HERE", "no user or password"),
        ("pulsar://HERE?namespace=public", "tenant and a namespace"),
        ("pulsar://HERE?namespace=public/..", "tenant and a namespace"),
        ("pulsar://HERE?timeout=0s", "timeout"),
        ("pulsar://HERE?ca_file=Cargo.toml", "pulsar+ssl://"),
        ("pulsar+ssl://HERE?ca_file=Cargo.toml", "Cargo.toml"),
        ("pulsar+ssl://HERE?ca_file=missing.pem", "missing.pem"),
    ] {
        let error = PulsarPubSub::from_url(&url.replace("HERE", &address)).await.unwrap_err();
        assert_error(&error, ErrorKind::Invalid, &[complaint]);
    }
    let builder = PulsarBuilder::from_url(&format!("pulsar://{address}?token=hunter2"))?;
    assert!(!format!("{builder:?}").contains("hunter2"));
    Ok(())
}

#[tokio::test]
async fn a_topic_that_cannot_be_had_is_named() -> Result<()> {
    let sandbox = Sandbox::with_policies(r#""autoTopicCreationOverride": {"allowAutoTopicCreation": false},"#).await?;
    let pulsar = sandbox.connect("").await?;
    assert_error(&pulsar.publisher("orders").await.err().expect("missing"), ErrorKind::NotFound, &["orders"]);
    let error = pulsar.publisher("orders-partition-1").await.err().expect("ambiguous");
    assert_error(&error, ErrorKind::Invalid, &["is a partition"]);
    sandbox.connect(&broker::partitions(3)).await?.publisher("orders").await?;
    assert_eq!(pulsar.partitions("orders").await?, 3);

    let elsewhere = Sandbox { namespace: "public/nowhere".to_owned() };
    for options in [String::new(), broker::partitions(2)] {
        let error = elsewhere.connect(&options).await?.publisher("orders").await.err().expect("missing");
        assert_error(&error, ErrorKind::NotFound, &["orders", "amespace"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_topic_that_another_client_is_creating_is_waited_for() -> Result<()> {
    let (sandbox, (socket, address)) = (Sandbox::new().await?, closed_port()?);
    let pulsar = sandbox.connect(&format!("partitions=2&admin_url=http://{address}")).await?;
    let listener = socket.listen(8)?;
    // This admin API says that the name is taken, and the topic shows only once it has been asked again.
    let admin = async {
        let (mut first, _) = listener.accept().await?;
        first.read_u8().await?;
        first.write_all(b"HTTP/1.1 409 Conflict\r\ncontent-length: 0\r\n\r\n").await?;
        let _second = listener.accept().await?;
        drop(listener);
        sandbox.admin("PUT", "/partitions", "3").await
    };
    within(async { tokio::try_join!(admin, async { Ok(pulsar.publisher(TOPIC).await?) }) }).await??;
    assert_eq!(pulsar.partitions(TOPIC).await?, 3);
    Ok(())
}
