//! Real Spark, with two executor processes, on real Kafka. Run `scripts/brokers start kafka` first.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use pubsub_connect::{PubSubMessage, Publisher};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::workload::{KEYS, Workload, round};
use crate::service::cluster::Site;
use crate::service::harness::{Node, eventually, ran};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const PROGRAM: &str = env!("CARGO_BIN_EXE_querier");
const ON_TWO_EXECUTORS: &str =
    "submit --files querier --conf spark.cores.max=2 --conf spark.scheduler.minRegisteredResourcesRatio=1";

/// A task whose assignment is of another version, and whose records do not fit in the pipe.
const OF_ANOTHER_VERSION: &str = "import sys, querier_spark; querier_spark.run_stage(sys.argv[1], 'filter', bytes([1, 9]), [(b'R', [bytes(9 << 20)])])";

/// The executors' `querier`. It notes each stage with its executor's process, and waits while there is a file `hold`.
const ON_EXECUTORS: &str = r#"#!/bin/sh
cd "$FOLDER"
executor=$$
until [ "$(ps -o comm= -p $executor)" = java ]; do executor=$(($(ps -o ppid= -p $executor))); done
echo "$2 $executor" >>stages
while [ -e hold ]; do echo $executor >held.$$; mv held.$$ held; sleep 0.1; done
exec "$PROGRAM" "$@"
"#;

struct Job {
    site: Site,
    api: Node,
    topic: Box<dyn Publisher>,
    published: usize,
}

#[tokio::test]
async fn a_hundred_queries_give_the_answers_of_a_run_though_an_executor_and_then_the_driver_are_killed() {
    let mut job = Job::new().await;
    let mut python = Command::new(format!("{ROOT}/.tools/spark/bin/python"));
    let refused = python.args(["-c", OF_ANOTHER_VERSION, PROGRAM]).stderr(Stdio::piped()).spawn().unwrap();
    ran(refused).await.says(1, &["StageError: querier stage filter, on ", "has version 9 of partial results"]);
    let driver = job.submit().await;

    let workload = Workload::submit(&job.api).await;
    for number in 0..3 {
        job.count(number).await;
    }
    workload.check(&job.api, 0..3).await;
    let stages = std::fs::read_to_string(job.api.path("stages")).unwrap();
    let executors: HashSet<_> = stages.lines().filter_map(|line| line.strip_prefix("filter ")).collect();
    assert!(executors.len() == 2 && stages.contains("merge "), "{stages}");

    let workload = Workload::submit(&job.api).await;
    job.count(3).await;
    let executor = job.hold_amid(4).await;
    assert!(Command::new("kill").args(["-KILL", executor.trim()]).status().await.unwrap().success());
    job.release();
    job.count(5).await;
    workload.check(&job.api, 3..6).await;

    let workload = Workload::submit(&job.api).await;
    for number in 6..9 {
        job.count(number).await;
    }
    job.hold_amid(9).await;
    job.kill(driver).await;
    job.release();
    job.publish(10).await;
    let driver = job.submit().await;
    job.count(11).await;
    workload.check(&job.api, 6..12).await;
    job.kill(driver).await;
}

impl Job {
    async fn new() -> Self {
        assert!(Command::new(format!("{ROOT}/scripts/spark")).arg("install").status().await.unwrap().success());
        let site = Site::on_kafka().await;
        let bus = pubsub_connect::connect(&format!("{}&partitions=4", site.url)).await.unwrap();
        let (topic, api) =
            (bus.publisher(&site.service).await.unwrap(), site.node("api", "--recovery-timeout 5m").await);
        let script = ON_EXECUTORS.replace("$PROGRAM", PROGRAM).replace("$FOLDER", api.folder.path().to_str().unwrap());
        std::fs::write(api.path("querier"), script).unwrap();
        std::fs::set_permissions(api.path("querier"), PermissionsExt::from_mode(0o755)).unwrap();
        Self { site, api, topic, published: 0 }
    }

    /// Starts the driver as its page says, but on this test's Spark, topic and folder.
    async fn submit(&self) -> Child {
        let page = std::fs::read_to_string(format!("{ROOT}/docs/spark.md")).unwrap();
        let flags = page.split_once("querier_spark.py)\"").unwrap().1.lines().next().unwrap();
        let Site { url, service, .. } = &self.site;
        let flags =
            flags.replace("kafka://kafka:9092/clicks", &format!("{}/{service}", url.split('?').next().unwrap()));
        let flags =
            format!("{flags} --pubsub {url} --service {service} --fan-in 2").replace("/var/lib/querier", "state");
        let mut command = Command::new(format!("{ROOT}/scripts/spark"));
        command.args(ON_TWO_EXECUTORS.split(' ')).arg(format!("{ROOT}/.tools/spark/bin/querier_spark.py"));
        command.args(flags.split_whitespace()).args(["--querier", PROGRAM, "--executor-querier", "./querier"]);
        command.current_dir(self.api.folder.path()).env("SPARK_LOCAL_DIRS", self.api.folder.path());
        let (reader, writer) = std::io::pipe().unwrap();
        let jvm =
            command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).kill_on_drop(true).spawn();
        let mut lines = BufReader::new(tokio::net::unix::pipe::Receiver::from_owned_fd(reader.into()).unwrap()).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                eprintln!("{line}");
            }
        });
        let mut jvm = jvm.unwrap();
        eventually(async || {
            assert_eq!(jvm.try_wait().unwrap(), None);
            (self.api.get("/readyz").await.status == 200).then_some(())
        })
        .await;
        jvm
    }

    /// Kills the driver's JVM by SIGKILL, and waits until `combine` has noticed and let go of its folder.
    async fn kill(&self, mut jvm: Child) {
        jvm.kill().await.unwrap();
        let lock = std::fs::File::open(self.api.path("state/combine/catalog.lock")).unwrap();
        eventually(async || lock.try_lock().ok()).await;
    }

    async fn publish(&mut self, number: usize) {
        let message =
            |(place, line): (usize, _)| PubSubMessage::from_content(line).with_key((place % KEYS).to_string());
        let sent = self.topic.send_batch(round(number).into_iter().enumerate().map(message).collect()).await;
        self.published += sent.into_iter().map(Result::unwrap).count();
    }

    /// Publishes a round, and waits until all that was published is counted.
    async fn count(&mut self, number: usize) {
        self.publish(number).await;
        let counted = async || self.api.rows("SHOW STREAMS").await[0]["records"].as_u64().unwrap() as usize;
        assert_eq!(
            eventually(async || Some(counted().await).filter(|&all| all >= self.published)).await,
            self.published
        );
    }

    /// Publishes a round, and gives the process of an executor that is held in the middle of a task on it.
    async fn hold_amid(&mut self, number: usize) -> String {
        let _ = std::fs::remove_file(self.api.path("held"));
        std::fs::write(self.api.path("hold"), "").unwrap();
        self.publish(number).await;
        eventually(async || std::fs::read_to_string(self.api.path("held")).ok()).await
    }

    fn release(&self) {
        std::fs::remove_file(self.api.path("hold")).unwrap();
    }
}
