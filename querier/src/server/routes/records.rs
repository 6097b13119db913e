//! `/v1/streams/{name}/records`, and how a request says what its body is.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::PartialSchema;
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::{OpenApi, Required};

use crate::ReadOptions;
use crate::server::upload::{Reading, Receipt};
use crate::server::{Node, Problem};

type Pairs = Vec<(String, String)>;

/// The query parameters that say how a body is read. They are the command line's flags, which the program knows.
#[derive(Clone, Copy)]
pub(crate) struct Parameters {
    /// The name and the help of each.
    pub(crate) list: fn() -> Pairs,
    /// The options that some names and values give, and whether a bad record refuses the whole body.
    pub(crate) parse: fn(Pairs) -> Result<(ReadOptions, bool), String>,
}

/// Add records to a stream
///
/// The stream is created if there is none. The body is JSON, CSV, TSV, logfmt or plain lines, also as gzip or zstd. The
/// answer comes once the records are as durable as the stream is. A 4xx means that no record was taken.
#[utoipa::path(post, path = "/v1/streams/{name}/records", operation_id = "post_records", params(("name" = String, Path)),
    request_body(content(
        (String = "application/x-ndjson"), (String = "application/json"), (String = "text/csv"),
        (String = "text/tab-separated-values"), (String = "text/plain"),
    )),
    responses(
        (status = OK, description = "The good records were taken", body = Receipt),
        (status = BAD_REQUEST, description = "The body cannot be read, or has only bad records", body = Problem),
        (status = PAYLOAD_TOO_LARGE, description = "The body is too large, once unpacked", body = Problem),
        (status = TOO_MANY_REQUESTS, description = "The server is at a limit", body = Problem),
        (status = SERVICE_UNAVAILABLE, description = "There is no backend, or no broker", body = Problem),
    ),
)]
pub(super) async fn post(
    State(node): State<Arc<Node>>,
    Extension(parameters): Extension<Parameters>,
    Path(name): Path<String>,
    Query(pairs): Query<Pairs>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (options, is_strict) = (parameters.parse)(with_headers(pairs, &headers)?).map_err(Problem::invalid)?;
    let receipt = node.upload(name, body, Reading { options, is_strict }).await?;
    let Some(first) = receipt.errors.first().filter(|_| receipt.accepted == 0) else {
        return Ok(Json(receipt).into_response());
    };
    let problem = Problem::invalid(format_args!("no record was taken; line {}: {}", first.line, first.reason));
    Ok((problem.status, Json(Refused { problem, receipt })).into_response())
}

#[derive(Serialize)]
struct Refused {
    #[serde(flatten)]
    problem: Problem,
    #[serde(flatten)]
    receipt: Receipt,
}

/// The parameters, and what the headers say that they do not.
fn with_headers(mut pairs: Pairs, headers: &HeaderMap) -> Result<Pairs, Problem> {
    let text =
        |name: HeaderName| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    let is_known = |coding: &str| matches!(coding.trim(), "" | "identity" | "gzip" | "x-gzip" | "zstd");
    if let Some(codings) = text(CONTENT_ENCODING).filter(|codings| !codings.split(',').all(is_known)) {
        return Err(Problem::unsupported_media(format_args!("Content-Encoding {codings:?} is neither gzip nor zstd")));
    }
    let content_type = text(CONTENT_TYPE).unwrap_or_default();
    let mut parts = content_type.split(';').map(str::trim);
    let format = match parts.next().unwrap_or_default() {
        "application/json" | "text/json" => Some("json"),
        "application/x-ndjson" | "application/ndjson" | "application/jsonl" | "application/jsonlines" => Some("jsonl"),
        "text/csv" | "application/csv" => Some("csv"),
        "text/tab-separated-values" => Some("tsv"),
        kind if kind.starts_with("multipart/") => {
            return Err(Problem::unsupported_media("send the records as the body itself, as curl --data-binary does"));
        }
        // Clients send text/plain or a form's type for any bytes, so the content decides.
        _ => None,
    };
    pairs.iter_mut().for_each(|(name, _)| *name = name.replace('_', "-"));
    let mut imply = |name: &str, value: &str, rivals: &[&str]| {
        if !pairs.iter().any(|(given, _)| given == name || rivals.contains(&&**given)) {
            pairs.push((name.to_owned(), value.to_owned()));
        }
    };
    format.into_iter().for_each(|format| imply("input-format", format, &[]));
    for (name, value) in parts.filter_map(|part| part.split_once('=')) {
        match (name, value.trim_matches('"')) {
            ("charset", charset) => imply("encoding", charset, &[]),
            ("header", "present") => imply("header", "", &["no-header"]),
            ("header", "absent") => imply("no-header", "", &["header"]),
            _ => {}
        }
    }
    Ok(pairs)
}

impl Parameters {
    pub(super) fn describe(self, api: &mut OpenApi) {
        let path = api.paths.paths.get_mut(&<__path_post as utoipa::Path>::path());
        let Some(operation) = path.and_then(|path| path.post.as_mut()) else { return };
        for (name, help) in (self.list)() {
            let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Query);
            let parameter = parameter.required(Required::False).description(Some(help)).schema(Some(String::schema()));
            operation.parameters.get_or_insert_default().push(parameter.build().into());
        }
    }
}
