//! The flags that say where a stream's records have their time.

use clap::Args;

use crate::{QueryError, StreamSettings};

#[derive(Args)]
pub(super) struct EventTime {
    /// The field that holds event time, in every stream or in the named one [default: a record's arrival]
    #[arg(long = "timestamp", value_name = "[NAME=]PATH")]
    pub(super) timestamps: Vec<String>,
    /// How that field spells time: s, ms, us, ns or a strftime pattern [default: the usual spellings]
    #[arg(long = "timestamp-format", value_name = "[NAME=]FORMAT")]
    pub(super) formats: Vec<String>,
}

impl EventTime {
    /// What they say of the stream with these names: the last value that is given for it, or else for all. A path or a
    /// pattern may hold a `=` too, so the caller says what is the name of a stream.
    pub(super) fn of(&self, names: &[&str], is_name: impl Fn(&str) -> bool) -> Result<StreamSettings, QueryError> {
        let [field, format] = [&self.timestamps, &self.formats].map(|arguments| {
            let parts = arguments.iter().map(|argument| split(argument, &is_name));
            let own = parts.clone().rfind(|(name, _)| name.is_some_and(|name| names.contains(&name)));
            own.or_else(|| parts.clone().rfind(|(name, _)| name.is_none())).map(|(_, value)| value)
        });
        let declared = field.into_iter().try_fold(StreamSettings::default(), StreamSettings::timestamp)?;
        format.into_iter().try_fold(declared, StreamSettings::timestamp_format)
    }
}

/// The stream that an argument names, if it does, and the rest.
pub(super) fn split(argument: &str, is_name: impl Fn(&str) -> bool) -> (Option<&str>, &str) {
    let parts = argument.split_once('=').filter(|(name, _)| is_name(name));
    parts.map_or((None, argument), |(name, rest)| (Some(name), rest))
}
