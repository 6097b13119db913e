//! `querier shell`: statement after statement, on inputs or on a server.
//!
//! A person types on a thread of its own, so that a connection to a server stays alive meanwhile.

mod editor;
mod here;
mod sample;
#[cfg(feature = "server")]
mod server;
mod session;
mod words;

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use clap::Args;
use pubsub_connect::Registry;
use tokio::sync::{mpsc, oneshot};

use self::session::Session;
use self::words::Names;
use super::local::Local;
use super::print::Output;
use super::{Failure, screen};

#[derive(Args)]
#[command(after_help = "\
Examples:
  querier shell flights.csv
  querier shell --stream orders=orders.jsonl --table users=users.csv
  querier shell --follow app.log
  querier shell --server http://127.0.0.1:7700")]
pub(super) struct Shell {
    /// Files, globs, folders or topics. Each query reads them anew
    #[arg(value_name = "INPUT", value_hint = clap::ValueHint::AnyPath)]
    inputs: Vec<OsString>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    local: Local,
    #[cfg(feature = "server")]
    #[command(flatten)]
    target: super::remote::Target,
}

/// What the editor's thread asks for. It waits for the reply.
enum Request {
    Run(String, oneshot::Sender<()>),
    /// The names that a statement which starts so may go on with.
    Names(String, oneshot::Sender<Names>),
}

impl Shell {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async {
            let mut session = Session::open(&self, registry).await?;
            let outcome = if io::stdin().is_terminal() {
                converse(&mut session).await
            } else {
                session.run(&io::read_to_string(io::stdin())?).await
            };
            session.close().await;
            outcome
        });
        runtime.shutdown_background();
        outcome
    }
}

async fn converse(session: &mut Session<'_>) -> Result<(), Failure> {
    screen::whisper(&format!(
        "querier {}. Type `help` for help, or try: {}",
        env!("CARGO_PKG_VERSION"),
        session.first_try()
    ));
    let (requests, mut queue) = mpsc::channel(1);
    let editor = tokio::task::spawn_blocking(move || editor::run(requests));
    while let Some(request) = queue.recv().await {
        // An editor that has stopped waiting tells why when it is joined.
        match request {
            Request::Run(text, done) => {
                session.run(&text).await.map_err(Failure::report).ok();
                done.send(()).ok();
            }
            Request::Names(text, reply) => drop(reply.send(session.names(&text).await)),
        }
    }
    Ok(editor.await??)
}
