//! What is particular to Pulsar, on the real broker of `scripts/brokers`.

#[path = "../broker/mod.rs"]
mod broker;
mod connecting;
mod groups;
mod holds;
mod other_clients;
mod publishing;
mod reading;
mod sandbox;
mod services;
