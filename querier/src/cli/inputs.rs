//! Which inputs feed which stream.

use std::path::{Path, PathBuf};

use clap::Args;
use querier_engine::{Plan, StreamName};

use super::event_time::{self, EventTime};
use super::script::Script;
use super::topic::Topic;
use super::{Failure, files};
use crate::backend::OpenFeed;
use crate::{Extent, Query, ReadOptions, Result, Settings, Stream, Tally};

/// The flags that name streams.
#[derive(Args)]
#[command(mut_arg("formats", |flag| flag.requires("timestamps")))]
pub(super) struct Streams {
    /// A named stream, for FROM; repeat it for more streams, or for more inputs of one
    #[arg(long = "stream", value_name = "NAME=INPUT", value_parser = named)]
    named: Vec<(String, Input)>,
    /// A named lookup table, which a join reads whole before its first record
    #[arg(long = "table", value_name = "NAME=INPUT", value_parser = named)]
    tables: Vec<(String, Input)>,
    /// Keep reading files as they grow, also when they are rotated or truncated
    #[arg(long, short = 'F')]
    follow: bool,
    #[command(flatten)]
    event_time: EventTime,
}

/// Where records come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Stdin,
    File(PathBuf),
}

/// One stream that the queries read.
#[derive(Default)]
pub(super) struct Planned {
    /// What the queries call it.
    pub(super) names: Vec<StreamName>,
    pub(super) inputs: Vec<Input>,
    pub(super) topics: Vec<Topic>,
    pub(super) is_followed: bool,
}

impl Streams {
    /// The streams that the queries read. The default one also answers to any one name that nothing else defines.
    pub(super) fn plan(
        &self,
        script: &Script,
        queries: &[Query],
        is_written: impl Fn(&StreamName) -> bool,
        inputs: Vec<Input>,
        find_topic: impl Fn(&str, bool) -> Result<Option<Topic>, Failure>,
    ) -> Result<Vec<Planned>, Failure> {
        let has_default = !inputs.is_empty() || self.named.is_empty();
        let mut default =
            Planned { inputs: if inputs.is_empty() { vec![Input::Stdin] } else { inputs }, ..Planned::default() };
        let mut planned: Vec<Planned> = Vec::new();
        for query in queries {
            let plan = Plan::of(query);
            for (source, name) in plan.streams().enumerate() {
                let refuse = |message, help| script.refuse(script.place(query, plan.mistake_at(source, message, help)));
                if planned.iter().chain([&default]).any(|stream| stream.names.contains(name)) {
                    continue;
                }
                let inputs = self.inputs_of(name, has_default);
                if inputs.is_empty() && is_written(name) {
                    continue;
                }
                let is_first_name = !default.names.iter().any(|name| matches!(name, StreamName::Named(_)));
                if let Some(same) = planned.iter_mut().find(|stream| {
                    stream.inputs == inputs && (inputs == [Input::Stdin] || *name == StreamName::Default)
                }) {
                    same.names.push(name.clone());
                } else if !inputs.is_empty() {
                    planned.push(Planned { names: vec![name.clone()], inputs, ..Planned::default() });
                } else if let Some(file) =
                    name.name().filter(|name| name.contains(['.', '/']) && Path::new(name).is_file())
                {
                    let (message, help) =
                        (format!("there is no stream named `{file}`"), format!("a file takes single quotes: '{file}'"));
                    return Err(refuse(message, help));
                } else if has_default && (*name == StreamName::Default || is_first_name) {
                    default.names.push(name.clone());
                } else {
                    let (message, help) = self.unknown(name);
                    return Err(refuse(message, help));
                }
            }
        }
        if default.names.is_empty() && default.inputs != [Input::Stdin] && !planned.is_empty() {
            return Err(Failure::usage("no query reads the INPUT arguments; name them with --stream NAME=INPUT"));
        }
        planned.extend(Some(default).filter(|default| !default.names.is_empty()));
        for stream in &mut planned {
            let is_table = stream.written_names().any(|name| self.tables.iter().any(|(table, _)| table == name));
            stream.resolve(|input| find_topic(input, is_table))?;
            stream.is_followed = self.follow && !is_table;
        }
        if planned.iter().flat_map(|stream| &stream.inputs).filter(|&input| *input == Input::Stdin).count() > 1 {
            return Err(Failure::usage("the standard input can be read only once"));
        }
        Ok(planned)
    }

