//! Why a client is failing. librdkafka's calls only say that they timed out; the cause comes as an event.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use pubsub_core::ErrorKind;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

/// Keeps a client's latest trouble, and passes its log to `tracing`.
#[derive(Default)]
pub(crate) struct Health {
    cause: Mutex<Option<(Code, String)>>,
    is_down: AtomicBool,
}

impl Health {
    pub(crate) fn cause(&self) -> Option<(Code, String)> {
        self.cause.lock().clone()
    }

    /// Puts `code` in words, with what the latest event can add.
    pub(crate) fn explain(&self, code: Code) -> String {
        match self.cause() {
            Some((cause, reason)) if cause == code => reason,
            Some((_, reason)) => format!("{code}; the latest trouble was {reason}"),
            None => code.to_string(),
        }
    }

    /// Whether every connection was lost, and none has been seen to work since.
    pub(crate) fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    pub(crate) fn note_answer(&self) {
        *self.cause.lock() = None;
        self.is_down.store(false, Relaxed);
    }
}

impl ClientContext for Health {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // A broker that hangs up is only logged.
        if facility == "FAIL" {
            let hint = if message.contains("APIVERSION_QUERY") { "; does this port expect TLS?" } else { "" };
            self.cause.lock().get_or_insert_with(|| (Code::BrokerTransportFailure, [message, hint].concat()));
        }
        // Each kind of client warns of the user's settings for the other kind.
        if level as u8 <= RDKafkaLogLevel::Warning as u8 && facility != "CONFWARN" {
            tracing::warn!(target: "librdkafka", facility, "{message}");
        } else {
            tracing::debug!(target: "librdkafka", facility, "{message}");
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match code_of(&error) {
            Code::PartitionEOF => {}
            Code::AllBrokersDown => self.is_down.store(true, Relaxed),
            code => *self.cause.lock() = Some((code, reason.to_owned())),
        }
    }
}

impl ConsumerContext for Health {}

pub(crate) fn code_of(error: &KafkaError) -> Code {
    match error {
        KafkaError::AdminOp(code) | KafkaError::MessageConsumptionFatal(code) => *code,
        error => error.rdkafka_error_code().unwrap_or(Code::Fail),
    }
}

/// What a caller can do about `code`. [`ErrorKind::Unavailable`] is all that may pass by itself.
pub(crate) fn kind_of(code: Code) -> ErrorKind {
    match code {
        Code::AllBrokersDown
        | Code::BrokerTransportFailure
        | Code::BrokerDestroy
        | Code::DestroyBroker
        | Code::Resolve
        | Code::NetworkException
        | Code::OperationTimedOut
        | Code::TimedOutQueue
        | Code::RequestTimedOut
        | Code::MessageTimedOut
        | Code::BrokerNotAvailable
        | Code::LeaderNotAvailable
        | Code::NotLeaderForPartition
        | Code::ReplicaNotAvailable
        | Code::OffsetNotAvailable
        | Code::FencedLeaderEpoch
        | Code::UnknownLeaderEpoch
        | Code::NotEnoughReplicas
        | Code::NotController
        | Code::ThrottlingQuotaExceeded
        | Code::WaitingForCoordinator
        | Code::CoordinatorNotAvailable
        | Code::CoordinatorLoadInProgress
        | Code::NotCoordinator
        | Code::UnstableOffsetCommit
        | Code::RebalanceInProgress
        | Code::IllegalGeneration
        | Code::StaleMemberEpoch => ErrorKind::Unavailable,
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed => ErrorKind::PermissionDenied,
        Code::UnknownTopic | Code::UnknownPartition | Code::UnknownTopicOrPartition | Code::UnknownTopicId => {
            ErrorKind::NotFound
        }
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => ErrorKind::TooLarge,
        Code::InvalidTopic
        | Code::InvalidPartitions
        | Code::InvalidReplicationFactor
        | Code::InvalidRecord
        | Code::InvalidSessionTimeout
        | Code::InconsistentGroupProtocol => ErrorKind::Invalid,
        _ => ErrorKind::Other,
    }
}
