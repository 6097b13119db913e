//! `--demo`: the example flights, over and over.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use tokio::time::MissedTickBehavior;

use super::{Node, Problem};

const STREAM: &str = "flights";
/// The file is a link to the example data, which a package of this crate then holds.
const FLIGHTS: &str = include_str!("flights.jsonl");
/// How long ten minutes of departures take.
const TICK: Duration = Duration::from_millis(100);

/// Replays the flights until the node stops. Their rate follows the departures of the day.
pub(crate) async fn replay_flights(node: Arc<Node>) {
    let flights: Vec<_> = FLIGHTS.split_inclusive('\n').map(|line| (ten_minutes(line), line)).collect();
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut was_failing = false;
    for together in flights.chunk_by(|a, b| a.0 == b.0).cycle() {
        let lines: String = together.iter().map(|&(_, line)| line).collect();
        let posting = async {
            ticks.tick().await;
            post(&node, lines.into()).await
        };
        let Some(posted) = node.stopped.run_until_cancelled(posting).await else { return };
        if let (Err(problem), false) = (&posted, was_failing) {
            tracing::warn!(?problem, "the demo cannot add its flights, and goes on trying");
        }
        was_failing = posted.is_err();
    }
}

/// The writer is not kept, since `CREATE STREAM` and `DROP STREAM` change where records go.
async fn post(node: &Node, lines: Bytes) -> Result<(), Problem> {
    Ok(node.writer(STREAM).await?.write(lines).await?)
}

/// In which ten minutes of its day a flight left, unless it was cancelled.
fn ten_minutes(line: &str) -> Option<u16> {
    #[derive(Deserialize)]
    struct Flight {
        dep_time: u16,
    }
    serde_json::from_str(line).ok().map(|Flight { dep_time }| dep_time / 10)
}
