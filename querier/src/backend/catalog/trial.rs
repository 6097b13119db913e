//! The end of a script that is tried on inputs which end: that end is passed on, from each query to its sink.

use std::collections::HashSet;
use std::time::Duration;

use super::definition::Role;
use crate::{Backend, Error, Result};

impl Backend {
    /// Ends each stream and table that has a topic once its writers have ended, and returns when all have. It gives
    /// each notice of a persistent query as it comes, and fails as soon as one of them does.
    pub(crate) async fn run_out(&self, notify: impl Fn(String)) -> Result<()> {
        let (shared, mut ended) = (&self.shared.0, HashSet::new());
        let Some(catalog) = shared.catalog.get() else { return Ok(()) };
        loop {
            let (mut state, definitions) = (catalog.state.lock().await, catalog.definitions());
            state.remarks.drain(..).for_each(&notify);
            if let Some((query, error)) = state.queries.values().find_map(|query| Some((query, query.error.as_ref()?)))
            {
                return Err(Error::Failed(format!("{}: {error}", query.stored.sink)));
            }
            let working: Vec<_> =
                state.queries.values().filter(|query| query.run.is_some()).map(|it| it.stored.clone()).collect();
            let open = definitions.streams.values().filter(|it| it.route.is_some() && !ended.contains(&it.number));
            let (finished, unfinished): (Vec<_>, Vec<_>) = open.partition(|definition| {
                working.iter().all(|query| query.sink != definition.name || query.role == Role::KeepsTable)
                    && state.sinks.get(&definition.number).is_none_or(|sink| sink.outbox.borrow().bytes <= 0)
            });
            drop(state);
            if working.is_empty() && finished.is_empty() && unfinished.is_empty() {
                return Ok(());
            }
            for (definition, entry) in finished.iter().filter_map(|it| Some((it, shared.registry.named(&it.name)?))) {
                if let Some((carrier, ends)) = entry.ends().await? {
                    entry.tap_from(&carrier, &ends).reach(&ends).await;
                }
                entry.stream.end();
                ended.insert(definition.number);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
