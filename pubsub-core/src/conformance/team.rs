//! Subscribers that read in the background, and the journal of what each of them got.

use std::collections::{BTreeMap, HashSet};

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::check::{Step, Stop, broken, ensure};
use super::evidence::{ensure_all, spread};
use super::lab::Lab;
use super::reader::{Reader, still_open};
use super::writer::Writer;
use crate::{PubSubMessage, Record, Result, SubscribeOptions};

/// A message with this header stays unsettled until its member leaves.
pub(super) const HOLD: &str = "hold";
/// A message with this header is failed the first few times that the team gets it.
pub(super) const FAIL: &str = "fail";
const FAILURES: usize = 3;

/// Members with the same options, each on a connection of its own. They commit what they get.
pub(super) struct Team {
    lab: Lab,
    options: SubscribeOptions,
    expects_errors: bool,
    journal: watch::Sender<Journal>,
    members: BTreeMap<usize, (CancellationToken, AbortOnDropHandle<()>)>,
    joined: usize,
}

#[derive(Default)]
pub(super) struct Journal {
    /// Every delivery, with the number of the member that got it.
    pub deliveries: Vec<(usize, Record)>,
    /// The ids that a member got and did not fail.
    handled: HashSet<String>,
    trouble: Option<Stop>,
    last_error: Option<crate::Error>,
}

impl Team {
    pub(super) async fn start(lab: &Lab, options: SubscribeOptions, members: usize) -> Step<Self> {
        Self::new(lab, options, false).joined_by(members).await
    }

    /// A team of one that goes on after errors, as it must while the broker is down.
    pub(super) async fn start_hardy(lab: &Lab, options: SubscribeOptions) -> Step<Self> {
        Self::new(lab, options, true).joined_by(1).await
    }

    fn new(lab: &Lab, options: SubscribeOptions, expects_errors: bool) -> Self {
        let journal = watch::Sender::default();
        Self { lab: lab.clone(), options, expects_errors, journal, members: BTreeMap::new(), joined: 0 }
    }

    async fn joined_by(mut self, members: usize) -> Step<Self> {
        for _ in 0..members {
            self.join().await?;
        }
        Ok(self)
    }

    pub(super) async fn join(&mut self) -> Step {
        let member = Member {
            number: self.joined,
            reader: self.lab.reconnect().await?.reader(self.options.clone()).await?,
            expects_errors: self.expects_errors,
            journal: self.journal.clone(),
        };
        let leave = CancellationToken::new();
        let task = AbortOnDropHandle::new(tokio::spawn(member.run(leave.clone())));
        self.members.insert(self.joined, (leave, task));
        self.joined += 1;
        Ok(())
    }

    /// Closes the member that joined first.
    pub(super) async fn leave(&mut self) -> Step {
        let Some((number, (leave, task))) = self.members.pop_first() else { return Ok(()) };
        leave.cancel();
        let ended = self.lab.within(&format!("waiting for member {number} to leave"), task).await?;
        ensure!(ended.is_ok(), "member {number} panicked");
        self.read(|journal| journal.trouble.clone()).map_or(Ok(()), Err)
    }

    /// Closes every member, and gives all that they got.
    pub(super) async fn finish(mut self) -> Step<Vec<Record>> {
        while !self.members.is_empty() {
            self.leave().await?;
        }
        Ok(self.read(|journal| journal.deliveries.iter().map(|(_, record)| record.clone()).collect()))
    }

    pub(super) fn read<T>(&self, look: impl FnOnce(&Journal) -> T) -> T {
        look(&self.journal.borrow())
    }

    /// Waits until each of these messages has been handled.
    pub(super) async fn wait_for(&self, messages: &[PubSubMessage]) -> Step {
        let mut journal = self.journal.subscribe();
        for message in messages {
            let has_news = |journal: &Journal| journal.trouble.is_some() || journal.handled.contains(message.id());
            if timeout(self.lab.patience(), journal.wait_for(has_news)).await.is_err() {
                break;
            }
        }
        self.read(|journal| {
            journal.trouble.clone().map_or(Ok(()), Err)?;
            ensure_all(messages, journal.handled.iter().map(String::as_str)).map_err(|stop| match &journal.last_error {
                Some(error) => stop.noting(format!("the last error was: {error:?}")),
                None => stop,
            })
        })
    }

    /// Sends rounds of messages with many keys, until every member gets some of one round.
    pub(super) async fn wait_until_shared(&self, writer: &Writer) -> Step {
        let deadline = Instant::now() + self.lab.patience();
        for round in 0.. {
            let before = self.read(|journal| journal.deliveries.len());
            let messages = spread(&format!("round-{round}"), 64, 64);
            writer.send_all(&messages).await?;
            self.wait_for(&messages).await?;
            let busy: HashSet<_> = self.read(|all| all.deliveries[before..].iter().map(|got| got.0).collect());
            let Some(idle) = self.members.keys().find(|member| !busy.contains(member)) else { break };
            if round == 10 && self.lab.pubsub.partitions(&self.lab.topic).await.is_ok_and(|count| count == 1) {
                return Err(Stop::Skip("its topics have one partition, which one member reads at a time".into()));
            }
            if Instant::now() > deadline {
                broken!("member {idle} still got nothing after {round} rounds of messages with 64 keys");
            }
            sleep(self.lab.scaled(20)).await;
        }
        Ok(())
    }
}

struct Member {
    number: usize,
    reader: Reader,
    expects_errors: bool,
    journal: watch::Sender<Journal>,
}

impl Member {
    async fn run(mut self, leave: CancellationToken) {
        if let Err(stop) = self.work(leave).await {
            let trouble = stop.noting(format!("that was member {}", self.number));
            self.journal.send_modify(|journal| journal.trouble = journal.trouble.take().or(Some(trouble)));
        }
    }

    async fn work(&mut self, leave: CancellationToken) -> Step {
        let mut held = Vec::new();
        while let Some(received) = leave.run_until_cancelled(self.reader.subscriber.receive()).await {
            let delivery = match received {
                Ok(received) => still_open(received)?,
                Err(error) => {
                    ensure!(self.expects_errors, "receiving failed: {error:?}");
                    self.note(Err(error));
                    sleep(std::time::Duration::from_millis(10)).await;
                    continue;
                }
            };
            // Settling may fail at any time in a group, since the message may have moved to another member.
            if !self.enter(delivery.record()) {
                self.note(delivery.fail().await);
            } else if delivery.header(HOLD).is_some() {
                held.push(delivery);
            } else {
                self.note(delivery.commit().await);
            }
        }
        let closed = self.reader.subscriber.close().await;
        self.note(closed);
        Ok(())
    }

    /// Writes a delivery in the journal, and says whether it counts as handled.
    fn enter(&self, record: &Record) -> bool {
        let mut is_handled = true;
        self.journal.send_modify(|journal| {
            let earlier = journal.deliveries.iter().filter(|(_, earlier)| earlier.id() == record.id());
            is_handled = record.header(FAIL).is_none() || earlier.count() >= FAILURES;
            if is_handled {
                journal.handled.insert(record.id().to_owned());
            }
            journal.deliveries.push((self.number, record.clone()));
        });
        is_handled
    }

    fn note(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.journal.send_modify(|journal| journal.last_error = Some(error));
        }
    }
}
