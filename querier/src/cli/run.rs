//! `querier run`: one script, answered in this process.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use pubsub_connect::Registry;

use super::inputs::Input;
use super::local::Local;
use super::print::Output;
use super::script::Script;
use super::signals::Signals;
use super::{Failure, files};

#[derive(Args)]
#[command(after_help = "\
Examples:
  querier run \"DESCRIBE STREAM\" flights.jsonl
  querier run \"SELECT carrier, COUNT(*) AS n GROUP BY carrier ORDER BY n DESC\" flights.csv
  querier run \"SELECT ROWFILE, COUNT(*) WHERE status >= 500 GROUP BY ROWFILE\" 'logs/**/*.gz'
  querier run --follow \"SELECT TOP(10, path)\" app.log
  kubectl logs -f web | querier run \"SELECT status, COUNT(*) GROUP BY status WINDOWING TUMBLING(1000, TIME)\"
  querier run \"SELECT * WHERE ms > 500 LIMIT 10\" kafka://localhost:9092/clicks")]
pub(super) struct Run {
    /// The query, unless --file gives it
    #[arg(value_name = "SQL", required_unless_present = "file")]
    sql: Option<OsString>,
    /// Files of JSON, CSV, logfmt or plain lines, also gzip or zstd; globs; folders; topics; or - for the standard
    /// input [default: -]
    #[arg(value_name = "INPUT", value_hint = clap::ValueHint::AnyPath)]
    inputs: Vec<OsString>,
    /// Statements from a file. They run together, with the ids q1, q2, …
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    local: Local,
}

impl Run {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        let inputs = self.sql.iter().filter(|_| self.file.is_some()).chain(&self.inputs).map(Input::from).collect();
        let prepared = self.local.prepare(self.script()?, inputs)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome =
            runtime.block_on(async { self.local.answer(registry, prepared, &self.output, Signals::stop()?).await });
        // The process is about to end, which frees everything sooner than the tasks could.
        std::mem::forget(runtime);
        outcome
    }

    fn script(&self) -> Result<Script, Failure> {
        if let Some(file) = &self.file {
            return Ok(Script { text: files::read_text(file)?, origin: format!("{}: ", file.display()) });
        }
        let sql = self.sql.as_deref().and_then(|sql| sql.to_str());
        match sql.ok_or_else(|| Failure::usage("the SQL is not UTF-8"))? {
            file if std::path::Path::new(file).exists() => Err(Failure::usage(format_args!(
                "the SQL comes before the inputs, as in: querier run \"DESCRIBE STREAM\" {file}\n\
                 if that file holds the SQL, write --file before it"
            ))),
            sql => Ok(Script { text: sql.to_owned(), origin: String::new() }),
        }
    }
}
