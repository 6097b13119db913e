//! The whole `querier` program, with `log://` for a PubSub of one's own, which is in `log_pubsub.rs`.
//!
//! `own_scheme broker --pubsub log://` serves it over HTTP, to programs that have never heard of it.

use std::process::ExitCode;

use pubsub_connect::Registry;
use pubsub_connect::backend::UrlOptions;
use querier_examples::log_pubsub::LogPubSub;

fn main() -> ExitCode {
    querier::main(Registry::new().register("log", |url| async move {
        UrlOptions::parse(&url)?.finish()?;
        Ok(LogPubSub::default())
    }))
}
