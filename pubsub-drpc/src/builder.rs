//! The settings, typed or from a URL.

use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::UrlOptions;
use pubsub_core::{Capabilities, Capability, Error, Result};

use crate::storm::{CALL_OVERHEAD, LARGEST_FRAME};
use crate::{DrpcPubSub, text};

const USUAL_PORT: u16 = 3772;
const SMALLEST_BUFFER: usize = 4 << 10;
const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_IN_FLIGHT: usize = 1 << 16;

/// The settings of a [`DrpcPubSub`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DrpcBuilder {
    servers: String,
    invocations_port: Option<u16>,
    max_buffer_size: usize,
    max_in_flight: usize,
    timeout: Duration,
    connect_timeout: Duration,
    poll_interval: Duration,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) servers: Vec<Server>,
    pub(crate) capabilities: Capabilities,
    pub(crate) max_in_flight: usize,
    pub(crate) timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) poll_interval: Duration,
}

/// A server's two addresses.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) for_submitters: String,
    pub(crate) for_processors: String,
}

impl DrpcBuilder {
    pub(crate) fn new(servers: String) -> Self {
        Self {
            servers,
            invocations_port: None,
            max_buffer_size: 1 << 20,
            max_in_flight: 64,
            timeout: Duration::from_secs(600),
            connect_timeout: Duration::from_secs(10),
            poll_interval: Duration::from_millis(10),
        }
    }

    pub(crate) fn from_url(url: &str) -> Result<Self> {
        let mut url = UrlOptions::parse(url)?;
        if url.scheme() != "drpc" {
            return Err(Error::invalid(format!("{url} does not start with drpc://")));
        }
        let mut this = Self::new(url.location().trim_end_matches('/').to_owned());
        this.invocations_port = url.take("invocations_port")?;
        this.max_buffer_size = url.take_size("max_buffer_size")?.unwrap_or(this.max_buffer_size);
        this.max_in_flight = url.take("max_in_flight")?.unwrap_or(this.max_in_flight);
        this.timeout = url.take_duration("timeout")?.unwrap_or(this.timeout);
        this.connect_timeout = url.take_duration("connect_timeout")?.unwrap_or(this.connect_timeout);
        this.poll_interval = url.take_duration("poll_interval")?.unwrap_or(this.poll_interval);
        url.finish()?;
        Ok(this)
    }

    /// Sets the port that processors call, Storm's `drpc.invocations.port`. The default follows each server's own.
    pub fn invocations_port(self, port: u16) -> Self {
        Self { invocations_port: Some(port), ..self }
    }

    /// Says what Storm's `drpc.max_buffer_size` is. A message may have nearly three quarters of it. The default is 1 MiB.
    pub fn max_buffer_size(self, bytes: usize) -> Self {
        Self { max_buffer_size: bytes, ..self }
    }

    /// Sets how many queries of one submitter may await their answers. A further `send` waits. Each holds one of a
    /// server's `drpc.worker.threads`, and the default is theirs: 64.
    pub fn max_in_flight(self, queries: usize) -> Self {
        Self { max_in_flight: queries, ..self }
    }

    /// Sets the longest that a query may take. It is the deadline of each that has no earlier one, and so also ends
    /// the work for a submitter that has gone. The default is 10 minutes, as for Storm's `drpc.request.timeout.secs`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how long a server may take to accept a connection, a query, or a processor's call. The default is 10 s.
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: timeout, ..self }
    }

    /// Sets how long a processor rests when a server has no query for it. The default is 10 ms.
    pub fn poll_interval(self, interval: Duration) -> Self {
        Self { poll_interval: interval, ..self }
    }

    /// Checks the settings. It does not reach the servers.
    pub fn build(self) -> Result<DrpcPubSub> {
        let Self { max_buffer_size, max_in_flight, timeout, connect_timeout, poll_interval, .. } = self;
        if !(SMALLEST_BUFFER..=LARGEST_FRAME).contains(&max_buffer_size) {
            return Err(Error::invalid(format!("max_buffer_size must be {SMALLEST_BUFFER} to {LARGEST_FRAME} bytes")));
        }
        if !(1..=MOST_IN_FLIGHT).contains(&max_in_flight) {
            return Err(Error::invalid(format!("max_in_flight must be 1 to {MOST_IN_FLIGHT}")));
        }
        let times = [("timeout", timeout), ("connect_timeout", connect_timeout), ("poll_interval", poll_interval)];
        if let Some((name, _)) = times.iter().find(|(_, time)| time.is_zero() || *time > LONGEST_TIME) {
            return Err(Error::invalid(format!("{name} must be above 0, and at most 7 days")));
        }
        let servers = self.servers.split(',').map(|server| self.server(server)).collect::<Result<_>>()?;
        let largest = text::largest_message(max_buffer_size - CALL_OVERHEAD);
        let capabilities = Capabilities::new().with(Capability::SingleReply).with_max_message_size(largest);
        let settings = Settings { servers, capabilities, max_in_flight, timeout, connect_timeout, poll_interval };
        Ok(DrpcPubSub(Arc::new(settings)))
    }

    fn server(&self, written: &str) -> Result<Server> {
        let wrong = || Error::invalid(format!("{written:?} is no DRPC server: write host:port, as in localhost:3772"));
        let (host, port) = match written.rsplit_once(':').filter(|_| !written.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| wrong())?),
            None => (written, USUAL_PORT),
        };
        if host.is_empty() || host.contains(['/', ' ']) {
            return Err(wrong());
        }
        let invocations_port = self.invocations_port.or(port.checked_add(1)).ok_or_else(wrong)?;
        Ok(Server { for_submitters: format!("{host}:{port}"), for_processors: format!("{host}:{invocations_port}") })
    }
}
