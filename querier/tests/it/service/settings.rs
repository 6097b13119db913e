//! Flags, the environment and the config file.

use std::sync::Arc;

use reqwest::Method;
use serde_json::json;

use super::harness::{Node, Reply, eventually, numbers, querier, ran};

fn folder_with(files: &[(&str, &str)]) -> Arc<tempfile::TempDir> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    Arc::new(folder)
}

#[tokio::test]
async fn a_flag_wins_over_a_variable_which_wins_over_the_file() {
    let config = r#"
        data_dir = "kept here"
        pubsub = "bus"
        max-queries = 5
        max-streams = 5
        allow-host = ["a.example", "b.example"]
        allow-anonymous = true
        [connections.bus]
        url = "sqlite://bus.db"
    "#;
    let environment = [
        ("QUERIER_CONFIG", "querier.toml"),
        ("QUERIER_MAX_QUERIES", "3"),
        ("QUERIER_MAX_STREAMS", "1"),
        ("QUERIER_SERVICE_HOST", "127.0.0.1"),
        ("QUERIER_PORT_7700_TCP_PROTO", "tcp"),
    ];
    let node = Node::start_in(folder_with(&[("querier.toml", config)]), "--max-queries 1", &environment).await;
    assert!(node.path("kept here").is_dir() && node.path("bus.db").is_file());
    assert_eq!(Reply::to(node.request(Method::GET, "/readyz").header("host", "b.example")).await.status, 200);
    node.post("s", "").await;
    node.try_post("t", "").await.refuses(429, "limit");
    let _only = node.query("SELECT *").await;
    Reply::to(node.submission("SELECT *")).await.refuses(429, "limit of 1");

    // The other commands read the same file.
    for command in ["submit --pubsub bus", "run --stream s=bus:querier-queries --until end"] {
        let mut command = querier(node.folder.path(), command);
        ran(command.arg("DESCRIBE s").env("QUERIER_CONFIG", "querier.toml").spawn().unwrap()).await.says(0, &[]);
    }
}

#[tokio::test]
async fn what_keeps_it_from_starting_is_named() {
    let files = [
        ("blank", "\n"),
        ("typo.toml", "max-querys = 5"),
        ("value.toml", "max-body-size = 'lots'"),
        ("broken.toml", "version = 1\npubsub = 'kafka://me:hunter2@"),
    ];
    let running = Node::start_in(folder_with(&files), "", &[]).await;
    for (flags, variable, code, cause) in [
        ("--config typo.toml", None, 2, "did you mean \"max-queries\"?"),
        ("--config value.toml", None, 2, "value.toml: max-body-size: invalid value"),
        ("--config broken.toml", None, 2, "broken.toml: line 2"),
        ("--config missing.toml", None, 2, "missing.toml"),
        ("", Some(("QUERIER_DATADIR", "x")), 2, "QUERIER_DATADIR: there is no such setting; did you mean data-dir?"),
        ("", Some(("QUERIER_ROLE", "boss")), 2, "QUERIER_ROLE: invalid value 'boss'"),
        ("", Some(("QUERIER_ALLOW_ANONYMOUS", "maybe")), 2, "true or false"),
        ("", Some(("QUERIER_TLS_CERT", "cert.pem")), 2, "--tls-key"),
        ("--role backend --demo", None, 2, "give it to an api node"),
        ("--role api --pubsub memory://", None, 2, "no other process"),
        ("--stream s=missing.jsonl", None, 2, "missing.jsonl is no file"),
        ("--lease 0s", None, 2, "write a time"),
        ("--token-file blank", None, 2, "blank is empty"),
        ("--pubsub prod", None, 2, "no connection named \"prod\""),
        ("--service a/b", None, 2, "--service"),
        ("--max-connections 0", None, 2, "--max-connections"),
        ("--threads 100000", None, 2, "from 1 to 4096"),
        ("", None, 1, "querier-data"),
    ] {
        let mut command = querier(running.folder.path(), &format!("serve --listen 127.0.0.1:0 {flags}"));
        let ran = ran(command.envs(variable).spawn().unwrap()).await;
        assert!(!ran.says(code, &[cause]).err.contains("hunter2"));
    }
    assert_eq!(running.post("s", numbers(0..1)).await, 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_takes_no_huge_pages() {
    let node = Node::start("").await;
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.process.id().unwrap())).unwrap();
    assert!(status.contains("THP_enabled:\t0"), "{status}");
}

#[tokio::test]
async fn it_serves_tls_and_only_the_probes_need_no_token() {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
    let folder = folder_with(&[("cert.pem", &certificate), ("key.pem", &key), ("token.txt", "hunter2\n")]);
    let environment = [("QUERIER_TLS_KEY", "key.pem"), ("QUERIER_TOKEN", "hunter2")];
    let node = Node::start_in(folder, "--tls-cert cert.pem", &environment).await;
    for path in ["/", "/healthz", "/readyz"] {
        assert_eq!(node.get(path).await.status, 200);
    }
    for path in ["/v1/streams", "/v1/queries", "/metrics", "/openapi.json"] {
        node.get(path).await.refuses(401, "token");
    }
    for (flags, code, said) in [
        ("--ca-file cert.pem --token-file token.txt", 0, ""),
        ("--ca-file cert.pem", 1, "--token-file"),
        ("--token-file token.txt", 1, "certificate"),
    ] {
        let mut submit = querier(node.folder.path(), &format!("submit {flags}"));
        ran(submit.arg("SHOW STREAMS").env("QUERIER_SERVER", &node.url).spawn().unwrap()).await.says(code, &[said]);
    }
}

#[tokio::test]
async fn a_file_is_followed_with_its_event_time() {
    let folder = folder_with(&[("app.log", "")]);
    let node = Node::start_in(folder, "--stream app=app.log --timestamp app=at --timestamp-format s", &[]).await;
    let answer = node.query("SELECT ROWTIME AS time FROM app LIMIT 1").await;
    std::fs::write(node.path("app.log"), "{\"at\":86400}\n").unwrap();
    assert_eq!(answer.rows().await, [json!({"time": "1970-01-02T00:00:00Z"})]);
    eventually(async || (node.get("/v1/streams").await.json()[0]["records"] == 1).then_some(())).await;
}
