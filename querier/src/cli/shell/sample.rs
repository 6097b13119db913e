//! The fields that the first records of an input have.

use std::time::SystemTime;

use pubsub_connect::{Bus, MemoryPubSub, Registry};
use serde::Deserialize;

use crate::cli::inputs::Input;
use crate::cli::local::Local;
use crate::cli::{Failure, files};
use crate::{Client, Mode, Querier, Query};

const SAMPLE: &str = "SELECT * LIMIT 1000";

/// A row of `DESCRIBE`.
#[derive(Deserialize)]
pub(super) struct Field {
    pub(super) path: String,
}

/// It tells the user nothing, and joins no group.
pub(super) async fn fields(input: &Input, local: &Local, registry: &Registry) -> Result<Vec<String>, Failure> {
    let (bus, settings) = (Bus::new(MemoryPubSub::new()), local.limits.settings()?);
    let mut describer = Querier::new("", &Query::parse("DESCRIBE STREAM", &settings)?, Mode::All, SystemTime::now());
    let backend = local.limits.backend(&bus, settings).on_bad_record(|_| ()).start().await?;
    let (stream, client) = (backend.default_stream().await?, Client::new(&bus).await?);
    let mut sample = client.submit(SAMPLE).await?;
    let reading = async {
        if let Some(topic) = local.topics.find(&input.to_string(), true, None)? {
            topic.read_into(&stream, registry).await?;
        } else {
            for file in files::expand(input.path())?.into_iter().filter(|file| file.is_file()) {
                stream.read_file_with(file, local.formats.options()?.on_notice(|_| ())).await?;
            }
        }
        stream.end();
        std::future::pending::<Result<(), Failure>>().await
    };
    let describing = async {
        while let Some(clip) = sample.next_clip().await {
            describer.consume(&clip.records, SystemTime::now())?;
        }
        Ok(())
    };
    tokio::select! {
        failed = reading => failed?,
        described = describing => described.map_err(|error: crate::QueryError| Failure::from(error))?,
    }
    Ok(describer.finish(SystemTime::now()).rows().flatten().map(|Field { path }| path).collect())
}
