//! Writers and readers as processes of their own. Each is this test program, started again to play a role.

use std::io::{Read, Write};
use std::process::Stdio;

use futures::StreamExt;
use pubsub_core::PubSub;
use pubsub_sqlite::SqlitePubSub;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinHandle;

use crate::support::*;

pub(crate) const SIZE: usize = 200;

pub(crate) enum Role {
    /// Sends the messages numbered from this one on, many at a time.
    Writer(u64),
    /// Receives and commits, in the group that [`join`] joins.
    Reader,
}

/// What a child says.
#[derive(Debug)]
pub(crate) enum Report {
    Confirmed(u64),
    Refused(u64, String),
    Handled(u64),
}

/// How to start children.
pub(crate) struct Stage {
    /// The full name of a test that begins with [`play_if_child`].
    pub test: &'static str,
    pub url: String,
    /// Shell commands that run first.
    pub prelude: &'static str,
    pub reports: UnboundedSender<Report>,
}

pub(crate) struct Child {
    process: tokio::process::Child,
    listener: JoinHandle<()>,
}

impl Stage {
    pub(crate) fn start(&self, role: Role) -> Child {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{}\nexec \"$@\"", self.prelude), "sh"]).arg(std::env::current_exe().unwrap());
        command.args(["--exact", self.test, "--nocapture"]).env("CHILD_URL", &self.url);
        if let Role::Writer(first) = role {
            command.env("CHILD_WRITES_FROM", first.to_string());
        }
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let (mut lines, reports) = (BufReader::new(process.stderr.take().unwrap()).lines(), self.reports.clone());
        let listener = tokio::spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                let report = match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                    ["confirmed", number] => Report::Confirmed(number.parse().unwrap()),
                    ["refused", number, error] => Report::Refused(number.parse().unwrap(), error.to_owned()),
                    ["handled", number] => Report::Handled(number.parse().unwrap()),
                    _ => {
                        eprintln!("a child says: {line}");
                        continue;
                    }
                };
                let _ = reports.send(report);
            }
        });
        Child { process, listener }
    }
}

impl Child {
    /// Sends SIGKILL, and returns once all that the child said has been passed on.
    pub(crate) async fn kill(mut self) {
        assert_eq!(self.process.try_wait().unwrap(), None, "the child ended by itself");
        self.process.kill().await.unwrap();
        self.listener.await.unwrap();
    }
}

/// In a child, this never returns.
pub(crate) async fn play_if_child() {
    let Ok(url) = std::env::var("CHILD_URL") else { return };
    std::thread::spawn(|| {
        let _parent_is_gone = std::io::stdin().read(&mut [0]);
        std::process::exit(1)
    });
    let pubsub = SqlitePubSub::from_url(&url).await.unwrap();
    match std::env::var("CHILD_WRITES_FROM") {
        Ok(first) => write(&pubsub, first.parse().unwrap()).await,
        Err(_) => read(&pubsub).await,
    }
    unreachable!("a role goes on until the child is killed")
}

async fn write(pubsub: &SqlitePubSub, first: u64) {
    let publisher = &pubsub.publisher(TOPIC).await.unwrap();
    let send = |number| async move { (number, publisher.send(numbered(number, SIZE)).await) };
    let mut sends = futures::stream::iter(first..).map(send).buffered(32);
    while let Some((number, sent)) = sends.next().await {
        match sent {
            Ok(_) => say(format!("confirmed {number}\n")),
            Err(error) => say(format!("refused {number} {error:?}\n")),
        }
    }
}

async fn read(pubsub: &SqlitePubSub) {
    let mut member = join(pubsub).await;
    while let Some(delivery) = member.receive().await.unwrap() {
        assert_eq!(delivery.message(), &numbered(delivery.sequence(), SIZE));
        say(format!("handled {}\n", delivery.sequence()));
        delivery.commit().await.unwrap();
    }
}

/// One write, so that a kill never cuts a line.
fn say(line: String) {
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
