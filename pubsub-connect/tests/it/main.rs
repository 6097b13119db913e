//! Opening PubSubs by URL.

use pubsub_connect::{ErrorKind, MemoryPubSub, Registry, connect};

#[tokio::test]
async fn a_named_memory_pubsub_is_shared_and_an_unnamed_one_is_new() {
    for url in ["memory://", "memory://shared?partitions=3"] {
        connect(url).await.unwrap().topic::<u8>("t").publish(&1).await.unwrap();
    }
    assert_eq!(connect("memory://shared").await.unwrap().partitions("t").await.unwrap(), 3);
    for url in ["memory://", "memory://other"] {
        assert_eq!(connect(url).await.unwrap().partitions("t").await.unwrap_err().kind(), ErrorKind::NotFound);
    }
    let error = connect("memory://shared?partitions=4").await.unwrap_err();
    assert_eq!(error.to_string(), "memory://shared is already open, with other options");
}

#[tokio::test]
async fn bad_urls_say_what_is_wrong() {
    for (url, expected) in [
        ("memory", "starts with a scheme"),
        ("memroy://", "no PubSub has the scheme \"memroy\"; this program knows:"),
        ("memory://?partition=4", "no option \"partition\"; its options are: partitions, capacity, max_message_size"),
        ("memory://?partitions=0", "1 to 4096 partitions, not 0"),
        ("memory://?capacity=1KiB&max_message_size=1MiB", "cannot hold the largest message"),
    ] {
        let error = connect(url).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(expected), "{error:?}");
    }
}

#[tokio::test]
async fn a_scheme_of_ones_own_gets_its_whole_url() {
    let registry = Registry::new().register("Acme", |url| async move {
        assert_eq!(url, "ACME://host?x=1");
        Ok(MemoryPubSub::new())
    });
    registry.connect("ACME://host?x=1").await.unwrap();
    assert!(registry.schemes().any(|scheme| scheme == "memory"));
}
