//! One handler, from its start to its run's end.

use std::any::Any;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use tokio::time::sleep;

use super::Handler;
use super::run::{End, Run};
use crate::TraceContext;

/// Runs the handler until it returns, or the run is ended from outside.
pub(super) async fn handle(run: Arc<Run>, handler: Handler) {
    let time_left = run.query.metadata().deadline().map(|deadline| deadline.duration_since(SystemTime::now()));
    let deadline = async {
        match time_left {
            None => pending().await,
            Some(Ok(left)) => sleep(left).await,
            Some(Err(_)) => {}
        }
    };
    let cut_short = async {
        run.ended.cancelled().await;
        // A handler that has sent its last reply may still tidy up, until the server stops.
        if !run.was_cut_short() {
            run.stopping.cancelled().await;
        }
    };
    let handled = async { handler(run.query.content(), run.clone()).await };
    let handled = match TraceContext::of(&run.query) {
        Some(trace) => trace.scope(handled).left_future(),
        None => handled.right_future(),
    };
    let handled = AssertUnwindSafe(handled).catch_unwind();
    tokio::select! {
        biased;
        () = cut_short => {}
        () = deadline => run.end(End::TimedOut),
        result = handled => match result {
            Ok(Ok(())) => run.end(End::Complete(None)),
            Ok(Err(error)) => run.end(End::Fail(&error.to_string())),
            Err(panic) => run.end(End::Fail(&format!("the handler panicked: {}", panic_message(&*panic)))),
        },
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
