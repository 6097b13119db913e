//! Topics as the input and the output of `querier run`.
//!
//! With the feature `kafka` or `pulsar`, these need the real broker: run `scripts/brokers start` first.

mod arguments;
#[cfg(feature = "kafka")]
mod kafka;
mod scenarios;

use std::process::Stdio;
use std::time::Duration;

use pubsub_connect::backend::unique_id;
use pubsub_connect::{Bus, PubSubMessage, connect};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use crate::program::Ran;

macro_rules! on {
    ($pubsub:ident: $($scenario:ident),*) => {
        mod $pubsub {
            $(#[tokio::test]
            async fn $scenario() {
                super::scenarios::$scenario(&super::Site::$pubsub().await).await;
            })*
        }
    };
    ($pubsub:ident + $($more:ident),*) => {
        on!($pubsub:
            a_query_reads_to_the_end_past_an_empty_partition,
            a_message_gives_the_row_columns,
            only_json_objects_are_records,
            times_bound_the_reading,
            a_missing_topic_is_named_and_not_created,
            a_live_query_gets_new_messages_until_it_is_interrupted,
            a_topic_is_joined_to_one_that_is_a_table,
            rows_are_published_with_their_keys,
            a_group_goes_on_where_it_stopped,
            a_group_commits_nothing_that_its_output_lost,
            a_killed_pipeline_loses_nothing,
            an_empty_partition_holds_no_window_open,
            a_partition_with_a_backlog_makes_no_record_late
            $(, $more)*
        );
    };
}

on!(
    on_sqlite + an_aggregate_commits_only_when_its_result_is_out,
    an_aggregate_fails_rather_than_count_twice,
    a_gap_is_reported
);
on!(on_rest + an_aggregate_in_a_group_is_refused);
#[cfg(feature = "kafka")]
on!(on_kafka + an_aggregate_commits_only_when_its_result_is_out);
#[cfg(feature = "pulsar")]
on!(on_pulsar + an_aggregate_commits_only_when_its_result_is_out);

/// A PubSub whose topics have three partitions, and a topic that no other test uses.
struct Site {
    folder: TempDir,
    url: String,
    bus: Bus,
    topic: String,
    _broker: Option<Child>,
}

impl Site {
    async fn on_sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::at(format!("sqlite://{}/bus.db?partitions=3&sync=false", folder.path().display()), folder, None).await
    }

    async fn on_rest() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let arguments = "--listen 127.0.0.1:0 --pubsub sqlite://bus.db?partitions=3&sync=false";
        let (broker, url) = crate::broker::start(&mut crate::broker::broker(folder.path(), arguments)).await;
        Self::at(url + "?", folder, Some(broker)).await
    }

    #[cfg(feature = "kafka")]
    async fn on_kafka() -> Self {
        Self::at(
            format!("kafka://127.0.0.1:{}?timeout=60s&partitions=3", port(19092)),
            tempfile::tempdir().unwrap(),
            None,
        )
        .await
    }

    #[cfg(feature = "pulsar")]
    async fn on_pulsar() -> Self {
        let url = format!(
            "pulsar://127.0.0.1:{}?timeout=60s&partitions=3&admin_url=http://127.0.0.1:{}",
            port(16650),
            port(16650) + 2
        );
        Self::at(url, tempfile::tempdir().unwrap(), None).await
    }

    async fn at(url: String, folder: TempDir, broker: Option<Child>) -> Self {
        Self { folder, bus: connect(&url).await.unwrap(), url, topic: format!("it-{}", unique_id()), _broker: broker }
    }

    async fn publish(&self, messages: impl IntoIterator<Item = PubSubMessage>) {
        self.publish_to(&self.topic, messages).await;
    }

    async fn publish_to(&self, topic: &str, messages: impl IntoIterator<Item = PubSubMessage>) {
        let publisher = self.bus.publisher(topic).await.unwrap();
        for messages in Vec::from_iter(messages).chunks(2000) {
            publisher.send_batch(messages.to_vec()).await.into_iter().for_each(|sent| _ = sent.unwrap());
        }
        publisher.close().await.unwrap();
    }

    /// In the flags, which spaces part, `@` is the test's topic, `@NAME` another of its own, and `%` its group.
    fn command(&self, sql: &str, flags: &str) -> Command {
        let topic = format!("{}&topic={}", self.url, self.topic);
        let mut command = Command::new(env!("CARGO_BIN_EXE_querier"));
        command
            .args(["run", sql])
            .args(flags.split_whitespace().map(|flag| flag.replace('%', &self.topic).replace('@', &topic)));
        command.current_dir(&self.folder).env("XDG_CONFIG_HOME", self.folder.path()).env_remove("QUERIER_CONFIG");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    async fn run(&self, sql: &str, flags: &str) -> Ran {
        self.start(sql, flags).end().await
    }

    /// The rows of a run that succeeds.
    async fn rows(&self, sql: &str, flags: &str) -> Vec<Value> {
        rows(self.run(sql, flags).await.says(0, &[]))
    }

    fn start(&self, sql: &str, flags: &str) -> Live {
        Live::start(&mut self.command(sql, flags))
    }
}

#[cfg(any(feature = "kafka", feature = "pulsar"))]
pub(crate) fn port(usual: u16) -> u16 {
    std::env::var("BROKER_PORT").map_or(usual, |port| port.parse().expect("BROKER_PORT is a port"))
}

struct Live {
    child: Child,
    out: BufReader<ChildStdout>,
    err: BufReader<ChildStderr>,
}

impl Live {
    fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (out, err) = (BufReader::new(child.stdout.take().unwrap()), BufReader::new(child.stderr.take().unwrap()));
        Self { child, out, err }
    }

    async fn row(&mut self) -> Value {
        let line = in_time((&mut self.out).lines().next_line()).await.unwrap().expect("the output has ended");
        serde_json::from_str(&line).unwrap()
    }

    async fn hear(&mut self, text: &str) {
        let (mut lines, mut heard) = ((&mut self.err).lines(), String::new());
        while !heard.contains(text) {
            heard += &in_time(lines.next_line()).await.unwrap().unwrap_or_else(|| panic!("no {text:?} in {heard:?}"));
        }
    }

    async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    async fn end(mut self) -> Ran {
        let (mut out, mut err) = (String::new(), String::new());
        let all = async {
            tokio::try_join!(self.child.wait(), self.out.read_to_string(&mut out), self.err.read_to_string(&mut err))
        };
        let code = in_time(all).await.unwrap().0.code();
        Ran { code, out, err }
    }
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("it stalled")
}

fn rows(ran: &Ran) -> Vec<Value> {
    ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn message(partition: u32, record: Value) -> PubSubMessage {
    PubSubMessage::from_content(record.to_string()).with_partition(partition)
}

/// Records `{"n": …}` in the first two partitions. The third stays empty.
fn numbers(range: std::ops::Range<u32>) -> impl Iterator<Item = PubSubMessage> {
    range.map(|n| message(n % 2, json!({ "n": n })))
}
