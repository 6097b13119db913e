//! A shell's statements on inputs, which each reads anew.

use std::collections::HashMap;

use pubsub_connect::{Bus, MemoryPubSub, Registry};
use querier_engine::{Command, Plan, StreamName};
use querier_sql::spelling;

use super::words::{self, Names};
use super::{Shell, sample};
use crate::cli::Failure;
use crate::cli::inputs::Input;
use crate::cli::local::Prepared;
use crate::cli::print::Output;
use crate::cli::script::Script;
use crate::cli::signals::Signals;
use crate::{Client, Query};

pub(super) struct Here<'s> {
    shell: &'s Shell,
    registry: &'s Registry,
    /// The fields of each input that has been sampled.
    sampled: HashMap<String, Vec<String>>,
}

impl<'s> Here<'s> {
    pub(super) fn new(shell: &'s Shell, registry: &'s Registry) -> Result<Self, Failure> {
        let here = Self { shell, registry, sampled: HashMap::new() };
        let named = shell.local.streams.all().map(|(name, _)| spelling(name));
        for source in named.chain((!shell.inputs.is_empty()).then(|| "STREAM".into())) {
            here.prepare(&format!("SELECT * FROM {source}"))?;
        }
        Ok(here)
    }

    pub(super) fn first_try(&self) -> String {
        match self.shell.local.streams.all().next() {
            _ if !self.shell.inputs.is_empty() => "DESCRIBE STREAM".to_owned(),
            Some((name, _)) => format!("DESCRIBE {}", spelling(name)),
            None => "DESCRIBE 'FILE'".to_owned(),
        }
    }

    pub(super) async fn answer(&self, script: &str, output: &Output) -> Result<(), Failure> {
        self.shell.local.answer(self.registry, self.prepare(script)?, output, Signals::interrupt()?).await
    }

    pub(super) async fn check(&self, script: &str) -> Result<(), Failure> {
        let (bus, limits) = (Bus::new(MemoryPubSub::new()), &self.shell.local.limits);
        let _backend = limits.backend(&bus, limits.settings()?).start().await?;
        Client::new(&bus).await?.submit(script).await.map(drop).map_err(Failure::usage)
    }

    /// Adds the streams, and the fields of those that the statement names, or else of all.
    pub(super) async fn add_names(&mut self, text: &str, names: &mut Names) {
        let Shell { inputs, local, .. } = self.shell;
        names.streams.extend(local.streams.all().map(|(name, _)| spelling(name).into_owned()));
        let named = local.streams.all().filter(|(name, _)| words::mentions(text, name)).map(|(_, input)| input.clone());
        let mut wanted: Vec<Input> = named.chain(words::files(text).map(Input::from)).collect();
        if wanted.is_empty() || words::mentions(&text.to_uppercase(), "STREAM") {
            wanted.extend(inputs.iter().map(Input::from).chain(local.streams.all().map(|(_, input)| input.clone())));
        }
        for input in wanted {
            let name = input.to_string();
            if self.sampled.get(&name).is_none_or(Vec::is_empty) {
                self.sampled
                    .insert(name.clone(), sample::fields(&input, local, self.registry).await.unwrap_or_default());
            }
            names.fields.extend_from_slice(&self.sampled[&name]);
        }
    }

    fn may_read_default(&self, script: &str) -> bool {
        let local = &self.shell.local;
        let is_default = |stream: &StreamName| match stream {
            StreamName::Default => true,
            StreamName::Named(name) => local.streams.all().all(|(named, _)| named != name),
            StreamName::Location(_) => false,
        };
        let queries = local.limits.settings().ok().and_then(|settings| Query::parse_script(script, &settings).ok());
        let may_read = |query: &Query| match Plan::of(query).command() {
            Some(command) => matches!(command, Command::Create(_) | Command::InsertSelect { .. }),
            None => Plan::of(query).streams().any(is_default),
        };
        queries.is_none_or(|queries| queries.iter().any(may_read))
    }

    fn prepare(&self, text: &str) -> Result<Prepared, Failure> {
        let script = Script { text: text.to_owned(), origin: String::new() };
        // A run refuses inputs that nothing reads, but here the next statement may read them.
        let inputs = self.shell.inputs.iter().filter(|_| self.may_read_default(text)).map(Input::from).collect();
        let prepared = self.shell.local.prepare(script, inputs)?;
        match prepared.inputs().find(|input| **input == Input::Stdin || !input.path().is_file()) {
            None => {}
            Some(Input::Stdin) => {
                return Err(Failure::usage(
                    "the shell reads no records from its standard input; write FROM 'file', or start it with an INPUT",
                ));
            }
            Some(pipe) => {
                return Err(Failure::usage(format_args!(
                    "{pipe} can be read only once; save it, or use `querier run`"
                )));
            }
        }
        Ok(prepared)
    }
}
