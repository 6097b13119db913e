//! Carries out what a script did in the sandbox: first what can fail and changes nothing, then one commit, then the rest.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use querier_engine::{Command, Script};
use querier_store::Change;
use tokio::time::timeout;

use super::definition::{Definition, Definitions, Role, StoredQuery, differences, parse};
use super::holds::hold;
use super::persistent::{Persistent, Progress};
use super::sandbox::{Effects, Outcome, Sandbox};
use super::{Catalog, State, sink};
use crate::backend::entry::SETTLING;
use crate::backend::topic::{Carrier, Cursor};
use crate::backend::{Shared, blocking};
use crate::{Error, Result};

/// Where the topics that a script starts reading end, by the names of their streams.
type Ends = HashMap<String, (Carrier, Cursor)>;

impl Catalog {
    /// Runs a script's commands, all or none, unless those of this request have been run before.
    pub(in crate::backend) async fn execute(
        self: &Arc<Self>,
        shared: &Arc<Shared>,
        request: &str,
        text: String,
        script: Script,
    ) -> Result<Vec<Outcome>> {
        if ends_only_transients(&script, shared) {
            // Nothing is stored, so this waits for no checkpoint, and works on a full disk.
            return Ok(Sandbox::run(shared, &self.definitions(), &text, &script)?.effects.kill().await);
        }
        let request = request.to_owned();
        self.to_the_end(shared, move |this, shared| async move {
            let (store, id) = (Arc::clone(&this.store), request.clone());
            let mut state = this.state.lock().await;
            if let Some(answer) = blocking(move || Ok(store.snapshot()?.answer(&id)?)).await? {
                return parse(&this.store, &answer);
            }
            let Sandbox { definitions, mut effects, .. } = Sandbox::run(&shared, &this.definitions(), &text, &script)?;
            this.apply(&shared, &mut state, definitions, &effects, Some(request)).await?;
            let sinks = effects.inserts.iter().filter_map(|(number, _)| state.sinks.get(number));
            let published = join_all(sinks.map(sink::Sink::drained).collect::<Vec<_>>());
            drop(state);
            if timeout(5 * SETTLING, published).await.is_err() {
                let notice = "the rows are stored, and wait for the broker";
                effects.outcomes.last_mut().into_iter().for_each(|last| last.notices.push(notice.into()));
            }
            Ok(effects.kill().await)
        })
        .await
    }

    /// Makes a stream that lives in memory, unless the name is taken. Only the name outlasts the backend.
    pub(in crate::backend) async fn add_posted(self: &Arc<Self>, shared: &Arc<Shared>, name: &str) -> Result<()> {
        super::properties::check_name(name).map_err(Error::Name)?;
        let name = name.to_owned();
        self.to_the_end(shared, move |this, shared| async move {
            let mut state = this.state.lock().await;
            let mut definitions = Definitions::clone(&this.definitions());
            if shared.registry.named(&name).is_some() {
                return Ok(());
            }
            definitions.check_room(shared.context.options.max_streams)?;
            let definition =
                Definition { name: name.clone(), number: definitions.next_number(), ..Definition::default() };
            definitions.streams.insert(name, Arc::new(definition));
            this.apply(&shared, &mut state, definitions, &Effects::default(), None).await
        })
        .await
    }

    /// Runs work that must not stop halfway, though its client may hang up.
    async fn to_the_end<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        shared: &Arc<Shared>,
        work: impl FnOnce(Arc<Self>, Arc<Shared>) -> F,
    ) -> Result<T> {
        let work = shared.context.stop.clone().run_until_cancelled_owned(work(Arc::clone(self), Arc::clone(shared)));
        tokio::spawn(work).await.map_err(|error| Error::Failed(error.to_string()))?.ok_or(Error::Ended)?
    }

    async fn apply(
        &self,
        shared: &Arc<Shared>,
        state: &mut State,
        mut new: Definitions,
        effects: &Effects,
        request: Option<String>,
    ) -> Result<()> {
        let old = self.definitions();
        let changed: Vec<String> = differences(&old.queries, &new.queries).map(|(id, _)| id.clone()).collect();
        let stopping: Vec<_> = changed.iter().filter_map(|id| state.queries.get(id)?.run.as_ref()).collect();
        if !stopping.is_empty() {
            // What was posted before the statement is met by the query as it was.
            join_all(stopping.iter().flat_map(|run| &run.links).map(|link| link.entry().settle()).collect::<Vec<_>>())
                .await;
            self.checkpoint(shared, state).await;
        }

        let started: Vec<_> =
            new.queries.values().filter(|query| !old.queries.contains_key(&query.id)).cloned().collect();
        let ends = open_topics(shared, &old, &mut new, &started).await?;
        let progress: Vec<_> = started.iter().map(|query| outset(query, &new, &ends, effects)).collect();
        let mut changes = new.changes_since(&old);
        changes.extend(started.iter().zip(&progress).map(|(query, it)| Progress::save(Some(it), &query.id)));
        let is_kept = |number: u64| new.streams.values().any(|definition| definition.number == number);
        let inserts = effects.inserts.iter().filter(|(sink, _)| is_kept(*sink));
        changes.extend(inserts.map(|(sink, output)| Change::Send(*sink, output.clone())));
        for query in old.queries.values().filter(|query| !new.queries.contains_key(&query.id)) {
            changes.extend([Progress::save(None, &query.id), Change::DropCheckpoints(query.number)]);
        }
        let dropped: Vec<_> = old.streams.values().filter(|definition| !is_kept(definition.number)).collect();
        changes.extend(dropped.iter().flat_map(|it| [Change::DropRows(it.number), Change::Sent(it.number, i64::MAX)]));
        let answer = serde_json::to_vec(&effects.outcomes).map_err(|error| Error::Failed(error.to_string()))?;
        changes.extend(request.map(|request| Change::Answer(request, answer)));
        let (store, queued) = (Arc::clone(&self.store), sink::queued(&changes));
        blocking(move || Ok(store.commit(&changes)?)).await?;

        for id in &changed {
            match (new.queries.get(id), state.queries.get_mut(id)) {
                (Some(stored), Some(query)) => query.redefine(Arc::clone(stored)),
                _ => state.queries.remove(id).into_iter().for_each(|query| query.retire(shared)),
            }
        }
        let resumed = state.queries.values_mut().filter(|query| effects.resumed.contains(&query.stored.id));
        resumed.for_each(Persistent::retry_now);
        let started = started.into_iter().zip(progress);
        state.queries.extend(started.map(|(query, it)| (query.id.clone(), Persistent::new(query, Some(it)))));
        self.adopt(shared, state, new, |_| 0).await;
        self.release(shared, &dropped).await;
        self.start_due(shared, state).await;
        for (entry, (carrier, ends)) in
            ends.iter().filter_map(|(name, ends)| Some((shared.registry.named(name)?, ends)))
        {
            if entry.definition().is_some_and(|definition| !definition.is_derived && definition.key.is_none()) {
                entry.tap_from(carrier, ends);
            }
        }
        state
            .queries
            .values()
            .filter(|query| changed.contains(&query.stored.id))
            .for_each(|query| query.report(shared));
        state.queue(&queued);
        Ok(())
    }

    /// Lets the brokers forget what was held for streams that are gone.
    async fn release(&self, shared: &Shared, dropped: &[&Arc<Definition>]) {
        for definition in dropped.iter().filter(|definition| shared.registry.named(&definition.name).is_none()) {
            let (_holding, topics) = (self.holding.lock().await, &shared.context.options.topics);
            let Ok(Some(carrier)) = definition.carrier(topics) else { continue };
            topics.forget(&carrier.address);
            if let Err(error) = hold(&shared.context, &definition.name, &carrier, None).await {
                tracing::warn!(stream = definition.name, %error, "its group stays on the broker; remove it there");
            }
        }
    }
}

