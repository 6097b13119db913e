//! Statement after statement, wherever they run.

use std::time::Duration;

use pubsub_connect::Registry;
use querier_engine::{Command, Plan, Span};

use super::Shell;
use super::here::Here;
use super::words::Names;
use crate::cli::{Failure, say};
#[cfg(feature = "server")]
use crate::cli::{remote::Remote, signals::Signals, submit};
use crate::{Query, Settings};

/// How long a completion may keep a person waiting.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Session<'s> {
    shell: &'s Shell,
    place: Place<'s>,
    /// The `SET` statements, which go before each later one, since they hold only within a script.
    kept: String,
}

enum Place<'s> {
    Here(Here<'s>),
    #[cfg(feature = "server")]
    Server(Remote),
}

impl<'s> Session<'s> {
    /// A mistake in the arguments, or a server that is not there, is told before the first prompt.
    pub(super) async fn open(shell: &'s Shell, registry: &'s Registry) -> Result<Self, Failure> {
        Ok(Self { shell, place: Place::open(shell, registry).await?, kept: String::new() })
    }

    /// A statement to start with.
    pub(super) fn first_try(&self) -> String {
        match &self.place {
            Place::Here(here) => here.first_try(),
            #[cfg(feature = "server")]
            Place::Server(_) => "SHOW STREAMS".to_owned(),
        }
    }

    /// Runs the statements one after another, up to one that fails.
    pub(super) async fn run(&mut self, text: &str) -> Result<(), Failure> {
        // Text that cannot be split gets its error as a statement.
        let spans = querier_sql::split(text).unwrap_or_else(|_| vec![Span { start: 0, end: text.len() }]);
        for span in spans {
            let statement = &text[span.start..span.end];
            let query = Query::parse(statement, &Settings::default()).ok();
            let (script, output) = (self.kept.clone() + statement, &self.shell.output);
            match (query.as_ref().and_then(|query| Plan::of(query).command()), &self.place) {
                (Some(Command::Set { .. }), place) => {
                    place.check(&script).await?;
                    self.kept = script + "; ";
                }
                (Some(Command::Create(_) | Command::InsertSelect { .. }), Place::Here(here)) => {
                    here.answer(&(self.kept.clone() + &text[span.start..]), output).await?;
                    say("notice", "without a server, what is created lasts only for the statements entered with it");
                    break;
                }
                (_, Place::Here(here)) => here.answer(&script, output).await?,
                #[cfg(feature = "server")]
                (_, Place::Server(remote)) => submit::answer(remote, &script, output, Signals::interrupt()?).await?,
            }
        }
        Ok(())
    }

    /// The names that a statement may go on with. What cannot be read in time has no fields: the query will tell why.
    pub(super) async fn names(&mut self, text: &str) -> Names {
        let mut names = Names::default();
        let adding = async {
            match &mut self.place {
                Place::Here(here) => here.add_names(text, &mut names).await,
                #[cfg(feature = "server")]
                Place::Server(remote) => super::server::add_names(remote, text, &mut names).await,
            }
        };
        let _ = tokio::time::timeout(PATIENCE, adding).await;
        names
    }

    pub(super) async fn close(self) {
        #[cfg(feature = "server")]
        if let Place::Server(remote) = self.place {
            remote.close().await;
        }
    }
}

impl<'s> Place<'s> {
    async fn open(shell: &'s Shell, registry: &'s Registry) -> Result<Self, Failure> {
        #[cfg(feature = "server")]
        if shell.inputs.is_empty() && shell.local.streams.all().next().is_none() && shell.target.is_given() {
            let remote = shell.target.connect(registry).await?;
            super::server::streams(&remote).await?;
            return Ok(Self::Server(remote));
        } else if shell.target.is_given_by_flag() {
            return Err(Failure::usage("a shell works on inputs or on a server, and not on both"));
        }
        Ok(Self::Here(Here::new(shell, registry)?))
    }

    /// Finds a mistake in statements that change nothing, and prints no answer.
    async fn check(&self, script: &str) -> Result<(), Failure> {
        match self {
            Self::Here(here) => here.check(script).await,
            #[cfg(feature = "server")]
            Self::Server(remote) => remote.submit(script).await.map(drop),
        }
    }
}
