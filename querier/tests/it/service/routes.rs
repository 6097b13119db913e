//! Each route, on one process.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::harness::{Node, Reply, eventually, in_time, numbers};

#[tokio::test]
async fn a_query_counts_what_follows_it_and_can_be_listed_inspected_and_killed() {
    let node = Node::start("").await;
    node.post("s", numbers(0..100_000)).await;
    let sql = "SELECT COUNT(*) AS n FROM s";
    let answer = node.query(&json!({ "sql": sql }).to_string()).await;
    node.post("s", numbers(0..100_000)).await;
    let path = format!("/v1/queries/{}", answer.id);
    let (listed, inspected) = (node.get("/v1/queries").await.is(200), node.get(&path).await.is(200));
    assert!(listed[0]["id"] == answer.id && inspected["sql"] == sql && inspected["kind"] == "transient", "{listed}");

    // An id is text, and never SQL.
    for id in ["ALL", "x'%20ALL", "x';TERMINATE%20ALL;--"] {
        Reply::to(node.request(Method::DELETE, &format!("/v1/queries/{id}"))).await.refuses(404, "");
    }
    node.get("/v1/streams/s%22;TERMINATE%20ALL;--/fields").await.refuses(404, "");
    node.runs_only(&[&answer.id]).await;

    assert_eq!(Reply::to(node.request(Method::DELETE, &path)).await.status, 204);
    let (rows, last) = answer.end().await;
    assert!(rows == [json!({"n": 100_000})] && last["signal"] == "KILL", "{last}");
    node.runs_only(&[]).await;
    node.get(&path).await.refuses(404, "no query");
}

#[tokio::test]
async fn clips_come_as_events_if_asked_and_hanging_up_kills() {
    let node = Node::start("").await;
    node.post("s", "").await;
    let events = node.submission("SELECT * LIMIT 1").header("accept", "text/event-stream").send().await.unwrap();
    assert_eq!(events.headers()["content-type"], "text/event-stream");
    node.post("s", "{\"a\":[1,\r2]}\n").await;
    let text = in_time(events.text()).await.unwrap();
    let clip = |event: &str| serde_json::from_str(event.strip_prefix("data: ").unwrap()).unwrap();
    let clips: Vec<Value> = text.split_terminator("\n\n").filter(|event| *event != ":").map(clip).collect();
    assert!(!text.contains('\r') && clips[1]["records"] == json!([{"a": [1, 2]}]), "{text}");

    drop(node.query("SELECT COUNT(*)").await);
    node.runs_only(&[]).await;
}

#[tokio::test]
async fn a_mistake_has_its_place_and_sql_reaches_no_file() {
    let node = Node::start("").await;
    node.post("clicks", "").await;
    let error = Reply::to(node.submission("SELECT *\n  FROM clikcs")).await.refuses(400, "no stream named `clikcs`");
    assert!(error["kind"] == "sql" && error["line"] == 2 && error["column"] == 8, "{error}");
    assert_eq!(error["help"], "did you mean `clicks`?");

    std::fs::write(node.path("secret.jsonl"), "{}\n").unwrap();
    for sql in ["SELECT * FROM 'secret.jsonl'", "DESCRIBE 'secret.jsonl'", "SELECT * FROM 'sqlite://other.db?topic=t'"]
    {
        let status = if sql.starts_with("DESCRIBE") { 404 } else { 400 };
        Reply::to(node.submission(sql)).await.refuses(status, "no file or URL");
    }
    node.get("/v2").await.refuses(404, "/openapi.json");
    Reply::to(node.request(Method::PUT, "/v1/queries")).await.refuses(405, "PUT");
    for (header, value) in [("origin", "https://page.example"), ("host", "page.example")] {
        Reply::to(node.submission("SHOW STREAMS").header(header, value)).await.refuses(403, "page.example");
    }
}

#[tokio::test]
async fn the_description_fits_the_answers() {
    let node = Node::start("").await;
    node.post("s", "").await;
    let mut answer = node.query("SELECT APPROX_COUNT_DISTINCT(n) EMIT CHANGES").await;
    let receipt = node.try_post("s", numbers(0..10) + "?\n").await.is(200);
    let fields = eventually(async || node.get("/v1/streams/s/fields").await.is(200).get(0).cloned()).await;
    assert!(fields["path"] == "n" && fields["types"] == json!(["integer"]), "{fields}");

    let api = node.get("/openapi.json").await.is(200);
    for (schema, value) in [
        ("Clip", answer.news().await),
        ("Receipt", receipt),
        ("FieldRow", fields),
        ("QueryRow", node.get("/v1/queries").await.is(200)[0].take()),
        ("StreamRow", node.get("/v1/streams").await.is(200)[0].take()),
    ] {
        assert_fits(&api, &json!({ "$ref": format!("#/components/schemas/{schema}") }), &value);
    }
    let paths: BTreeSet<_> = api["paths"].as_object().unwrap().keys().map(String::as_str).collect();
    let streams = ["/v1/streams", "/v1/streams/{name}/records", "/v1/streams/{name}/fields"];
    assert!(paths.is_superset(&streams.into_iter().chain(["/v1/queries", "/v1/queries/{id}", "/readyz"]).collect()));
    assert!(api["paths"][streams[1]]["post"]["parameters"].to_string().contains("decimal-mark"));
}

fn assert_fits(api: &Value, schema: &Value, value: &Value) {
    let schema = schema["$ref"].as_str().map_or(schema, |place| api.pointer(&place[1..]).unwrap());
    let kinds: &[&str] = match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["integer", "number"],
        Value::String(_) => &["string"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
    };
    let allowed = &schema["type"];
    assert!(allowed.is_null() || kinds.iter().any(|kind| allowed.to_string().contains(kind)), "{value} as {schema}");
    value.as_array().into_iter().flatten().for_each(|item| assert_fits(api, &schema["items"], item));
    let (Some(fields), Some(described)) = (value.as_object(), schema["properties"].as_object()) else { return };
    for (name, field) in fields {
        assert_fits(api, described.get(name).unwrap_or_else(|| panic!("{name} is not in {schema}")), field);
    }
    let mut required = schema["required"].as_array().into_iter().flatten();
    assert!(required.all(|name| fields.contains_key(name.as_str().unwrap())), "{value} as {schema}");
}

#[tokio::test]
async fn the_metrics_that_the_manual_names_are_there() {
    let node = Node::start("").await;
    node.post("s", "").await;
    let mut answer = node.query("SELECT n").await;
    node.try_post("s", numbers(0..3) + "?\n").await.is(200);
    answer.news().await;
    let page = include_str!("../../../../docs/operating.md");
    let named: Vec<_> = page.split('`').filter(|word| word.starts_with("querier_")).collect();
    assert!(named.len() >= 7);
    let samples = ["querier_records_total{stream=\"s\"} 3", "querier_bad_records_total{stream=\"s\"} 1"];
    let has_samples = |text: &String| samples.iter().all(|sample| text.lines().any(|line| line == *sample));
    let text = eventually(async || Some(node.get("/metrics").await.body).filter(has_samples)).await;
    named.iter().for_each(|name| assert!(text.contains(&format!("# TYPE {name} ")), "{name} in {text}"));
}
