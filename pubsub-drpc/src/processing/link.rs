//! A processor's connections.
//!
//! A server numbers its requests from 1 each time it starts, so a result that outlived a restart would answer somebody
//! else's query. That is why a result goes only by the connection that its request came by.

use std::sync::Arc;

use pubsub_core::backend::unique_id;
use pubsub_core::{Error, ErrorKind, Result, Route};

use crate::Settings;
use crate::storm::{Connection, Request};

/// The latest link to each server.
pub(super) struct Links {
    settings: Arc<Settings>,
    latest: parking_lot::Mutex<Vec<Option<Arc<Link>>>>,
}

/// One connection, which is never opened again.
pub(super) struct Link {
    name: String,
    /// `None` once a call has failed.
    connection: tokio::sync::Mutex<Option<Connection>>,
}

impl Links {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        Self { latest: vec![None; settings.servers.len()].into(), settings }
    }

    pub(super) async fn open(&self, server: usize) -> Result<Arc<Link>> {
        let Settings { servers, connect_timeout, .. } = &*self.settings;
        let mut connection = Connection::open(&servers[server].for_processors, *connect_timeout).await?;
        // No request has this id, so the call only shows that the port is the right one.
        connection.fail_request("", "").await?;
        let link = Arc::new(Link { name: unique_id(), connection: Some(connection).into() });
        self.latest.lock()[server] = Some(Arc::clone(&link));
        Ok(link)
    }

    /// The link and the request's id that a [route](Link::route) names.
    pub(super) fn find(&self, route: Option<&Route>) -> Result<(Arc<Link>, String)> {
        let unrouted = || Error::invalid("a result needs the route of its query: make it with `reply`");
        let (name, request) = route.and_then(|route| route.submitter.split_once('/')).ok_or_else(unrouted)?;
        let link = self.latest.lock().iter().flatten().find(|link| link.name == name).cloned();
        Ok((link.ok_or_else(broken)?, request.to_owned()))
    }
}

impl Link {
    pub(super) fn route(&self, request: &str) -> Route {
        Route::new(format!("{}/{request}", self.name))
    }

    pub(super) async fn fetch(&self, function: &str) -> Result<Option<Request>> {
        let mut connection = self.connection.lock().await;
        let fetched = connection.as_mut().ok_or_else(broken)?.fetch_request(function).await;
        fetched.inspect_err(|_| *connection = None)
    }

    /// Gives a request its result, or fails it with a reason. Dropping the future does not break the connection.
    pub(super) async fn answer(self: Arc<Self>, request: String, outcome: Result<String, String>) -> Result<()> {
        let call = async move {
            let mut connection = self.connection.lock().await;
            let server = connection.as_mut().ok_or_else(broken)?;
            let answered = match outcome {
                Ok(result) => server.result(&request, &result).await,
                Err(reason) => server.fail_request(&request, &reason).await,
            };
            answered.inspect_err(|_| *connection = None)
        };
        tokio::spawn(call).await.map_err(Error::other)?
    }
}

fn broken() -> Error {
    Error::new(ErrorKind::Other, "the connection to the DRPC server broke, and its queries can no longer be answered")
}
