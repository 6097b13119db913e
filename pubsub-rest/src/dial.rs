//! An HTTP client for any server that runs on this crate's listener.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use pubsub_core::{Error, Result};
use reqwest::{Client, ClientBuilder, Url, redirect};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::tls;

/// Shorter than a listener keeps an idle connection, so that no request meets one that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

/// A client that trusts the certificates in `ca_file`, or else the system's, and follows no redirect.
pub fn http_client(url: &Url, ca_file: Option<&Path>) -> Result<ClientBuilder> {
    let client = Client::builder()
        .tls_backend_preconfigured(trust(url, ca_file)?)
        .redirect(redirect::Policy::none())
        .pool_idle_timeout(IDLE_TIMEOUT);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    Ok(if is_local { client.no_proxy() } else { client })
}

fn trust(url: &Url, ca_file: Option<&Path>) -> Result<ClientConfig> {
    let refuse = |error| Error::invalid("cannot load the certificates to trust").with_source(error);
    let config = ClientConfig::builder_with_provider(tls::provider());
    let config = config.with_safe_default_protocol_versions().map_err(Error::other)?;
    let mut roots = RootCertStore::empty();
    if let Some(path) = ca_file {
        tls::read_certificates(path)?.into_iter().try_for_each(|root| roots.add(root)).map_err(refuse)?;
    } else if url.scheme() == "https" {
        return Ok(config.with_platform_verifier().map_err(refuse)?.with_no_client_auth());
    }
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}
