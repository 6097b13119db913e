//! Proves that a [`PubSub`](crate::PubSub) keeps its promises. It needs the feature `conformance`.
//!
//! The kit is a test program of its own, so that it can report a skip and its reason:
//!
//! ```toml
//! [[test]]
//! name = "conformance"
//! harness = false
//! ```
//!
//! All of `tests/conformance.rs` is then one call of [`suite!`]:
//!
//! ```no_run
//! pubsub_core::conformance::suite! {
//!     memory: pubsub_core::MemoryPubSub::builder().partitions(4).build()?,
//! }
//! ```
//!
//! Each [`Check`] becomes a named test. One that needs a capability that the backend does not declare makes sure that
//! asking for it is refused, and is then skipped. To let the kit crash the broker, write a [`Harness`].

mod check;
mod checks;
mod counter;
mod evidence;
mod harness;
mod lab;
mod reader;
mod runner;
mod team;
mod writer;

pub use self::check::{Check, Verdict};
pub use self::harness::Harness;
#[doc(hidden)]
pub use self::runner::Runner;
#[doc(inline)]
pub use crate::__conformance_suite as suite;

/// Writes a `main` that runs every [`Check`] on each `name: harness`, as tests called `name::area::check`.
///
/// The harness is a [`Harness`], or a PubSub that can be cloned. Its expression may use `.await` and `?`, and is
/// evaluated anew for each test, in that test's runtime.
///
/// The program takes the arguments of any Rust test. Eight tests run at once unless `--test-threads` says otherwise,
/// and those that would disturb others, such as by crashing the broker, run last and alone.
#[doc(hidden)]
#[macro_export]
macro_rules! __conformance_suite {
    ($($name:ident: $harness:expr),+ $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::conformance::Runner::default()
                $(.with(::std::stringify!($name), || async { ::std::result::Result::Ok($harness) }))+
                .run()
        }
    };
}
