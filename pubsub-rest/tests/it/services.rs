//! A service across a broker that restarts, and loses all that it had.

use futures::future::join_all;
use pubsub_core::{Bus, ErrorKind, MemoryPubSub, Responder, Result};
use pubsub_rest::Broker;

use crate::support::{Server, soon};

const REPLIES: u32 = 30;

async fn count(up_to: u32, responder: Responder<u32>) -> Result<()> {
    for n in 0..up_to {
        responder.send(&n).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_query_ends_whole_or_with_a_gap() {
    let broker = Server::start().await;
    let service = Bus::new(broker.client().await).service("count").credit(4, 1 << 20);
    let server = service.serve(count).start().await.unwrap();
    let client = service.client::<u32, u32>().await.unwrap();
    let mut queries = Vec::new();
    for _ in 0..8 {
        queries.push(client.request(&REPLIES).await.unwrap());
    }
    assert_eq!(soon(queries[0].receive()).await.unwrap(), Some(0));

    let reading = join_all(queries.into_iter().map(|replies| replies.collect()));
    let (answers, _broker) = tokio::join!(soon(reading), broker.replace(Broker::new(MemoryPubSub::new())));
    for (index, answer) in answers.into_iter().enumerate() {
        match answer {
            Ok(replies) => assert_eq!(replies, Vec::from_iter(u32::from(index == 0)..REPLIES)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Gap, "{error}"),
        }
    }
    assert_eq!(soon(client.request(&3).await.unwrap().collect()).await.unwrap(), [0, 1, 2]);
    // A commit that the restart overtook is reported here.
    assert!(soon(server.shutdown()).await.err().is_none_or(|error| error.is_retryable()));
}
