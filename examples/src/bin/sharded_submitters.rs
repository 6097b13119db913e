//! Two submitters, each of which reads only its own partition of the result topic.

use pubsub_connect::{Context, PubSubMessage, Responder, Result, Signal, connect};

async fn shout(words: String, responder: Responder<String>) -> Result<()> {
    responder.finish(&words.to_uppercase()).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let service = connect("memory://?partitions=2").await?.service("shout");
    let server = service.serve(shout).start().await?;

    // The server needs no setting: each query carries its submitter's shard.
    let east = service.clone().shard(0).client::<&str, String>().await?;
    println!("east got {:?}", east.request(&"sunrise").await?.collect().await?);

    // Message by message, the partition can be seen.
    let (queries, mut results) = service.shard(1).context(Context::QuerySubmission).await?;
    queries.send(PubSubMessage::new("q1", r#""sunset""#)).await?;
    while let Some(result) = results.receive().await? {
        let is_last = result.signal() == Some(Signal::Complete);
        if let (true, Some(partition)) = (is_last, result.partition()) {
            println!("west got {} on partition {partition}", String::from_utf8_lossy(result.content()));
        }
        result.commit().await?;
        if is_last {
            break;
        }
    }
    server.shutdown().await
}
