//! The `querier` program.

#[cfg(feature = "server")]
mod broker;
mod formats;
mod inputs;
mod limits;
#[cfg(feature = "server")]
mod listening;
mod print;
mod rejects;
mod run;
mod topic;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use pubsub_connect::Registry;
use querier_io::printable;

/// SQL on streams of JSON: no schema, no cluster, no loading.
#[derive(Parser)]
#[command(name = "querier", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Answer a query on files, a pipe or topics, here and now
    Run(Box<run::Run>),
    /// Serve a PubSub over HTTP
    #[cfg(feature = "server")]
    Broker(Box<broker::Broker>),
}

/// The whole `querier` program, with the PubSubs of a registry.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     querier::main(pubsub_connect::Registry::new())
/// }
/// ```
pub fn main(registry: Registry) -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(run) => run.execute(&registry),
        #[cfg(feature = "server")]
        Command::Broker(broker) => broker.execute(&registry),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// Why a command did not succeed.
enum Failure {
    /// The arguments or the SQL were wrong, and nothing ran.
    Usage(anyhow::Error),
    /// Running failed.
    Running(anyhow::Error),
    /// Running failed, and the user has been told why.
    Reported,
}

impl Failure {
    fn usage(message: impl Display) -> Self {
        Self::Usage(anyhow::anyhow!("{message}"))
    }

    fn report(self) -> ExitCode {
        if let Self::Usage(error) | Self::Running(error) = &self {
            say("error", format_args!("{error:#}"));
        }
        ExitCode::from(if matches!(self, Self::Usage(_)) { 2 } else { 1 })
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Running(error.into())
    }
}

/// Writes a message to stderr. What it quotes of a record or a query cannot act on the terminal.
fn say(level: &str, message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(printable).collect();
    // There is nowhere to report that stderr is closed.
    let _ = std::io::stderr().write_all(format!("{level}: {}\n", lines.join("\n")).as_bytes());
}
