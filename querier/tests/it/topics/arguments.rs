//! How topics are named, and what is refused.

use serde_json::json;

use super::{Site, numbers};

#[tokio::test]
async fn a_connection_of_the_config_file_names_a_topic() {
    let site = Site::on_sqlite().await;
    site.publish_to("clicks", numbers(0..3)).await;
    let folder = site.folder.path().join("querier");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("config.toml"), "[connections.prod]\nurl = 'sqlite://bus.db'\nsync = false").unwrap();
    site.run("SELECT n FROM 'prod:clicks'", "--until end --to prod:copy").await.says(0, &[]);
    assert_eq!(site.rows("SELECT COUNT(*) AS n", "prod:copy --until end").await, [json!({"n": 3})]);
    site.run("SELECT *", "prod:missing").await.says(1, &["cannot read prod:missing"]);
    site.run("SELECT *", "test:clicks").await.says(2, &["test is no connection; the config file has: prod"]);
}

#[tokio::test]
async fn no_error_shows_a_secret() {
    let site = Site::on_rest().await;
    for (config, cause) in [
        ("[connections.p]\nurl = 'sqlite://bus.db'\npassword = hunter2", "line 3"),
        ("[connections]\np = 'kafka://me:hunter2@host'", "it needs url"),
        ("[connections.p]\nurl = 'sqlite://bus.db'\nsasl.password = 'hunter2'", "no option \"sasl.password\""),
        ("[connections.p]\nurl = 'hunter2'", "starts with a scheme"),
        ("version = 2", "version 2, and this program reads 1"),
    ] {
        std::fs::write(site.folder.path().join("c.toml"), config).unwrap();
        assert!(!site.run("SELECT *", "p:t --config c.toml").await.says(2, &[cause]).err.contains("hunter2"));
    }
    for (flags, code) in [("@&token=hunter2", 1), ("@ -X hunter2", 2), ("kafka://127.0.0.1:1/t -X hunter2", 2)] {
        assert!(!site.run("SELECT *", flags).await.says(code, &["error"]).err.contains("hunter2"));
    }
}

#[tokio::test]
async fn what_cannot_work_is_refused_by_name() {
    let site = Site::on_sqlite().await;
    for (sql, flags, cause) in [
        ("SELECT *", "sqlite://bus.db", "write sqlite://bus.db?topic=NAME"),
        ("SELECT *", "kafka://127.0.0.1:1", "write kafka://127.0.0.1:1/NAME"),
        ("SELECT *", "kafka://127.0.0.1:1/a?topic=b", "twice"),
        ("SELECT *", "mqtt://127.0.0.1:1?topic=a", "\"mqtt\""),
        ("SELECT *", "--from 1h", "--from is for a topic"),
        ("SELECT *", "@ --from yesterday", "an age such as 30m"),
        ("SELECT *", "@ --from 1h --until 2h", "--from is after --until"),
        ("SELECT *", "@ --input-format csv", "messages are JSON"),
        ("SELECT *", "@ -X a=b", "for kafka:// topics"),
        ("SELECT *", "@ --to @", "read again"),
        ("SELECT *", "@ --to out.jsonl", "--to names no topic"),
        ("SELECT a, b", "@ --to @-out --key c", "it has: a, b"),
        ("SELECT a; SELECT b", "@ --to @-out", "one query"),
        ("SELECT a; SELECT b", "@ --group %", "its own --group"),
        ("SELECT * LIMIT 1", "@ --group %", "LIMIT"),
        ("SELECT *", "@ --group % --until 1h", "cannot stop at a time"),
        ("SELECT * FROM a JOIN b ON a.n = b.n", "--stream a=@ --table b=@-b --group %", "add --until end"),
    ] {
        site.run(sql, flags).await.says(2, &[cause]);
    }
    site.run("SELECT *", "sqlite://other.db?topic=t").await.says(1, &["there is no file other.db"]);
    assert!(!site.folder.path().join("other.db").exists());
}
