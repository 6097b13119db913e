//! A request's life in the stage.

use std::future::pending;
use std::sync::Arc;

use bytes::Bytes;
use pubsub_connect::Responder;

use super::Shared;
use crate::backend::blocking;
use crate::backend::outlet::Outlet;
use crate::wire::OPEN;

pub(super) async fn answer(
    shared: Arc<Shared>,
    sql: String,
    responder: Responder<Bytes>,
) -> pubsub_connect::Result<()> {
    shared.is_reading.cancelled().await;
    let sending = shared.sending.token();
    let (id, posted_to) = (responder.id().to_owned(), responder.query().header(OPEN).map(str::to_owned));
    let ask = move || {
        let mut combiner = shared.combiner.lock();
        let ask = combiner.as_mut().map(|combiner| match posted_to {
            Some(stream) => combiner.route(&stream),
            None => combiner.ask(id, sql),
        });
        ask.transpose()
    };
    let mut outlet = Outlet::new(&responder);
    match blocking(ask).await {
        Err(error) => return outlet.refuse(&error).await,
        Ok(None) => {}
        Ok(Some(mut clips)) => {
            while let Some(clip) = clips.receive().await {
                let is_last = clip.is_last();
                outlet.send(vec![clip]).await?;
                if is_last {
                    return Ok(());
                }
            }
        }
    }
    // The stage is stopping. To return would tell the client that its query is over.
    drop(sending);
    pending().await
}
