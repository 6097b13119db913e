//! What one name stands for: a stream or a table, and how its records come.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use pubsub_connect::Bus;
use tokio::sync::{RwLock, watch};

use super::catalog::Definition;
use super::intake::OpenFeed;
use super::topic::{Carrier, Cursor, Tap};
use super::{Context, Stream, log};
use crate::posting::{Address, Framing, Route};
use crate::{Error, Result};

/// How long a caller waits for the records that are on their way, where it can go on without them.
pub(super) const SETTLING: Duration = Duration::from_secs(2);

pub(super) struct Entry {
    pub(super) name: String,
    /// The one that all queries share, once they have caught up.
    pub(super) stream: Stream,
    pub(super) origin: Origin,
    inner: Mutex<Inner>,
    /// For a table: how far its stored rows have come.
    pub(super) standing: watch::Sender<Standing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The program that runs the backend feeds it.
    Host,
    /// The backend's settings give it a topic.
    Followed,
    /// It is the processing log.
    Log,
    /// A client made it.
    Catalog,
}

#[derive(Default)]
struct Inner {
    definition: Option<Arc<Definition>>,
    /// The topic that keeps its records, or else the one that only carries posts from other nodes.
    carrier: Option<Carrier>,
    tap: Option<Arc<Tap>>,
    posts: Option<Arc<Posts>>,
}

#[derive(Clone, Default)]
pub(super) struct Standing {
    /// What the rows cover of the table's topic, if they are made from that.
    pub(super) cursor: Cursor,
    /// An end of that topic that was waited for in vain, since no message is just before it.
    pub(super) unreachable: Cursor,
    /// Why they may lack something.
    pub(super) loss: Option<String>,
    /// Why they are not being kept up to date.
    pub(super) halt: Option<String>,
}

/// The feed of the records that are posted in this process to a stream with no topic. `None` once it has one.
pub(crate) struct Posts(Stream, RwLock<Option<OpenFeed>>);

impl Posts {
    pub(crate) async fn add(&self, pieces: &[Bytes]) -> Result<()> {
        let open = self.1.read().await;
        let changed = || Error::Refused("the stream was created or dropped meanwhile; send the records again".into());
        let feed = &open.as_ref().ok_or_else(changed)?.feed;
        for lines in pieces {
            self.0.add_lines(feed, lines).await?;
        }
        Ok(())
    }
}

impl Entry {
    pub(super) fn new(name: &str, stream: Stream, origin: Origin) -> Self {
        Self { name: name.to_owned(), stream, origin, inner: Mutex::default(), standing: watch::Sender::default() }
    }

    pub(super) fn on_topic(name: &str, origin: Origin, (bus, topic): (&Bus, &str), context: &Arc<Context>) -> Self {
        let entry = Self::new(name, Stream::shared(name, context), origin);
        let (bus, address) = (bus.clone(), Address::own(topic));
        entry.inner.lock().carrier = Some(Carrier { bus, address, first: Vec::new(), keying: None, is_sole: true });
        entry
    }

    pub(super) fn definition(&self) -> Option<Arc<Definition>> {
        self.inner.lock().definition.clone()
    }

    /// Its definition, if it is a table whose rows are stored.
    pub(super) fn table(&self) -> Option<Arc<Definition>> {
        self.definition().filter(|definition| definition.is_stored_table())
    }

    pub(super) fn is_followed(&self) -> bool {
        self.origin == Origin::Followed
    }

    /// Whether a topic keeps its records.
    pub(super) fn is_durable(&self) -> bool {
        matches!(self.origin, Origin::Followed | Origin::Log) || self.definition().is_some_and(|it| it.route.is_some())
    }

    /// The topic that its records come through, if they do.
    pub(super) fn carrier(&self) -> Result<Option<Carrier>> {
        let mut inner = self.inner.lock();
        if let (None, Some(definition)) = (&inner.carrier, &inner.definition) {
            inner.carrier = definition.carrier(&self.context().options.topics)?;
        }
        Ok(inner.carrier.clone())
    }

    /// Where its records now end, if they come through a topic.
    pub(super) async fn ends(&self) -> Result<Option<(Carrier, Cursor)>> {
        let Some(carrier) = self.carrier()? else { return Ok(None) };
        self.make_topic().await?;
        Ok(Some((carrier.clone(), carrier.ends().await?)))
    }

