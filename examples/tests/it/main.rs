//! Runs each example.

mod custom_function;
mod custom_pubsubs;
mod four_streams;
mod own_scheme;
mod pubsub;
mod transports;
