//! A listener's settings.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::Secret;
use pubsub_core::{Error, ErrorKind, Result};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::{TcpListener, ToSocketAddrs, lookup_host};
use tokio_rustls::TlsAcceptor;

use super::{Listener, MAX_BODY_SIZE};
use crate::{tls, token};

/// The settings of a [`Listener`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ListenerBuilder {
    pub(super) token: Option<Secret>,
    pub(super) public_paths: Vec<String>,
    pub(super) allowed_hosts: Vec<String>,
    allow_anonymous: bool,
    tls_files: Option<(PathBuf, PathBuf)>,
    pub(super) max_body_size: usize,
    pub(super) max_connections: usize,
    pub(super) header_timeout: Duration,
    pub(super) body_timeout: Duration,
    pub(super) send_timeout: Duration,
    pub(super) drain_timeout: Duration,
}

impl Default for ListenerBuilder {
    fn default() -> Self {
        Self {
            token: None,
            public_paths: Vec::new(),
            allowed_hosts: Vec::new(),
            allow_anonymous: false,
            tls_files: None,
            max_body_size: MAX_BODY_SIZE,
            max_connections: 16_384,
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(30),
            send_timeout: Duration::from_secs(300),
            drain_timeout: Duration::from_secs(10),
        }
    }
}

impl ListenerBuilder {
    /// Refuses requests that lack `Authorization: Bearer TOKEN`.
    pub fn token(self, token: impl Into<Secret>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Lets requests for exactly this path in without the token, as a probe needs.
    pub fn public_path(mut self, path: impl Into<String>) -> Self {
        self.public_paths.push(path.into());
        self
    }

    /// Sets whether an address other than loopback may be bound without a token. By default it may not.
    pub fn allow_anonymous(self, allow_anonymous: bool) -> Self {
        Self { allow_anonymous, ..self }
    }

    /// Adds a name that this server goes by, without a port.
    ///
    /// With no token, a request's `Host` must be `localhost`, an IP address or such a name, so that no web page can
    /// point a name of its own here. An `Origin` must always be the request's `Host`, or have such a name.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.allowed_hosts.push(name.into());
        self
    }

    /// Serves HTTPS, from PEM files with the chain of certificates and with the private key.
    pub fn tls(self, certificates: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { tls_files: Some((certificates.into(), key.into())), ..self }
    }

    /// Sets the largest body of a request. The default is 64 MiB.
    pub fn max_body_size(self, bytes: usize) -> Self {
        Self { max_body_size: bytes, ..self }
    }

    /// Sets how many connections are served at once. The default is 16,384.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// Sets how long a TLS handshake or a request's head may take, and a connection may idle. The default is 10 s.
    pub fn header_timeout(self, header_timeout: Duration) -> Self {
        Self { header_timeout, ..self }
    }

    /// Sets how far a request's body may fall behind a pace of 1 KiB a second. The default is 30 s.
    pub fn body_timeout(self, body_timeout: Duration) -> Self {
        Self { body_timeout, ..self }
    }

    /// Sets how long a client may take none of its answer before it is cut off, on Linux. The default is 5 minutes.
    pub fn send_timeout(self, send_timeout: Duration) -> Self {
        Self { send_timeout, ..self }
    }

    /// Sets how long requests under way may take to finish at shutdown. The default is 10 s.
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// Binds `address`, such as `"127.0.0.1:7701"`.
    ///
    /// An address other than loopback, with neither a token nor [`allow_anonymous`](Self::allow_anonymous), is an
    /// [`ErrorKind::PermissionDenied`].
    pub async fn bind(self, address: impl ToSocketAddrs + Display) -> Result<Listener> {
        self.token.as_ref().map_or(Ok(()), token::check)?;
        if let Some(name) = self.allowed_hosts.iter().find(|name| name.is_empty() || name.contains([':', '/', '*'])) {
            return Err(Error::invalid(format!("{name:?} is not a host's name alone, such as bus.example.com")));
        }
        let tls = self.tls_files.as_ref().map(|(certificates, key)| acceptor(certificates, key)).transpose()?;
        let refuse = |kind| Error::new(kind, format!("cannot listen on {address}"));
        let resolved = lookup_host(&address).await.map_err(|error| refuse(ErrorKind::Invalid).with_source(error));
        let resolved: Vec<SocketAddr> = resolved?.collect();
        if !resolved.iter().all(|address| self.may_bind(address.ip())) {
            let reason = "other machines can reach it, so it needs a token, or anonymous clients must be allowed";
            return Err(refuse(ErrorKind::PermissionDenied).with_source(reason));
        }
        let bound = TcpListener::bind(&*resolved).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(|error| refuse(ErrorKind::Other).with_source(error))?;
        Ok(Listener { socket, address, tls, settings: self })
    }

    fn may_bind(&self, address: IpAddr) -> bool {
        address.to_canonical().is_loopback() || self.token.is_some() || self.allow_anonymous
    }
}

fn acceptor(certificates: &Path, key_file: &Path) -> Result<TlsAcceptor> {
    let chain = tls::read_certificates(certificates)?;
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| {
        Error::invalid(format!("cannot read a PEM private key from {key_file:?}")).with_source(error)
    })?;
    let config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| {
            Error::invalid(format!("cannot serve TLS with {certificates:?} and {key_file:?}")).with_source(error)
        })?;
    Ok(Arc::new(config).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_or_consent_opens_any_address() {
        let any = IpAddr::from([0, 0, 0, 0]);
        assert!(!Listener::builder().may_bind(any));
        assert!(Listener::builder().token("hunter2").may_bind(any));
        assert!(Listener::builder().allow_anonymous(true).may_bind(any));
    }
}
