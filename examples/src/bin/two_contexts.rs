//! A service's two contexts, message by message.

use pubsub_connect::{Context, PubSubMessage, Result, Signal, connect};

#[tokio::main]
async fn main() -> Result<()> {
    let service = connect("memory://").await?.service("search");
    let (results_out, mut queries_in) = service.context(Context::QueryProcessing).await?;
    let (queries_out, mut results_in) = service.context(Context::QuerySubmission).await?;

    queries_out.send(PubSubMessage::new("q1", "ping")).await?;
    let query = queries_in.receive().await?.expect("the bus is open");
    results_out.send(query.reply("pong").with_signal(Signal::Complete)).await?;
    query.commit().await?;

    let result = results_in.receive().await?.expect("the bus is open");
    assert_eq!((result.id(), result.signal()), ("q1", Some(Signal::Complete)));
    assert_eq!(result.content().as_ref(), b"pong");
    result.commit().await
}
