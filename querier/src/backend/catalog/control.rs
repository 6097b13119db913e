//! The statements that pause, resume and end things, in the sandbox.

use std::sync::Arc;

use querier_engine::{Action, Kind, Name, Plan};

use super::definition::Role;
use super::sandbox::{Sandbox, word};
use crate::Result;
use crate::backend::listing;
use crate::backend::transient::About;

impl Sandbox<'_> {
    pub(super) fn control(&mut self, plan: &Plan, action: Action, id: Option<&Name>) -> Result<String> {
        let is_meant = |candidate: &String| id.is_none_or(|id| id.text == *candidate);
        let meant = self.definitions.queries.values().filter(|query| is_meant(&query.id));
        let (keepers, persistent): (Vec<_>, Vec<_>) = meant.cloned().partition(|query| query.role == Role::KeepsTable);
        let mut transient: Vec<_> = match id {
            Some(id) => self.shared.transients.lock().get(&id.text).cloned().into_iter().collect(),
            None => self.shared.transients.lock().values().cloned().collect(),
        };
        transient.retain(|_| id.is_some() || action == Action::Terminate);
        match (id, keepers.first(), transient.first()) {
            (Some(id), Some(keeper), _) => {
                let message = format!("this query keeps the rows of the table `{}`", keeper.sink);
                return Err(plan.mistake(id.span, message, "it ends with DROP TABLE").into());
            }
            (Some(id), _, Some(_)) if action != Action::Terminate => {
                return Err(plan
                    .mistake(id.span, "only a persistent query can be paused", "TERMINATE ends this one")
                    .into());
            }
            (Some(id), _, None) if persistent.is_empty() => return Err(listing::no_query(&id.text)),
            _ => {}
        }
        let count = persistent.len() + transient.len();
        self.effects.kills.extend(transient);
        for mut query in persistent {
            if action == Action::Terminate {
                self.definitions.queries.remove(&query.id);
                continue;
            }
            Arc::make_mut(&mut query).is_paused = action == Action::Pause;
            self.effects.resumed.extend((action == Action::Resume).then(|| query.id.clone()));
            self.definitions.queries.insert(query.id.clone(), query);
        }
        let done = match action {
            Action::Pause => "paused",
            Action::Resume => "resumed",
            Action::Terminate => "terminated",
        };
        Ok(match id {
            Some(id) => format!("{done} {}", id.text),
            None => format!("{done} {count} quer{}", if count == 1 { "y" } else { "ies" }),
        })
    }

    pub(super) fn drop(&mut self, plan: &Plan, kind: Kind, name: &Name, if_exists: bool) -> Result<String> {
        let text = &name.text;
        if if_exists && !self.definitions.streams.contains_key(text) {
            return Ok(format!("there is no {} {text} to drop", word(kind)));
        }
        let found = self.defined(plan, name)?.kind();
        if found != kind {
            let (message, help) =
                (format!("`{text}` is a {}", word(found)), format!("write DROP {}", word(found).to_uppercase()));
            return Err(plan.mistake(name.span, message, help).into());
        }
        let inserters = self.definitions.writers_of(text).filter(|query| query.role == Role::Inserts);
        let mut dependants: Vec<_> =
            self.definitions.readers_of(text).chain(inserters).map(|it| it.id.clone()).collect();
        let is_killed = |about: &Arc<About>| self.effects.kills.iter().any(|killed| Arc::ptr_eq(killed, about));
        let transients = self.shared.transients.lock().clone().into_values();
        let transients = transients.filter(|about| about.running.is_running() && !is_killed(about));
        let reading = transients.filter(|about| about.sources.iter().any(|source| source.name == *text));
        dependants.extend(reading.map(|about| about.running.id.clone()));
        if let Some(first) = dependants.first() {
            let named = dependants.iter().take(10).map(String::as_str).collect::<Vec<_>>().join(", ");
            let more =
                if dependants.len() > 10 { format!(" and {} more", dependants.len() - 10) } else { String::new() };
            let message = format!("`{text}` cannot be dropped while a query depends on it: {named}{more}");
            return Err(plan.mistake(name.span, message, format!("end each first, as in TERMINATE '{first}'")).into());
        }
        self.definitions.queries.retain(|_, query| query.sink != *text);
        self.definitions.streams.remove(text);
        Ok(format!("dropped {} {text}", word(kind)))
    }
}
