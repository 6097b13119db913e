//! An error as JSON.

use pubsub_core::{Error, ErrorKind};
use serde::{Deserialize, Deserializer, Serialize};

/// The body of every answer that is not a success.
#[derive(Serialize, Deserialize)]
pub(crate) struct Refused {
    pub error: Failure,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    #[serde(deserialize_with = "known_or_other")]
    kind: ErrorKind,
    message: String,
}

/// A newer broker may have kinds that this client does not know.
fn known_or_other<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ErrorKind, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(deserializer)?).unwrap_or(ErrorKind::Other))
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { kind: error.kind(), message: error.to_string() }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind, failure.message)
    }
}
