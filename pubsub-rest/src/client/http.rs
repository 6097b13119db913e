//! Requests to the broker, and what their failures mean.

use std::time::Duration;

use pubsub_core::backend::Secret;
use pubsub_core::{BackOff, Bytes, Error, ErrorKind, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::wire;

pub(super) const RETRY: BackOff = BackOff::new(Duration::from_millis(10), Duration::from_millis(500));

#[derive(Clone)]
pub(super) struct Http {
    pub client: Client,
    /// It connects anew for each call, so it works after the runtime that opened the others has shut down.
    pub unpooled: Client,
    /// The broker's URL, which holds no secret.
    pub base: String,
    pub token: Option<Secret>,
    pub timeout: Duration,
}

/// A request that can be made more than once.
pub(super) struct Call {
    method: Method,
    path: String,
    body: Option<(&'static str, Bytes)>,
}

impl Call {
    pub(super) fn new(method: Method, path: String) -> Self {
        Self { method, path, body: None }
    }

    pub(super) fn json(method: Method, path: String, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(body).map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Self { method, path, body: Some(("application/json", body.into())) })
    }

    pub(super) fn envelopes(path: String, body: Vec<u8>) -> Self {
        Self { method: Method::POST, path, body: Some((wire::ENVELOPES, body.into())) }
    }
}

impl Http {
    pub(super) fn without_pool(&self) -> Self {
        Self { client: self.unpooled.clone(), ..self.clone() }
    }

    /// Makes a call that does no harm if repeated, until it is answered or the timeout passes.
    pub(super) async fn ask(&self, call: &Call) -> Result<Bytes> {
        self.retry(call, self.timeout, Error::is_retryable).await
    }

    /// Makes a call, and makes it again for up to `patience` while its failure passes `may_repeat`.
    pub(super) async fn retry(&self, call: &Call, patience: Duration, may_repeat: fn(&Error) -> bool) -> Result<Bytes> {
        let deadline = Instant::now() + patience;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let rest = RETRY.delay(attempt);
            match self.once(call, deadline.saturating_duration_since(Instant::now())).await {
                // A try with no time left would turn "not sent" into "no answer".
                Err(error) if may_repeat(&error) && Instant::now() + rest + patience / 10 < deadline => {
                    sleep(rest).await;
                }
                answer => return answer,
            }
        }
    }

    pub(super) async fn once(&self, call: &Call, timeout: Duration) -> Result<Bytes> {
        let url = format!("{}/v{}/{}", self.base, wire::VERSION, call.path);
        let mut request = self.client.request(call.method.clone(), url.trim_end_matches('/'));
        request = request.timeout(timeout).header(ACCEPT, format!("{}, application/json", wire::ENVELOPES));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        if let Some((content_type, body)) = &call.body {
            request = request.header(CONTENT_TYPE, *content_type).body(body.clone());
        }
        let response = request.send().await.map_err(|error| self.unanswered(&error))?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unanswered(&error))?;
        if status.is_success() { Ok(body) } else { Err(self.refused(status, &body)) }
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T> {
        serde_json::from_slice(answer).map_err(|error| self.garbled().with_source(error))
    }

    pub(super) fn garbled(&self) -> Error {
        Error::new(ErrorKind::OutcomeUnknown, format!("{} does not answer as a PubSub broker does", self.base))
    }

    fn unanswered(&self, error: &reqwest::Error) -> Error {
        let causes = std::iter::successors(Some::<&dyn std::error::Error>(error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let (kind, what) = match error.is_connect() {
            true => (ErrorKind::Unavailable, "cannot reach"),
            false => (ErrorKind::OutcomeUnknown, "no answer from"),
        };
        Error::new(kind, format!("{what} the broker at {}", self.base)).with_source(cause)
    }

    fn refused(&self, status: StatusCode, body: &[u8]) -> Error {
        let Ok(wire::Refused { error }) = serde_json::from_slice(body) else {
            // The answer is a proxy's, or another program's.
            let kind = match status.as_u16() {
                401 | 403 => ErrorKind::PermissionDenied,
                413 => ErrorKind::TooLarge,
                408 | 429 => ErrorKind::Unavailable,
                500.. => ErrorKind::OutcomeUnknown,
                _ => ErrorKind::Other,
            };
            return Error::new(kind, format!("{} answered {status}, and not as a PubSub broker does", self.base));
        };
        error.into()
    }
}
