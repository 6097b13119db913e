//! Flags that are given in other ways too: in the environment, a config file or a URL's query.
//!
//! Each setting is turned back into its flag, so that clap alone knows the names, the types and the defaults.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::config::File;

const PREFIX: &str = "QUERIER_";

/// Variables that are no flag of `serve`, and no mistake.
const OTHER_VARIABLES: [&str; 3] = ["TOKEN", "SERVER", "CA_FILE"];

/// The flags of `T`, gathered one by one.
pub(super) struct Flags<T> {
    command: Command,
    /// The arguments of each flag, by its name.
    given: BTreeMap<String, Vec<OsString>>,
    parsed: PhantomData<T>,
}

impl<T: Args> Flags<T> {
    pub(super) fn new() -> Self {
        let command = T::augment_args(Command::new("querier").no_binary_name(true).disable_help_flag(true));
        Self { command, given: BTreeMap::new(), parsed: PhantomData }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        self.described().map(|(name, _)| name)
    }

    /// The name and the help of each.
    pub(super) fn described(&self) -> impl Iterator<Item = (String, String)> {
        let help = |flag: &Arg| flag.get_help().map(ToString::to_string).unwrap_or_default();
        self.command.get_arguments().filter_map(move |flag| Some((flag.get_long()?.to_owned(), help(flag))))
    }

    /// Gives a flag these values, in place of any that it had. A switch takes `true`, `false` or an empty text.
    pub(super) fn set(&mut self, name: &str, values: impl IntoIterator<Item: Into<OsString>>) -> Result<()> {
        let flag = self.find(name)?;
        let mut arguments = Vec::new();
        for value in values.into_iter().map(Into::into) {
            match value.to_str() {
                _ if flag.get_action().takes_values() => {
                    arguments.push(OsString::from_iter([format!("--{name}=").into(), value]));
                }
                Some("true" | "1" | "") => arguments.push(format!("--{name}").into()),
                Some("false" | "0") => {}
                _ => bail!("write true or false"),
            }
        }
        // Alone, so that the caller can say where a wrong value came from.
        self.command.try_get_matches_from_mut(&arguments).map_err(|error| reason(&error))?;
        self.given.insert(name.to_owned(), arguments);
        Ok(())
    }

    pub(super) fn parse(mut self) -> Result<T> {
        let matches = self.command.try_get_matches_from_mut(self.given.into_values().flatten());
        matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| reason(&error))
    }

    fn find(&self, name: &str) -> Result<&Arg> {
        let is_named = |flag: &&Arg| {
            flag.get_long().into_iter().chain(flag.get_all_aliases().into_iter().flatten()).any(|long| long == name)
        };
        self.command.get_arguments().find(is_named).with_context(|| {
            let names: Vec<_> = self.names().collect();
            match querier_sql::nearest(name, names.iter().map(String::as_str)) {
                Some(nearest) => format!("there is no such setting; did you mean {nearest}?"),
                None => format!("there is no such setting; there are: {}", names.join(", ")),
            }
        })
    }

    fn set_from_environment(&mut self) -> Result<()> {
        for (variable, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
            let variable = variable.to_string_lossy();
            let Some(rest) = variable.strip_prefix(PREFIX).filter(|rest| !is_foreign(rest)) else { continue };
            let name = rest.to_lowercase().replace('_', "-");
            let set = match self.find(&name).map(|flag| matches!(flag.get_action(), ArgAction::Append)) {
                Ok(true) => self.set(&name, value.to_string_lossy().split_whitespace()),
                _ => self.set(&name, [value]),
            };
            set.with_context(|| variable.into_owned())?;
        }
        Ok(())
    }
}

/// Whether a variable, less its prefix, is for someone else.
fn is_foreign(name: &str) -> bool {
    // Kubernetes sets these for each Service whose name starts with `querier`.
    OTHER_VARIABLES.contains(&name) || name.ends_with("SERVICE_HOST") || name.split('_').any(|word| word == "PORT")
}

/// What clap says, without its usage.
fn reason(error: &clap::Error) -> anyhow::Error {
    let said = error.to_string();
    let said = said.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    anyhow!("{}", said.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// A command whose flags win over the environment, which wins over the file that its flag `--config` names.
pub(super) struct Layered<T>(ArgMatches, PhantomData<T>);

impl<T: Args> Layered<T> {
    pub(super) fn resolve(&self) -> Result<T> {
        let mut flags = Flags::<T>::new();
        if let Some(path) = self.0.get_one::<PathBuf>("config") {
            let place = || format!("cannot read {}", path.display());
            for (key, value) in File::read(path).with_context(place)?.settings {
                let set = texts(value).and_then(|values| flags.set(&key.replace('_', "-"), values));
                set.context(key).with_context(place)?;
            }
        }
        flags.set_from_environment()?;
        for flag in Flags::<T>::new().command.get_arguments() {
            let id = flag.get_id().as_str();
            if let (Some(ValueSource::CommandLine), Some(name)) = (self.0.value_source(id), flag.get_long()) {
                flags.set(name, self.0.get_raw(id).into_iter().flatten())?;
            }
        }
        flags.parse()
    }
}

fn texts(value: toml::Value) -> Result<Vec<String>> {
    let text = |value| match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(_) | toml::Value::Boolean(_) => Ok(value.to_string()),
        _ => bail!("write text, a whole number, true or false, or a list of those"),
    };
    match value {
        toml::Value::Array(values) => values.into_iter().map(text).collect(),
        value => Ok(vec![text(value)?]),
    }
}

impl<T: Args> Args for Layered<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}

impl<T> FromArgMatches for Layered<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
