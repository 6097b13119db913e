//! Bullet's web API.

mod async_queries;
mod columns;
mod queries;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::harness::{Node, Reply, eventually};

fn request(node: &Node, route: &str, bql: &str) -> RequestBuilder {
    let request = node.request(Method::POST, &format!("/api/bullet/queries/{route}-query"));
    request.header("content-type", "text/plain").body(bql.to_owned())
}

async fn post(node: &Node, route: &str, bql: &str) -> Reply {
    Reply::to(request(node, route, bql)).await
}

/// The id of the one query, once it runs.
async fn running(node: &Node) -> String {
    eventually(async || Some(node.get("/v1/queries").await.json().get(0)?["id"].as_str()?.to_owned())).await
}

async fn kill(node: &Node, id: &str) -> Reply {
    Reply::to(node.request(Method::DELETE, &format!("/api/bullet/queries/async-query/{id}"))).await
}

/// The one entry of an `errors`, which must have Bullet's shape, and start with this text.
#[track_caller]
fn error<'e>(errors: &'e Value, text: &str) -> &'e Value {
    let [error] = &errors.as_array().unwrap()[..] else { panic!("{errors}") };
    assert!(error["error"].as_str().unwrap().starts_with(text) && error["resolutions"][0].is_string(), "{error}");
    error
}

/// The same, of the result of a query that was not started.
#[track_caller]
fn refusal(clip: &Value, text: &str) -> Value {
    let error = error(&clip["meta"]["errors"], text);
    assert_eq!(*clip, json!({"records": [], "meta": {"errors": [error]}}));
    error.clone()
}

/// The results in a whole response of `sse-query`.
#[track_caller]
fn events(reply: &Reply) -> Vec<Value> {
    assert!(reply.status == 200 && reply.body.ends_with("\n\n"), "{reply:?}");
    let events = reply.body.split_terminator("\n\n").filter(|event| *event != ":");
    events.map(|event| serde_json::from_str(&format!("{{{}", event.strip_prefix("data:{").unwrap())).unwrap()).collect()
}
