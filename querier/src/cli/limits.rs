//! The flags that make the [`Settings`] of queries.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use clap::Args;
use pubsub_connect::Bus;

use crate::backend::MOST_THREADS;
use crate::{Backend, BackendBuilder, QueryError, Settings};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct Limits {
    /// The zone of times that name none, and in which days begin
    #[arg(long, value_name = "ZONE", help_heading = None::<&str>)]
    pub(super) time_zone: Option<String>,
    /// How many threads scan records [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<NonZeroUsize>,
    /// The memory for the state of all queries, such as 500MB [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<usize>,
    /// The longest record
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "16MiB")]
    max_record_size: usize,
    /// The deepest nesting of a record
    #[arg(long, value_name = "N", default_value_t = 256)]
    max_record_depth: usize,
    /// The longest statement
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "1MiB")]
    pub(super) max_statement_size: usize,
    /// The deepest nesting of a statement
    #[arg(long, value_name = "N", default_value_t = 200)]
    max_statement_depth: usize,
    /// How many queries may run at once
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub(super) max_queries: usize,
}

impl Limits {
    pub(super) fn settings(&self) -> Result<Settings, QueryError> {
        let mut settings = Settings::default()
            .max_record_size(self.max_record_size)?
            .max_record_depth(self.max_record_depth)?
            .max_statement_size(self.max_statement_size)?
            .max_statement_depth(self.max_statement_depth)?;
        if let Some(bytes) = self.memory {
            settings = settings.memory(bytes);
        }
        match &self.time_zone {
            Some(zone) => settings.time_zone(zone),
            None => Ok(settings),
        }
    }

    #[cfg(feature = "server")]
    pub(super) fn record(&self) -> querier_record::Limits {
        querier_record::Limits { bytes: self.max_record_size, depth: self.max_record_depth }
    }

    pub(super) fn backend(&self, bus: &Bus, settings: Settings) -> BackendBuilder {
        let builder = Backend::builder(bus).settings(settings).max_queries(self.max_queries);
        self.threads.into_iter().fold(builder, BackendBuilder::threads)
    }
}

fn threads(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("write a number from 1 to {MOST_THREADS}"))
}

pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = text.parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
    bytes.filter(|&bytes| bytes > 0).ok_or("write a size above zero, such as 500MB or 2GiB")
}