/// Creates the topics of new streams, has the brokers keep what new readers will need, and finds where each now ends.
async fn open_topics(
    shared: &Shared,
    old: &Definitions,
    new: &mut Definitions,
    started: &[Arc<StoredQuery>],
) -> Result<Ends> {
    let (context, topics) = (&shared.context, &shared.context.options.topics);
    let is_new = |it: &Definition| {
        old.streams.get(&it.name).is_none_or(|old| (old.number, &old.route) != (it.number, &it.route))
    };
    let mut names: Vec<&String> = started.iter().flat_map(|query| query.sources.iter().flatten()).collect();
    names.extend(new.streams.values().filter(|definition| is_new(definition)).map(|definition| &definition.name));
    names.sort_unstable();
    names.dedup();
    let open = async |name: &String| {
        let definition = new.streams.get(name).filter(|definition| definition.route.is_some());
        let carrier = match (definition, shared.registry.named(name).filter(|entry| entry.is_durable())) {
            (Some(definition), _) => definition.carrier(topics)?,
            (None, Some(entry)) => entry.ends().await?.map(|(carrier, _)| carrier),
            (None, None) => None,
        };
        let Some(carrier) = carrier else { return Ok(None) };
        if !carrier.has_positions() {
            return Err(Error::Refused(format!("the PubSub of `{name}` cannot go on from a saved position")));
        }
        if definition.is_some_and(|definition| is_new(definition)) {
            topics.publisher(&carrier.address).await?;
        }
        if started.iter().any(|query| query.reads(name)) || definition.is_some_and(|definition| !definition.is_derived)
        {
            hold(context, name, &carrier, Some(&[])).await?;
        }
        Ok(Some((name.clone(), (carrier.clone(), carrier.ends().await?))))
    };
    let ends: Ends = try_join_all(names.into_iter().map(|name| open(name)).collect::<Vec<_>>())
        .await?
        .into_iter()
        .flatten()
        .collect();
    for definition in new.streams.values_mut().filter(|definition| definition.first.is_some() && is_new(definition)) {
        let first = ends.get(&definition.name).map(|(_, ends)| ends.positions().collect());
        Arc::make_mut(definition).first = first;
    }
    Ok(ends)
}

/// Where a new query starts.
fn outset(query: &StoredQuery, definitions: &Definitions, ends: &Ends, effects: &Effects) -> Progress {
    let since = effects.starts.get(&query.id);
    let cursor = |name: &Option<String>| {
        let (_, ends) = ends.get(name.as_ref()?)?;
        let is_table = definitions.streams.get(name.as_ref()?).is_some_and(|source| source.is_stored_table());
        (!is_table || query.role == Role::KeepsTable).then(|| since.unwrap_or(ends).clone())
    };
    let topic = |name: &Option<String>| Some(ends.get(name.as_ref()?)?.0.address.clone());
    let (cursors, topics) = query.sources.iter().map(|name| (cursor(name), topic(name))).unzip();
    Progress { cursors, topics, is_sharing: since.is_none(), ..Progress::default() }
}

/// Whether all that its commands do is to end transient queries, by their ids.
fn ends_only_transients(script: &Script, shared: &Shared) -> bool {
    script.commands.iter().all(|statement| match statement.plan().command() {
        Some(Command::Control { query: Some(id), .. }) => shared.transients.lock().contains_key(&id.text),
        _ => false,
    })
}
