//! Sockets, with or without TLS.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use pubsub_core::{Error, ErrorKind, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_native_tls::TlsConnector;
use tokio_native_tls::native_tls::{self, Certificate};
use url::{Host, Url};

/// Opens sockets.
#[derive(Default)]
pub(crate) struct Transport {
    /// Made on first use where it trusts the system's authorities, since loading those takes a while.
    tls: OnceLock<Result<TlsConnector>>,
}

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

impl Transport {
    /// Trusts the certificates in a PEM file, and no others.
    pub(crate) fn trusting(ca_file: &Path) -> Result<Self> {
        let refuse = || Error::invalid(format!("cannot read certificates from ca_file {ca_file:?}"));
        let pem = std::fs::read(ca_file).map_err(|error| refuse().with_source(error))?;
        let certificates = Certificate::stack_from_pem(&pem).map_err(|error| refuse().with_source(error))?;
        if certificates.is_empty() {
            return Err(refuse().with_source("it holds none in PEM form"));
        }
        Ok(Self { tls: Ok(connector(certificates)?).into() })
    }

    pub(super) async fn open(&self, address: &Address) -> Result<Box<dyn Socket>> {
        let unreachable =
            |error| Error::new(ErrorKind::Unavailable, format!("cannot reach Pulsar at {address}")).with_source(error);
        let host = address.bare_host();
        let socket = TcpStream::connect((host.as_str(), address.port)).await.map_err(unreachable)?;
        socket.set_nodelay(true).map_err(unreachable)?;
        if !address.is_tls {
            return Ok(Box::new(socket));
        }
        let tls = self.tls.get_or_init(|| connector(Vec::new())).clone()?;
        // A broker that is restarting breaks off a handshake too, so this may pass.
        let socket = tls.connect(&host, socket).await.map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("cannot set up TLS with Pulsar at {address}")).with_source(error)
        })?;
        Ok(Box::new(socket))
    }
}

/// Trusts `authorities`, or the system's if there are none.
fn connector(authorities: Vec<Certificate>) -> Result<TlsConnector> {
    let mut builder = native_tls::TlsConnector::builder();
    builder.disable_built_in_roots(!authorities.is_empty());
    for certificate in authorities {
        builder.add_root_certificate(certificate);
    }
    builder.build().map(Into::into).map_err(|error| Error::other("cannot set up TLS").with_source(error))
}

/// Where a server listens.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    host: Host,
    port: u16,
    pub is_tls: bool,
}

impl Address {
    /// Reads `scheme://host[:port]`, where the scheme is Pulsar's or HTTP's.
    pub(crate) fn from_url(text: &str) -> Result<Self> {
        let parse = || {
            let url = Url::parse(text).ok()?;
            let (is_tls, usual_port) = match url.scheme() {
                "pulsar" => (false, 6650),
                "pulsar+ssl" => (true, 6651),
                "http" => (false, 80),
                "https" => (true, 443),
                _ => return None,
            };
            let is_bare = matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
            let address = Self { host: url.host()?.to_owned(), port: url.port().unwrap_or(usual_port), is_tls };
            is_bare.then_some(address)
        };
        if text.contains('@') {
            return Err(Error::invalid("an address of Pulsar's takes no user or password: give a token"));
        }
        parse().ok_or_else(|| Error::invalid(format!("{text:?} is not a host and port, with nothing after them")))
    }

    /// The host without the brackets of an IPv6 address.
    fn bare_host(&self) -> String {
        match &self.host {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
