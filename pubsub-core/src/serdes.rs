//! From values to payloads and back.

use std::any::type_name;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, PubSubMessage, Result};

/// Turns a value into a payload and back. [`Json`] is the default, and [`Raw`] passes bytes through.
///
/// ```
/// use pubsub_core::{Bytes, Error, Result, SerDe};
///
/// struct BigEndian;
///
/// impl SerDe<u64> for BigEndian {
///     fn encode(&self, value: &u64) -> Result<Bytes> {
///         Ok(Bytes::copy_from_slice(&value.to_be_bytes()))
///     }
///
///     fn decode(&self, payload: &Bytes) -> Result<u64> {
///         Ok(u64::from_be_bytes(payload[..].try_into().map_err(Error::serde)?))
///     }
/// }
///
/// assert_eq!(BigEndian.decode(&BigEndian.encode(&7)?)?, 7);
/// # Ok::<(), Error>(())
/// ```
pub trait SerDe<T>: Send + Sync + 'static {
    /// The payload for `value`.
    fn encode(&self, value: &T) -> Result<Bytes>;

    /// The value in `payload`. It is called only when someone asks for the value.
    fn decode(&self, payload: &Bytes) -> Result<T>;
}

/// JSON, by serde.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json;

impl<T: Serialize + DeserializeOwned> SerDe<T> for Json {
    fn encode(&self, value: &T) -> Result<Bytes> {
        to_json(value)
    }

    fn decode(&self, payload: &Bytes) -> Result<T> {
        from_json(payload)
    }
}

pub(crate) fn to_json<T: Serialize>(value: &T) -> Result<Bytes> {
    let refuse = |error| Error::serde(format!("cannot write a {} as JSON", type_name::<T>())).with_source(error);
    serde_json::to_vec(value).map(Bytes::from).map_err(refuse)
}

pub(crate) fn from_json<T: DeserializeOwned>(payload: &Bytes) -> Result<T> {
    let refuse = |error| Error::serde(format!("the payload is not a {} in JSON", type_name::<T>())).with_source(error);
    serde_json::from_slice(payload).map_err(refuse)
}

/// The payload as it is: [`Bytes`], with no copy, or a `String` in UTF-8.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw;

impl SerDe<Bytes> for Raw {
    fn encode(&self, value: &Bytes) -> Result<Bytes> {
        Ok(value.clone())
    }

    fn decode(&self, payload: &Bytes) -> Result<Bytes> {
        Ok(payload.clone())
    }
}

impl SerDe<String> for Raw {
    fn encode(&self, value: &String) -> Result<Bytes> {
        Ok(value.clone().into())
    }

    fn decode(&self, payload: &Bytes) -> Result<String> {
        String::from_utf8(payload.to_vec()).map_err(|error| Error::serde("the payload is not text").with_source(error))
    }
}

// The halves of a SerDe. Each side of a service needs only one of them for each type.
pub(crate) type Encoder<T> = Arc<dyn Fn(&T) -> Result<Bytes> + Send + Sync>;
pub(crate) type Decoder<T> = Arc<dyn Fn(&Bytes) -> Result<T> + Send + Sync>;

/// Refuses a message whose fields are damaged or of a newer version: its payload may not mean what it seems to.
pub(crate) fn check_readable(message: &PubSubMessage) -> Result<()> {
    match message.metadata().unreadable() {
        Some(reason) => Err(Error::new(ErrorKind::SerDe, format!("cannot read the message: {reason}"))),
        None => Ok(()),
    }
}
