//! The flags that say how an input is read, as the query parameters of a POST.

use std::collections::BTreeMap;

use clap::Args;

use crate::ReadOptions;
use crate::cli::Failure;
use crate::cli::flags::Flags;
use crate::cli::formats::Formats;
use crate::server::Parameters;

pub(super) const PARAMETERS: Parameters = Parameters { list: || Flags::<Post>::new().described().collect(), parse };

#[derive(Args)]
struct Post {
    /// Take no record if one is bad
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    formats: Formats,
}

fn parse(pairs: Vec<(String, String)>) -> Result<(ReadOptions, bool), String> {
    if pairs.is_empty() {
        return Ok((ReadOptions::default(), false));
    }
    let (mut flags, mut values) = (Flags::<Post>::new(), BTreeMap::<_, Vec<_>>::new());
    pairs.into_iter().for_each(|(name, value)| values.entry(name).or_default().push(value));
    for (name, values) in values {
        flags.set(&name, values).map_err(|error| format!("parameter {name:?}: {error}"))?;
    }
    let Post { strict, formats } = flags.parse().map_err(|error| error.to_string())?;
    match formats.options() {
        Ok(options) => Ok((options, strict)),
        Err(Failure::Usage(error) | Failure::Running(error)) => Err(error.to_string()),
        Err(Failure::Reported) => Err("the parameters do not fit together".into()),
    }
}
