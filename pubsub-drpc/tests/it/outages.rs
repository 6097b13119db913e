//! A server that gives up on a query, is killed, and returns. Each test has one of its own.

use std::process::Command;

use pubsub_core::{Context, ErrorKind, PubSubMessage, Signal};

use crate::{ask, assert_error, broker, echo, in_time, next, service_at};

struct OwnServer {
    port: u16,
    timeout: &'static str,
}

impl OwnServer {
    async fn start(offset: u16, timeout: &'static str) -> Self {
        let this = Self { port: broker::port() + offset, timeout };
        this.act("start").await;
        this
    }

    fn script(&self, action: &str) -> Command {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/brokers"));
        script.args([action, "drpc"]).env("BROKER_PORT", self.port.to_string()).env("DRPC_TIMEOUT", self.timeout);
        script
    }

    async fn act(&self, action: &str) {
        let mut script = self.script(action);
        let output = tokio::task::spawn_blocking(move || script.output()).await.unwrap().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        let _ = self.script("stop").output();
    }
}

#[tokio::test]
async fn storms_own_timeout_ends_a_query() {
    let server = OwnServer::start(2, "1").await;
    assert_error(ask(&service_at(&server.address()), "").await, ErrorKind::TimedOut, "ended the query: Timed Out");
}

#[tokio::test]
async fn a_restart_fails_the_open_queries_and_mixes_up_no_answers() {
    let server = OwnServer::start(4, "600").await;
    let service = service_at(&server.address());
    let (results, mut queries) = service.context(Context::QueryProcessing).await.unwrap();
    let client = service.client::<&str, String>().await.unwrap();
    let cut_off = client.request(&"old").await.unwrap();
    let old = next(&mut queries).await;
    // A service on two servers is answered throughout.
    let pair = service_at(&format!("{},127.0.0.1:{}", server.address(), broker::port()));
    let _echo = echo(&pair).await;
    let paired = pair.client::<&str, String>().await.unwrap();
    let ask_each_server = async || {
        for text in ["in one's turn", "in the other's"] {
            assert_eq!(in_time(paired.request(&text).await.unwrap().collect()).await.unwrap(), [text]);
        }
    };

    server.act("crash").await;
    assert_error(in_time(cut_off.collect()).await, ErrorKind::OutcomeUnknown, &server.address());
    assert_error(client.request(&"meanwhile").await, ErrorKind::Unavailable, "cannot reach");
    assert_error(service.context(Context::QueryProcessing).await, ErrorKind::Unavailable, "cannot reach");
    ask_each_server().await;

    server.act("restart").await;
    let answered = client.request(&"new").await.unwrap();
    let new = next(&mut queries).await;
    let number =
        |query: &PubSubMessage| query.metadata().route().unwrap().submitter.split('/').nth(1).map(str::to_owned);
    assert_eq!(number(&old), number(&new), "Storm has given the old request's id to the new one");
    let late = results.send(old.reply(r#""for old""#).with_signal(Signal::Complete)).await;
    assert_error(late, ErrorKind::Other, "can no longer be answered");
    assert_error(old.fail().await, ErrorKind::Other, "can no longer be answered");
    results.send(new.reply(r#""for new""#).with_signal(Signal::Complete)).await.unwrap();
    assert_eq!(answered.collect().await.unwrap(), ["for new"]);
    ask_each_server().await;
}
