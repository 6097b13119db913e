//! The bearer token.

use pubsub_core::backend::Secret;
use pubsub_core::{Error, Result};

/// Refuses a token that no `Authorization` header could carry intact.
pub(crate) fn check(token: &Secret) -> Result<()> {
    let text = token.expose();
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid("a token is one or more visible ASCII characters, with no spaces"));
    }
    Ok(())
}
