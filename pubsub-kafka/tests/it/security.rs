//! TLS, SASL and rights.

use pubsub_core::{ErrorKind, PubSub, Result, Start, SubscribeOptions};
use pubsub_kafka::{KafkaPubSub, Mechanism};

use crate::broker::repository;
use crate::foreign::java;
use crate::{Broker, error_with, fresh_name, publish, take};

const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

fn certificate() -> String {
    format!("{}/.tools/run/kafka-{}/certificate.pem", repository().display(), Broker::shared().port)
}

fn sasl_address() -> String {
    format!("127.0.0.1:{}", Broker::shared().port + 2)
}

fn tls_address() -> String {
    format!("127.0.0.1:{}", Broker::shared().port + 3)
}

fn sign_in(credentials: &str, mechanism: &str) -> Result<KafkaPubSub> {
    let url = format!("kafka://{credentials}@{}?mechanism={mechanism}&ca_file={}", sasl_address(), certificate());
    KafkaPubSub::from_url(&url)
}

async fn assert_works(kafka: Result<KafkaPubSub>) {
    let (kafka, topic) = (kafka.unwrap(), fresh_name());
    publish(&kafka, &topic, 0..3, 10).await;
    let mut subscriber = kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    assert_eq!(take(&mut subscriber, 3).await, [0, 1, 2]);
    subscriber.close().await.unwrap();
}

#[tokio::test]
async fn tls_and_each_mechanism_work() {
    assert_works(KafkaPubSub::builder(tls_address()).ca_file(certificate()).build()).await;
    for mechanism in MECHANISMS {
        assert_works(sign_in("admin:admin-password", mechanism)).await;
    }
}

#[tokio::test]
async fn librdkafkas_own_security_settings_work() {
    let builder = KafkaPubSub::builder(sasl_address())
        .sasl(Mechanism::Plain, "overridden", "overridden")
        .set("security.protocol", "SASL_SSL")
        .set("ssl.ca.location", certificate())
        .set("sasl.mechanisms", "SCRAM-SHA-512")
        .set("sasl.username", "admin")
        .set("sasl.password", "admin-password");
    assert_works(builder.build()).await;
}

/// The test runs itself as that program.
#[test]
fn a_program_may_exit_in_the_middle_of_handshakes() {
    if std::env::var_os("IS_THE_PROGRAM").is_some() {
        let (started, starts) = std::sync::mpsc::channel();
        for started in std::iter::repeat_n(started, 8) {
            std::thread::spawn(move || {
                loop {
                    started.send(sign_in("admin:admin-password", "SCRAM-SHA-512").unwrap()).unwrap();
                }
            });
        }
        let _clients: Vec<_> = starts.iter().take(8).collect();
        std::process::exit(42);
    }
    for _ in 0..20 {
        let mut program = std::process::Command::new(std::env::current_exe().unwrap());
        let ran = program.arg("a_program_may_exit").env("IS_THE_PROGRAM", "1").output().unwrap();
        assert_eq!(ran.status.code(), Some(42), "{ran:?}");
    }
}

#[tokio::test]
async fn a_wrong_password_is_named_and_not_shown() {
    for mechanism in MECHANISMS {
        let kafka = sign_in("admin:hunter2", mechanism).unwrap();
        let error = error_with(kafka.publisher("any").await, &[&sasl_address(), "uthentication failed"]);
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(!format!("{error:?} {kafka:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn an_unknown_certificate_is_refused() {
    let kafka = KafkaPubSub::builder(tls_address()).tls(true).build().unwrap();
    assert!(!error_with(kafka.publisher("any").await, &[&tls_address(), "certificate verify failed"]).is_retryable());
}

#[tokio::test]
async fn plain_text_to_a_tls_port_says_what_to_check() {
    let kafka = KafkaPubSub::from_url(&format!("kafka://{}?timeout=4s", tls_address())).unwrap();
    error_with(kafka.publisher("any").await, &[&tls_address(), "expect TLS"]);
}

#[tokio::test]
async fn looking_needs_only_the_right_to_read_the_topic() {
    let topic = fresh_name();
    publish(&Broker::shared().open(""), &topic, 0..3, 10).await;
    let guest = sign_in("guest:guest-password", "plain").unwrap();
    let refused = error_with(guest.end_positions(&topic).await, &[&topic, "authorization"]);
    assert_eq!(refused.kind(), ErrorKind::PermissionDenied);

    java(&["let-guest-read", &topic]).await;
    assert_eq!(guest.end_positions(&topic).await.unwrap()[0].offset(), 3);
    let look = SubscribeOptions::broadcast().start(Start::Earliest).create_topic(false);
    let mut onlooker = guest.subscriber(&topic, look).await.unwrap();
    assert_eq!(take(&mut onlooker, 3).await, [0, 1, 2]);

    let refused = guest.subscriber(&topic, SubscribeOptions::group("closed-club")).await;
    assert_eq!(error_with(refused, &["closed-club", "authorization"]).kind(), ErrorKind::PermissionDenied);
    let refused = guest.publisher(&topic).await.unwrap().send(Default::default()).await;
    assert_eq!(error_with(refused, &[&topic, "authorization"]).kind(), ErrorKind::PermissionDenied);

    publish(&Broker::shared().open(""), &topic, 3..4, 10).await;
    assert_eq!(take(&mut onlooker, 1).await, [3]);
    onlooker.close().await.unwrap();
}
