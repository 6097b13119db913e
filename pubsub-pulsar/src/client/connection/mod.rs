//! One connection to a broker. Nothing here waits for a consumer, so a full one never holds up acknowledgements.

mod attachment;
mod driver;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::BytesMut;
use futures::StreamExt;
use parking_lot::Mutex;
use pubsub_core::{Error, ErrorKind, Result};
use pulsar::error::ConnectionError;
use pulsar::message::{Codec, Message};
use pulsar::proto::{BaseCommand, CommandConnect, ProtocolVersion};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{Encoder, FramedRead};

pub(crate) use self::attachment::{Attachment, Notice, Notices, Role};
use self::driver::Driver;
use super::{Address, Refusal, Settings};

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

impl Connection {
    pub(super) async fn open(settings: &Settings, address: Address, behind_proxy: Option<Address>) -> Result<Self> {
        let (reader, mut writer) = tokio::io::split(settings.transport.open(&address).await?);
        let mut frames = FramedRead::with_capacity(reader, Codec, BUFFER_SIZE);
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

    fn routes(&self) -> Result<parking_lot::MutexGuard<'_, Routes>> {
        let routes = self.routes.lock();
        routes.lost.clone().map_or(Ok(routes), Err)
    }

    fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }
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
