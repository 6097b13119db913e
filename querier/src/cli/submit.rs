//! `querier submit`: SQL to a server, and its answer to stdout.

use std::path::PathBuf;

use clap::Args;
use pubsub_connect::Registry;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::print::{Output, Printing};
use super::remote::{Answer, Remote, Target};
use super::signals::Signals;
use super::{Failure, files, say};
use crate::{Clip, Query, Settings, Signal};

#[derive(Args)]
#[command(after_help = "\
Examples:
  querier submit \"SELECT * FROM flights WHERE dep_delay > 120 LIMIT 10\"
  querier submit --server https://querier.example.com --token-file token.txt \"SHOW STREAMS\"
  querier submit --pubsub kafka://kafka:9092 --file query.sql")]
pub(super) struct Submit {
    /// The query, unless --file gives it
    #[arg(value_name = "SQL", required_unless_present = "file", conflicts_with = "file")]
    sql: Option<String>,
    /// Statements from a file. They run in order, and only the last may be a query
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: Target,
}

impl Submit {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        let sql = match &self.file {
            Some(file) => files::read_text(file)?,
            None => self.sql.clone().unwrap_or_default(),
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let remote = self.target.connect(registry).await?;
            let outcome = answer(&remote, &sql, &self.output, Signals::stop()?).await;
            remote.close().await;
            outcome
        })
    }
}

/// Submits SQL and prints its answer. The first signal asks for the result so far, and the second gives up on it.
pub(super) async fn answer(remote: &Remote, sql: &str, output: &Output, mut signals: Signals) -> Result<(), Failure> {
    let answer = tokio::select! {
        answer = remote.submit(sql) => answer?,
        () = signals.next() => return Err(anyhow::anyhow!("interrupted before the server had answered").into()),
    };
    // This only shapes the output. The server judges the SQL, and may know more functions.
    let query = Query::parse_script(sql, &Settings::default()).ok().and_then(|mut queries| queries.pop());
    let (id, Printing { clips, mut outcome, .. }) = (answer.id().to_owned(), output.start(query.as_slice(), true)?);
    let forwarding = AbortOnDropHandle::new(tokio::spawn(forward(answer, clips)));
    tokio::select! {
        printed = &mut outcome => {
            printed??;
            // If it has not ended, stdout was closed, and that is no failure.
            if forwarding.is_finished() && forwarding.await? == Some(Signal::Kill) {
                return Err(anyhow::anyhow!("the query was killed; this is its result so far").into());
            }
            Ok(())
        }
        () = signals.next() => {
            say("notice", "interrupted; this is the result so far");
            tokio::select! {
                printed = async { remote.kill(&id).await?; outcome.await? } => printed,
                () = signals.next() => Err(Failure::Reported),
            }
        }
    }
}

/// Passes the clips on, and gives the signal of the last.
async fn forward(mut answer: Answer, clips: mpsc::Sender<Clip>) -> Option<Signal> {
    let mut last = None;
    while let Some(clip) = answer.next_clip().await {
        last = clip.signal;
        clips.send(clip).await.ok()?;
    }
    last
}
