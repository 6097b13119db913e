//! The PubSub on a log passes the conformance kit.

pubsub_core::conformance::suite! {
    log: querier_examples::log_pubsub::LogPubSub::default(),
}
