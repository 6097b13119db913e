//! The service that the kit tries: it counts, and then does as it was asked.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::check::{Step, broken, ensure};
use super::lab::Lab;
use crate::{
    Client, Error, ErrorKind, PubSubMessage, Replies, ReplyEvent, Request, Responder, Result, Server, Service,
};

/// A query for this many replies, counting from 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Count(pub usize, pub Then);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Then {
    Complete,
    Fail,
    Panic,
    /// Completes once the server is released.
    Wait,
}

impl Count {
    /// The query as a submitter without a client would send it.
    pub(super) fn by_hand(self, id: &str) -> PubSubMessage {
        PubSubMessage::new(id, serde_json::to_vec(&self).expect("a number and a name are JSON"))
    }
}

/// A server. Dropping it stops it as a crash would.
pub(super) struct Counter {
    lab: Lab,
    server: Server,
    tally: watch::Sender<Tally>,
    released: CancellationToken,
}

/// What a server's handlers have done between them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub started: usize,
    pub replies: usize,
    pub ended: usize,
}

impl Counter {
    pub(super) const ERROR: &str = "the handler's own error";
    pub(super) const PANIC: &str = "the handler's own panic";

    pub(super) async fn start(lab: &Lab, service: Service) -> Step<Self> {
        let (tally, released) = (watch::Sender::default(), CancellationToken::new());
        let handler = {
            let (tally, released) = (tally.clone(), released.clone());
            move |query, responder| count(query, responder, Running::start(tally.clone()), released.clone())
        };
        let server = lab.call("starting a server", service.serve(handler).start()).await?;
        Ok(Self { lab: lab.clone(), server, tally, released })
    }

    pub(super) async fn client(lab: &Lab, service: Service) -> Step<Asker> {
        Ok(Asker { lab: lab.clone(), client: lab.call("opening a client", service.client()).await? })
    }

    pub(super) fn tally(&self) -> Tally {
        *self.tally.borrow()
    }

    pub(super) async fn wait_until(&self, what: &str, has_happened: impl Fn(&Tally) -> bool) -> Step {
        let happened = async { self.tally.subscribe().wait_for(has_happened).await.is_ok() };
        let waited = self.lab.within(&format!("watching a handler until {what}"), happened).await;
        waited.map(drop).map_err(|stop| stop.noting(format!("{:?}", self.tally())))
    }

    pub(super) fn release(&self) {
        self.released.cancel();
    }

    pub(super) async fn shut_down(self) -> Step {
        self.lab.call("shutting a server down", self.server.shutdown()).await
    }
}

async fn count(query: Count, responder: Responder<usize>, running: Running, released: CancellationToken) -> Result<()> {
    for number in 0..query.0 {
        responder.send(&number).await?;
        running.0.send_modify(|tally| tally.replies += 1);
    }
    match query.1 {
        Then::Complete => {}
        Then::Fail => return Err(Error::other(Counter::ERROR)),
        // Unlike `panic!`, this prints nothing.
        Then::Panic => std::panic::resume_unwind(Box::new(Counter::PANIC)),
        Then::Wait => released.cancelled().await,
    }
    Ok(())
}

/// Counts a handler in, and out however it ends.
struct Running(watch::Sender<Tally>);

impl Running {
    fn start(tally: watch::Sender<Tally>) -> Self {
        tally.send_modify(|tally| tally.started += 1);
        Self(tally)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.send_modify(|tally| tally.ended += 1);
    }
}

/// A client under watch.
pub(super) struct Asker {
    lab: Lab,
    client: Client<Count, usize>,
}

impl Asker {
    pub(super) async fn ask(&self, query: Count) -> Step<Answers> {
        self.send(query, self.client.request(&query)).await
    }

    pub(super) async fn ask_allowing_restarts(&self, query: Count) -> Step<Answers> {
        self.send(query, self.client.request(&query).allow_restarts()).await
    }

    async fn send(&self, query: Count, request: Request<usize>) -> Step<Answers> {
        let replies = self.lab.call(&format!("sending the query {query:?}"), request.into_future()).await?;
        Ok(Answers { lab: self.lab.clone(), query, replies })
    }
}

/// A query's replies under watch.
pub(super) struct Answers {
    lab: Lab,
    query: Count,
    replies: Replies<usize>,
}

impl Answers {
    pub(super) async fn next(&mut self) -> Step<Result<Option<ReplyEvent<usize>>>> {
        self.lab.within(&format!("waiting for more of {:?}", self.query), self.replies.receive_event()).await
    }

    pub(super) async fn expect(&mut self, numbers: Range<usize>) -> Step {
        for number in numbers {
            let got = self.next().await.map_err(|stop| stop.noting(format!("reply {number} was due")))?;
            let is_due = matches!(got, Ok(Some(ReplyEvent::Reply(reply))) if reply == number);
            ensure!(is_due, "in place of reply {number}, {:?} gave {got:?}", self.query);
        }
        Ok(())
    }

    pub(super) async fn expect_end(&mut self) -> Step {
        let got = self.next().await?;
        ensure!(matches!(got, Ok(None)), "in place of COMPLETE, {:?} gave {got:?}", self.query);
        Ok(())
    }

    pub(super) async fn expect_all(&mut self, count: usize) -> Step {
        self.expect(0..count).await?;
        self.expect_end().await
    }

    pub(super) async fn expect_error(&mut self, kind: ErrorKind) -> Step<Error> {
        match self.next().await? {
            Err(error) if error.kind() == kind => Ok(error),
            got => broken!("{:?} should fail as {kind:?}, and gave {got:?}", self.query),
        }
    }
}
