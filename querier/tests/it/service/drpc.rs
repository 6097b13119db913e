//! `querier submit` and a backend, with Storm's DRPC server between them.

use std::process::Command;

use pubsub_connect::backend::unique_id;
use serde_json::{Value, json};
use tokio::process::Child;

use super::harness::{Node, eventually, numbers, querier, ran, records};
use super::manual::{ROOT, blocks};

/// A backend, whose HTTP the tests use to post records and to see what runs.
struct Setup {
    node: Node,
    url: String,
    service: String,
}

/// As in `scripts/brokers`.
fn port() -> u16 {
    std::env::var("BROKER_PORT").map_or(13772, |port| port.parse().unwrap())
}

impl Setup {
    async fn start(port: u16) -> Self {
        let (url, service) = (format!("drpc://127.0.0.1:{port}"), unique_id());
        let node = Node::start(&format!("--pubsub {url} --service {service}")).await;
        node.post("s", "").await;
        Self { node, url, service }
    }

    fn submit(&self, options: &str, sql: &str) -> Child {
        let arguments = format!("submit --service {} --pubsub {}?{options}", self.service, self.url);
        querier(self.node.folder.path(), &arguments).arg(sql).spawn().unwrap()
    }

    async fn runs(&self, count: usize) -> Value {
        let listed = async || Some(self.node.get("/v1/queries").await.json());
        eventually(async || listed().await.filter(|queries| queries.as_array().unwrap().len() == count)).await
    }
}

#[tokio::test]
async fn the_page_on_drpc() {
    let here = format!("127.0.0.1:{} --service {}", port(), unique_id());
    let page = blocks("docs/drpc.md", "sh").concat().replace("localhost:3772", &here);
    let page = page.replace("examples/", &format!("{ROOT}/examples/"));
    let [serve, submit] = page.lines().collect::<Vec<_>>()[..] else { panic!("{page}") };
    let node = Node::start(serve.strip_prefix("querier serve").unwrap()).await;
    let (flags, sql) = submit.strip_prefix("querier").unwrap().split_once('"').unwrap();
    let submit = querier(node.folder.path(), flags).arg(sql.trim_end_matches('"')).spawn().unwrap();
    assert!(ran(submit).await.says(0, &[]).out.starts_with("{\"n\":"));
}

#[tokio::test]
async fn several_submitters_each_get_their_whole_answer() {
    let setup = Setup::start(port()).await;
    let submitters = [0, 1, 2, 3].map(|n| setup.submit("", &format!("SELECT n FROM s WHERE n % 4 = {n} LIMIT 2")));
    setup.runs(4).await;
    setup.node.post("s", numbers(0..4)).await;
    setup.node.post("s", numbers(4..12)).await;
    for (submitter, n) in submitters.into_iter().zip(0..) {
        assert_eq!(ran(submitter).await.says(0, &[]).out, numbers(n..n + 1) + &numbers(n + 4..n + 5));
    }
}

#[tokio::test]
async fn an_api_node_asks_through_it() {
    let setup = Setup::start(port()).await;
    let api = Node::start(&format!("--role api --pubsub {} --service {}", setup.url, setup.service)).await;
    assert_eq!(api.get("/v1/streams").await.is(200)[0]["name"], "s");
    assert_eq!(api.rows("SELECT COUNT(*) AS n FROM STREAM(1, TIME)").await, [json!({"n": 0})]);
    let kill = async {
        let id = setup.runs(1).await[0]["id"].take();
        api.rows(&format!("TERMINATE '{}'", id.as_str().unwrap())).await;
    };
    let (_, last) = tokio::join!(api.query("SELECT COUNT(*) AS n FROM s"), kill).0.end().await;
    assert!(last["signal"] == "KILL" && records(&last) == [json!({"n": 0})], "{last}");
    api.try_post("s", numbers(0..1)).await.refuses(503, "needs another PubSub");
}

#[tokio::test]
async fn a_query_that_fails_says_why() {
    let setup = Setup::start(port()).await;
    for (sql, text) in [
        ("SELECT * FROM s WHERE", "^"),
        ("SELECT * FROM t", "no stream named `t`"),
        ("DROP STREAM s; SELECT COUNT(*) FROM s WINDOWING TUMBLING(1000, TIME)", "carries one answer to each query"),
        ("SELECT COUNT(*) FROM s WINDOW TUMBLING (SIZE 1 MINUTE)", "carries one answer to each query"),
        ("SELECT COUNT(*) FROM s EMIT CHANGES", "carries one answer to each query"),
    ] {
        ran(setup.submit("", sql)).await.says(2, &[text]);
    }
    let too_much = setup.submit("", "SELECT * FROM s");
    setup.runs(1).await;
    setup.node.post("s", numbers(0..100_000)).await;
    ran(too_much).await.says(1, &["of this PubSub's one reply"]);
    setup.runs(0).await;

    ran(setup.submit("timeout=1s", "SELECT * FROM s")).await.says(1, &["deadline"]);
    setup.runs(0).await;
}

#[tokio::test]
async fn the_backend_outlives_a_restart_of_the_server() {
    struct Server(u16);
    impl Server {
        fn act(&self, action: &str) -> bool {
            let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/brokers"));
            script.args([action, "drpc"]).env("BROKER_PORT", self.0.to_string()).output().unwrap().status.success()
        }
    }
    impl Drop for Server {
        fn drop(&mut self) {
            self.act("stop");
        }
    }
    let server = Server(port() + 6);
    assert!(server.act("start"));
    let setup = Setup::start(server.0).await;
    let cut_off = setup.submit("", "SELECT n AS stale FROM s LIMIT 1");
    setup.runs(1).await;
    assert!(server.act("crash"));
    ran(cut_off).await.says(1, &["did not answer"]);
    ran(setup.submit("", "SHOW STREAMS")).await.says(1, &["cannot reach the DRPC server"]);

    assert!(server.act("restart"));
    let fresh = setup.submit("", "SELECT n FROM s LIMIT 2");
    setup.runs(2).await;
    setup.node.post("s", numbers(0..1)).await;
    setup.runs(1).await;
    setup.node.post("s", numbers(1..2)).await;
    assert_eq!(ran(fresh).await.says(0, &[]).out, numbers(0..2));
}
