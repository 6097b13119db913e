//! A broker that is away.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::{ErrorKind, PubSub, PubSubMessage, SubscribeOptions};
use pubsub_kafka::KafkaPubSub;
use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tokio::net::TcpSocket;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use crate::{Broker, error_with, fresh_name, in_time, next, publish, take};

#[tokio::test]
async fn a_broker_that_is_down_or_silent_is_named_within_ten_seconds() {
    let [down, silent] = [(); 2].map(|()| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    });
    let cases = [(down.local_addr(), "Connection refused"), (silent.local_addr(), "no broker answered")];
    let _silent = silent.listen(8).unwrap();
    let checks = cases.map(|(address, cause)| async move {
        let address = address.unwrap().to_string();
        let kafka = KafkaPubSub::builder(&address).build().unwrap();
        let both =
            async { tokio::join!(kafka.publisher("any"), kafka.subscriber("any", SubscribeOptions::group("g"))) };
        let (publisher, subscriber) = timeout(Duration::from_secs(10), both).await.unwrap();
        assert_eq!(error_with(publisher, &[&address, cause]).kind(), ErrorKind::Unavailable);
        assert_eq!(error_with(subscriber, &[&address, cause]).kind(), ErrorKind::Unavailable);
    });
    futures::future::join_all(checks).await;
}

/// A real broker cannot be made to take a request and keep quiet, or to refuse just a commit.
#[tokio::test]
async fn an_unanswered_send_has_an_unknown_outcome_and_a_refused_commit_is_heard_of() {
    let mock = MockCluster::new(1).unwrap();
    mock.create_topic("t", 1, 1).unwrap();
    let kafka = KafkaPubSub::from_url(&format!("kafka://{}?timeout=5s", mock.bootstrap_servers())).unwrap();
    let publisher = kafka.publisher("t").await.unwrap();
    publisher.send(PubSubMessage::default()).await.unwrap();

    let mut member = kafka.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    mock.request_errors(RDKafkaApiKey::OffsetCommit, &[refusal; 1000]);
    take(&mut member, 1).await;
    assert_eq!(error_with(in_time(member.receive()).await, &["commit"]).kind(), ErrorKind::PermissionDenied);
    assert_eq!(error_with(member.close().await, &["commit"]).kind(), ErrorKind::PermissionDenied);

    mock.broker_round_trip_time(1, Duration::from_secs(60)).unwrap();
    let unanswered = in_time(publisher.send(PubSubMessage::default())).await;
    assert!(error_with(unanswered, &[&mock.bootstrap_servers()]).may_have_been_sent());
}

/// A broker for one test to kill.
struct Victim(Broker);

impl Drop for Victim {
    fn drop(&mut self) {
        self.0.control("stop");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_while_members_come_and_go_is_heard_of_and_loses_nothing() {
    let victim = Victim(Broker { port: Broker::shared().port + 100 });
    block_in_place(|| ["stop", "start"].map(|action| victim.0.control(action)));
    let (kafka, address) = (victim.0.open("partitions=4&timeout=8s"), victim.0.address());
    let (quiet, busy) = (fresh_name(), fresh_name());
    publish(&kafka, &quiet, 0..1, 0).await;
    let idle_publisher = kafka.publisher(&quiet).await.unwrap();
    let mut onlooker = kafka.subscriber(&quiet, SubscribeOptions::broadcast()).await.unwrap();
    let mut leaver = kafka.subscriber(&quiet, SubscribeOptions::group(&quiet)).await.unwrap();
    let unsettled = next(&mut leaver).await;

    let load = Arc::new(Load::default());
    let writer = tokio::spawn(load.clone().write(kafka.clone(), busy.clone()));
    let members = [u64::MAX, 500, 700].map(|stay| tokio::spawn(load.clone().read(kafka.clone(), busy.clone(), stay)));
    load.wait_for(|load| load.received.lock().len() > 5000).await;

    block_in_place(|| victim.0.control("crash"));
    unsettled.commit().await.unwrap();
    let (heard, closed, refused) = tokio::join!(in_time(onlooker.receive()), in_time(leaver.close()), async {
        // The first send may leave before the client has noticed.
        let first = idle_publisher.send(PubSubMessage::default()).await;
        if first.as_ref().unwrap_err().may_have_been_sent() {
            return idle_publisher.send(PubSubMessage::default()).await;
        }
        first
    });
    assert_eq!(error_with(heard, &[&address, "Connection refused"]).kind(), ErrorKind::Unavailable);
    assert_eq!(error_with(closed, &[&address, "commit"]).kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(error_with(refused, &[&address, "Connection refused"]).kind(), ErrorKind::Unavailable);

    block_in_place(|| victim.0.control("restart"));
    let before = load.confirmed.lock().len();
    load.wait_for(|load| load.confirmed.lock().len() > before + 5000).await;
    load.is_done.store(true, Ordering::Relaxed);
    writer.await.unwrap();
    load.wait_for(|load| load.confirmed.lock().is_subset(&load.received.lock())).await;
    for member in members {
        member.abort();
        assert!(member.await.unwrap_err().is_cancelled());
    }
}

#[derive(Default)]
struct Load {
    confirmed: Mutex<BTreeSet<u64>>,
    received: Mutex<BTreeSet<u64>>,
    is_done: AtomicBool,
}

impl Load {
    async fn write(self: Arc<Self>, kafka: KafkaPubSub, topic: String) {
        let publisher = kafka.publisher(&topic).await.unwrap();
        for first in (0..).step_by(20).take_while(|_| !self.is_done.load(Ordering::Relaxed)) {
            let messages = (first..first + 20).map(|sequence| PubSubMessage::default().with_sequence(sequence));
            for (sequence, sent) in (first..).zip(publisher.send_batch(messages.collect()).await) {
                match sent {
                    Ok(_) => drop(self.confirmed.lock().insert(sequence)),
                    Err(error) => assert!(error.is_retryable(), "{error}"),
                }
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// Joins the group again and again, for `stay` messages each time, and leaves with the last one unsettled.
    async fn read(self: Arc<Self>, kafka: KafkaPubSub, topic: String, stay: u64) {
        loop {
            let mut member = match kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await {
                Ok(member) => member,
                Err(error) if error.is_retryable() => continue,
                Err(error) => panic!("{error}"),
            };
            for left in (0..stay).rev() {
                match member.receive().await.map(Option::unwrap) {
                    Ok(delivery) if left > 0 => {
                        self.received.lock().insert(delivery.sequence());
                        delivery.commit().await.unwrap();
                    }
                    Ok(_) => {}
                    Err(error) => assert!(error.is_retryable(), "{error}"),
                }
            }
            let _ = member.close().await;
        }
    }

    async fn wait_for(&self, condition: impl Fn(&Self) -> bool) {
        in_time(async {
            while !condition(self) {
                sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
    }
}
