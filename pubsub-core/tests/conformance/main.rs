//! The memory PubSub keeps every promise of the conformance kit but durability.

use std::sync::Arc;

use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{Bytes, MemoryPubSub, PubSub, PubSubMessage, Result, async_trait};

suite! {
    memory: Memory(MemoryPubSub::new()),
    memory_in_partitions: Memory(MemoryPubSub::builder().partitions(4).max_message_size(1 << 20).build()?),
}

struct Memory(MemoryPubSub);

#[async_trait]
impl Harness for Memory {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(self.0.clone()))
    }

    /// Pushes the old messages out with more than the topic holds.
    async fn expire(&self, topic: &str) -> Result<()> {
        let filler = PubSubMessage::from_content(Bytes::from(vec![0; 1 << 19]));
        self.0
            .publisher(topic)
            .await?
            .send_batch(vec![filler; 129])
            .await
            .into_iter()
            .try_for_each(|sent| sent.map(drop))
    }
}
