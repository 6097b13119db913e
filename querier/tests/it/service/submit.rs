//! `querier submit`.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use super::harness::{Node, Reply, eventually, in_time, numbers, querier, ran, records, signal};
use crate::program::Ran;

/// A `querier submit` that prints clips, and whose query has been acknowledged.
pub(super) struct Submitted {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    id: String,
}

impl Submitted {
    pub(super) async fn start(near: &Node, flags: &str, sql: &str) -> Self {
        let mut child = querier(near.folder.path(), &format!("submit -o clips {flags}")).arg(sql).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let Some(first) = in_time(lines.next_line()).await.unwrap() else { panic!("{:?}", ran(child).await) };
        let first: Value = serde_json::from_str(&first).unwrap();
        assert_eq!(first["signal"], "ACKNOWLEDGE");
        Self { child, lines, id: first["id"].as_str().unwrap().to_owned() }
    }

    /// The remaining clips, and how the process ended.
    pub(super) async fn end(mut self) -> (Vec<Value>, Ran) {
        let mut clips = Vec::new();
        while let Some(line) = in_time(self.lines.next_line()).await.unwrap() {
            clips.push(serde_json::from_str(&line).unwrap());
        }
        (clips, ran(self.child).await)
    }
}

/// The flags for each way to a node with the default PubSub.
fn ways(node: &Node) -> [String; 2] {
    [format!("--server {}", node.url), "--pubsub sqlite://querier-data/pubsub.db".into()]
}

fn spawn(node: &Node, flags: &str, sql: &str) -> Child {
    querier(node.folder.path(), &format!("submit {flags}")).arg(sql).spawn().unwrap()
}

#[tokio::test]
async fn it_prints_what_run_prints() {
    let node = Node::start("").await;
    node.post("s", "").await;
    let input = "{\"id\":12345678901234567890123,\"x\":1.10,\"t\":\"a\\u001b,b\"}\n{\"id\":2,\r\"x\":1e400}\n";
    for (way, format) in ways(&node).iter().flat_map(|way| ["jsonl", "csv", "table"].map(|format| (way, format))) {
        node.runs_only(&[]).await;
        let child = spawn(&node, &format!("{way} -o {format}"), "SELECT * FROM s LIMIT 2");
        eventually(async || node.get("/v1/queries").await.json().get(0).cloned()).await;
        node.post("s", input).await;
        let expected = crate::program::run(&["SELECT *", "-o", format], input).out;
        assert_eq!(ran(child).await.says(0, &[]).out.replace('\r', ""), expected.replace('\r', ""), "{way}");
    }
}

#[tokio::test]
async fn ctrl_c_prints_the_result_so_far_and_another_persons_kill_is_a_failure() {
    let node = Node::start("").await;
    node.post("s", "").await;
    for (way, is_ours) in ways(&node).iter().flat_map(|way| [(way, true), (way, false)]) {
        let submitted = Submitted::start(&node, way, "SELECT COUNT(*) AS n FROM s").await;
        let counted = node.query("SELECT n FROM s LIMIT 3").await;
        node.post("s", numbers(0..3)).await;
        counted.rows().await;
        if is_ours {
            signal(&submitted.child, "INT").await;
        } else {
            let kill = node.request(reqwest::Method::DELETE, &format!("/v1/queries/{}", submitted.id));
            assert_eq!(Reply::to(kill).await.status, 204);
        }
        let (clips, ran) = submitted.end().await;
        ran.says(i32::from(!is_ours), &["result so far"]);
        assert!(
            clips.len() == 1 && clips[0]["signal"] == "KILL" && records(&clips[0]) == [json!({"n": 3})],
            "{clips:?}"
        );
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_it_quietly_and_kills_the_query() {
    let node = Node::start("").await;
    node.post("s", "").await;
    for way in ways(&node) {
        let Submitted { child, lines, .. } = Submitted::start(&node, &way, "SELECT * FROM s").await;
        drop(lines);
        node.post("s", numbers(0..1)).await;
        assert_eq!(ran(child).await.says(0, &[]).err, "");
        node.runs_only(&[]).await;
    }
}

#[tokio::test]
async fn what_is_wrong_is_named() {
    let mut node = Node::start("").await;
    node.post("clicks", "").await;
    std::fs::write(node.path("show.sql"), "-- what there is\nSHOW STREAMS;\n").unwrap();
    for way in ways(&node) {
        ran(spawn(&node, &way, "SELECT a,\nFROM clicks WHERE")).await.says(2, &["^"]);
        ran(spawn(&node, &way, "SELECT * FROM clikcs")).await.says(2, &["did you mean `clicks`?"]);
        assert!(ran(spawn(&node, &format!("{way} --file"), "show.sql")).await.says(0, &[]).out.contains("clicks"));
    }
    ran(spawn(&node, "--server kafka://127.0.0.1:1", "SHOW STREAMS")).await.says(2, &["--pubsub"]);
    ran(spawn(&node, &ways(&node).join(" "), "SHOW STREAMS")).await.says(2, &["not both"]);
    node.kill().await;
    ran(spawn(&node, &ways(&node)[0], "SHOW STREAMS")).await.says(1, &[&node.url, "querier serve"]);
}
