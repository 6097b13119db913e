//! One of two processes: it sends a query to a running `processor`, and prints the replies.
//!
//! Usage: `submitter URL TEXT`, as in `submitter sqlite://words.db "to be or not"`.

use pubsub_connect::{Error, Result, connect};

#[tokio::main]
async fn main() -> Result<()> {
    let [_, url, text] = &Vec::from_iter(std::env::args())[..] else {
        return Err(Error::invalid("usage: submitter URL TEXT"));
    };
    let client = connect(url).await?.service("words").client::<String, String>().await?;

    let mut words = client.request(text).await?;
    while let Some(word) = words.receive().await? {
        println!("{word}");
    }
    client.close().await
}
