//! The routes that take BQL. As in Bullet, those with a waiting client answer 200 also to a query that fails.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde_json::json;

use super::Bullet;
use super::errors::BulletError;
use super::metadata::millis;
use super::question::Question;
use super::results::Results;
use crate::server::Problem;
use crate::server::answer::Framing;

/// A body that has passed the guards, and may still be bad BQL.
pub(super) struct Bql(Result<Question, BulletError>);

impl FromRequest<Arc<Bullet>> for Bql {
    type Rejection = Problem;

    async fn from_request(request: Request<Body>, bullet: &Arc<Bullet>) -> Result<Self, Problem> {
        Ok(Self(Question::check(bullet.node.statement(request.into_body()).await?, &bullet.settings)))
    }
}

pub(super) async fn validate(Bql(question): Bql) -> Response {
    match question {
        Ok(_) => StatusCode::NO_CONTENT.into_response(),
        Err(error) => clip(StatusCode::UNPROCESSABLE_ENTITY, error.as_clip()),
    }
}

pub(super) async fn http(State(bullet): State<Arc<Bullet>>, Bql(question): Bql) -> Response {
    let answer = async {
        let question = Some(question?).filter(|question| !question.is_windowed()).ok_or_else(BulletError::windowed)?;
        let mut results = Results::start(&bullet, question).await?;
        let result = results.next().await.expect("a query has a last result");
        Ok(results.json(&result))
    };
    clip(StatusCode::OK, answer.await.unwrap_or_else(|error: BulletError| error.as_clip()))
}

pub(super) async fn sse(State(bullet): State<Arc<Bullet>>, Bql(question): Bql) -> Response {
    let next = async |mut results: Results| {
        let result = results.next().await?;
        Some((results.json(&result), results))
    };
    match async { Results::start(&bullet, question?).await }.await {
        Ok(results) => Framing::BareEvents.respond(stream::unfold(results, next)),
        Err(error) => Framing::BareEvents.respond(stream::iter([error.as_clip()])),
    }
}

pub(super) async fn submit(State(bullet): State<Arc<Bullet>>, Bql(question): Bql) -> Result<Response, BulletError> {
    let results = Results::start(&bullet, question?).await?;
    let receipt = json!({"id": results.id, "query": results.question.text, "createTime": millis(results.received)});
    bullet.responders.follow(results);
    Ok((StatusCode::CREATED, Json(receipt)).into_response())
}

pub(super) async fn kill(State(bullet): State<Arc<Bullet>>, Path(id): Path<String>) -> Result<(), BulletError> {
    match bullet.node.kill(&id).await {
        Err(problem) if problem.status != StatusCode::NOT_FOUND => Err(problem.into()),
        _ => Ok(()),
    }
}

/// Bullet needs telling that a backend has lost its queries. A node notices that by itself and sends them again, so
/// what this asks for is always under way.
pub(super) async fn replay() {}

fn clip(status: StatusCode, json: Vec<u8>) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], json).into_response()
}
