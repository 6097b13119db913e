//! The flags of any command that serves HTTP.

use std::path::PathBuf;

use clap::Args;
use pubsub_connect::ErrorKind;
use pubsub_rest::listener::Listener;
use tokio::signal::unix::{SignalKind, signal};

use super::Failure;
use super::limits::size;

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
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file with the certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The largest body of a request
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "64MiB", help_heading = "Limits")]
    max_body_size: usize,
}

impl Listening {
    pub(super) async fn bind(&self, address: &str) -> Result<Listener, Failure> {
        let mut builder = Listener::builder().allow_anonymous(self.allow_anonymous).max_body_size(self.max_body_size);
        builder = self.allow_host.iter().fold(builder, |builder, name| builder.allow_host(name));
        if let Some(token) = self.token()? {
            builder = builder.token(token);
        }
        if let (Some(certificates), Some(key)) = (&self.tls_cert, &self.tls_key) {
            builder = builder.tls(certificates, key);
        }
        builder.bind(address).await.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                Failure::usage(format_args!("{error}\nset {TOKEN_VARIABLE}, or give --token-file or --allow-anonymous"))
            }
            ErrorKind::Invalid => Failure::usage(error),
            _ => error.into(),
        })
    }

    fn token(&self) -> Result<Option<String>, Failure> {
        let Some(file) = &self.token_file else {
            return Ok(std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned()));
        };
        let unreadable = |error| Failure::usage(format_args!("cannot read {}: {error}", file.display()));
        Ok(Some(std::fs::read_to_string(file).map_err(unreadable)?.trim_end_matches(['\r', '\n']).to_owned()))
    }
}

/// Ends at SIGTERM or Ctrl-C. From this call on, neither ends the process by itself.
pub(super) fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
