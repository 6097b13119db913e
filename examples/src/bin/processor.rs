//! One of two processes: it answers the queries of `submitter`. Start several, and they share the queries.
//!
//! Usage: `processor URL`, as in `processor sqlite://words.db`. Ctrl-C stops it.

use pubsub_connect::{Error, Responder, Result, connect};

async fn split(text: String, responder: Responder<String>) -> Result<()> {
    for word in text.split_whitespace() {
        responder.send(&word.to_uppercase()).await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).ok_or_else(|| Error::invalid("usage: processor URL"))?;
    let server = connect(&url).await?.service("words").serve(split).start().await?;
    println!("ready");

    tokio::signal::ctrl_c().await.map_err(Error::other)?;
    server.shutdown().await
}
