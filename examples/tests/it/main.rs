//! Runs each example.

mod custom_pubsubs;
mod own_scheme;
mod pubsub;
mod transports;
