//! What holds for api nodes and a backend on every PubSub.

use pubsub_connect::{PubSubMessage, connect};
use serde_json::{Value, json};

use super::FLIGHTS;
use super::cluster::{Cluster, Site};
use super::harness::{Node, Reply, eventually, numbers, querier, ran, records};
use super::submit::Submitted;

macro_rules! on {
    ($pubsub:ident $(, $private:expr)?) => {
        mod $pubsub {
            use super::Site;
            on!(@each $pubsub:
                answers_equal_those_of_run,
                a_topic_feeds_a_stream,
                the_queries_of_a_killed_api_node_end,
                a_restarted_backend_picks_up_the_queries,
                clients_are_told_when_the_backend_stays_away
            );
            $(#[tokio::test]
            async fn a_restart_of_the_broker_hides_no_loss() {
                super::a_restart_of_the_broker_hides_no_loss($private.await).await;
            })?
        }
    };
    (@each $pubsub:ident: $($scenario:ident),*) => {
        $(#[tokio::test]
        async fn $scenario() {
            super::$scenario(Site::$pubsub().await).await;
        })*
    };
}

on!(on_sqlite);
on!(on_rest, Site::on_rest());
#[cfg(feature = "kafka")]
on!(on_kafka, Site::on_private("kafka"));
#[cfg(feature = "pulsar")]
on!(on_pulsar, Site::on_private("pulsar"));

