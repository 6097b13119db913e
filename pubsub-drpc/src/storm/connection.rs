//! One connection to a server: Thrift's binary protocol, in frames.

use std::time::Duration;
use std::{fmt, io};

use pubsub_core::{Error, ErrorKind, Result};
use thrift::TConfiguration;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::structs::Struct;

pub(crate) const LARGEST_FRAME: usize = 128 << 20;

/// A call that has failed, or whose future was dropped, leaves it of no more use.
pub(crate) struct Connection {
    stream: TcpStream,
    address: String,
    patience: Duration,
}

impl Connection {
    pub(crate) async fn open(address: &str, patience: Duration) -> Result<Self> {
        let connect = async {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true).map(|()| stream)
        };
        let stream = within(patience, connect).await.map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("cannot reach the DRPC server {address}")).with_source(error)
        })?;
        Ok(Self { stream, address: address.to_owned(), patience })
    }

    /// Makes a call that the server answers at once.
    pub(super) async fn call(&mut self, method: &str, arguments: &Struct) -> Result<Struct> {
        self.send(method, arguments).await?;
        let reply = tokio::time::timeout(self.patience, self.receive(method)).await;
        reply.unwrap_or_else(|_| Err(self.lost(io::ErrorKind::TimedOut.into())))
    }

    pub(super) async fn send(&mut self, method: &str, arguments: &Struct) -> Result<()> {
        let frame = frame(method, arguments).map_err(Error::serde)?;
        // The server does nothing with part of a frame.
        within(self.patience, self.stream.write_all(&frame))
            .await
            .map_err(|error| Error::new(ErrorKind::Unavailable, format!("cannot write to {self}")).with_source(error))
    }

    pub(super) async fn receive(&mut self, method: &str) -> Result<Struct> {
        let length = self.stream.read_u32().await.map_err(|error| self.lost(error))? as usize;
        if length > LARGEST_FRAME {
            return Err(self.unreadable("it is no Thrift frame"));
        }
        let mut frame = vec![0; length];
        self.stream.read_exact(&mut frame).await.map_err(|error| self.lost(error))?;
        match unframe(&frame).map_err(|error| self.unreadable(error))? {
            (TMessageType::Reply, reply) => Ok(reply),
            (_, mut exception) => {
                let reason = exception.take_text(1).unwrap_or_default();
                Err(Error::invalid(format!("{self} did not take {method}, so this may be its other port: {reason}")))
            }
        }
    }

    pub(super) fn unreadable(&self, reason: impl fmt::Display) -> Error {
        Error::serde(format!("cannot read the reply of {self}: {reason}"))
    }

    fn lost(&self, cause: io::Error) -> Error {
        let error = Error::new(ErrorKind::OutcomeUnknown, format!("{self} did not answer"));
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => error.with_source("it hung up, as it does when it stops or is full"),
            _ => error.with_source(cause),
        }
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the DRPC server {}", self.address)
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(patience, work).await?
}

fn frame(method: &str, arguments: &Struct) -> thrift::Result<Vec<u8>> {
    let mut message = Vec::new();
    let mut output = TBinaryOutputProtocol::with_config(&mut message, true, TConfiguration::no_limits());
    // There is one call at a time, so none needs a number.
    output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
    arguments.write(&mut output)?;
    output.write_message_end()?;
    Ok([&(message.len() as u32).to_be_bytes(), &message[..]].concat())
}

fn unframe(frame: &[u8]) -> thrift::Result<(TMessageType, Struct)> {
    let limits = TConfiguration::builder().max_message_size(None).max_string_size(Some(frame.len())).build()?;
    let mut input = TBinaryInputProtocol::with_config(frame, true, limits);
    Ok((input.read_message_begin()?.message_type, Struct::read(&mut input)?))
}
