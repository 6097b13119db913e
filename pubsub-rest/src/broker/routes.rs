//! The protocol's routes.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
use pubsub_core::backend::{Outcome, check_group, check_topic, envelope};
use pubsub_core::{BackOff, Error, ErrorKind, PubSubMessage, Record, Sent, Start, SubscribeOptions};

use super::Shared;
use super::message::{self, JsonMessage};
use super::request::{GroupName, JSON, Name, SMALL_BODY, Settings, has_type, read_body, wrong_type};
use super::session::Handed;
use crate::listener::Refusal;
use crate::wire;

type Broker = State<Arc<Shared>>;
type Result<T, E = Refusal> = std::result::Result<T, E>;

const LEASE_MS: RangeInclusive<u64> = 100..=3_600_000;
const WAIT_MS: RangeInclusive<u64> = 0..=60_000;
const DEFAULT_WAIT_MS: u64 = 20_000;
const DEFAULT_MAX: usize = 100;

pub(super) fn router() -> Router<Arc<Shared>> {
    let routes = Router::new()
        .route("/", get(about))
        .route("/topics/{pubsub_name}", get(describe_topic).put(create_topic))
        .route("/topics/{pubsub_name}/ends", get(ends))
        .route("/topics/{pubsub_name}/groups/{pubsub_group}", put(hold).delete(release))
        .route("/topics/{pubsub_name}/messages", post(publish))
        .route("/topics/{pubsub_name}/subscriptions", post(subscribe))
        .route("/subscriptions/{pubsub_name}", delete(unsubscribe))
        .route("/subscriptions/{pubsub_name}/receive", post(receive))
        .route("/subscriptions/{pubsub_name}/settle", post(settle))
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown);
    Router::new().nest(&format!("/v{}", wire::VERSION), routes)
}

pub(super) async fn unknown(uri: Uri) -> Refusal {
    let (path, version) = (uri.path(), wire::VERSION);
    let message = format!("there is no route {path:?}: this broker speaks version {version}, under /v{version}");
    Refusal::new(StatusCode::NOT_FOUND, ErrorKind::Unsupported, message)
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    let message = format!("{:?} does not take {method}: the Allow header says what it takes", uri.path());
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, ErrorKind::Invalid, message)
}

async fn about(broker: Broker) -> Json<wire::About> {
    let capabilities = broker.capabilities();
    Json(wire::About {
        version: wire::VERSION,
        broker: broker.id.clone(),
        capabilities: capabilities.iter().map(|capability| serde_json::json!(capability)).collect(),
        max_message_size: capabilities.max_message_size().unwrap_or(broker.limits.body_size),
        max_body_size: broker.limits.body_size,
    })
}

