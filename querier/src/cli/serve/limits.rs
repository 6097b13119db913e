//! The limits that only a server has.

use std::time::Duration;

use clap::Args;
use pubsub_connect::Service;

use crate::cli::limits::size;
use crate::cli::listening::duration;
use crate::server::UploadLimits;
use crate::{BackendBuilder, RateLimit, Settings};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct ServerLimits {
    /// How many streams there may be
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_streams: usize,
    /// How many clips a query may give in a second; 0 for any number
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_result_rate: u64,
    /// How much of a query's result may wait for its reader
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "64MiB")]
    pub(super) max_backlog: usize,
    /// The memory for the bodies of all requests together. Past it they wait in temporary files
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "256MiB")]
    max_upload_memory: usize,
    /// The size of those files together
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "4GiB")]
    max_upload_disk: usize,
    /// How long a query outlives an api node that has gone silent
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "30s", help_heading = "Timeouts")]
    lease: Duration,
    /// How soon a request fails where there is no backend
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s", help_heading = "Timeouts")]
    accept_timeout: Duration,
    /// How long a running query waits for the backend or the broker to return
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1m", help_heading = "Timeouts")]
    recovery_timeout: Duration,
    /// How long each step of a shutdown may take
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s", help_heading = "Timeouts")]
    pub(super) grace: Duration,
}

impl ServerLimits {
    pub(super) fn settings(&self, settings: Settings) -> Settings {
        match self.max_result_rate {
            0 => settings,
            clips => settings.rate_limit(RateLimit::new(clips, Duration::from_secs(1))),
        }
    }

    pub(super) fn service(&self, service: Service) -> Service {
        service.lease(self.lease).accept_timeout(self.accept_timeout).recovery_timeout(self.recovery_timeout)
    }

    pub(super) fn backend(&self, builder: BackendBuilder) -> BackendBuilder {
        builder.max_streams(self.max_streams).max_backlog(Some(self.max_backlog)).grace(self.grace)
    }

    pub(super) fn uploads(&self, body: usize, record: querier_record::Limits) -> UploadLimits {
        UploadLimits { body, memory: self.max_upload_memory, disk: self.max_upload_disk, record }
    }
}
