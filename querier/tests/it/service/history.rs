//! A stream's history under SIGKILL and on a full disk, and its metrics.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::Site;
use super::harness::{Node, eventually, numbers, querier, ran};

const ALL: &str = "SELECT n FROM s SINCE EARLIEST UNTIL NOW";
const POST: u64 = 20;

async fn has_sealed(node: &Node, records: usize) {
    eventually(async || (node.rows("SHOW STREAMS").await[0]["history"]["records"] == records).then_some(())).await;
}

/// Posts go on while the server is killed, and it seals and merges all the time.
async fn survives_kills(site: Site, kills: usize) {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let (mut random, mut node) = (fastrand::Rng::with_seed(seed), site.node("all", "").await);
    node.rows("CREATE STREAM s WITH (RETENTION = '1 day', SEAL_ROWS = 1)").await;
    let (mut acknowledged, mut next) = (Vec::new(), 0);
    for _ in 0..kills {
        let (request, mut killing) = (node.request(Method::POST, "/v1/streams/s/records"), None);
        let (pid, life) = (node.process.id().unwrap(), Duration::from_micros(random.u64(..500_000)));
        loop {
            let (post, first) = (request.try_clone().unwrap().body(numbers(next..next + POST)), next);
            next += POST;
            let Ok(response) = post.send().await else { break };
            assert_eq!(response.status(), 200);
            acknowledged.push(first);
            killing.get_or_insert_with(|| {
                let kill = format!("sleep {}; kill -KILL {pid}", life.as_secs_f64());
                tokio::process::Command::new("sh").args(["-c", &kill]).spawn().unwrap()
            });
        }
        assert!(killing.unwrap().wait().await.unwrap().success());
        node.restart().await;
    }
    node.post("s", numbers(next..next + POST)).await;
    acknowledged.push(next);

    let found: Vec<u64> = node.rows(ALL).await.iter().map(|row| row["n"].as_u64().unwrap()).collect();
    assert!(found.is_sorted_by(|before, after| before < after), "a record is doubled, or out of order");
    let mut expected = acknowledged.into_iter().flat_map(|first| first..first + POST);
    assert_eq!(expected.find(|n| found.binary_search(n).is_err()), None, "it was acknowledged");
    has_sealed(&node, found.len()).await;
    assert!(node.rows(ALL).await == Vec::from_iter(found.iter().map(|n| json!({"n": n}))));
}

#[tokio::test]
async fn a_history_survives_kills_on_sqlite() {
    survives_kills(Site::on_sqlite().await, 15).await;
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn a_history_survives_kills_on_kafka() {
    survives_kills(Site::on_kafka().await, 4).await;
}

#[cfg(feature = "pulsar")]
#[tokio::test]
async fn a_history_survives_kills_on_pulsar() {
    survives_kills(Site::on_pulsar().await, 4).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_refuses_records_and_still_serves_queries() {
    use super::persistent::limit_files;

    let site = Site::on_sqlite().await;
    let (api, whole) = tokio::join!(site.node("api", ""), site.node("all", ""));
    let count = async || whole.rows("SELECT COUNT(*) AS n FROM s SINCE EARLIEST UNTIL NOW").await[0]["n"].take();
    whole.rows("CREATE STREAM s WITH (RETENTION = '1 day', SEAL_ROWS = 1)").await;
    api.post("s", numbers(0..10)).await;
    has_sealed(&whole, 10).await;

    limit_files(&whole, "0").await;
    // The other node's disk has room.
    api.post("s", numbers(10..15)).await;
    whole.logs("a history cannot be written").await;
    whole.try_post("s", numbers(0..5)).await.refuses(507, "takes no records until its history is written");
    assert_eq!(count().await, 15);

    limit_files(&whole, "unlimited").await;
    eventually(async || (whole.try_post("s", numbers(15..17)).await.status == 200).then_some(())).await;
    has_sealed(&whole, 17).await;
    assert_eq!(count().await, 17);
}

#[tokio::test]
async fn submit_warns_of_an_answer_that_lacks_a_segment() {
    let node = Node::start("").await;
    node.rows("CREATE STREAM s WITH (RETENTION = '1 day', SEAL_ROWS = 1)").await;
    node.post("s", numbers(0..POST)).await;
    has_sealed(&node, POST as usize).await;
    std::fs::remove_dir_all(node.path("querier-data/history")).unwrap();
    let submit = querier(node.folder.path(), &format!("submit --server {}", node.url)).arg(ALL).spawn().unwrap();
    ran(submit).await.says(0, &["is damaged or missing", "warning: the answer is partial"]);
}

#[tokio::test]
async fn the_metrics_show_what_is_sealed_skipped_and_cached() {
    let node = Node::start("").await;
    // They are too large a share of this size to be merged.
    node.rows("CREATE STREAM s WITH (RETENTION = '1 day', SEAL_ROWS = 1, RETENTION_SIZE = '20KB')").await;
    let metric = async |name: &str| {
        let (all, start) = (node.get("/metrics").await.body, format!("querier_history_{name}{{stream=\"s\"}} "));
        all.lines().find_map(|line| line.strip_prefix(&start)).map_or(0, |value| value.parse::<u64>().unwrap())
    };
    let counts = async |sql: &str| -> (Value, [u64; 2]) {
        let before = [metric("read_segments_total").await, metric("cache_hits_total").await];
        let answer = node.rows(sql).await[0]["x"].take();
        (answer, [metric("read_segments_total").await - before[0], metric("cache_hits_total").await - before[1]])
    };
    let [exact, inexact] =
        ["SUM(n)", "SUM(n / 2)"].map(|it| format!("SELECT {it} AS x FROM s SINCE EARLIEST UNTIL NOW"));
    for end in [10, 20, 30] {
        node.post("s", numbers(end - 10..end)).await;
        has_sealed(&node, end as usize).await;
        let (sum, earlier) = ((0..end).sum::<u64>(), end / 10 - 1);
        assert_eq!(counts(&exact).await, (json!(sum), [1, earlier]));
        assert_eq!(counts(&inexact).await, (json!(sum as f64 / 2.0), [1, earlier]));
    }
    assert_eq!(node.rows(&format!("{ALL} WHERE n = 15")).await, [json!({"n": 15})]);
    assert_eq!(metric("skipped_groups_total").await, 2);
    eventually(async || (metric("sealed_records_total").await == 30).then_some(())).await;
    assert_eq!(metric("back_pressure_seconds_count").await, 3);

    // Once the oldest segment has gone, only the partial results of the others still hold.
    let size = node.rows("SHOW STREAMS").await[0]["history"]["bytes"].as_u64().unwrap() - 1;
    node.rows(&format!("CREATE OR REPLACE STREAM s WITH (RETENTION = '1 day', RETENTION_SIZE = '{size}B')")).await;
    has_sealed(&node, 20).await;
    assert_eq!(counts(&exact).await, (json!(390), [0, 2]));
    assert_eq!(counts(&inexact).await, (json!(195.0), [2, 0]));

    let (all, page) = (node.get("/metrics").await.body, include_str!("../../../../docs/history.md"));
    let names = all.lines().filter_map(|line| line.strip_prefix("# TYPE querier_history_")?.split(' ').next());
    names.for_each(|name| assert!(page.contains(&format!("`{name}`")), "{name}"));
}
