//! Persistent queries under SIGKILL, and on a full disk.

use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::Site;
use super::harness::{Node, eventually, in_time, numbers};
use crate::program::run;

const CHAIN: &str = "
    CREATE STREAM orders WITH (TIMESTAMP = 'at', TIMESTAMP_FORMAT = 's');
    CREATE STREAM payments WITH (TIMESTAMP = 'at', TIMESTAMP_FORMAT = 's');
    CREATE STREAM large AS SELECT * FROM orders WHERE total > 10;
    CREATE STREAM paid AS SELECT o.at AS at, o.user AS user, o.total AS total
        FROM large o JOIN payments p WITHIN 10 MINUTES GRACE PERIOD 3 HOURS ON p.order = o.id;
    CREATE TABLE spending AS SELECT WINDOWSTART AS start, user, COUNT(*) AS n, SUM(total) AS total
        FROM paid WINDOW TUMBLING (SIZE 30 MINUTES, GRACE PERIOD 3 HOURS) GROUP BY user;
";
const TABLE: &str = "SELECT * FROM spending ORDER BY start, user";
const ROUNDS: u64 = 36;

/// The orders of some twenty minutes, and payments for most of them: some twice, and some too late.
fn round(number: u64, random: &mut fastrand::Rng) -> [String; 2] {
    let (mut orders, mut payments) = (String::new(), String::new());
    for id in number * 300..(number + 1) * 300 {
        let (at, user, total) = (1_700_000_000 + 4 * id + random.u64(..60), random.u8(..20), random.u8(..100));
        orders += &format!("{}\n", json!({"at": at, "id": id, "user": user, "total": total}));
        for _ in 0..random.u8(..3) {
            payments += &format!("{}\n", json!({"at": at + random.u64(..700), "order": id}));
        }
    }
    [orders, payments]
}

async fn survives_kills(site: Site) {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let (api, mut backend) = tokio::join!(site.node("api", ""), site.node("backend", ""));
    api.rows(CHAIN).await;
    let (log, mut all) = (backend.path("querier-data/catalog.db-wal"), [String::new(), String::new()]);
    let written = || log.metadata().and_then(|about| about.modified()).ok();
    for number in 0..ROUNDS {
        let ([orders, payments], before) = (round(number, &mut random), written());
        (all[0], all[1]) = (all[0].clone() + &orders, all[1].clone() + &payments);
        api.post("orders", orders).await;
        api.post("payments", payments).await;
        match number % 6 {
            // As a checkpoint is being written.
            2 => {
                in_time(async {
                    while written() == before {
                        tokio::task::yield_now().await;
                    }
                })
                .await;
            }
            5 => tokio::time::sleep(Duration::from_millis(random.u64(..400))).await,
            _ => continue,
        }
        backend.restart().await;
    }

    let inputs = ["orders", "payments"].map(|name| format!("--stream={name}={}", api.path(name).display()));
    ["orders", "payments"].iter().zip(all).for_each(|(name, records)| std::fs::write(api.path(name), records).unwrap());
    let undisturbed = run(&[&format!("{CHAIN}{TABLE}"), &inputs[0], &inputs[1]], "");
    let expected: Vec<Value> = undisturbed.says(0, &[]).out.lines().map(|row| row.parse().unwrap()).collect();
    assert!(expected.len() > 400);
    let count = |rows: &[Value]| rows.iter().map(|row| row["n"].as_u64().unwrap()).sum::<u64>();
    eventually(async || (count(&api.rows(TABLE).await) >= count(&expected)).then_some(())).await;
    // Whatever was doubled would have come by the time that this has.
    api.post("orders", json!({"at": 1_700_050_000, "id": -1, "user": 99, "total": 11}).to_string()).await;
    api.post("payments", json!({"at": 1_700_050_000, "order": -1}).to_string()).await;
    let mut table =
        eventually(async || Some(api.rows(TABLE).await).filter(|rows| rows.last().unwrap()["user"] == 99)).await;
    table.pop();
    assert_eq!(table, expected);
}

#[tokio::test]
async fn a_chain_survives_kills_on_sqlite() {
    survives_kills(Site::on_sqlite().await).await;
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn a_chain_survives_kills_on_kafka() {
    survives_kills(Site::on_kafka().await).await;
}

#[cfg(feature = "pulsar")]
#[tokio::test]
async fn a_chain_survives_kills_on_pulsar() {
    survives_kills(Site::on_pulsar().await).await;
}

/// No file of the node can be written past this many bytes.
#[cfg(target_os = "linux")]
pub(super) async fn limit_files(node: &Node, bytes: &str) {
    let flags = [format!("--pid={}", node.process.id().unwrap()), format!("--fsize={bytes}:")];
    assert!(tokio::process::Command::new("prlimit").args(flags).status().await.unwrap().success());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_named_and_loses_nothing() {
    let site = Site::on_sqlite().await;
    let (api, whole) = tokio::join!(site.node("api", ""), site.node("all", ""));
    let count = async |n: u64| {
        eventually(async || (whole.query("SELECT * FROM t").await.end().await.0 == [json!({"n": n})]).then_some(()))
            .await;
    };
    api.rows("CREATE STREAM s; CREATE TABLE t AS SELECT COUNT(*) AS n FROM s").await;
    api.post("s", numbers(0..10)).await;
    count(10).await;

    limit_files(&whole, "0").await;
    assert!(whole.try_post("s", numbers(0..1000)).await.status >= 500);
    let refusal = super::harness::Reply::to(whole.submission("CREATE STREAM more")).await;
    assert!(refusal.status >= 500 && refusal.body.contains("disk"), "{refusal:?}");
    // The other node's disk has room.
    api.post("s", numbers(0..5)).await;
    let error = eventually(async || Some(whole.rows("SHOW QUERIES").await[0]["error"].as_str()?.to_owned())).await;
    assert!(error.contains("catalog.db") && error.contains("full"), "{error}");
    count(10).await;

    limit_files(&whole, "unlimited").await;
    whole.post("s", numbers(0..2)).await;
    count(17).await;
}

#[tokio::test]
async fn the_script_of_the_manual_runs_on_a_server() {
    let (node, script) = (Node::start("").await, include_str!("../../../../examples/sql/shop.sql"));
    assert!(include_str!("../../../../docs/persistent.md").contains(script.split_once('\n').unwrap().1));
    assert_eq!(node.rows(script).await, [] as [Value; 0]);
    node.post("orders", include_str!("../../../../examples/data/shop/orders.jsonl")).await;
    node.post("payments", include_str!("../../../../examples/data/shop/payments.jsonl")).await;
    let is_paid =
        async || (node.rows("SELECT paid FROM spending WHERE user = 7").await == [json!({"paid": 50})]).then_some(());
    eventually(is_paid).await;
}
