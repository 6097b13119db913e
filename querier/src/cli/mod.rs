//! The `querier` program.

#[cfg(feature = "server")]
mod broker;
mod config;
mod event_time;
mod files;
#[cfg(feature = "server")]
mod flags;
mod formats;
mod gauge;
mod huge_pages;
mod inputs;
mod limits;
#[cfg(feature = "server")]
mod listening;
mod live;
mod local;
mod pipeline;
mod print;
mod reader;
mod rejects;
mod remarks;
#[cfg(feature = "server")]
mod remote;
mod run;
mod screen;
mod script;
#[cfg(feature = "server")]
mod serve;
mod shell;
mod signals;
#[cfg(feature = "server")]
mod stage;
#[cfg(feature = "server")]
mod submit;
mod topic;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use pubsub_connect::Registry;

use self::screen::say;

/// SQL on streams of JSON: no schema, no cluster, no loading.
#[derive(Parser)]
#[command(
    name = "querier",
    version,
    after_help = "\
Examples:
  querier run \"DESCRIBE STREAM\" app.log
  querier run \"SELECT status, COUNT(*) GROUP BY status\" app.log
  tail -f app.log | querier run \"SELECT TOP(10, path)\"
  querier shell flights.csv

Each command has more in its own --help."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Answer a query on files, a pipe or topics, here and now
    Run(Box<run::Run>),
    /// Take records and queries over HTTP
    #[cfg(feature = "server")]
    Serve(flags::Layered<serve::Serve>),
    /// Send a query to a server, and print its answer
    #[cfg(feature = "server")]
    Submit(Box<submit::Submit>),
    /// Ask one query after another, with history and completion
    Shell(Box<shell::Shell>),
    /// Serve a PubSub over HTTP
    #[cfg(feature = "server")]
    Broker(Box<broker::Broker>),
    /// Be one stage of a backend on Spark, in frames over stdin and stdout
    #[cfg(feature = "server")]
    #[command(subcommand, after_help = "Spark's driver calls these; docs/spark.md says how to start that.")]
    Stage(stage::Stage),
    /// Print a script that completes these commands and their flags
    #[command(after_help = "\
Examples:
  source <(querier completions bash)
  querier completions fish > ~/.config/fish/completions/querier.fish")]
    Completions {
        /// The shell that the script is for
        shell: clap_complete::Shell,
    },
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
        Command::Shell(shell) => shell.execute(&registry),
        #[cfg(feature = "server")]
        Command::Serve(serve) => serve.resolve().map_err(Failure::Usage).and_then(|serve| serve.execute(&registry)),
        #[cfg(feature = "server")]
        Command::Submit(submit) => submit.execute(&registry),
        #[cfg(feature = "server")]
        Command::Broker(broker) => broker.execute(&registry),
        #[cfg(feature = "server")]
        Command::Stage(stage) => stage.execute(&registry),
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "querier", &mut script);
    match std::io::stdout().write_all(&script) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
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
