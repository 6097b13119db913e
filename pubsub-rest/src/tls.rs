//! What both sides need of TLS. The crypto provider is named each time, so the process's default is left alone.

use std::path::Path;
use std::sync::Arc;

use pubsub_core::{Error, Result};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it builds with a C compiler alone")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// The certificates in a PEM file. There is at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|found| if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) })
        .map_err(|error| Error::invalid(format!("cannot read PEM certificates from {path:?}")).with_source(error))
}
