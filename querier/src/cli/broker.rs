//! `querier broker`: any PubSub, served over HTTP.

use clap::Args;
use pubsub_connect::Registry;

use super::limits::size;
use super::listening::{Listening, Logging, connect};
use super::signals::Signals;
use super::{Failure, say};

#[derive(Args)]
#[command(after_help = "\
Examples:
  querier broker --pubsub sqlite://bus.db
  querier broker --listen 0.0.0.0:7701 --token-file token.txt --tls-cert cert.pem --tls-key key.pem")]
pub(super) struct Broker {
    /// The address to listen on. One past loopback needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7701")]
    listen: String,
    /// The PubSub to serve
    #[arg(long, value_name = "URL", default_value = "memory://")]
    pubsub: String,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    listening: Listening,
    /// How much may wait for the PubSub in one topic
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "256MiB", help_heading = "Limits")]
    max_queued_bytes: usize,
    /// How many subscriptions may be open
    #[arg(long, value_name = "N", default_value_t = 4096, help_heading = "Limits")]
    max_subscriptions: usize,
}

impl Broker {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        self.logging.start();
        tokio::runtime::Runtime::new()?.block_on(self.serve(registry))
    }

    async fn serve(self, registry: &Registry) -> Result<(), Failure> {
        let listener = Listening::bind(self.listening.builder()?, &self.listen).await?;
        let bus = connect(registry, &self.pubsub).await?;
        let broker = pubsub_rest::Broker::builder(bus)
            .max_body_size(listener.max_body_size())
            .max_queued_bytes(self.max_queued_bytes)
            .max_subscriptions(self.max_subscriptions)
            .build();
        let mut signals = Signals::stop()?;
        say("notice", format_args!("listening on {}", listener.url()));
        Ok(broker.serve(listener, signals.next()).await?)
    }
}
