//! Two api nodes and a backend, on each PubSub.

use pubsub_connect::backend::unique_id;
use tempfile::TempDir;
use tokio::process::Child;

use super::harness::Node;

/// A PubSub for one test.
pub(crate) struct Site {
    pub(crate) url: String,
    /// A name that no other test uses.
    pub(crate) service: String,
    folder: TempDir,
    broker: Broker,
}

enum Broker {
    /// There is none, or other tests use it too.
    NotOurs,
    Rest(Box<Child>),
    #[cfg(any(feature = "kafka", feature = "pulsar"))]
    Java(java::Private),
}

pub(crate) struct Cluster {
    pub(crate) apis: [Node; 2],
    pub(crate) backend: Node,
}

impl Site {
    pub(crate) async fn on_sqlite() -> Self {
        let mut site = Self::at(String::new());
        site.url = format!("sqlite://{}/bus.db?max_message_size=1MiB", site.folder.path().display());
        site
    }

    pub(crate) async fn on_rest() -> Self {
        let mut site = Self::at(String::new());
        site.start_rest("127.0.0.1:0").await;
        site
    }

    #[cfg(feature = "kafka")]
    pub(crate) async fn on_kafka() -> Self {
        Self::at(format!("kafka://127.0.0.1:{}?timeout=60s", java::port("kafka")))
    }

    #[cfg(feature = "pulsar")]
    pub(crate) async fn on_pulsar() -> Self {
        Self::at(format!("pulsar://127.0.0.1:{}?timeout=60s", java::port("pulsar")))
    }

    /// On a Kafka or a Pulsar of its own, which it may kill.
    #[cfg(any(feature = "kafka", feature = "pulsar"))]
    pub(crate) async fn on_private(name: &'static str) -> Self {
        let broker = java::Private { name, port: java::port(name) + 200 };
        broker.control(&["stop", "start"]).await;
        Self {
            url: format!("{name}://127.0.0.1:{}?timeout=30s", broker.port),
            broker: Broker::Java(broker),
            ..Self::at(String::new())
        }
    }

    /// Kills the broker by SIGKILL, and starts it again on its data.
    pub(crate) async fn restart_broker(&mut self) {
        match &mut self.broker {
            Broker::NotOurs => panic!("this test has no broker of its own"),
            Broker::Rest(process) => {
                process.kill().await.unwrap();
                self.start_rest(&self.url.replace("http://", "")).await;
            }
            #[cfg(any(feature = "kafka", feature = "pulsar"))]
            Broker::Java(broker) => broker.control(&["restart"]).await,
        }
    }

    pub(crate) async fn node(&self, role: &str, flags: &str) -> Node {
        Node::start(&format!("--role {role} --pubsub {} --service {} {flags}", self.url, self.service)).await
    }

    pub(crate) async fn cluster(&self, flags: &str) -> Cluster {
        let (first, second, backend) =
            tokio::join!(self.node("api", flags), self.node("api", flags), self.node("backend", flags));
        Cluster { apis: [first, second], backend }
    }

    fn at(url: String) -> Self {
        let (service, folder) = (format!("it-{}", unique_id()), tempfile::tempdir().unwrap());
        Self { url, service, folder, broker: Broker::NotOurs }
    }

    async fn start_rest(&mut self, address: &str) {
        let arguments = format!("--listen {address} --pubsub sqlite://bus.db?max_message_size=1MiB");
        let (process, url) = crate::broker::start(&mut crate::broker::broker(self.folder.path(), &arguments)).await;
        (self.broker, self.url) = (Broker::Rest(Box::new(process)), url);
    }
}

#[cfg(any(feature = "kafka", feature = "pulsar"))]
mod java {
    use std::process::Command;

    pub(super) fn port(name: &str) -> u16 {
        crate::topics::port(if name == "kafka" { 19092 } else { 16650 })
    }

    /// An instance of `scripts/brokers`, which is stopped when this is dropped.
    pub(super) struct Private {
        pub(super) name: &'static str,
        pub(super) port: u16,
    }

    impl Private {
        pub(super) async fn control(&self, actions: &[&str]) {
            for action in actions {
                let output = tokio::process::Command::from(self.script(action)).output().await.unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            }
        }

        fn script(&self, action: &str) -> Command {
            let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/brokers"));
            script.args([action, self.name]).env("BROKER_PORT", self.port.to_string());
            script
        }
    }

    impl Drop for Private {
        fn drop(&mut self) {
            let _ = self.script("stop").output();
        }
    }
}
