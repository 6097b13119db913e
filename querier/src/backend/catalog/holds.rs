//! Has the brokers keep what is not yet saved: a durable group on each stream's topic follows its slowest reader.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use pubsub_connect::{Capability, Position};

use super::Catalog;
use crate::Result;
use crate::backend::entry::{Entry, Origin};
use crate::backend::topic::{Carrier, Cursor};
use crate::backend::{Context, Shared};

/// What a broker was last told of a topic.
#[derive(PartialEq)]
struct Told {
    positions: Option<Vec<Position>>,
    /// Whether it may remove at once what is before them.
    is_trimmed: bool,
}

/// Moves the group forward to these positions, or removes it.
pub(super) async fn hold(context: &Context, name: &str, carrier: &Carrier, at: Option<&[Position]>) -> Result<()> {
    let (bus, topic, group) =
        (&carrier.bus, &carrier.address.topic, context.options.own_name(format_args!("reads-{name}")));
    match at {
        _ if !bus.capabilities().has(Capability::Holds) => Ok(()),
        Some(positions) => Ok(bus.hold(topic, &group, positions).await?),
        None => Ok(bus.release(topic, &group).await?),
    }
}

impl Catalog {
    pub(super) async fn keep_holds(self: Arc<Self>, shared: Arc<Shared>) {
        // A trial's topics are in memory, and their writers wait for room.
        let rest = Duration::from_millis(if shared.context.options.is_trial { 50 } else { 2000 });
        let mut held: HashMap<String, Told> = HashMap::new();
        loop {
            let entries = shared.registry.all();
            held.retain(|name, _| entries.iter().any(|entry| entry.name == *name));
            for entry in entries.iter().filter(|entry| entry.is_durable()) {
                if let Err(error) = self.keep_hold(&shared, entry, &mut held).await {
                    tracing::warn!(stream = entry.name, %error, "cannot tell the broker what to keep");
                }
            }
            tokio::time::sleep(rest).await;
        }
    }

    async fn keep_hold(&self, shared: &Shared, entry: &Entry, held: &mut HashMap<String, Told>) -> Result<()> {
        let mut cursors = self.saved_cursors(&entry.name).await;
        let definition = entry.definition().filter(|_| entry.origin == Origin::Catalog);
        if cursors.is_empty() && (entry.is_followed() || definition.as_ref().is_some_and(|it| !it.is_derived)) {
            entry.listen().await?;
        }
        if let Some(tap) = entry.tap().filter(|_| definition.is_some()) {
            cursors.push(tap.gate.lock().await.cursor.clone());
        }
        #[cfg(feature = "history")]
        cursors.extend(shared.context.histories.held(&entry.name).await);
        let slowest = |own: Position| cursors.iter().map(|cursor| cursor.next_in(own.partition())).min()?;
        let wanted = cursors.first().map(|first| first.positions().filter_map(slowest).collect::<Vec<_>>());
        // The right to a group is needed only where there has been something to hold.
        let is_needless = wanted.is_none() && definition.is_none() && !held.contains_key(&entry.name);
        let told = Told { positions: wanted, is_trimmed: definition.is_some_and(|it| it.is_topic_only_a_log()) };
        let Some(carrier) = entry.carrier()?.filter(|_| !is_needless && held.get(&entry.name) != Some(&told)) else {
            return Ok(());
        };
        let _not_dropped = self.holding.lock().await;
        if shared.registry.named(&entry.name).is_some_and(|now| std::ptr::eq(&*now, entry)) {
            hold(&shared.context, &entry.name, &carrier, told.positions.as_deref()).await?;
            if let Some(positions) = told.positions.as_deref().filter(|_| told.is_trimmed) {
                carrier.bus.trim(&carrier.address.topic, positions).await?;
            }
            held.insert(entry.name.clone(), told);
        }
        Ok(())
    }

    /// Where each persistent query would go on in a stream, after a crash.
    async fn saved_cursors(&self, name: &str) -> Vec<Cursor> {
        let (state, mut cursors) = (self.state.lock().await, Vec::new());
        for query in state.queries.values().filter(|query| !query.is_complete()) {
            for (source, _) in query.stored.sources.iter().enumerate().filter(|(_, it)| it.as_deref() == Some(name)) {
                let saved = query.progress.as_ref().and_then(|progress| progress.cursors.get(source)?.clone());
                cursors.push(saved.unwrap_or_default());
            }
        }
        cursors
    }
}
