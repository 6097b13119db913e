//! The task that writes one partition: it batches, waits for receipts, and sends again what a lost connection took.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::unique_id;
use pubsub_core::{Error, ErrorKind, Position, PubSubMessage, Result, Sent};
use pulsar::proto::{CommandProducer, CommandSend, MessageIdData};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::client::{Attachment, Client, Notice, Notices, Partition, Role, command};
use crate::wire::{self, Span, ids};

const BATCH_MESSAGES: usize = 1000;
const BATCH_BYTES: usize = 128 << 10;
/// What a message adds to a batch besides its size.
const BATCH_OVERHEAD: usize = 32;
/// A batch never waits for a timer. It is sent unfilled while fewer entries than this await their receipts.
const EAGER_ENTRIES: usize = 4;
const ENTRIES_IN_FLIGHT: usize = 1000;
const BYTES_IN_FLIGHT: usize = 4 << 20;
/// The rest after a broker failed to store an entry.
const AFTER_FAILURE: Duration = Duration::from_millis(50);

pub(super) struct Outgoing {
    pub message: PubSubMessage,
    pub size: usize,
    pub reply: oneshot::Sender<Result<Sent>>,
}

pub(super) struct Producer {
    client: Arc<Client>,
    partition: Partition,
    batch_messages: usize,
    /// With the sequence numbers, this lets a broker that deduplicates drop what is sent again.
    name: String,
    next_sequence: u64,
    epoch: u64,
    link: Option<(Attachment, Notices)>,
    waiting: VecDeque<Outgoing>,
    in_flight: VecDeque<Batch>,
    /// When all that is pending fails. Each receipt puts it off, so a long line is no fault.
    deadline: Instant,
}

struct Batch {
    sequence: u64,
    messages: Vec<Outgoing>,
    bytes: usize,
}

type Requests = mpsc::UnboundedReceiver<Outgoing>;

impl Producer {
    pub(super) fn new(client: Arc<Client>, partition: Partition, batching: bool) -> Self {
        Self {
            client,
            partition,
            batch_messages: if batching { BATCH_MESSAGES } else { 1 },
            name: format!("pubsub-{}", unique_id()),
            next_sequence: 0,
            epoch: 0,
            link: None,
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            deadline: Instant::now(),
        }
    }

    /// Attaches to the partition's broker, and sends again what has no receipt.
    pub(super) async fn attach(&mut self, deadline: Instant) -> Result<()> {
        let Self { client, partition, name, epoch, .. } = self;
        let attempt = || {
            *epoch += 1;
            attach(client, partition, name, *epoch)
        };
        self.link = Some(client.persist_until(deadline, attempt).await?);
        self.in_flight.iter().for_each(|batch| self.transmit(batch));
        Ok(())
    }

    /// Ends once `requests` is closed and every message has its answer.
    pub(super) async fn run(mut self, mut requests: Requests) {
        let (mut is_open, mut arrived) = (true, Vec::new());
        while is_open || !self.is_idle() {
            let is_idle = self.is_idle();
            if !is_idle && self.link.is_none() {
                if let Err(error) = self.attach(self.deadline).await {
                    self.fail_all(&error, &mut requests);
                }
                continue;
            }
            self.send_waiting();
            if self.is_idle() != is_idle {
                continue;
            }
            tokio::select! {
                biased;
                notice = next_notice(&mut self.link) => self.heed(notice).await,
                () = sleep_until(self.deadline), if !is_idle => self.fail_all(&self.client.silence(), &mut requests),
                count = requests.recv_many(&mut arrived, usize::MAX), if is_open => {
                    is_open = count > 0;
                    self.waiting.extend(arrived.drain(..));
                    if is_idle && is_open {
                        self.put_off_deadline();
                    }
                }
            }
        }
        if let Some((attachment, _)) = &self.link {
            // All is settled, so this is only a courtesy, which a silent broker is not kept waiting for.
            let _ = timeout_at(Instant::now() + Duration::from_secs(1), attachment.close()).await;
        }
    }

    fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_empty()
    }

    fn put_off_deadline(&mut self) {
        self.deadline = Instant::now() + self.client.settings.timeout;
    }

    fn send_waiting(&mut self) {
        let Some((attachment, _)) = &self.link else { return };
        let batch_bytes = BATCH_BYTES.min(attachment.connection.max_message_size / 2);
        let mut bytes_in_flight: usize = self.in_flight.iter().map(|batch| batch.bytes).sum();
        while !self.waiting.is_empty() && self.in_flight.len() < ENTRIES_IN_FLIGHT && bytes_in_flight < BYTES_IN_FLIGHT
        {
            let (mut count, mut bytes) = (0, 0);
            for outgoing in self.waiting.iter().take(self.batch_messages) {
                if count > 0 && bytes + outgoing.size + BATCH_OVERHEAD > batch_bytes {
                    break;
                }
                (count, bytes) = (count + 1, bytes + outgoing.size + BATCH_OVERHEAD);
            }
            let is_full = count == self.batch_messages || count < self.waiting.len();
            if !is_full && self.in_flight.len() >= EAGER_ENTRIES {
                return;
            }
            // A send that was cancelled is dropped, or a caller who never waits could fill the memory.
            let messages: Vec<_> = self.waiting.drain(..count).filter(|outgoing| !outgoing.reply.is_closed()).collect();
            if !messages.is_empty() {
                let batch = Batch { sequence: self.next_sequence, messages, bytes };
                self.next_sequence += batch.messages.len() as u64;
                bytes_in_flight += bytes;
                self.transmit(&batch);
                self.in_flight.push_back(batch);
            }
        }
    }

    fn transmit(&self, batch: &Batch) {
        let Some((attachment, _)) = &self.link else { return };
        let messages = batch.messages.iter().map(|outgoing| &outgoing.message);
        let payload = wire::pack(&self.name, batch.sequence, messages, batch.bytes);
        let send = CommandSend {
            producer_id: attachment.id,
            sequence_id: batch.sequence,
            highest_sequence_id: payload.metadata.highest_sequence_id,
            num_messages: payload.metadata.num_messages_in_batch,
            ..Default::default()
        };
        attachment.connection.send(command!(Send, send: send), Some(payload));
    }

    async fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Receipt(_, Err(error)) if error.is_retryable() => {
                tracing::warn!(topic = %self.partition, %error, "sending again");
                self.link = None;
                sleep(AFTER_FAILURE).await;
            }
            Notice::Receipt(sequence, stored) => self.settle(sequence, &stored),
            Notice::Lost(_) => self.link = None,
            Notice::Entry(_) | Notice::Active(_) => {}
        }
    }

    fn settle(&mut self, sequence: u64, stored: &Result<MessageIdData>) {
        // A receipt may come for a batch that has failed by its deadline.
        let index = self.in_flight.iter().position(|batch| batch.sequence == sequence);
        let Some(batch) = index.and_then(|index| self.in_flight.remove(index)) else { return };
        self.put_off_deadline();
        // A broker that drops a repeat does not say where it has the first.
        let start = stored
            .as_ref()
            .map(|id| ids::position_of(self.partition.index, &MessageIdData { batch_index: None, ..id.clone() }));
        let size = batch.messages.len() as u32;
        for (index, outgoing) in (0..).zip(batch.messages) {
            let sent = |start: Position| Sent::at(Span { start, size }.position(index));
            let _ = outgoing.reply.send(start.map(|start| start.map(sent).unwrap_or_default()).map_err(Error::clone));
        }
    }

    /// Fails the whole line, so that no message is stored after one that was ahead of it and was not.
    fn fail_all(&mut self, cause: &Error, requests: &mut Requests) {
        let unconfirmed = format!("a message was sent to {}, and not confirmed", self.partition);
        let unconfirmed = Error::new(ErrorKind::OutcomeUnknown, unconfirmed).with_source(cause.clone());
        for outgoing in self.in_flight.drain(..).flat_map(|batch| batch.messages) {
            let _ = outgoing.reply.send(Err(unconfirmed.clone()));
        }
        self.waiting.extend(std::iter::from_fn(|| requests.try_recv().ok()));
        for outgoing in self.waiting.drain(..) {
            let _ = outgoing.reply.send(Err(cause.clone()));
        }
    }
}

async fn attach(client: &Client, partition: &Partition, name: &str, epoch: u64) -> Result<(Attachment, Notices)> {
    let (attachment, notices) = client.attach(partition, Role::Producer).await?;
    let create = |request_id| {
        command!(Producer, producer: CommandProducer {
            topic: partition.path.clone(),
            producer_id: attachment.id,
            request_id,
            producer_name: Some(name.to_owned()),
            // So a later epoch replaces an earlier one that the broker still thinks is there.
            user_provided_producer_name: Some(false),
            epoch: Some(epoch),
            ..Default::default()
        })
    };
    attachment.connection.request(create).await?;
    Ok((attachment, notices))
}

async fn next_notice(link: &mut Option<(Attachment, Notices)>) -> Notice {
    match link {
        Some((_, notices)) => notices.next().await,
        None => std::future::pending().await,
    }
}
