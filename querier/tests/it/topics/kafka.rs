//! What only Kafka has, and the manual's commands.

use std::path::Path;

use serde_json::json;
use tokio::process::Command;

use super::{Site, in_time, message, port};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[tokio::test]
async fn reading_ends_after_the_marker_of_a_transaction() {
    let site = Site::on_kafka().await;
    site.publish([]).await;
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", ".tools/kafka/*", "querier/tests/it/topics/Transactions.java"]);
    java.args([&format!("127.0.0.1:{}", port(19092)), &site.topic]).current_dir(REPOSITORY).kill_on_drop(true);
    let output = in_time(java.output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
    // The broker writes a marker a moment after it has confirmed the commit.
    in_time(async { while site.bus.end_positions(&site.topic).await.unwrap()[0].offset() < 2 {} }).await;
    for flags in ["@ --until end", "@ --until end --group %"] {
        assert_eq!(site.rows("SELECT n", flags).await, [json!({"n": 1})]);
    }
}

#[tokio::test]
async fn the_commands_of_the_manual_run() {
    let (site, kafka) = (Site::on_kafka().await, port(19092));
    site.publish(
        [("/", 200), ("/", 200), ("/cart", 500)]
            .map(|(page, status)| message(0, json!({"page": page, "status": status}))),
    )
    .await;
    let page = include_str!("../../../../docs/topics.md")
        .replace("localhost:9092", &format!("127.0.0.1:{kafka}"))
        .replace("localhost:9094", &format!("127.0.0.1:{}", kafka + 2))
        .replace("clicks", &site.topic)
        .replace("errors", &format!("{}-errors", site.topic));
    let blocks = |language: &str| -> Vec<&str> {
        page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
    };
    let folder = site.folder.path();
    let certificate = Path::new(REPOSITORY).join(format!(".tools/run/kafka-{kafka}/certificate.pem"));
    std::fs::copy(certificate, folder.join("ca.pem")).unwrap();
    std::fs::create_dir(folder.join("querier")).unwrap();
    std::fs::write(folder.join("querier/config.toml"), blocks("toml")[0]).unwrap();
    std::fs::write(folder.join("client.properties"), blocks("properties")[0]).unwrap();

    let examples: Vec<_> =
        blocks("console").into_iter().flat_map(|block| block.split("$ querier run \"").skip(1)).collect();
    assert_eq!(examples.len(), page.matches("querier run \"").count());
    for example in examples {
        let (command, expected) = example.split_once('\n').unwrap();
        let (sql, flags) = command.split_once('"').unwrap();
        let ending = if flags.contains("--until") { "" } else { "--until end" };
        let mut command = site.command(sql, &format!("{flags} {ending}"));
        let ran = super::Live::start(command.env("KAFKA_PASSWORD", "admin-password")).end().await;
        assert_eq!(ran.says(0, &[]).out, expected, "{example}");
    }
}

#[tokio::test]
async fn a_wrong_password_is_named_and_not_shown() {
    let (site, kafka) = (Site::on_kafka().await, port(19092));
    let address = format!("127.0.0.1:{}", kafka + 2);
    let trust = format!("-X ssl.ca.location={REPOSITORY}/.tools/run/kafka-{kafka}/certificate.pem");
    let ran = site.run("SELECT *", &format!("kafka://{address}/t?user=admin&password=hunter2 {trust}")).await;
    assert!(!ran.says(1, &[&address, "uthentication"]).err.contains("hunter2"));
}
