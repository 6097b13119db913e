//! The `main` that [`suite!`](super::suite) writes.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use tokio::runtime::Builder;
use tokio::sync::RwLock;

use super::{Check, Harness, Verdict};

/// Checks mostly wait, so more of them run at once than there may be cores.
const THREADS: usize = 8;

/// Shared by the checks that are running, and held alone by one that would disturb others.
static FLOOR: RwLock<()> = RwLock::const_new(());

/// Gathers the tests of each harness, and runs them.
#[derive(Debug, Default)]
pub struct Runner {
    together: Vec<Trial>,
    alone: Vec<Trial>,
}

impl Runner {
    /// Adds every check, each on a harness of its own from `start`.
    #[must_use]
    pub fn with<H, Started>(mut self, suite: &str, start: impl Fn() -> Started + Copy + Send + 'static) -> Self
    where
        H: Harness,
        Started: Future<Output = Result<H, Box<dyn Error>>>,
    {
        for check in Check::all() {
            let trial = Trial::ignorable_test(format!("{suite}::{}", check.name()), move || run_one(check, start()));
            if check.runs_alone { &mut self.alone } else { &mut self.together }.push(trial);
        }
        self
    }

    /// Runs the tests that the command line picks.
    pub fn run(mut self) -> ExitCode {
        let mut arguments = Arguments::from_args();
        if std::env::var_os("RUST_TEST_THREADS").is_none() {
            arguments.test_threads.get_or_insert(THREADS);
        }
        self.together.append(&mut self.alone);
        libtest_mimic::run(&arguments, self.together).exit_code()
    }
}

fn run_one<H: Harness>(
    check: Check,
    start: impl Future<Output = Result<H, Box<dyn Error>>>,
) -> Result<Completion, Failed> {
    let _shared = (!check.runs_alone).then(|| FLOOR.blocking_read());
    let _alone = check.runs_alone.then(|| FLOOR.blocking_write());
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let verdict = runtime.block_on(async { Ok::<_, Box<dyn Error>>(check.run(start.await?).await) });
    runtime.shutdown_timeout(Duration::from_secs(5));
    match verdict.map_err(|error| format!("the harness did not start: {error}"))? {
        Verdict::Kept => Ok(Completion::Completed),
        Verdict::Skipped(reason) => Ok(Completion::ignored_with(reason)),
        Verdict::Broken(evidence) => Err(format!("promise: {}\n broken: {evidence}", check.promise()).into()),
    }
}