async fn answers_equal_those_of_run(site: Site) {
    let Cluster { apis, backend: _backend } = site.cluster("").await;
    let all = format!("(SELECT * FROM flights LIMIT {})", FLIGHTS.lines().count());
    let statements = [
        format!("SELECT carrier, COUNT(*) AS n, PERCENTILE(dep_delay, 0.9) AS p90 FROM {all} GROUP BY 1 ORDER BY 2, 1"),
        format!("SELECT origin, AVG(distance / 7) AS mean FROM {all} GROUP BY origin ORDER BY origin"),
        format!("SELECT * FROM {all}"),
        "SELECT tailnum, dep_delay FROM flights WHERE dep_delay > 120 LIMIT 20".into(),
        // One row that is larger than a message on any of these brokers.
        "SELECT REPEAT(tailnum, 1000000) AS long FROM flights WHERE dep_delay = 853 LIMIT 1".into(),
    ];
    apis[0].post("flights", "").await;
    let mut answers = Vec::new();
    for (sql, api) in statements.iter().zip(apis.iter().cycle()) {
        answers.push(api.query(sql).await);
    }
    let direct = format!("--pubsub {} --service {}", site.url, site.service);
    let direct = Submitted::start(&apis[0], &direct, &statements[0]).await;

    // A record from each node in turn would race, so the second sends its half once the first half is in.
    let (front, back) = FLIGHTS.split_at(FLIGHTS.match_indices('\n').nth(1999).unwrap().0 + 1);
    let halfway = apis[1].query("SELECT COUNT(*) AS n FROM (SELECT * FROM flights LIMIT 2000)").await;
    assert_eq!(apis[0].post("flights", front).await, 2000);
    assert_eq!(halfway.rows().await, [json!({"n": 2000})]);
    apis[1].post("flights", back).await;

    // An answer checks that each of its clips has its own id and the next number.
    let expected = |sql: &str| -> Vec<Value> {
        let ran = crate::program::run(&[sql], FLIGHTS);
        ran.says(0, &[]).out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    for (sql, answer) in statements.iter().zip(answers) {
        let rows = answer.rows().await;
        assert!(!rows.is_empty() && rows == expected(sql), "{sql}");
    }
    let (clips, ran) = direct.end().await;
    ran.says(0, &[]);
    assert_eq!(clips.iter().flat_map(records).cloned().collect::<Vec<_>>(), expected(&statements[0]));
    apis[1].runs_only(&[]).await;
}

async fn a_topic_feeds_a_stream(site: Site) {
    let (bus, topic) = (connect(&site.url).await.unwrap(), format!("{}-clicks", site.service));
    let publisher = bus.publisher(&topic).await.unwrap();
    publisher.send(PubSubMessage::from_content(r#"{"n":0}"#)).await.unwrap();
    let joint = if site.url.contains('?') { '&' } else { '?' };
    let node = site.node("all", &format!("--stream clicks={}{joint}topic={topic}", site.url)).await;
    let answers = [node.query("SELECT n FROM clicks LIMIT 2").await, node.query("SELECT n LIMIT 2").await];
    for record in [r#"{"n":1}"#, "bad", r#"{"n":2}"#] {
        publisher.send(PubSubMessage::from_content(record).with_key("k")).await.unwrap();
    }
    for answer in answers {
        assert_eq!(answer.rows().await, [json!({"n": 1}), json!({"n": 2})]);
    }
    let streams = node.get("/v1/streams").await.is(200);
    assert!(streams[0]["records"] == 2 && streams[0]["bad_records"] == 1, "{streams}");
}

async fn the_queries_of_a_killed_api_node_end(site: Site) {
    let Cluster { apis: [mut victim, other], backend: _backend } = site.cluster("--lease 8s").await;
    other.post("s", "").await;
    let survivor = other.query("SELECT SUM(n) AS sum FROM (SELECT * FROM s LIMIT 10)").await;
    let orphan = Submitted::start(&victim, &format!("--server {}", victim.url), "SELECT COUNT(*) FROM s").await;
    victim.post("s", numbers(0..5)).await;
    victim.kill().await;

    let (clips, ran) = orphan.end().await;
    ran.says(1, &["connection to the server was lost"]);
    assert!(clips.len() == 1 && clips[0]["signal"] == "FAIL" && clips[0]["meta"]["partial"] == true, "{clips:?}");
    other.runs_only(&[&survivor.id]).await;
    other.post("s", numbers(5..10)).await;
    assert_eq!(survivor.rows().await, [json!({"sum": 45})]);
}

async fn a_restarted_backend_picks_up_the_queries(site: Site) {
    let Cluster { apis, mut backend } = site.cluster("").await;
    apis[0].post("s", "").await;
    let sql = "SELECT COUNT(*) AS n FROM s EMIT CHANGES";
    let mut answers = [apis[0].query(sql).await, apis[1].query(sql).await];
    apis[0].post("s", numbers(0..1)).await;
    for answer in &mut answers {
        let clip = answer.news().await;
        assert!(records(&clip) == [json!({"n": 1})] && clip["meta"]["partial"] == false, "{clip}");
    }
    backend.restart().await;
    for answer in &mut answers {
        let clip = answer.clip().await.unwrap();
        assert!(clip["signal"].is_null() && clip["meta"]["notices"].to_string().contains("restarted"), "{clip}");
    }
    apis[1].runs_only(&[&answers[0].id, &answers[1].id]).await;
    apis[0].post("s", numbers(1..2)).await;
    for answer in &mut answers {
        let clip = answer.news().await;
        assert!(records(&clip) == [json!({"n": 1})] && clip["meta"]["partial"] == true, "{clip}");
    }
    drop(answers);
    apis[1].runs_only(&[]).await;
}

async fn clients_are_told_when_the_backend_stays_away(site: Site) {
    let (mut backend, api) =
        tokio::join!(site.node("backend", ""), site.node("api", "--accept-timeout 5s --recovery-timeout 8s"));
    eventually(async || (api.try_post("s", "").await.status == 200).then_some(())).await;
    let answer = api.query("SELECT COUNT(*) FROM s").await;
    backend.kill().await;

    let (asked, posted, (rows, last)) =
        tokio::join!(Reply::to(api.submission("SELECT * FROM s")), api.try_post("new", numbers(0..1)), answer.end());
    for reply in [asked, posted] {
        assert_eq!(reply.is(503)["error"]["kind"], "no_server");
    }
    assert!(rows.is_empty() && last["signal"] == "FAIL" && last["meta"]["partial"] == true, "{last}");
    api.get("/readyz").await.refuses(503, "no backend");
    assert_eq!(api.get("/healthz").await.status, 200);

    backend.restart().await;
    eventually(async || (api.get("/readyz").await.status == 200).then_some(())).await;
    api.runs_only(&[]).await;
}

async fn a_restart_of_the_broker_hides_no_loss(mut site: Site) {
    let Cluster { apis, backend: _backend } = site.cluster("").await;
    apis[0].post("s", "").await;
    let mut answer = apis[0].query("SELECT n FROM s").await;
    apis[1].post("s", numbers(0..1)).await;
    assert_eq!(records(&answer.news().await), [json!({"n": 0})]);

    apis[1].post("s", numbers(1..2)).await;
    site.restart_broker().await;
    post_until_taken(&apis[1], 2).await;
    let (mut seen, mut is_partial) = (Vec::new(), false);
    while !seen.contains(&json!({"n": 2}))
        && let Some(clip) = answer.clip().await
    {
        seen.extend_from_slice(records(&clip));
        is_partial |= clip["meta"]["partial"] == true;
        // A query that began again has missed what was posted meanwhile.
        if is_partial {
            break;
        }
    }
    assert!(is_partial || [1, 2].iter().all(|n| seen.contains(&json!({ "n": n }))), "{seen:?}");
    drop(answer);

    for api in &apis {
        api.runs_only(&[]).await;
    }
    let fresh = apis[0].query("SELECT n FROM s WHERE n = 3 LIMIT 1").await;
    post_until_taken(&apis[1], 3).await;
    assert_eq!(fresh.rows().await, [json!({"n": 3})]);
}

async fn post_until_taken(api: &Node, n: u64) {
    eventually(async || {
        let reply = api.try_post("s", numbers(n..n + 1)).await;
        assert!(matches!(reply.status, 200 | 503 | 504), "{reply:?}");
        (reply.status == 200).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_second_backend_is_named() {
    let site = Site::on_sqlite().await;
    let (_first, _second) = tokio::join!(site.node("backend", "--stream s=-"), site.node("backend", "--stream s=-"));
    let folder = tempfile::tempdir().unwrap();
    let mut submit = querier(folder.path(), &format!("submit --pubsub {} --service {}", site.url, site.service));
    ran(submit.arg("SELECT * FROM s").spawn().unwrap()).await.says(1, &["two processors"]);
}
