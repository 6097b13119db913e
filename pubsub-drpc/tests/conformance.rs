//! The conformance kit, on the real server. Its checks of crashes need topics, so `it/outages.rs` has those of DRPC.

mod broker;

pubsub_core::conformance::suite! {
    drpc: pubsub_drpc::DrpcPubSub::builder(format!("127.0.0.1:{}", broker::port())).build()?,
}
