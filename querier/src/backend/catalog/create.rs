//! `CREATE`, in the sandbox.

use std::sync::Arc;

use querier_engine::{Create, Kind, Plan, ResultType, Sets, Statement, StreamName, host};

use super::definition::{Definition, Key, Role};
use super::properties::{Properties, address, check_name};
use super::sandbox::{Sandbox, word};
use super::select::Selected;
use crate::backend::topic::Cursor;
use crate::posting::{Address, Framing, Route};
use crate::{Error, Result, SqlError};

impl Sandbox<'_> {
    pub(super) fn create(&mut self, statement: &Statement, create: &Create) -> Result<(String, Option<String>)> {
        let (plan, name, kind) = (statement.plan(), &create.name.text, create.kind);
        let mistake = |message: String, help: String| Error::from(plan.mistake(create.name.span, message, help));
        check_name(name).map_err(|reason| mistake(reason, String::new()))?;
        let mut properties = Properties::of(plan, create, &self.shared.context.options)?;
        self.notices.append(&mut properties.notices);

        let existing = self.definitions.streams.get(name).cloned();
        // A stream that lives in memory is made durable in place.
        let is_upgrade = |old: &Arc<Definition>| old.route.is_none() && kind == Kind::Stream && create.select.is_none();
        let replaced = existing.clone().filter(|old| !is_upgrade(old));
        if let Some(old) = replaced.as_ref().filter(|old| !create.or_replace || old.kind() != kind) {
            let what = word(old.kind());
            if create.if_not_exists && old.kind() == kind {
                return Ok((format!("{what} {name} exists already"), None));
            }
            let help = format!("write CREATE OR REPLACE {0}, or DROP {0} {name} first", what.to_uppercase());
            return Err(mistake(format!("there is a {what} named `{name}` already"), help));
        }

        let selected = create.select.map(|span| self.select(statement, span, kind)).transpose()?;
        let mut definition = self.define(plan, create, &properties, selected.as_ref())?;
        definition.number = existing.as_ref().map_or_else(|| self.definitions.next_number(), |old| old.number);
        if let Some(old) = &replaced {
            if properties.topic.is_none() && old.key == definition.key && old.is_derived == definition.is_derived {
                definition.route.clone_from(&old.route);
            }
            definition.first.clone_from(&old.first);
            self.check_replacement(old, &definition, selected.as_ref()).map_err(|reason| {
                let help = format!("DROP {} {name}, and create it anew", word(kind).to_uppercase());
                mistake(format!("`{name}` cannot be replaced in place: {reason}"), help)
            })?;
        } else if existing.is_none() {
            self.definitions.check_room(self.shared.context.options.max_streams)?;
        }
        let definition = Arc::new(definition);
        self.definitions.streams.insert(name.clone(), Arc::clone(&definition));

        let id = match selected {
            Some(selected) => {
                let role = if kind == Kind::Table { Role::CreatesTable } else { Role::CreatesStream };
                Some(self.add_query(plan, &create.name, role, selected, properties.is_dedicated)?)
            }
            None if definition.is_stored_table() && replaced.is_none() => {
                let query = host::persistent(&format!("SELECT * FROM \"{name}\""), &self.declared().changing, kind)?;
                let (sources, since) = (vec![Some(name.clone())], Some(Cursor::default()));
                self.add_query(
                    plan,
                    &create.name,
                    Role::KeepsTable,
                    Selected { query, sets: Sets::default(), sources, since },
                    false,
                )?;
                None
            }
            None => None,
        };
        Ok((format!("{} {} {name}", if replaced.is_some() { "replaced" } else { "created" }, word(kind)), id))
    }

    /// All of a definition but its number.
    fn define(
        &self,
        plan: &Plan,
        create: &Create,
        with: &Properties,
        selected: Option<&Selected>,
    ) -> Result<Definition, SqlError> {
        let (name, options) = (&create.name.text, &self.shared.context.options);
        let primary: Vec<_> = create.columns.iter().filter(|it| it.is_key).map(|it| it.name.text.clone()).collect();
        let key = (create.kind == Kind::Table).then(|| match selected.map(|selected| Plan::of(&selected.query)) {
            Some(plan) => Key {
                columns: plan.key_columns().to_vec(),
                is_windowed: plan.result_type() == ResultType::WindowedTable,
            },
            None => Key { columns: primary.iter().cloned().map(Some).collect(), is_windowed: false },
        });
        let (timestamp, timestamp_format) = match selected.and_then(|selected| self.passed_on(selected)) {
            Some(source) if with.timestamp.is_none() && key.is_none() => {
                (source.timestamp.clone(), source.timestamp_format.clone())
            }
            _ => (with.timestamp.clone(), with.timestamp_format.clone()),
        };
        let mistake = |reason: String| plan.mistake(create.name.span, reason, "choose another name");
        let is_plain_stream = key.is_none() && selected.is_none() && with.topic.is_none();
        let route = if self.foreign(&StreamName::Named(name.clone())).is_some() {
            if selected.is_some() || !(is_plain_stream || options.is_trial) {
                return Err(mistake(format!("`{name}` has an input already")));
            }
            None
        } else if is_plain_stream {
            Some(Route {
                address: Address::own(options.own_name(format_args!("stream-{name}"))),
                framing: Framing::Blocks,
            })
        } else {
            let address = with.topic.clone().map_or_else(|| address(name, options), Ok).map_err(mistake)?;
            Some(Route {
                address,
                framing: if primary.is_empty() { Framing::Records } else { Framing::Keyed(primary) },
            })
        };
        if with.retention.is_some() && route.is_none() {
            let help = "name its topic in WITH (TOPIC = '…'), and not in the backend's settings";
            return Err(plan.mistake(create.name.span, format!("`{name}` has an input that cannot be kept"), help));
        }
        Ok(Definition {
            name: name.clone(),
            number: 0,
            columns: create.columns.iter().map(|column| (column.name.text.clone(), column.declared.clone())).collect(),
            key,
            first: (route.is_some() && with.topic.is_none()).then(Vec::new),
            route,
            timestamp,
            timestamp_format,
            is_derived: selected.is_some(),
            retention: with.retention,
        })
    }

    /// The first source of a query whose rows still have that source's field of event time.
    fn passed_on(&self, selected: &Selected) -> Option<&Arc<Definition>> {
        let source = self.definitions.streams.get(selected.sources.first()?.as_ref()?)?;
        let field = source.timestamp.as_ref()?;
        let is_kept = selected.query.columns().map_or(selected.sources.len() == 1, |columns| columns.contains(field));
        is_kept.then_some(source)
    }

    /// Why one definition cannot take another's place, with the state that there is.
    fn check_replacement(&self, old: &Definition, new: &Definition, selected: Option<&Selected>) -> Result<(), String> {
        let creator = self.definitions.writers_of(&old.name).find(|query| query.role != Role::Inserts);
        if old.is_derived != new.is_derived {
            return Err(format!("it was created {} AS SELECT", if old.is_derived { "with" } else { "without" }));
        }
        match (creator, selected) {
            (Some(creator), Some(selected)) => {
                let before = creator.plan(&self.declared().changing).map_err(|error| error.to_string())?;
                host::fits(&before, &selected.query)?;
            }
            (None, Some(_)) if old.key.is_some() => {
                return Err("its query was terminated, and the state is gone".into());
            }
            _ => {}
        }
        let is_retimed = (&old.timestamp, &old.timestamp_format) != (&new.timestamp, &new.timestamp_format);
        match self.definitions.readers_of(&old.name).next() {
            _ if old.key != new.key => Err("its key would change".into()),
            _ if old.retention.is_some() && new.retention.is_none() => {
                Err("without a RETENTION its history would be lost".into())
            }
            _ if old.route != new.route => Err("its topic would change".into()),
            Some(reader) if is_retimed => Err(format!("its event time would change under the query {}", reader.id)),
            _ => Ok(()),
        }
    }
}
