//! What Spark's driver does, frame by frame, as `docs/formats.md` says.

use std::path::Path;
use std::process::{Output, Stdio};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::program::Ran;
use crate::service::harness::{Node, in_time, querier, ran};

/// When every message was stored: the start of 2024, in microseconds.
const STORED: i64 = 1_704_067_200_000_000;

pub(super) fn frame(kind: u8, content: &[u8]) -> Vec<u8> {
    [b"QS\x01", &[kind][..], &(content.len() as u32).to_le_bytes(), content].concat()
}

/// A frame of one partition's messages, from offset 10 on. Those at odd offsets have a key.
pub(super) fn records(partition: u32, values: &[impl AsRef<str>]) -> Vec<u8> {
    let offsets = 10..10 + values.len() as i64;
    let mut content = (values.len() as u32).to_le_bytes().to_vec();
    content.extend(offsets.clone().flat_map(|_| partition.to_le_bytes()));
    content.extend(offsets.clone().flat_map(i64::to_le_bytes));
    content.extend(offsets.clone().flat_map(|_| STORED.to_le_bytes()));
    content.extend(offsets.clone().flat_map(|offset| if offset % 2 == 1 { 3_i32 } else { -1 }.to_le_bytes()));
    content.extend(values.iter().flat_map(|value| (value.as_ref().len() as i32).to_le_bytes()));
    content.extend(offsets.filter(|offset| offset % 2 == 1).flat_map(|_| *b"odd"));
    content.extend(values.iter().flat_map(|value| value.as_ref().bytes()));
    frame(b'R', &content)
}

pub(super) async fn try_stage(stage: &str, input: &[u8]) -> Output {
    let mut child = querier(Path::new("."), &format!("stage {stage}")).stdin(Stdio::piped()).spawn().unwrap();
    // It may refuse the input before it has all of it.
    let _ = child.stdin.take().unwrap().write_all(input).await;
    in_time(child.wait_with_output()).await.unwrap()
}

/// The frame that `filter` or `merge` gives for these.
pub(super) async fn stage(stage: &str, frames: &[&[u8]]) -> Vec<u8> {
    let output = try_stage(stage, &frames.concat()).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// An api node, and a `combine` of the stream `events`.
pub(super) struct Driver {
    pub(super) api: Node,
    pub(super) combine: Child,
    batch: u64,
}

impl Driver {
    pub(super) async fn start(flags: &str) -> Self {
        let api = Node::start("--role api --pubsub sqlite://bus.db").await;
        let mut driver = Self { combine: combine(&api, flags), api, batch: 0 };
        driver.idle().await;
        driver
    }

    /// Ends the input, as the death of a driver does, and starts another `combine`.
    pub(super) async fn restart(&mut self, flags: &str) -> Ran {
        drop(self.combine.stdin.take());
        in_time(self.combine.wait()).await.unwrap();
        ran(std::mem::replace(&mut self.combine, combine(&self.api, flags))).await
    }

    pub(super) async fn send(&mut self, frame: &[u8]) {
        self.combine.stdin.as_mut().unwrap().write_all(frame).await.unwrap();
    }

    pub(super) async fn idle(&mut self) {
        self.send(&frame(b'I', b"")).await;
    }

    /// The assignment's frame, unless the batch has been counted.
    pub(super) async fn begin(&mut self, id: u64) -> Option<Vec<u8>> {
        self.send(&frame(b'B', &id.to_le_bytes())).await;
        self.batch = id;
        Some(self.receive().await).filter(|reply| *reply != frame(b'S', b""))
    }

    pub(super) async fn commit(&mut self, results: &[&[u8]]) {
        self.send(&[&results.concat()[..], &frame(b'C', b"")].concat()).await;
        assert_eq!(self.receive().await, frame(b'S', b""));
        self.batch += 1;
    }

    /// Runs the next batch, of these values for each partition. All but the last go through a merge.
    pub(super) async fn run(&mut self, partitions: &[&[impl AsRef<str>]]) {
        let (assignment, mut results) = (self.begin(self.batch).await.unwrap(), Vec::new());
        for (partition, values) in (0..).zip(partitions) {
            results.push(stage("filter", &[&assignment, &records(partition, values)]).await);
        }
        let last = results.pop().unwrap();
        self.commit(&[&last, &stage("merge", &[&assignment, &results.concat()]).await]).await;
    }

    async fn receive(&mut self) -> Vec<u8> {
        let (output, mut frame) = (self.combine.stdout.as_mut().unwrap(), vec![0; 8]);
        in_time(output.read_exact(&mut frame)).await.unwrap();
        frame.resize(8 + u32::from_le_bytes(frame[4..].try_into().unwrap()) as usize, 0);
        in_time(output.read_exact(&mut frame[8..])).await.unwrap();
        frame
    }
}

fn combine(api: &Node, flags: &str) -> Child {
    let arguments = format!("stage combine --stream events=sqlite://bus.db?topic=events --data-dir state {flags}");
    querier(api.folder.path(), &arguments).stdin(Stdio::piped()).spawn().unwrap()
}
