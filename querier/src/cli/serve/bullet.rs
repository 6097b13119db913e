//! The settings of Bullet's routes.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use pubsub_connect::{Bus, PubSub, Registry};

use crate::cli::Failure;
use crate::cli::listening::connect;
use crate::cli::topic::{Address, Connections};
use crate::server::bullet::{Responders, Schema};

#[derive(Args)]
#[command(next_help_heading = "Bullet's routes")]
pub(super) struct BulletFlags {
    /// Publish the results of async queries to this topic: a name on --pubsub, CONNECTION:NAME or a URL; repeatable
    #[arg(long, value_name = "TOPIC")]
    bullet_async_topic: Vec<String>,
    /// The schema file that /columns tells [default: the fields seen in the default stream]
    #[arg(long, value_name = "FILE")]
    bullet_schema: Option<PathBuf>,
    /// The version that /columns gives its schema
    #[arg(long, value_name = "TEXT", default_value = "1.0")]
    bullet_schema_version: String,
}

impl BulletFlags {
    pub(super) fn schema(&self) -> Result<Schema, Failure> {
        let read = || {
            let text = self.bullet_schema.as_ref().map(std::fs::read_to_string).transpose()?;
            Schema::new(text.as_deref(), self.bullet_schema_version.clone())
        };
        let file = self.bullet_schema.clone().unwrap_or_default();
        read().with_context(|| format!("cannot read --bullet-schema {}", file.display())).map_err(Failure::Usage)
    }

    pub(super) async fn responders(
        &self,
        own: &Bus,
        registry: &Registry,
        connections: &Connections,
    ) -> Result<Responders, Failure> {
        let mut publishers = Vec::new();
        for written in &self.bullet_async_topic {
            let address = match written.split_once(':') {
                Some(_) if written.contains("://") => Some(Address::parse(written).map_err(Failure::Usage)?),
                Some((name, topic)) => {
                    let unknown = || Failure::usage(format_args!("--config has no connection named {name:?}"));
                    Some(connections.topic(name, topic).ok_or_else(unknown)?)
                }
                None => None,
            };
            let publisher = match address {
                Some(address) => connect(registry, &address.url()).await?.publisher(&address.topic).await,
                None => own.publisher(written).await,
            };
            publishers.push(publisher.context("--bullet-async-topic")?);
        }
        Ok(Responders::new(publishers))
    }
}
