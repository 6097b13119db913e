//! A memory PubSub that lacks things, and whose sends go wrong as a test says.

use std::sync::Arc;

use pubsub_core::*;

type Tamper = dyn Fn(PubSubMessage) -> Result<Vec<PubSubMessage>> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Faulty {
    memory: MemoryPubSub,
    capabilities: Capabilities,
    tamper: Arc<Tamper>,
}

impl Faulty {
    pub(crate) fn new(memory: &MemoryPubSub) -> Self {
        Self {
            memory: memory.clone(),
            capabilities: memory.capabilities(),
            tamper: Arc::new(|message| Ok(vec![message])),
        }
    }

    pub(crate) fn declaring(self, change: impl FnOnce(Capabilities) -> Capabilities) -> Self {
        Self { capabilities: change(self.capabilities), ..self }
    }

    /// Sends what `tamper` gives in place of each message.
    pub(crate) fn sending(
        self,
        tamper: impl Fn(PubSubMessage) -> Result<Vec<PubSubMessage>> + Send + Sync + 'static,
    ) -> Self {
        Self { tamper: Arc::new(tamper), ..self }
    }

    pub(crate) fn bus(self) -> Bus {
        Bus::new(self)
    }
}

#[async_trait]
impl PubSub for Faulty {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(Tampering(self.memory.publisher(topic).await?, self.tamper.clone())))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities)?;
        self.memory.subscriber(topic, options).await
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        self.memory.end_positions(topic).await
    }
}

struct Tampering(Box<dyn Publisher>, Arc<Tamper>);

#[async_trait]
impl Publisher for Tampering {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        for message in self.1(message)? {
            self.0.send(message).await?;
        }
        Ok(Sent::default())
    }
}
