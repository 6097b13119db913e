//! One connection to a broker. Nothing here waits for a consumer, so a full one never holds up acknowledgements.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::BytesMut;
use futures::StreamExt;
use parking_lot::Mutex;
use pubsub_core::{Error, ErrorKind, Result};
use pulsar::error::ConnectionError;
use pulsar::message::{Codec, Message};
use pulsar::proto::{
    BaseCommand, CommandCloseConsumer, CommandCloseProducer, CommandConnect, CommandPing, CommandPong, MessageIdData,
    ProtocolVersion,
};
use tokio::io::{AsyncWriteExt, BufWriter, ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::codec::{Encoder, FramedRead};

use super::transport::Socket;
use super::{Address, Refusal, Settings, silence};
use crate::wire::Entry;

/// A quiet broker is pinged after this long, and given up after as long again.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const BUFFER_SIZE: usize = 128 << 10;
/// The limit of a broker that announces none.
const USUAL_MAX_MESSAGE_SIZE: usize = 5 << 20;

/// A [`BaseCommand`] of one type, with the field that goes with it.
macro_rules! command {
    ($type:ident, $field:ident: $value:expr) => {
        pulsar::proto::BaseCommand {
            r#type: pulsar::proto::base_command::Type::$type.into(),
            $field: Some($value),
            ..Default::default()
        }
    };
}
pub(crate) use command;

/// The socket closes once this is dropped and all that was sent is written.
pub(crate) struct Connection {
    pub address: Address,
    pub max_message_size: usize,
    outbox: mpsc::UnboundedSender<BytesMut>,
    routes: Arc<Mutex<Routes>>,
    /// Numbers requests, producers and consumers alike.
    next_id: AtomicU64,
}

/// Who waits for what the broker sends.
#[derive(Default)]
struct Routes {
    requests: HashMap<u64, oneshot::Sender<Result<Box<BaseCommand>>>>,
    attached: HashMap<u64, mpsc::UnboundedSender<Notice>>,
    lost: Option<Error>,
}

/// What a broker tells a producer or a consumer unasked.
pub(crate) enum Notice {
    Entry(Box<Entry>),
    /// Whether this member of a group is the one that gets the partition's messages.
    Active(bool),
    /// How the send with this sequence number went.
    Receipt(u64, Result<MessageIdData>),
    /// The last notice.
    Lost(Error),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Producer,
    Consumer,
}

type Frames = FramedRead<ReadHalf<Box<dyn Socket>>, Codec>;

impl Connection {
    pub(super) async fn open(settings: &Settings, address: Address, behind_proxy: Option<Address>) -> Result<Self> {
        let (reader, writer) = tokio::io::split(settings.transport.open(&address).await?);
        let (mut frames, mut writer) = (FramedRead::with_capacity(reader, Codec, BUFFER_SIZE), writer);
        let hello = command!(Connect, connect: CommandConnect {
            client_version: concat!("pubsub-pulsar-", env!("CARGO_PKG_VERSION")).to_owned(),
            protocol_version: Some(ProtocolVersion::V17.into()),
            auth_method_name: Some(if settings.token.is_some() { "token" } else { "none" }.to_owned()),
            auth_data: settings.token.as_ref().map(|token| token.expose().into()),
            proxy_to_broker_url: behind_proxy.map(|broker| broker.to_string()),
            ..Default::default()
        });
        writer.write_all(&frame(hello, None)).await.map_err(|error| lost(&address, error.to_string()))?;
        let answer = check_frame(frames.next().await, &address)?.command;
        if let Some(refusal) = Refusal::in_answer(&answer) {
            return Err(refusal.into_error(&address));
        }
        let announced = answer.connected.and_then(|connected| usize::try_from(connected.max_message_size?).ok());

        let (outbox, to_write) = mpsc::unbounded_channel();
        let routes = Arc::<Mutex<Routes>>::default();
        let driver = Driver { address: address.clone(), routes: routes.clone(), outbox: outbox.downgrade() };
        tokio::spawn(driver.run(frames, writer, to_write));
        let max_message_size = announced.unwrap_or(USUAL_MAX_MESSAGE_SIZE);
        Ok(Self { address, max_message_size, outbox, routes, next_id: 0.into() })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.outbox.is_closed() && self.routes.lock().lost.is_none()
    }

    /// Queues a command that has no answer. Whoever is attached hears if the connection is lost.
    pub(crate) fn send(&self, command: BaseCommand, payload: Option<pulsar::Payload>) {
        let _ = self.outbox.send(frame(command, payload));
    }

    /// Sends the command made from a request id, and waits for its answer. A refusal is an error.
    pub(crate) async fn request(&self, make: impl FnOnce(u64) -> BaseCommand) -> Result<Box<BaseCommand>> {
        self.request_frame(|id| frame(make(id), None)).await
    }

    pub(super) async fn request_frame(&self, make: impl FnOnce(u64) -> BytesMut) -> Result<Box<BaseCommand>> {
        let (id, (answer, answered)) = (self.next_id(), oneshot::channel());
        self.routes()?.requests.insert(id, answer);
        let _ = self.outbox.send(make(id));
        answered.await.unwrap_or_else(|_| Err(lost(&self.address, "its task has ended")))
    }

    /// Reserves an id for a producer or consumer, which the broker is yet to be asked for.
    pub(crate) fn attach(self: Arc<Self>, role: Role) -> Result<(Attachment, Notices)> {
        let (id, (notify, notices)) = (self.next_id(), mpsc::unbounded_channel());
        self.routes()?.attached.insert(id, notify);
        Ok((Attachment { connection: self, id, role }, Notices(notices)))
    }

    fn routes(&self) -> Result<parking_lot::MutexGuard<'_, Routes>> {
        let routes = self.routes.lock();
        routes.lost.clone().map_or(Ok(routes), Err)
    }

    fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }
}