    /// The processing log's topic is made when it is first written or read. Any other is there from the start.
    pub(super) async fn make_topic(&self) -> Result<()> {
        if self.origin == Origin::Log {
            let options = &self.context().options;
            options.topics.publisher(&log::address(options)).await?;
        }
        Ok(())
    }

    /// The read of its topic that queries share, if that is going on.
    pub(super) fn tap(&self) -> Option<Arc<Tap>> {
        self.inner.lock().tap.clone().filter(|tap| !tap.has_failed())
    }

    /// The same, which begins at this cursor if it has to begin.
    pub(super) fn tap_from(&self, carrier: &Carrier, cursor: &Cursor) -> Arc<Tap> {
        let mut inner = self.inner.lock();
        inner.tap.take_if(|tap| tap.has_failed());
        Arc::clone(inner.tap.get_or_insert_with(|| Tap::open(&self.stream, carrier, cursor.clone(), None)))
    }

    /// Reads its topic from now on, unless that is being done.
    pub(super) async fn listen(&self) -> Result<()> {
        let tap = match self.tap() {
            Some(tap) => Some(tap),
            None => self.ends().await?.map(|(carrier, ends)| self.tap_from(&carrier, &ends)),
        };
        match tap {
            Some(tap) => tap.wait_for(|status| status.is_open).await,
            None => Ok(()),
        }
    }

    /// Waits a short while for the queries that share its stream to meet all that has been accepted.
    pub(super) async fn settle(&self) {
        let reach = async {
            let (tap, (_, ends)) = (self.tap()?, self.ends().await.ok()??);
            tap.reach(&ends).await;
            Some(())
        };
        let _ = tokio::time::timeout(SETTLING, reach).await;
        self.stream.flush().await;
    }

    /// Takes no more records, after those that have been accepted.
    pub(super) async fn close(&self) {
        if self.tap().is_some() {
            self.settle().await;
        }
        self.stream.close().await;
    }

    /// The topic that posts must go to, if there is one. An error says why it takes none.
    pub(super) fn route(&self) -> Result<Option<Route>> {
        let (name, definition) = (&self.name, self.definition());
        #[cfg(feature = "history")]
        self.context().histories.check_room(name)?;
        match self.origin {
            Origin::Followed => Err(Error::Name(format!("`{name}` is fed from a topic; publish the records there"))),
            Origin::Log => Err(Error::Name(format!("only the backend writes `{name}`"))),
            _ if definition.as_ref().is_some_and(|it| it.key.is_some() && it.is_derived) => Err(Error::Name(format!(
                "only its query writes the table `{name}`; add the records to that one's source"
            ))),
            _ => Ok(definition.and_then(|definition| definition.route.clone())),
        }
    }

    /// The topic that another node posts to, which is being read when this returns.
    pub(super) async fn remote_route(&self) -> Result<Route> {
        if let Some(route) = self.route()? {
            return Ok(route);
        }
        let options = &self.context().options;
        let address = Address::own(options.own_name(format_args!("posts-{}", self.name)));
        if self.tap().is_none() {
            let bus = options.topics.bus(&address)?.clone();
            bus.mark_transient(&address.topic).await?;
            options.topics.publisher(&address).await?;
            let carrier = Carrier { bus, address: address.clone(), first: Vec::new(), keying: None, is_sole: false };
            self.inner.lock().carrier.get_or_insert(carrier);
        }
        self.listen().await?;
        Ok(Route { address, framing: Framing::Blocks })
    }

    pub(super) fn posts(&self) -> Arc<Posts> {
        let open = || Arc::new(Posts(self.stream.clone(), Some(self.stream.open_live_feed(&self.name)).into()));
        Arc::clone(self.inner.lock().posts.get_or_insert_with(open))
    }

    /// Takes a new definition. If that gives it a topic, it stops being fed in the old way first.
    pub(super) async fn define(&self, definition: Option<Arc<Definition>>) {
        let route_of = |definition: &Option<Arc<Definition>>| definition.as_ref().map(|it| it.route.clone());
        if self.origin != Origin::Catalog || route_of(&definition) == route_of(&self.definition()) {
            self.inner.lock().definition = definition;
            return;
        }
        self.settle().await;
        let before = std::mem::replace(&mut *self.inner.lock(), Inner { definition, ..Inner::default() });
        if let Some(posts) = before.posts {
            posts.1.write().await.take();
        }
        if let Some(tap) = before.tap {
            tap.close().await;
        }
    }

    fn context(&self) -> &Arc<Context> {
        &self.stream.intake.context
    }
}
