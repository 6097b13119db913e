//! What holds on every PubSub.

use std::collections::BTreeSet;
use std::time::Duration;

use pubsub_connect::{Bus, ErrorKind, MemoryPubSub, Position, PubSubMessage, Start, SubscribeOptions, connect};
use querier::{Backend, TopicOptions, Until};
use serde_json::{Value, json};

use super::{Site, in_time, message, numbers, rows};

const SUM: &str = "SELECT COUNT(*) AS n, SUM(n) AS sum";
/// More messages than a reader may hold unsettled.
const MANY: u32 = 20_000;

fn sum(range: std::ops::Range<u32>) -> Value {
    json!({"n": range.len(), "sum": range.map(u64::from).reduce(|sum, n| sum + n)})
}

fn numbers_in(rows: &[Value]) -> BTreeSet<u32> {
    rows.iter().map(|row| serde_json::from_value(row["n"].clone()).unwrap()).collect()
}

pub(super) async fn a_query_reads_to_the_end_past_an_empty_partition(site: &Site) {
    site.publish([]).await;
    assert_eq!(site.rows(SUM, "@ --until end").await, [sum(0..0)]);
    site.publish(numbers(0..MANY)).await;
    assert_eq!(site.rows(SUM, "@ --until end").await, [sum(0..MANY)]);
    assert_eq!(site.rows(SUM, "@ --from latest --until end").await, [sum(0..0)]);
    assert_eq!(site.rows("SELECT n LIMIT 3", "@ --from earliest").await.len(), 3);
}

pub(super) async fn a_message_gives_the_row_columns(site: &Site) {
    let first = message(2, json!({"n": 1})).with_key("k\"é").with_header("from", "here");
    site.publish([first, message(2, json!({"n": 2})), message(2, json!({"n": 3})).with_key(&b"\xff\x01"[..])]).await;
    let sql = "SELECT ROWKEY AS k, ROWPARTITION AS p, ROWHEADERS AS h WHERE n > 0";
    assert_eq!(
        site.rows(sql, "@ --until end").await,
        [
            json!({"k": "k\"é", "p": 2, "h": {"from": "here"}}),
            json!({"k": null, "p": 2, "h": {}}),
            json!({"k": "\\xff01", "p": 2, "h": {}})
        ]
    );

    let options = SubscribeOptions::broadcast().start(Start::Earliest);
    let mut subscriber = site.bus.subscriber(&site.topic, options).await.unwrap();
    for row in site.rows("SELECT ROWTIME AS t, ROWOFFSET AS o", "@ --until end").await {
        let stored = in_time(subscriber.receive()).await.unwrap().unwrap();
        let time = jiff::Timestamp::try_from(stored.stored().unwrap()).unwrap();
        let shown: jiff::Timestamp = row["t"].as_str().unwrap().parse().unwrap();
        assert_eq!(shown.as_microsecond(), time.as_microsecond());
        assert_eq!(stored.position().unwrap().to_string(), format!("v1:2:{}", row["o"]).replace('"', ""));
        stored.commit().await.unwrap();
    }
}

pub(super) async fn only_json_objects_are_records(site: &Site) {
    let values: [&[u8]; 6] = [
        b"{\n  \"n\": 1\n}\n",
        b"\0\0\0\0\n{\"n\": 2}",
        b"\0\0\0\x01\x02{\xfe",
        b"\x1f\x8b\x08",
        b"text",
        b"{\"n\": 3}",
    ];
    let messages =
        [PubSubMessage::tombstone().with_key("k")].into_iter().chain(values.map(PubSubMessage::from_content));
    site.publish(messages.map(|message| message.with_partition(1))).await;
    let ran = site.run(SUM, "@ --until end --rejects bad.jsonl").await;
    let place = format!("{}, partition 1, offset ", site.topic);
    ran.says(0, &[&place, "schema registry, with schema id 258", "gzip", "not a JSON object", "skipped 3 bad records"]);
    assert_eq!(rows(&ran), [sum(1..4)]);
    let kept = std::fs::read_to_string(site.folder.path().join("bad.jsonl")).unwrap();
    assert!(kept.contains("\"00000001027bfe\""), "{kept}");
    site.run(SUM, "@ --until end --strict").await.says(1, &[&place, "schema id 258"]);
}

