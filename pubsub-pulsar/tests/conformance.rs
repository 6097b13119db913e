//! The conformance kit, on the real broker. It kills and restarts that, so nothing else may use it meanwhile.

mod broker;

use std::sync::Arc;

use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{Error, PubSub, Result, async_trait};
use pubsub_pulsar::PulsarPubSub;
use pulsar::{Pulsar, TokioExecutor, producer};
use serde_json::Value;

suite! {
    pulsar: Broker::find().await?,
}

struct Broker {
    url: String,
    namespace: String,
}

impl Broker {
    async fn find() -> anyhow::Result<Self> {
        Ok(Self { url: format!("pulsar://127.0.0.1:{}", broker::port()), namespace: broker::new_namespace("").await? })
    }

    async fn admin(&self, method: &str, topic: &str, action: &str) -> Result<Value> {
        let path = format!("persistent/{}/{topic}{action}", self.namespace);
        broker::admin(method, &path, "").await.map_err(Error::other)
    }
}

#[async_trait]
impl Harness for Broker {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        let url = format!("{}?namespace={}&timeout=20s&{}", self.url, self.namespace, broker::partitions(4));
        Ok(Arc::new(PulsarPubSub::from_url(&url).await?))
    }

    fn time_scale(&self) -> u32 {
        3
    }

    async fn crash(&self) -> Result<()> {
        script("crash").await
    }

    async fn restart(&self) -> Result<()> {
        script("restart").await
    }

    async fn expire(&self, topic: &str) -> Result<()> {
        // Only a closed ledger can go, and unloading closes it.
        self.admin("PUT", topic, "/unload").await?;
        self.admin("DELETE", topic, "/truncate").await.map(drop)
    }

    async fn break_topic(&self, topic: &str) -> Result<()> {
        self.admin("DELETE", topic, "/partitions?force=true").await.map(drop)
    }

    async fn publish_foreign(&self, topic: &str) -> Result<usize> {
        let odd = [
            producer::Message::default(),
            producer::Message { properties: [("pubsub-version".into(), "99".into())].into(), ..Default::default() },
            producer::Message {
                partition_key: Some("not Base64!".into()),
                partition_key_b64_encoded: Some(true),
                ..Default::default()
            },
        ];
        let count = odd.len();
        let publish = async {
            let client = Pulsar::builder(&self.url, TokioExecutor).build().await?;
            let topic = format!("persistent://{}/{topic}", self.namespace);
            let mut producer = client.producer().with_topic(topic).build().await?;
            for message in odd {
                producer.send_non_blocking(message).await?.await?;
            }
            Ok::<_, pulsar::Error>(count)
        };
        publish.await.map_err(Error::other)
    }

    async fn leftovers(&self, topic: &str) -> Result<Vec<String>> {
        Ok(broker::subscriptions(&self.admin("GET", topic, "/partitioned-stats").await?))
    }
}

async fn script(action: &str) -> Result<()> {
    broker::run(broker::script(action, broker::port())).await.map(drop).map_err(Error::other)
}
