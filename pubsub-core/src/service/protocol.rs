//! What clients and servers say to each other. Its version is that of the message's headers or envelope.
//!
//! | message | from | signal | sequence | payload |
//! |---|---|---|---|---|
//! | query | client | none | 0 | the query |
//! | credit | client | ACKNOWLEDGE | replies consumed | none |
//! | kill | client | KILL | 0 | none |
//! | heartbeat | client | CUSTOM | 0 | none |
//! | run started | server | ACKNOWLEDGE | 0 | none |
//! | reply | server | none | from 1 | the reply |
//! | end | server | COMPLETE, FAIL or KILL | the next | the last reply, or the reason |
//! | heartbeat | server | CUSTOM | which part, from 0 | its runs for this client, as JSON |
//! | replay | server | REPLAY | 0 | none; with an id, it asks for that query alone |

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Limit, PubSubMessage, Signal};

/// On a query: the replies and bytes that may be unacknowledged. It marks the queries of a `Client`.
const CREDIT: &str = "service-credit";
/// On a query that is sent again because a server asked.
pub(super) const RESENT: &str = "service-resent";
/// On a heartbeat.
const HEARTBEAT: &str = "service-heartbeat";
/// On a REPLAY or heartbeat of a server that is in no group, and so has only the queries sent since it started.
pub(super) const UNGROUPED: &str = "service-ungrouped";
/// On a heartbeat of a server that has queries waiting, and so may not yet have come to a client's.
pub(super) const BUSY: &str = "service-busy";
/// On a COMPLETE that carries a reply whose payload is empty.
pub(super) const EMPTY_REPLY: &str = "service-empty-reply";
/// On a FAIL that is due to the deadline.
pub(super) const TIMED_OUT: &str = "service-timed-out";
/// On a FAIL that a backend makes in a processor's place, and that so never travels: the kind of its error.
const FAILED_AS: &str = "service-failed-as";
/// On every result, where queries and results share a topic.
pub(super) const RESULT: &str = "service-result";

/// The name of a run, written `server/attempt`. A client that means whichever server has the query leaves it empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RunName<'a> {
    pub server: &'a str,
    /// How many times the client had sent the query before, to runs that went silent.
    pub attempt: u32,
}

impl<'a> RunName<'a> {
    pub(super) fn of(message: &'a PubSubMessage) -> Self {
        let parse = |(server, attempt): (&'a str, &str)| Some(Self { server, attempt: attempt.parse().ok()? });
        message.metadata().run().and_then(|run| run.rsplit_once('/')).and_then(parse).unwrap_or_default()
    }

    pub(super) fn anywhere(attempt: u32) -> Self {
        Self { server: "", attempt }
    }

    /// A signal about this run of the query `id`.
    pub(super) fn signal(self, id: &str, signal: Signal) -> PubSubMessage {
        PubSubMessage::default().with_id(id).with_signal(signal).with_run(self.to_string())
    }
}

impl fmt::Display for RunName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.server, self.attempt)
    }
}

pub(super) fn with_credit(query: PubSubMessage, credit: Limit) -> PubSubMessage {
    query.with_header(CREDIT, format!("{},{}", credit.messages, credit.bytes))
}

pub(super) fn credit(query: &PubSubMessage) -> Option<Limit> {
    let (messages, bytes) = query.header(CREDIT)?.split_once(',')?;
    Some(Limit { messages: messages.parse().ok()?, bytes: bytes.parse().ok()? })
}

/// The result of a query that the broker could not carry. It ends that one query, with an error like this one.
pub fn failure(query: &PubSubMessage, error: &Error) -> PubSubMessage {
    let kind = serde_json::to_string(&error.kind()).expect("a name is JSON");
    query.reply(error.to_string()).with_signal(Signal::Fail).with_header(FAILED_AS, kind)
}

/// The kind of error that a FAIL stands for.
pub(super) fn failed_as(result: &PubSubMessage) -> ErrorKind {
    let usual = if result.header(TIMED_OUT).is_some() { ErrorKind::TimedOut } else { ErrorKind::Failed };
    result.header(FAILED_AS).and_then(|kind| serde_json::from_str(kind).ok()).unwrap_or(usual)
}

pub(super) fn heartbeat() -> PubSubMessage {
    PubSubMessage::default().with_signal(Signal::Custom).with_header(HEARTBEAT, "")
}

pub(super) fn is_heartbeat(message: &PubSubMessage) -> bool {
    message.signal() == Some(Signal::Custom) && message.header(HEARTBEAT).is_some()
}

/// How a server's heartbeat lists one run. The numbers show the client what was lost on the way, in either direction.
#[derive(Serialize, Deserialize)]
pub(super) struct Listed {
    pub id: String,
    pub attempt: u32,
    /// The number of its last reply.
    pub sent: u64,
    /// The number in its last credit.
    pub credited: u64,
}

impl Listed {
    /// More than one takes as JSON, with an id of a client's making.
    pub(super) const MAX_SIZE: usize = 160;
}
