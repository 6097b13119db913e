//! Taking a request apart, with refusals in the protocol's form.

use std::collections::HashMap;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use futures::TryStreamExt;
use pubsub_core::{Bytes, Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

use super::budget::Budget;
use crate::listener::Refusal;

pub(super) const JSON: &str = "application/json";
/// Only a request to publish may have a larger body.
pub(super) const SMALL_BODY: usize = 1 << 20;

/// The topic or subscription in the path.
pub(super) struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        capture(parts, state, "pubsub_name").await.map(Self)
    }
}

/// The group in the path.
pub(super) struct GroupName(pub String);

impl<S: Send + Sync> FromRequestParts<S> for GroupName {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        capture(parts, state, "pubsub_group").await.map(Self)
    }
}

/// By name, since the path that the broker is mounted under may have captures too.
async fn capture<S: Send + Sync>(parts: &mut Parts, state: &S, name: &str) -> Result<String, Refusal> {
    if parts.uri.query().is_some() {
        return Err(Error::invalid("a request takes no query: its settings go in the body, as JSON").into());
    }
    let captures = Path::<HashMap<String, String>>::from_request_parts(parts, state).await;
    let mut captures = captures.map_err(|rejection| Error::invalid(rejection.body_text()))?;
    Ok(captures.remove(name).unwrap_or_default())
}

/// A small JSON body. No body at all means the defaults.
pub(super) struct Settings<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Default> FromRequest<S> for Settings<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let is_json = has_type(request.headers(), CONTENT_TYPE, JSON);
        match read_body(request, SMALL_BODY, None).await? {
            body if body.is_empty() => Ok(Self(T::default())),
            body if is_json => Ok(Self(parse_json(&body)?)),
            _ => Err(wrong_type()),
        }
    }
}

pub(super) fn has_type(headers: &HeaderMap, header: HeaderName, media_type: &str) -> bool {
    let listed = headers.get(header).and_then(|value| value.to_str().ok()).unwrap_or_default();
    listed.split([',', ';']).any(|part| part.trim().eq_ignore_ascii_case(media_type))
}

pub(super) fn wrong_type() -> Refusal {
    let message = format!("send the body with `Content-Type: {JSON}`, as `curl --json` does");
    Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, ErrorKind::Invalid, message)
}

pub(super) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| Error::invalid("the request's JSON is wrong").with_source(error))
}

/// Copies the body out of the connection's buffers, which a stored message would otherwise keep alive.
///
/// A body draws on `budget` only once it is large, so clients that stall in large ones keep no small one out.
pub(super) async fn read_body(request: Request, limit: usize, budget: Option<&Budget>) -> Result<Bytes> {
    let too_large =
        || Error::new(ErrorKind::TooLarge, format!("the request's body is over the limit of {limit} bytes"));
    let announced = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if announced > Some(limit) {
        return Err(too_large());
    }
    let mut body = Vec::with_capacity(announced.unwrap_or(0).min(SMALL_BODY));
    let mut chunks = request.into_body().into_data_stream();
    let mut claim = budget.map(Budget::claim);
    let cut_off = |error| Error::invalid("the request's body is cut off").with_source(error);
    while let Some(chunk) = chunks.try_next().await.map_err(cut_off)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
        if let (Some(budget), Some(claim)) = (budget, &mut claim)
            && body.len() > SMALL_BODY
            && !claim.grow(chunk.len())
        {
            let message = format!("the broker is at its limit of {} bytes of large requests arriving", budget.limit());
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
    }
    Ok(body.into_boxed_slice().into())
}
