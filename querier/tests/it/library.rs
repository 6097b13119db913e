//! `Backend`, `Client` and `Engine`, as an embedder uses them.

use std::time::{Duration, SystemTime};

use pubsub_connect::{Bus, connect};
use querier::{
    Backend, BackendBuilder, Client, Engine, Error, RateLimit, ScalarFunction, Settings, Signal, SqlSerDe, Stream,
};
use serde_json::{Value, json};

async fn start(url: &str, change: impl FnOnce(BackendBuilder) -> BackendBuilder) -> (Bus, Backend, Stream, Client) {
    let bus = connect(url).await.unwrap();
    let backend = change(Backend::builder(&bus)).start().await.unwrap();
    let (stream, client) = (backend.stream("hits").await.unwrap(), Client::new(&bus).await.unwrap());
    (bus, backend, stream, client)
}

#[tokio::test]
async fn a_query_counts_exactly_the_records_after_its_acknowledgement() {
    let (_bus, _backend, hits, client) = start("memory://", |backend| backend).await;
    let mut queries = Vec::new();
    for _ in 0..100 {
        hits.push(&json!({"a": 1})).await.unwrap();
        queries.push(client.submit("SELECT COUNT(*) AS n WHERE a = 1").await.unwrap());
    }
    hits.end();
    for (query, n) in queries.into_iter().zip((0..100).rev()) {
        assert_eq!(query.rows::<Value>().await.unwrap(), [json!({"n": n})]);
    }
    assert!(matches!(hits.push(&json!({})).await, Err(Error::Ended)));
    assert_eq!(client.submit("SELECT COUNT(*) AS n").await.unwrap().rows::<Value>().await.unwrap(), [json!({"n": 0})]);
}

#[tokio::test]
async fn the_serde_chooses_where_a_query_is_first_parsed() {
    let twice = ScalarFunction::new("TWICE", "n", "Twice the number.", |(n,): (i64,)| Ok(2 * n));
    let (bus, _backend, hits, client) =
        start("memory://", |backend| backend.settings(Settings::default().function(twice).unwrap())).await;
    let Err(Error::Sql(mistake)) = client.submit("SELECT\n  TWICE(a)").await else { panic!("it was sent") };
    assert_eq!((mistake.line(), mistake.column()), (2, 3));

    let lazy = Client::builder(&bus).serde(SqlSerDe::lazy()).connect().await.unwrap();
    assert!(matches!(lazy.submit("SELECT TWISE(a)").await, Err(Error::Sql(it)) if it.to_string().contains("TWICE")));
    let query = lazy.submit("SELECT TWICE(a) AS b LIMIT 1").await.unwrap();
    hits.push(&json!({"a": 4})).await.unwrap();
    assert_eq!(query.rows::<Value>().await.unwrap(), [json!({"b": 8})]);
}

#[tokio::test]
async fn a_backend_refuses_by_name() {
    let (_bus, _backend, _hits, client) = start("memory://", |backend| backend.max_queries(1)).await;
    let refusal = async |sql| client.submit(sql).await.unwrap_err().to_string();
    assert!(refusal("SELECT * FROM hit").await.contains("did you mean `hits`?"));
    assert!(refusal("SELECT * FROM '/etc/passwd'").await.contains("no file or URL"));
    let _running = client.submit("SELECT *").await.unwrap();
    assert!(refusal("SELECT *").await.contains("limit of 1 queries"));
}

#[tokio::test]
async fn a_backend_with_too_many_threads_is_refused() {
    let backend = Backend::builder(&connect("memory://").await.unwrap()).threads(100_000.try_into().unwrap());
    assert!(backend.start().await.unwrap_err().to_string().contains("at most 4096 threads"));
}

#[tokio::test]
async fn a_result_larger_than_the_brokers_messages_arrives_whole() {
    let bus = Bus::new(pubsub_connect::MemoryPubSub::builder().max_message_size(4096).build().unwrap());
    let backend = Backend::builder(&bus).start().await.unwrap();
    let (hits, client) = (backend.default_stream().await.unwrap(), Client::new(&bus).await.unwrap());
    let query = client.submit("SELECT * ORDER BY n").await.unwrap();
    let records: Vec<Value> = (0..50).map(|n| json!({"n": n, "text": "é".repeat(20_000)})).collect();
    for record in &records {
        hits.push(record).await.unwrap();
    }
    hits.end();
    assert!(query.rows::<Value>().await.unwrap() == records);
}

#[tokio::test]
async fn a_shutdown_gives_each_query_its_result_so_far() {
    let (_bus, backend, hits, client) = start("memory://", |backend| backend).await;
    let mut query = client.submit("SELECT SUM(a) AS s").await.unwrap();
    hits.push(&json!({"a": 5})).await.unwrap();
    backend.shutdown().await.unwrap();
    assert_eq!(query.next_row().await.unwrap(), Some(json!({"s": 5})));
    assert!(matches!(query.next_row::<Value>().await, Err(Error::Failed(reason)) if reason.contains("killed")));
}

