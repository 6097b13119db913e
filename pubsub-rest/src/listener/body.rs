//! Bounds on a request's body. They hold as the handler reads it, so a body can still be streamed.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, stream};
use pubsub_core::{Error, ErrorKind};
use tokio::time::{Instant, timeout};

use super::{ListenerBuilder, Refusal};

/// The time that each byte earns: a pace of about 1 KiB a second.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

/// If the body breaks a bound, the handler's read fails, and the refusal takes the place of whatever it answers.
pub(super) async fn bound(
    State(settings): State<Arc<ListenerBuilder>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if request.body().size_hint().lower() > settings.max_body_size as u64 {
        return Err(too_large(&settings));
    }
    if request.body().is_end_stream() {
        return Ok(next.run(request).await);
    }
    let broken = Arc::new(OnceLock::new());
    let request = request.map(|body| {
        let reader = Reader { chunks: body.into_data_stream(), size: 0, patience: settings.body_timeout, settings };
        Body::from_stream(stream::try_unfold((reader, broken.clone()), |(mut reader, broken)| async {
            match reader.next().await {
                Ok(chunk) => Ok(chunk.map(|chunk| (chunk, (reader, broken)))),
                Err(refusal) => {
                    let _ = broken.set(refusal);
                    Err(Error::invalid("the request's body is too large, too slow or cut off"))
                }
            }
        }))
    });
    let response = next.run(request).await;
    broken.get().cloned().map_or(Ok(response), Err)
}

struct Reader {
    chunks: BodyDataStream,
    size: usize,
    /// How long the next chunk may take. Only time spent waiting for the client uses it up.
    patience: Duration,
    settings: Arc<ListenerBuilder>,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let (asked, longest) = (Instant::now(), self.settings.body_timeout);
        let Ok(chunk) = timeout(self.patience, self.chunks.next()).await else {
            let message = format!("the request's body fell {longest:?} behind a pace of 1 KiB a second");
            return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, ErrorKind::Unavailable, message));
        };
        let cut_off = |_| Error::invalid(format!("the request's body is cut off or garbled after {} bytes", self.size));
        let Some(chunk) = chunk.transpose().map_err(cut_off)? else { return Ok(None) };
        self.size += chunk.len();
        if self.size > self.settings.max_body_size {
            return Err(too_large(&self.settings));
        }
        let earned = TIME_PER_BYTE.saturating_mul(chunk.len().try_into().unwrap_or(u32::MAX));
        self.patience = self.patience.saturating_sub(asked.elapsed()).saturating_add(earned).min(longest);
        Ok(Some(chunk))
    }
}

fn too_large(settings: &ListenerBuilder) -> Refusal {
    let message = format!("the request's body is over the limit of {} bytes", settings.max_body_size);
    Error::new(ErrorKind::TooLarge, message).into()
}
