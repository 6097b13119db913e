//! Pulsar's HTTP API, which alone can create a topic with a chosen number of partitions.

use http_body_util::{BodyExt, Limited};
use hyper::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use pubsub_core::{Error, ErrorKind, Result};

use super::{Address, Settings};

const LONGEST_ANSWER: usize = 1 << 20;

pub(crate) struct Admin {
    pub address: Address,
    pub partitions: u32,
}

impl Admin {
    /// Creates a partitioned topic, unless the name is taken.
    pub(super) async fn create_topic(&self, settings: &Settings, topic: &str) -> Result<()> {
        let fail = |kind| Error::new(kind, format!("Pulsar's admin API at {} did not create {topic:?}", self.address));
        let mut request = Request::put(format!("/admin/v2/persistent/{}/{topic}/partitions", settings.namespace))
            .header(HOST, self.address.to_string())
            .header(CONNECTION, "close")
            .header(CONTENT_TYPE, "application/json");
        if let Some(token) = &settings.token {
            request = request.header(AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        let request =
            request.body(self.partitions.to_string()).map_err(|error| fail(ErrorKind::Invalid).with_source(error))?;

        let socket = TokioIo::new(settings.transport.open(&self.address).await?);
        let exchange = async {
            let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
            let answer = async move {
                let (head, body) = sender.send_request(request).await?.into_parts();
                Ok((head.status, Limited::new(body, LONGEST_ANSWER).collect().await?.to_bytes()))
            };
            tokio::join!(answer, connection).0
        };
        let answer: Result<_, Box<dyn std::error::Error + Send + Sync>> = exchange.await;
        let (status, body) = answer.map_err(|error| fail(ErrorKind::Unavailable).with_source(error))?;
        let kind = match status {
            _ if status.is_success() || status == StatusCode::CONFLICT => return Ok(()),
            _ if status.is_server_error() => ErrorKind::Unavailable,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ErrorKind::PermissionDenied,
            StatusCode::NOT_FOUND => ErrorKind::NotFound,
            _ => ErrorKind::Other,
        };
        Err(fail(kind)
            .with_source(format!("{status} {:.300}", String::from_utf8_lossy(&body).escape_debug().to_string())))
    }
}
