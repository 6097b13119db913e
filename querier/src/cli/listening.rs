//! What the commands that serve HTTP have in common.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use pubsub_connect::{Bus, ErrorKind, Registry};
use pubsub_rest::listener::{Listener, ListenerBuilder};

use super::limits::size;
use super::{Failure, files, huge_pages};

/// No flag takes the token itself, since other users can read a command line.
const TOKEN_VARIABLE: &str = "QUERIER_TOKEN";

#[derive(Args)]
#[command(next_help_heading = "Guards")]
pub(super) struct Listening {
    /// A file that holds the bearer token which clients must send [default: $QUERIER_TOKEN, if set]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Listen past loopback with no token, for anyone who can reach the address
    #[arg(long)]
    allow_anonymous: bool,
    /// A name that this server goes by, to accept in Host and Origin; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Serve HTTPS, with this PEM file's chain of certificates
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The PEM file with the certificate's private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The largest body of a request
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "64MiB", help_heading = "Limits")]
    max_body_size: usize,
    /// How many connections may be open
    #[arg(long, value_name = "N", default_value = "16384", help_heading = "Limits")]
    max_connections: NonZeroUsize,
    /// How long a request's head may take, and a connection may idle
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "10s", help_heading = "Timeouts")]
    header_timeout: Duration,
    /// How far a request's body may fall behind a pace of 1 KiB a second
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "30s", help_heading = "Timeouts")]
    body_timeout: Duration,
    /// How long a client may take none of its answer before it is cut off
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5m", help_heading = "Timeouts")]
    send_timeout: Duration,
}

#[derive(Args)]
pub(super) struct Logging {
    /// The least that is logged to stderr: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

impl Listening {
    pub(super) fn builder(&self) -> Result<ListenerBuilder, Failure> {
        let mut builder = Listener::builder()
            .allow_anonymous(self.allow_anonymous)
            .max_body_size(self.max_body_size)
            .max_connections(self.max_connections.get())
            .header_timeout(self.header_timeout)
            .body_timeout(self.body_timeout)
            .send_timeout(self.send_timeout);
        builder = self.allow_host.iter().fold(builder, |builder, name| builder.allow_host(name));
        if let Some(token) = token(self.token_file.as_deref())? {
            builder = builder.token(token);
        }
        match (&self.tls_cert, &self.tls_key) {
            (Some(certificates), Some(key)) => Ok(builder.tls(certificates, key)),
            (None, None) => Ok(builder),
            _ => Err(Failure::usage("HTTPS needs both --tls-cert and --tls-key")),
        }
    }

    pub(super) async fn bind(builder: ListenerBuilder, address: &str) -> Result<Listener, Failure> {
        // Each connection is an open file, and the usual soft limit on those is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        huge_pages::turn_off();
        builder.bind(address).await.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                Failure::usage(format_args!("{error}\nset {TOKEN_VARIABLE}, or give --token-file or --allow-anonymous"))
            }
            ErrorKind::Invalid => Failure::usage(error),
            _ => error.into(),
        })
    }
}

impl Logging {
    pub(super) fn start(&self) {
        let lines = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(self.log_level);
        // A program that calls `querier::main` may have set up logging of its own.
        let _ = lines.log_internal_errors(false).try_init();
    }
}

/// The token in this file, or else in the environment.
pub(super) fn token(file: Option<&Path>) -> Result<Option<String>, Failure> {
    let Some(file) = file else {
        return Ok(std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned()));
    };
    match files::read_text(file)?.trim_end_matches(['\r', '\n']) {
        "" => Err(Failure::usage(format_args!("{} is empty, and should hold a token", file.display()))),
        token => Ok(Some(token.to_owned())),
    }
}

pub(super) async fn connect(registry: &Registry, url: &str) -> Result<Bus, Failure> {
    registry.connect(url).await.map_err(|error| match error.kind() {
        ErrorKind::Invalid | ErrorKind::Unsupported => Failure::usage(error),
        _ => error.into(),
    })
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let fits = |time: &Duration| (Duration::from_millis(10)..=Duration::from_secs(7 * 24 * 3600)).contains(time);
    humantime::parse_duration(text).ok().filter(fits).ok_or("write a time from 10ms to 7days, such as 30s or 2m")
}