#[tokio::test]
async fn a_query_that_stalls_or_panics_hurts_no_other() {
    let explode = ScalarFunction::new("BOOM", "n", "Panics.", |_: (i64,)| -> Result<i64, String> { panic!("boom") });
    let settings = Settings::default().function(explode).unwrap();
    let (bus, _backend, hits, _) =
        start("memory://", |backend| backend.settings(settings).max_backlog(Some(1 << 20))).await;
    let client = Client::builder(&bus).serde(SqlSerDe::lazy()).connect().await.unwrap();
    let stalled = client.submit("SELECT REPEAT('x', 100000 * a)").await.unwrap();
    let panics = client.submit("SELECT BOOM(a)").await.unwrap();
    let exact = client.submit("SELECT SUM(a) AS s").await.unwrap();
    for _ in 0..200 {
        hits.push(&json!({"a": 1})).await.unwrap();
        hits.flush().await;
    }
    hits.end();
    assert_eq!(exact.rows::<Value>().await.unwrap(), [json!({"s": 200})]);
    assert!(
        stalled
            .rows::<Value>()
            .await
            .unwrap_err()
            .to_string()
            .contains("the reader fell more than 1048576 bytes behind")
    );
    assert!(panics.rows::<Value>().await.unwrap_err().to_string().contains("panicked: boom"));
}

#[tokio::test]
async fn a_dropped_query_gives_its_memory_back() {
    let settings = Settings::default();
    let (_bus, _backend, hits, client) = start("memory://", |backend| backend.settings(settings.clone())).await;
    let query = client.submit("SELECT a, COUNT(*) GROUP BY a").await.unwrap();
    hits.push(&json!({"a": 1})).await.unwrap();
    hits.flush().await;
    assert!(settings.memory_used() > 0);
    drop(query);
    let freed = async {
        while settings.memory_used() > 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), freed).await.unwrap();
}

#[tokio::test]
async fn a_new_backend_takes_over_a_query_and_says_that_it_is_partial() {
    let bus = connect("memory://").await.unwrap();
    let service = bus.service("querier").accept_timeout(Duration::from_secs(2));
    let first = Backend::builder(&bus).service(service.clone()).start().await.unwrap();
    first.default_stream().await.unwrap();
    let client = Client::builder(&bus).service(service.clone()).connect().await.unwrap();
    let mut query = client.submit("SELECT COUNT(*) AS n").await.unwrap();
    assert_eq!(query.next_clip().await.unwrap().signal, Some(Signal::Acknowledge));
    drop(first);

    let second = Backend::builder(&bus).service(service).start().await.unwrap();
    let stream = second.default_stream().await.unwrap();
    let restarted = query.next_clip().await.unwrap();
    assert!(restarted.meta.partial && restarted.signal.is_none(), "{restarted:?}");
    stream.push(&json!({})).await.unwrap();
    stream.end();
    let last = query.next_clip().await.unwrap();
    assert_eq!(
        (last.sequence, last.signal, last.meta.partial, &last.records[..]),
        (2, Some(Signal::Complete), true, &b"{\"n\":1}\n"[..])
    );
}

#[test]
fn an_engine_runs_on_a_clock_of_its_users_choosing() {
    let mut engine = Engine::default();
    engine.set_time(SystemTime::UNIX_EPOCH);
    let query = engine.add("SELECT COUNT(*) AS n FROM hits WINDOWING TUMBLING(1000, TIME)").unwrap();
    engine.push(&json!({})).unwrap();
    engine.push_to("hits", &json!({})).unwrap();
    engine.push_to("other", &json!({})).unwrap();
    assert_eq!(engine.rows::<Value>(query).unwrap(), [Value::Null; 0]);
    engine.set_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1));
    assert_eq!(engine.rows::<Value>(query).unwrap(), [json!({"n": 2})]);
}

#[test]
fn an_engine_names_bad_input_and_takes_the_rest() {
    let mut engine = Engine::default();
    let query = engine.add("SELECT SUM(a) AS s").unwrap();
    assert_eq!(
        engine.push_lines(b"{\"a\":1}\n{\"a\"\n{\"a\":2}").unwrap_err().to_string(),
        "line 2: the JSON is cut off (1 bad in all)"
    );
    assert!(matches!(engine.push(&7), Err(Error::Record(_))));
    engine.end();
    assert_eq!(engine.rows::<Value>(query).unwrap(), [json!({"s": 3})]);
}

#[test]
fn the_rate_limit_ends_a_query_that_gives_results_too_fast() {
    let mut engine = Engine::new(Settings::default().rate_limit(RateLimit::default()));
    engine.set_time(SystemTime::UNIX_EPOCH);
    let query = engine.add("SELECT * WINDOWING TUMBLING(1, RECORD)").unwrap();
    engine.push_lines("{}\n".repeat(51).as_bytes()).unwrap();
    assert_eq!(engine.rows::<Value>(query).unwrap().len(), 51);
    engine.set_time(SystemTime::UNIX_EPOCH + Duration::from_millis(100));
    assert!(engine.rows::<Value>(query).unwrap_err().to_string().contains("the rate limit is 500"));
}

#[test]
fn an_engine_refuses_what_needs_a_backend() {
    let mut engine = Engine::default();
    for sql in ["CREATE STREAM s", "INSERT INTO s VALUES (1)", "SHOW TABLES", "SELECT a SINCE EARLIEST"] {
        let Err(Error::Sql(mistake)) = engine.add(sql) else { panic!("{sql} was added") };
        assert!(mistake.message().contains("a backend"), "{mistake}");
    }
}
