//! What the conformance kit does not cover: the protocol, the guards, and real processes that are killed.

mod bad_requests;
mod client;
mod crashes;
mod docs;
mod guards;
mod protocol;
mod services;
mod support;
