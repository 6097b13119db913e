//! Which inputs feed which stream.

use std::path::PathBuf;

use clap::Args;
use querier_engine::{Plan, StreamName};

use super::Failure;
use crate::{Query, Result, Stream, Tally};

/// The flags that name streams.
#[derive(Args)]
pub(super) struct Streams {
    /// A named stream, for FROM; repeat it for more streams, or for more inputs of one
    #[arg(long = "stream", value_name = "NAME=INPUT", value_parser = named)]
    named: Vec<(String, Input)>,
}

/// Where records come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Stdin,
    File(PathBuf),
}

/// One stream that the queries read.
pub(super) struct Planned {
    /// What the queries call it.
    pub(super) names: Vec<StreamName>,
    pub(super) inputs: Vec<Input>,
}

impl Streams {
    /// The streams that the queries read. The default one also answers to any one name that nothing else defines.
    pub(super) fn plan(&self, queries: &[Query], inputs: Vec<Input>) -> Result<Vec<Planned>, Failure> {
        let has_default = !inputs.is_empty() || self.named.is_empty();
        let mut default =
            Planned { names: Vec::new(), inputs: if inputs.is_empty() { vec![Input::Stdin] } else { inputs } };
        let mut planned: Vec<Planned> = Vec::new();
        for plan in queries.iter().map(Plan::of) {
            for (source, name) in plan.streams().enumerate() {
                if planned.iter().chain([&default]).any(|stream| stream.names.contains(name)) {
                    continue;
                }
                let inputs = self.inputs_of(name, has_default);
                let is_first_name = !default.names.iter().any(|name| matches!(name, StreamName::Named(_)));
                if let Some(same) = planned.iter_mut().find(|stream| stream.inputs == inputs) {
                    same.names.push(name.clone());
                } else if !inputs.is_empty() {
                    planned.push(Planned { names: vec![name.clone()], inputs });
                } else if has_default && (*name == StreamName::Default || is_first_name) {
                    default.names.push(name.clone());
                } else {
                    let (message, help) = self.unknown(name);
                    return Err(Failure::usage(plan.mistake_at(source, message, help)));
                }
            }
        }
        if default.names.is_empty() && default.inputs != [Input::Stdin] && !planned.is_empty() {
            return Err(Failure::usage("no query reads the INPUT arguments; name them with --stream NAME=INPUT"));
        }
        planned.extend(Some(default).filter(|default| !default.names.is_empty()));
        if planned.iter().flat_map(|stream| &stream.inputs).filter(|&input| *input == Input::Stdin).count() > 1 {
            return Err(Failure::usage("the standard input can be read only once"));
        }
        planned.iter().flat_map(|stream| &stream.inputs).try_for_each(Input::check)?;
        Ok(planned)
    }

    fn inputs_of(&self, stream: &StreamName, has_default: bool) -> Vec<Input> {
        let of = |wanted: &str| {
            self.named.iter().filter(|(name, _)| name == wanted).map(|(_, input)| input.clone()).collect()
        };
        match (stream, self.named.first()) {
            (StreamName::Location(location), _) => vec![Input::from(location.clone())],
            (StreamName::Named(name), _) => of(name),
            (StreamName::Default, Some((only, _)))
                if !has_default && self.named.iter().all(|(name, _)| name == only) =>
            {
                of(only)
            }
            (StreamName::Default, _) => Vec::new(),
        }
    }

    fn unknown(&self, stream: &StreamName) -> (String, String) {
        let StreamName::Named(name) = stream else {
            return ("there are several streams".into(), "say which one to read with FROM".into());
        };
        let nearest = querier_sql::nearest(name, self.named.iter().map(|(name, _)| &**name));
        let help = nearest
            .map_or_else(|| format!("add --stream {name}=INPUT"), |nearest| format!("did you mean `{nearest}`?"));
        (format!("there is no stream named `{name}`"), help)
    }
}

impl Input {
    /// Finds a file that cannot be read before any record is.
    fn check(&self) -> Result<(), Failure> {
        let Self::File(path) = self else { return Ok(()) };
        match path.metadata() {
            Ok(about) if about.is_dir() => Err(anyhow::anyhow!("cannot read {self}: it is a folder").into()),
            Ok(_) => Ok(()),
            Err(error) => Err(anyhow::anyhow!("cannot read {self}: {error}").into()),
        }
    }

    pub(super) async fn read(&self, stream: &Stream) -> Result<Tally> {
        match self {
            Self::Stdin => stream.read(&self.to_string(), std::io::stdin()).await,
            Self::File(path) => stream.read_file(path).await,
        }
    }
}

impl<T: Into<PathBuf>> From<T> for Input {
    fn from(argument: T) -> Self {
        Some(argument.into()).filter(|path| path.as_os_str() != "-").map_or(Self::Stdin, Self::File)
    }
}

impl std::fmt::Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stdin => f.write_str("stdin"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

fn named(argument: &str) -> Result<(String, Input), &'static str> {
    let parts = argument.split_once('=').filter(|(name, input)| !name.is_empty() && !input.is_empty());
    parts.map(|(name, input)| (name.to_owned(), input.into())).ok_or("write NAME=INPUT, as in orders=orders.jsonl")
}