pub(super) async fn times_bound_the_reading(site: &Site) {
    site.publish(numbers(0..4)).await;
    // Brokers keep time in milliseconds.
    let between = jiff::Timestamp::from_millisecond(jiff::Timestamp::now().as_millisecond() + 2).unwrap();
    while jiff::Timestamp::now() <= between {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    site.publish(numbers(4..10)).await;
    assert_eq!(site.rows(SUM, &format!("@ --until {between}")).await, [sum(0..4)]);
    assert_eq!(site.rows(SUM, &format!("@ --from {between} --until end")).await, [sum(4..10)]);
    assert_eq!(site.rows(SUM, "@ --from 30m --until 0s").await, [sum(0..10)]);
}

pub(super) async fn a_missing_topic_is_named_and_not_created(site: &Site) {
    for flags in ["@", "@ --group %"] {
        site.run("SELECT *", flags).await.says(1, &["cannot read", &site.topic]);
    }
    assert_eq!(site.bus.partitions(&site.topic).await.unwrap_err().kind(), ErrorKind::NotFound);
}

pub(super) async fn a_live_query_gets_new_messages_until_it_is_interrupted(site: &Site) {
    site.publish(numbers(0..5)).await;
    let mut live = site.start("SELECT n", "@");
    live.hear("waiting for new messages").await;
    site.publish(numbers(5..6)).await;
    assert_eq!(live.row().await, json!({"n": 5}));
    live.signal("INT").await;
    assert_eq!(live.end().await.says(0, &["interrupted"]).out, "");
}

pub(super) async fn a_topic_is_joined_to_one_that_is_a_table(site: &Site) {
    site.publish(numbers(0..4)).await;
    site.publish_to(&format!("{}-names", site.topic), [message(0, json!({"n": 3, "name": "three"}))]).await;
    let sql = "SELECT name FROM a JOIN b ON a.n = b.n LIMIT 1";
    assert_eq!(site.rows(sql, "--stream a=@ --table b=@-names --from earliest").await, [json!({"name": "three"})]);
}

pub(super) async fn rows_are_published_with_their_keys(site: &Site) {
    site.publish([json!("a\"b"), json!(7), json!(null)].map(|id| message(0, json!({ "id": id })))).await;
    let ran = site.run("SELECT id", "@ --until end --to @-out --key id").await;
    assert_eq!(ran.says(0, &["published with no key"]).out, "");
    assert_eq!(
        site.rows("SELECT id, ROWKEY AS k ORDER BY k NULLS LAST", "@-out --until end").await,
        [json!({"id": 7, "k": "7"}), json!({"id": "a\"b", "k": "a\"b"}), json!({"id": null, "k": null})]
    );
}

pub(super) async fn a_group_goes_on_where_it_stopped(site: &Site) {
    site.publish(numbers(0..6)).await;
    assert_eq!(numbers_in(&site.rows("SELECT n WHERE n < 3", "@ --group % --until end").await), (0..3).collect());
    site.publish(numbers(6..8)).await;
    assert_eq!(numbers_in(&site.rows("SELECT n", "@ --group % --until end").await), (6..8).collect());
}

pub(super) async fn a_group_commits_nothing_that_its_output_lost(site: &Site) {
    site.publish(numbers(0..6)).await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut child = site.command("SELECT n", "@ --group % --until end").stdout(writer).spawn().unwrap();
    assert!(in_time(child.wait()).await.unwrap().success());
    let refused = "@ --group % --until end --to sqlite://out.db?topic=t&max_message_size=1KiB";
    site.run(&format!("SELECT n, '{}' AS long", "x".repeat(2000)), refused).await.says(1, &["cannot publish to"]);
    assert_eq!(numbers_in(&site.rows("SELECT n", "@ --group % --until end").await), (0..6).collect());
}

pub(super) async fn a_killed_pipeline_loses_nothing(site: &Site) {
    site.publish_to(&format!("{}-out", site.topic), []).await;
    site.publish(numbers(0..MANY)).await;
    let mut onlooker = site.start("SELECT n", "@-out --from earliest");
    // A REST broker keeps a dead member's share for its lease.
    let flags = if site.url.starts_with("http") { "@&lease=3s --group % --to @-out" } else { "@ --group % --to @-out" };
    let mut killed = site.start("SELECT n", flags);
    let mut seen = numbers_in(&[onlooker.row().await]);
    killed.child.kill().await.unwrap();

    site.publish(numbers(MANY..MANY + 10)).await;
    let _successor = site.start("SELECT n", flags);
    while seen.len() < MANY as usize + 10 {
        seen.extend(numbers_in(&[onlooker.row().await]));
    }
    assert!(seen.into_iter().eq(0..MANY + 10));
}

pub(super) async fn an_aggregate_commits_only_when_its_result_is_out(site: &Site) {
    site.publish(numbers(0..MANY)).await;
    let running = format!("SELECT COUNT(*) AS n HAVING COUNT(*) = {MANY} EMIT CHANGES");
    for signal in ["KILL", "INT"] {
        let mut live = site.start(&running, "@ --group %");
        assert_eq!(live.row().await, json!({ "n": MANY }));
        live.signal(signal).await;
        assert_eq!(live.end().await.code, (signal == "INT").then_some(0));
    }
    site.publish(numbers(MANY..MANY + 5)).await;
    assert_eq!(site.rows(SUM, "@ --group % --until end").await, [sum(MANY..MANY + 5)]);
    assert_eq!(site.rows(SUM, "@ --group % --until end").await, [sum(0..0)]);
}

pub(super) async fn an_aggregate_fails_rather_than_count_twice(site: &Site) {
    site.publish(numbers(0..6)).await;
    let mut live = site.start("SELECT COUNT(*) AS n HAVING COUNT(*) = 6 EMIT CHANGES", "@ --group %");
    live.row().await;
    let mut other = site.bus.subscriber(&site.topic, SubscribeOptions::group(&site.topic)).await.unwrap();
    live.end().await.says(1, &["must be the only member"]);
    other.close().await.unwrap();
    assert_eq!(site.rows(SUM, "@ --group % --until end").await, [sum(0..6)]);
}

pub(super) async fn an_aggregate_in_a_group_is_refused(site: &Site) {
    site.run(SUM, "@ --group %").await.says(2, &["--group needs Kafka, Pulsar or SQLite"]);
}

const WINDOWS: &str = "SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 1000 SECONDS, GRACE PERIOD 0 SECONDS)";

fn at(partition: u32, second: u32) -> PubSubMessage {
    message(partition, json!({"ts": 1_000_000_000 + second}))
}

pub(super) async fn an_empty_partition_holds_no_window_open(site: &Site) {
    site.publish([at(0, 1), at(0, 2), at(0, 1001)]).await;
    assert_eq!(site.start(WINDOWS, "@ --from earliest --timestamp ts").row().await, json!({"n": 2}));
}

pub(super) async fn a_partition_with_a_backlog_makes_no_record_late(site: &Site) {
    site.publish([at(0, 0), at(0, MANY + 1000)].into_iter().chain((1..=MANY).map(|second| at(1, second)))).await;
    let mut live = site.start(WINDOWS, "@ --from earliest --timestamp ts");
    for _ in 0..MANY / 1000 {
        assert_eq!(live.row().await, json!({"n": 1000}));
    }
    live.signal("INT").await;
    let ran = live.end().await;
    assert!(!ran.says(0, &[]).err.contains("late"), "{ran:?}");
}

/// The readers are frozen while retention removes what they have yet to read.
pub(super) async fn a_gap_is_reported(site: &Site) {
    site.publish([message(0, json!({"n": 0}))]).await;
    let [mut patient, mut strict] =
        ["", "--strict"].map(|flag| site.start("SELECT n", &format!("@ --from earliest {flag}")));
    for live in [&mut patient, &mut strict] {
        live.row().await;
        live.signal("STOP").await;
    }
    // Retention counts compressed bytes.
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(50_000).collect();
    site.publish([message(0, json!({"n": 1, "noise": noise}))]).await;
    site.publish([message(0, json!({"n": 2}))]).await;
    let remover = connect(&format!("{}&retention_size=10KB", site.url)).await.unwrap();
    let _publisher = remover.publisher(&site.topic).await.unwrap();
    in_time(async { while site.rows("SELECT n LIMIT 1", "@ --until end").await != [json!({"n": 2})] {} }).await;

    let gap = "partition 0 dropped the messages from v1:0:1 up to v1:0:2";
    patient.signal("CONT").await;
    patient.hear(gap).await;
    assert_eq!(patient.row().await, json!({"n": 2}));
    strict.signal("CONT").await;
    strict.end().await.says(1, &[gap]);

    let backend = Backend::builder(&Bus::new(MemoryPubSub::new())).start().await.unwrap();
    let options = TopicOptions::default().start(Start::Positions(vec![Position::from_offset(0, 1)])).until(Until::End);
    let tally = backend.stream("s").await.unwrap().read_topic(&site.bus, &site.topic, options).await.unwrap();
    assert_eq!((tally.gaps, tally.records), (1, 1));
}