    /// The settings, with each stream's event time and whether it ends.
    pub(super) fn declare(&self, mut settings: Settings, planned: &[Planned]) -> Result<Settings, Failure> {
        let all_names: Vec<&str> =
            planned.iter().flat_map(Planned::written_names).chain(self.all().map(|(name, _)| &**name)).collect();
        let is_name = |name: &str| all_names.contains(&name);
        let is_mistaken = |path: &str| path.contains('=') && !path.contains(['"', '`']);
        let mut unnamed = self.event_time.timestamps.iter().filter(|path| event_time::split(path, is_name).0.is_none());
        if let Some(unknown) = unnamed.find(|path| is_mistaken(path)) {
            return Err(Failure::usage(format_args!(
                "--timestamp {unknown} names no stream; write PATH, or NAME=PATH with the name of one"
            )));
        }
        for stream in planned {
            let names: Vec<_> = stream.written_names().collect();
            let declared = self.event_time.of(&names, is_name).map_err(Failure::usage)?;
            let declared = declared.extent(stream.extent());
            for name in names {
                let is_table = self.tables.iter().any(|(table, _)| table == name);
                settings = settings
                    .stream(name, if is_table { declared.clone().extent(Extent::Table) } else { declared.clone() });
            }
            if stream.names.contains(&StreamName::Default) {
                settings = settings.other_streams(declared);
            }
        }
        Ok(settings)
    }

    /// Each name, with one of its inputs.
    pub(super) fn all(&self) -> impl Iterator<Item = &(String, Input)> {
        self.named.iter().chain(&self.tables)
    }

    fn inputs_of(&self, stream: &StreamName, has_default: bool) -> Vec<Input> {
        let of = |wanted: &str| self.all().filter(|(name, _)| name == wanted).map(|(_, input)| input.clone()).collect();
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
        let nearest = querier_sql::nearest(name, self.all().map(|(name, _)| &**name));
        let help = nearest
            .map_or_else(|| format!("add --stream {name}=INPUT"), |nearest| format!("did you mean `{nearest}`?"));
        (format!("there is no stream named `{name}`"), help)
    }
}

impl Planned {
    pub(super) fn extent(&self) -> Extent {
        let of_input = |input| if self.size_of(input).is_some() { Extent::File } else { Extent::Endless };
        self.inputs.iter().map(of_input).chain(self.topics.iter().map(Topic::extent)).min().unwrap_or_default()
    }

    /// How many bytes there are to read, if that is known.
    pub(super) fn size(&self) -> Option<u64> {
        self.inputs.iter().map(|input| self.size_of(input)).chain(self.topics.iter().map(|_| None)).sum()
    }

    fn size_of(&self, input: &Input) -> Option<u64> {
        let is_read_on = self.is_followed && *input != Input::Stdin;
        input.path().metadata().ok().filter(|about| about.is_file() && !is_read_on).map(|about| about.len())
    }

    /// Moves the inputs that name topics to where those belong, and finds the files that the others name.
    fn resolve(&mut self, find: impl Fn(&str) -> Result<Option<Topic>, Failure>) -> Result<(), Failure> {
        for input in std::mem::take(&mut self.inputs) {
            match (find(&input.to_string())?, input) {
                (Some(topic), _) => self.topics.push(topic),
                (None, Input::Stdin) => self.inputs.push(Input::Stdin),
                (None, Input::File(path)) => self.inputs.extend(files::expand(&path)?.into_iter().map(Input::File)),
            }
        }
        Ok(())
    }

    fn written_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().filter_map(StreamName::name)
    }
}

impl Input {
    pub(super) fn path(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("/dev/stdin"),
            Self::File(path) => path,
        }
    }

    pub(super) async fn read(&self, stream: &Stream, feed: OpenFeed, options: ReadOptions) -> Result<Tally> {
        match self {
            Self::Stdin => stream.feed_reader(feed, std::io::stdin(), options).await,
            Self::File(path) => stream.feed_file(feed, path.clone(), options).await,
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
