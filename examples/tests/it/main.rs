//! Runs each example.

mod pubsub;