/// A producer or consumer on a connection. Dropping it tells the broker.
pub(crate) struct Attachment {
    pub connection: Arc<Connection>,
    pub id: u64,
    role: Role,
}

impl Attachment {
    /// Returns once the broker has let go of it, as it also does when the connection is lost.
    pub(crate) async fn close(&self) {
        if self.detach() {
            let _ = self.connection.request(|request_id| self.farewell(request_id)).await;
        }
    }

    /// Returns whether it was still attached.
    fn detach(&self) -> bool {
        self.connection.routes.lock().attached.remove(&self.id).is_some()
    }

    fn farewell(&self, request_id: u64) -> BaseCommand {
        let id = self.id;
        match self.role {
            Role::Producer => {
                command!(CloseProducer, close_producer: CommandCloseProducer { producer_id: id, request_id })
            }
            Role::Consumer => {
                command!(CloseConsumer, close_consumer: CommandCloseConsumer { consumer_id: id, request_id })
            }
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if self.detach() {
            self.connection.send(self.farewell(self.connection.next_id()), None);
        }
    }
}

/// What the broker tells one [`Attachment`].
pub(crate) struct Notices(mpsc::UnboundedReceiver<Notice>);

impl Notices {
    /// This is cancel safe.
    pub(crate) async fn next(&mut self) -> Notice {
        let detached = || Notice::Lost(Error::new(ErrorKind::Unavailable, "the connection to Pulsar is closed"));
        self.0.recv().await.unwrap_or_else(detached)
    }
}

/// The task that owns the socket.
struct Driver {
    address: Address,
    routes: Arc<Mutex<Routes>>,
    outbox: mpsc::WeakUnboundedSender<BytesMut>,
}

impl Driver {
    async fn run(self, frames: Frames, writer: WriteHalf<Box<dyn Socket>>, outbox: mpsc::UnboundedReceiver<BytesMut>) {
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

fn frame(command: BaseCommand, payload: Option<pulsar::Payload>) -> BytesMut {
    let mut frame = BytesMut::new();
    Codec.encode(Message { command, payload }, &mut frame).expect("a buffer that grows has room");
    frame
}

fn check_frame(frame: Option<Result<Message, ConnectionError>>, address: &Address) -> Result<Message> {
    match frame {
        Some(Ok(frame)) => Ok(frame),
        Some(Err(ConnectionError::Io(error))) => Err(lost(address, error.to_string())),
        Some(Err(error)) => Err(Error::other(format!("cannot read what Pulsar at {address} sent: {error}"))),
        None => Err(lost(address, "the other side closed it")),
    }
}

fn lost(address: &Address, cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, format!("lost the connection to Pulsar at {address}")).with_source(cause.into())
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