async fn create_topic(broker: Broker, Name(topic): Name, body: Settings<wire::CreateTopic>) -> Result<StatusCode> {
    check_topic(&topic)?;
    if body.0.transient {
        broker.pubsub.mark_transient(&topic).await?;
    }
    broker.publishers.get(&*broker.pubsub, &topic).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn describe_topic(broker: Broker, Name(topic): Name) -> Result<Json<wire::Topic>> {
    check_topic(&topic)?;
    Ok(Json(wire::Topic { partitions: broker.pubsub.partitions(&topic).await? }))
}

async fn ends(broker: Broker, Name(topic): Name) -> Result<Json<wire::Ends>> {
    check_topic(&topic)?;
    Ok(Json(wire::Ends { ends: broker.pubsub.end_positions(&topic).await? }))
}

async fn hold(
    broker: Broker,
    Name(topic): Name,
    GroupName(group): GroupName,
    Settings(body): Settings<wire::Hold>,
) -> Result<StatusCode> {
    check_topic(&topic).and(check_group(&group))?;
    broker.pubsub.hold(&topic, &group, &body.positions).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn release(broker: Broker, Name(topic): Name, GroupName(group): GroupName) -> Result<StatusCode> {
    check_topic(&topic).and(check_group(&group))?;
    broker.pubsub.release(&topic, &group).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn publish(broker: Broker, Name(topic): Name, request: Request) -> Result<(StatusCode, Json<wire::Published>)> {
    check_topic(&topic)?;
    let parse = match request.headers() {
        headers if has_type(headers, CONTENT_TYPE, wire::ENVELOPES) => message::read_envelopes,
        headers if has_type(headers, CONTENT_TYPE, JSON) => message::read_json,
        _ => return Err(wrong_type()),
    };
    let body = read_body(request, broker.limits.body_size, Some(&broker.arriving)).await?;
    let size = body.len();
    let messages = match size {
        ..=SMALL_BODY => parse(body)?,
        // On a thread of its own, it holds up no other client.
        _ => tokio::task::spawn_blocking(move || parse(body)).await.map_err(Error::other)??,
    };
    let publisher = broker.publishers.get(&*broker.pubsub, &topic).await?;
    let results = publisher.send(messages, size).await?;
    if results.iter().any(|result| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed)) {
        broker.publishers.forget(&topic);
    }
    if let [Err(error)] = &results[..] {
        return Err(error.clone().into());
    }
    let status = if results.iter().all(Result::is_ok) { StatusCode::OK } else { StatusCode::MULTI_STATUS };
    let receipt = |result: &Result<Sent, Error>| wire::Receipt {
        position: result.as_ref().ok().and_then(Sent::position),
        error: result.as_ref().err().map(Into::into),
    };
    Ok((status, Json(wire::Published { results: results.iter().map(receipt).collect() })))
}

async fn subscribe(
    broker: Broker,
    Name(topic): Name,
    Settings(body): Settings<wire::Subscribe>,
) -> Result<(StatusCode, Json<wire::Subscribed>)> {
    let lease = within("lease_ms", body.lease_ms.unwrap_or(wire::millis(wire::DEFAULT_LEASE)), LEASE_MS)?;
    let options = options_of(body);
    options.check(&topic, broker.capabilities())?;
    within("max_unsettled_bytes", options.max_unsettled.bytes, 1..=broker.limits.unsettled_bytes)?;
    let subscribe = broker.pubsub.subscriber(&topic, options);
    let id = unless_stopping(&broker, broker.sessions.open(subscribe, Duration::from_millis(lease))).await?;
    Ok((StatusCode::CREATED, Json(wire::Subscribed { id, broker: broker.id.clone() })))
}

fn options_of(body: wire::Subscribe) -> SubscribeOptions {
    let mut options = body.group.map_or_else(SubscribeOptions::broadcast, SubscribeOptions::group);
    options.partitions = body.partitions;
    options.start = match body.start {
        None => options.start,
        Some(wire::Start::Earliest) => Start::Earliest,
        Some(wire::Start::Latest) => Start::Latest,
        Some(wire::Start::Time(time)) => Start::Time(time.0),
        Some(wire::Start::Positions(positions)) => Start::Positions(positions),
    };
    options.max_unsettled.messages = body.max_unsettled.unwrap_or(options.max_unsettled.messages);
    options.max_unsettled.bytes = body.max_unsettled_bytes.unwrap_or(options.max_unsettled.bytes);
    if let Some(wire::BackOff { first_ms, longest_ms }) = body.back_off {
        options.back_off = BackOff::new(Duration::from_millis(first_ms), Duration::from_millis(longest_ms));
    }
    if let Some(wire::DeadLetter { topic, max_attempts }) = body.dead_letter {
        options = options.dead_letter(topic, max_attempts);
    }
    options.create_topic(body.create_topic.unwrap_or(true)).confirm_commits(body.confirm_commits.unwrap_or(true))
}

async fn receive(
    broker: Broker,
    Name(id): Name,
    headers: HeaderMap,
    Settings(body): Settings<wire::Receive>,
) -> Result<Response> {
    let max = within("max", body.max.unwrap_or(DEFAULT_MAX), 1..=wire::MAX_BATCH)?;
    let wait = Duration::from_millis(within("wait_ms", body.wait_ms.unwrap_or(DEFAULT_WAIT_MS), WAIT_MS)?);
    let handed = unless_stopping(&broker, async { broker.sessions.get(&id)?.receive(max, wait, body.after).await });
    let handed = handed.await?;
    if !has_type(&headers, ACCEPT, wire::ENVELOPES) {
        return Ok(Json(received(&handed, |message| Some(JsonMessage::from(message)))).into_response());
    }
    let mut answer = serde_json::to_vec(&received::<()>(&handed, |_| None)).map_err(Error::other)?;
    answer.push(b'\n');
    answer.reserve(handed.records.iter().map(|(_, record)| record.size() + envelope::OVERHEAD).sum());
    for (_, record) in &handed.records {
        envelope::write(record, &mut answer);
    }
    Ok(([(CONTENT_TYPE, wire::ENVELOPES)], answer).into_response())
}

fn received<M>(handed: &Handed, show: fn(&PubSubMessage) -> Option<M>) -> wire::Received<M> {
    let delivered = |(tag, record): &(u64, Record)| wire::Delivered {
        tag: *tag,
        attempt: record.attempt,
        position: record.position,
        stored: record.stored.map(wire::Time),
        message: show(record),
    };
    wire::Received {
        batch: handed.number,
        deliveries: handed.records.iter().map(delivered).collect(),
        events: handed.events.clone(),
        error: handed.error.as_ref().map(Into::into),
        ended: handed.ended,
    }
}

async fn settle(broker: Broker, Name(id): Name, Settings(body): Settings<wire::Settle>) -> Result<StatusCode> {
    let commits = body.commit.into_iter().map(|tag| (tag, Outcome::Commit));
    let failure = |fail: wire::Fail| (fail.tag, Outcome::Fail { delay: fail.delay_ms.map(Duration::from_millis) });
    broker.sessions.get(&id)?.settle(commits.chain(body.fail.into_iter().map(failure)).collect()).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn unsubscribe(broker: Broker, Name(id): Name) -> Result<StatusCode> {
    broker.sessions.close(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn unless_stopping<T>(broker: &Shared, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let stopping = || Err(Error::new(ErrorKind::Unavailable, "the broker is shutting down"));
    broker.stopping.run_until_cancelled(work).await.unwrap_or_else(stopping)
}

fn within<T: PartialOrd + std::fmt::Display>(name: &str, value: T, range: RangeInclusive<T>) -> Result<T, Error> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(Error::invalid(format!("this broker takes {name:?} from {} to {}, not {value}", range.start(), range.end())))
}
