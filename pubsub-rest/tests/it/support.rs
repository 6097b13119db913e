//! A broker to test, and ways to talk to it.

use std::net::SocketAddr;
use std::time::Duration;

use pubsub_core::{Delivery, MemoryPubSub, PubSub, PubSubMessage, Result, SubscribeOptions, Subscriber};
use pubsub_rest::listener::{Listener, ListenerBuilder};
use pubsub_rest::{Broker, RestPubSub};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it ends within a minute")
}

pub(crate) async fn next(subscriber: &mut Box<dyn Subscriber>) -> Delivery {
    soon(subscriber.receive()).await.unwrap().expect("it is open")
}

pub(crate) struct Server {
    pub address: SocketAddr,
    pub url: String,
    shutdown: CancellationToken,
    task: JoinHandle<Result<()>>,
}

impl Server {
    pub(crate) async fn start() -> Self {
        Self::behind(Listener::builder()).await
    }

    pub(crate) async fn behind(listener: ListenerBuilder) -> Self {
        Self::on(Broker::new(MemoryPubSub::new()), listener.bind("127.0.0.1:0").await.unwrap())
    }

    pub(crate) async fn of(broker: Broker) -> Self {
        Self::on(broker, Listener::builder().bind("127.0.0.1:0").await.unwrap())
    }

    fn on(broker: Broker, listener: Listener) -> Self {
        let (address, url, shutdown) = (listener.address(), listener.url(), CancellationToken::new());
        let task = tokio::spawn(broker.serve(listener, shutdown.clone().cancelled_owned()));
        Self { address, url, shutdown, task }
    }

    pub(crate) async fn stop(self) {
        self.shutdown.cancel();
        soon(self.task).await.unwrap().unwrap();
    }

    /// Stops, and has `broker` take the address.
    pub(crate) async fn replace(self, broker: Broker) -> Self {
        let address = self.address;
        self.stop().await;
        Self::on(broker, Listener::builder().bind(address).await.unwrap())
    }

    pub(crate) async fn client(&self) -> RestPubSub {
        RestPubSub::from_url(&self.url).await.unwrap()
    }

    /// Shows that a well-behaved client is served.
    pub(crate) async fn assert_serves(&self) {
        assert_carries(&self.client().await).await;
    }

    /// Opens a connection, and writes `bytes` as they are.
    pub(crate) async fn write(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(bytes.as_ref()).await.unwrap();
        stream
    }

    /// `line` is a method and a path.
    pub(crate) async fn begin(&self, line: &str, json: impl ToString) -> TcpStream {
        let json = json.to_string();
        self.write(head(line, &format!("Content-Length: {}", json.len())) + &json).await
    }

    pub(crate) async fn ask(&self, line: &str, json: impl ToString) -> Answer {
        Answer::read(self.begin(line, json).await).await
    }

    /// Subscribes to the topic `t`, and gives the subscription's path.
    pub(crate) async fn subscribe(&self, options: &str) -> String {
        let answer = self.ask("POST /v1/topics/t/subscriptions", options).await;
        assert_eq!(answer.status, 201, "{answer:?}");
        format!("/v1/subscriptions/{}", answer.body["id"].as_str().unwrap())
    }
}

pub(crate) async fn assert_carries(pubsub: &RestPubSub) {
    let mut subscriber = pubsub.subscriber("health", SubscribeOptions::broadcast()).await.unwrap();
    let message = PubSubMessage::new("m1", "hello");
    soon(pubsub.publisher("health").await.unwrap().send(message.clone())).await.unwrap();
    assert_eq!(*next(&mut subscriber).await, message);
}

/// The head of a request with JSON, with one more `header`.
pub(crate) fn head(line: &str, header: &str) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\n{header}\r\n\r\n"
    )
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Answer {
    pub(crate) async fn read(mut stream: impl AsyncReadExt + Unpin) -> Self {
        let mut text = String::new();
        soon(stream.read_to_string(&mut text)).await.unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("there is an answer");
        Self { status: head[9..12].parse().unwrap(), body: serde_json::from_str(body).unwrap_or_default() }
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, cause: &str) {
        let message = self.body["error"]["message"].as_str().unwrap_or_default();
        assert!(self.status == status && message.contains(cause), "wanted {status} and {cause:?}, got {self:?}");
    }
}
