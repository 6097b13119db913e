//! `querier stage`, as real processes. In all but `spark`, the test itself is the driver.

mod batches;
mod driver;
mod frames;
mod requests;
#[cfg(feature = "kafka")]
mod spark;
mod workload;
