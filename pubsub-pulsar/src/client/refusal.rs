//! The errors that a broker sends.

use std::fmt;

use pubsub_core::{Error, ErrorKind};
use pulsar::proto::{BaseCommand, ServerError};

use super::Address;

/// A broker's reason for not doing as it was asked.
#[derive(Debug)]
pub(crate) struct Refusal {
    code: ServerError,
    message: String,
}

impl Refusal {
    /// The refusal in an answer, if it is one.
    pub(super) fn in_answer(answer: &BaseCommand) -> Option<Self> {
        let (code, message) = match answer {
            BaseCommand { error: Some(answer), .. } => (answer.error, answer.message.as_str()),
            BaseCommand { send_error: Some(answer), .. } => (answer.error, answer.message.as_str()),
            BaseCommand { lookup_topic_response: Some(answer), .. } => (answer.error?, answer.message()),
            BaseCommand { partition_metadata_response: Some(answer), .. } => (answer.error?, answer.message()),
            BaseCommand { ack_response: Some(answer), .. } => (answer.error?, answer.message()),
            _ => return None,
        };
        Some(Self { code: code.try_into().unwrap_or(ServerError::UnknownError), message: message.to_owned() })
    }

    /// The refusal that caused `error`, if one did.
    pub(crate) fn behind(error: &Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }

    /// Whether a subscription that is not durable was refused because a group has its name.
    pub(crate) fn is_name_of_group(&self) -> bool {
        self.code == ServerError::NotAllowedError
            && self.message.contains("Durable subscription")
            && !self.is_name_lent()
    }

    /// Whether a group was refused because another client is, for a moment, asking if it exists.
    fn is_name_lent(&self) -> bool {
        self.code == ServerError::NotAllowedError && self.message.contains("NonDurable subscription")
    }

    pub(super) fn into_error(self, address: &Address) -> Error {
        use ServerError::*;
        let kind = match self.code {
            AuthenticationError | AuthorizationError => ErrorKind::PermissionDenied,
            TopicNotFound | SubscriptionNotFound => ErrorKind::NotFound,
            InvalidTopicName => ErrorKind::Invalid,
            UnsupportedVersionError => ErrorKind::Unsupported,
            UnknownError | MetadataError | PersistenceError | ChecksumError | ServiceNotReady | TooManyRequests => {
                ErrorKind::Unavailable
            }
            ConsumerBusy | ConsumerNotFound | ProducerBusy | ProducerBlockedQuotaExceededError => {
                ErrorKind::Unavailable
            }
            _ if self.is_name_lent() => ErrorKind::Unavailable,
            _ => ErrorKind::Other,
        };
        Error::new(kind, format!("Pulsar at {address} refused")).with_source(self)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code.as_str_name())
    }
}

impl std::error::Error for Refusal {}
