//! The task that owns the socket: it writes what is queued, and takes what it reads to whoever waits for that.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use futures::StreamExt;
use parking_lot::Mutex;
use pubsub_core::{Error, ErrorKind};
use pulsar::message::{Codec, Message};
use pulsar::proto::{BaseCommand, CommandPing, CommandPong};
use tokio::io::{AsyncWriteExt, BufWriter, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::FramedRead;

use super::{BUFFER_SIZE, Notice, Routes, check_frame, command, frame, lost};
use crate::client::transport::Socket;
use crate::client::{Address, Refusal, silence};
use crate::wire::Entry;

/// A quiet broker is pinged after this long, and given up after as long again.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

type Frames = FramedRead<ReadHalf<Box<dyn Socket>>, Codec>;

pub(super) struct Driver {
    pub address: Address,
    pub routes: Arc<Mutex<Routes>>,
    pub outbox: mpsc::WeakUnboundedSender<BytesMut>,
}

impl Driver {
    pub(super) async fn run(
        self,
        frames: Frames,
        writer: WriteHalf<Box<dyn Socket>>,
        outbox: mpsc::UnboundedReceiver<BytesMut>,
    ) {
        let error = tokio::select! {
            error = self.read(frames) => error,
            written = write(writer, outbox) => match written {
                Ok(()) => return,
                Err(error) => lost(&self.address, error.to_string()),
            },
        };
        tracing::debug!(%error, "a connection has ended");
        self.end(error);
    }

    async fn read(&self, mut frames: Frames) -> Error {
        let mut is_pinged = false;
        loop {
            match timeout(KEEP_ALIVE, frames.next()).await.map(|frame| check_frame(frame, &self.address)) {
                Ok(Ok(frame)) => {
                    is_pinged = false;
                    self.route(frame);
                }
                Ok(Err(error)) => return error,
                Err(_) if is_pinged => return silence(&self.address, KEEP_ALIVE),
                Err(_) => {
                    is_pinged = true;
                    self.send(command!(Ping, ping: CommandPing {}));
                }
            }
        }
    }

    fn route(&self, Message { mut command, payload }: Message) {
        if let (Some(header), Some(payload)) = (command.message.take(), payload) {
            return self.notify(header.consumer_id, Notice::Entry(Box::new(Entry::new(header, payload))));
        }
        let refused = Refusal::in_answer(&command).map(|refusal| refusal.into_error(&self.address));
        if let Some(receipt) = command.send_receipt {
            let stored = receipt.message_id.unwrap_or_default();
            self.notify(receipt.producer_id, Notice::Receipt(receipt.sequence_id, Ok(stored)));
        } else if let (Some(failed), Some(error)) = (&command.send_error, &refused) {
            self.notify(failed.producer_id, Notice::Receipt(failed.sequence_id, Err(error.clone())));
        } else if let Some(change) = &command.active_consumer_change {
            self.notify(change.consumer_id, Notice::Active(change.is_active()));
        } else if let Some(id) = closed_by_broker(&command) {
            let message = format!("Pulsar at {} let go of the topic", self.address);
            self.notify(id, Notice::Lost(Error::new(ErrorKind::Unavailable, message)));
            self.routes.lock().attached.remove(&id);
        } else if command.ping.is_some() {
            self.send(command!(Pong, pong: CommandPong {}));
        } else if let Some(waiting) = answered_request(&command).and_then(|id| self.routes.lock().requests.remove(&id))
        {
            let _ = waiting.send(refused.map_or_else(|| Ok(Box::new(command)), Err));
        }
    }

    fn notify(&self, id: u64, notice: Notice) {
        if let Some(attached) = self.routes.lock().attached.get(&id) {
            let _ = attached.send(notice);
        }
    }

    fn send(&self, command: BaseCommand) {
        if let Some(outbox) = self.outbox.upgrade() {
            let _ = outbox.send(frame(command, None));
        }
    }

    fn end(&self, error: Error) {
        let mut routes = self.routes.lock();
        for (_, waiting) in routes.requests.drain() {
            let _ = waiting.send(Err(error.clone()));
        }
        for (_, attached) in routes.attached.drain() {
            let _ = attached.send(Notice::Lost(error.clone()));
        }
        routes.lost.get_or_insert(error);
    }
}

/// Others may still be using the connection when the runtime that opened it shuts down.
impl Drop for Driver {
    fn drop(&mut self) {
        self.end(lost(&self.address, "its task has ended"));
    }
}

async fn write(
    writer: WriteHalf<Box<dyn Socket>>,
    mut outbox: mpsc::UnboundedReceiver<BytesMut>,
) -> std::io::Result<()> {
    let (mut writer, mut frames) = (BufWriter::with_capacity(BUFFER_SIZE, writer), Vec::new());
    while outbox.recv_many(&mut frames, 1024).await > 0 {
        for frame in frames.drain(..) {
            writer.write_all(&frame).await?;
        }
        writer.flush().await?;
    }
    Ok(())
}

fn closed_by_broker(command: &BaseCommand) -> Option<u64> {
    let producer = command.close_producer.as_ref().map(|closed| closed.producer_id);
    producer.or(command.close_consumer.as_ref().map(|closed| closed.consumer_id))
}

fn answered_request(command: &BaseCommand) -> Option<u64> {
    match command {
        BaseCommand { success: Some(answer), .. } => Some(answer.request_id),
        BaseCommand { error: Some(answer), .. } => Some(answer.request_id),
        BaseCommand { producer_success: Some(answer), .. } => Some(answer.request_id),
        BaseCommand { lookup_topic_response: Some(answer), .. } => Some(answer.request_id),
        BaseCommand { partition_metadata_response: Some(answer), .. } => Some(answer.request_id),
        BaseCommand { get_last_message_id_response: Some(answer), .. } => Some(answer.request_id),
        BaseCommand { ack_response: Some(answer), .. } => answer.request_id,
        _ => None,
    }
}
