//! The calls of Storm's two Thrift services, `DistributedRPC` and `DistributedRPCInvocations`.

mod connection;
mod structs;

use pubsub_core::{Error, ErrorKind, Result};

pub(crate) use self::connection::{Connection, LARGEST_FRAME};
use self::structs::{Struct, Value};

/// More than a call adds to a message's text: the framing, a function's name, and the deadline that a query is given.
pub(crate) const CALL_OVERHEAD: usize = 512;

/// The field of a reply that holds what the call returns. Each other is an exception.
const RETURNED: i16 = 0;
/// Two values of `DRPCExceptionType`.
const SERVER_TIMEOUT: i32 = 2;
const FAILED_REQUEST: i32 = 3;

/// A call of `execute` that waits for its result.
pub(crate) struct Request {
    /// A number that the server counts up, from 1 at each start.
    pub(crate) id: String,
    pub(crate) arguments: String,
}

/// A call of `execute` that has been sent.
pub(crate) struct Execution(Connection);

impl Connection {
    /// The server answers one call at a time on a connection, so this takes it.
    pub(crate) async fn execute(mut self, function: &str, arguments: &str) -> Result<Execution> {
        self.send("execute", &Struct::of([function.into(), arguments.into()])).await?;
        Ok(Execution(self))
    }

    pub(crate) async fn fetch_request(&mut self, function: &str) -> Result<Option<Request>> {
        let mut reply = self.invoke("fetchRequest", [function.into()]).await?;
        let request = reply
            .take_struct(RETURNED)
            .and_then(|mut request| Some(Request { arguments: request.take_text(1)?, id: request.take_text(2)? }));
        let request = request.ok_or_else(|| self.unreadable("it holds no request"))?;
        Ok(Some(request).filter(|request| !request.id.is_empty()))
    }

    /// The server passes over an id that it does not know, here and in [`fail_request`](Self::fail_request).
    pub(crate) async fn result(&mut self, id: &str, result: &str) -> Result<()> {
        self.invoke("result", [id.into(), result.into()]).await.map(drop)
    }

    pub(crate) async fn fail_request(&mut self, id: &str, reason: &str) -> Result<()> {
        let exception = Struct::of([reason.into(), Value::Number(FAILED_REQUEST)]);
        self.invoke("failRequestV2", [id.into(), Value::Struct(exception)]).await.map(drop)
    }

    async fn invoke<const N: usize>(&mut self, method: &str, arguments: [Value; N]) -> Result<Struct> {
        let mut reply = self.call(method, &Struct::of(arguments)).await?;
        reply.take_struct(1).map_or(Ok(reply), |exception| Err(self.refusal(exception)))
    }

    fn refusal(&self, mut exception: Struct) -> Error {
        let reason = exception.take_text(1).unwrap_or_default();
        Error::new(ErrorKind::PermissionDenied, format!("{self} refused the call: {reason}"))
    }
}

impl Execution {
    /// Waits for as long as it takes.
    pub(crate) async fn result(self) -> Result<String> {
        let Self(mut server) = self;
        let mut reply = server.receive("execute").await?;
        if let Some(mut exception) = reply.take_struct(1) {
            let kind = match exception.take_number(2) {
                Some(SERVER_TIMEOUT) => ErrorKind::TimedOut,
                Some(FAILED_REQUEST) => ErrorKind::Failed,
                _ => ErrorKind::OutcomeUnknown,
            };
            let reason = exception.take_text(1).unwrap_or_default();
            return Err(Error::new(kind, format!("{server} ended the query: {reason}")));
        }
        if let Some(exception) = reply.take_struct(2) {
            return Err(server.refusal(exception));
        }
        reply.take_text(RETURNED).ok_or_else(|| server.unreadable("it holds no result"))
    }
}
