//! One connection, from its handshake to its last answer.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pubsub_core::{Error, ErrorKind};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{ListenerBuilder, Refusal};

const MAX_HEAD_SIZE: usize = 64 << 10;
/// How long a client that is still sending is read from before its connection closes. Closing on unread bytes resets
/// the connection, and the client would lose its refusal.
const LINGER: Duration = Duration::from_secs(5);
const LINGER_AT_SHUTDOWN: Duration = Duration::from_millis(250);

/// What all connections share.
pub(super) struct Connections {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub settings: Arc<ListenerBuilder>,
    pub draining: CancellationToken,
}

impl Connections {
    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream, has_room: bool) {
        let served = async {
            stream.set_nodelay(true)?;
            #[cfg(target_os = "linux")]
            socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(self.settings.send_timeout))?;
            match &self.tls {
                Some(tls) => {
                    self.talk(timeout(self.settings.header_timeout, tls.accept(stream)).await??, has_room).await
                }
                None => self.talk(stream, has_room).await,
            }
        };
        if let Err(error) = served.await {
            tracing::debug!(%error, "a connection ended badly");
        }
    }

    async fn talk<S: AsyncRead + AsyncWrite + Unpin + 'static>(&self, stream: S, has_room: bool) -> io::Result<()> {
        let (mut stream, last_word) = if has_room {
            self.answer_requests(stream).await
        } else {
            let message = format!("the server is at its limit of {} connections", self.settings.max_connections);
            (stream, Some(Error::new(ErrorKind::Unavailable, message).into()))
        };
        let part = async {
            if let Some(refusal) = last_word {
                stream.write_all(refusal.to_http().as_bytes()).await?;
            }
            stream.shutdown().await?;
            copy(&mut stream, &mut sink()).await.map(drop)
        };
        timeout(if self.draining.is_cancelled() { LINGER_AT_SHUTDOWN } else { LINGER }, part).await?
    }

    /// Gives the stream back, with the refusal of a request whose head never arrived whole.
    async fn answer_requests<S: AsyncRead + AsyncWrite + Unpin + 'static>(&self, stream: S) -> (S, Option<Refusal>) {
        let header_timeout = self.settings.header_timeout;
        let mut connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(header_timeout)
            .max_header_size(MAX_HEAD_SIZE)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.router.clone()));
        let ended = match self.draining.child_token().run_until_cancelled(&mut connection).await {
            Some(ended) => ended,
            None => {
                Pin::new(&mut connection).graceful_shutdown();
                (&mut connection).await
            }
        };
        let parts = connection.into_parts();
        let refusal = match ended {
            _ if parts.read_buf.is_empty() => None,
            Err(error) if error.is_timeout() => {
                let message = format!("the request's head took longer than {header_timeout:?}");
                Some(Refusal::new(StatusCode::REQUEST_TIMEOUT, ErrorKind::Unavailable, message))
            }
            Err(error) if error.is_incomplete_message() => Some(Error::invalid("the request's head is cut off").into()),
            _ => None,
        };
        (parts.io.into_inner(), refusal)
    }
}
