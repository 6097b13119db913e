//! What the backend tells of itself each second, through the `metrics` facade.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use metrics::{counter, gauge};

use super::Shared;

/// What a stream has been given.
#[derive(Default)]
pub(super) struct Counters {
    pub(super) records: AtomicU64,
    pub(super) bad_records: AtomicU64,
    /// The records of the last second.
    pub(super) rate: AtomicU64,
    /// Both counts, as they were last reported.
    reported: [AtomicU64; 2],
}

pub(super) async fn measure(shared: Arc<Shared>) {
    loop {
        let began = Instant::now();
        tokio::time::sleep(Duration::from_secs(1)).await;
        for entry in shared.registry.all() {
            let (counters, stream) = (&entry.stream.intake.counters, [("stream", entry.name.clone())]);
            let [records, bad] = [(&counters.records, 0), (&counters.bad_records, 1)].map(|(count, place)| {
                let count = count.load(Relaxed);
                count - counters.reported[place].swap(count, Relaxed)
            });
            counters.rate.store((records as f64 / began.elapsed().as_secs_f64()).round() as u64, Relaxed);
            counter!("querier_records_total", &stream).increment(records);
            counter!("querier_bad_records_total", &stream).increment(bad);
            gauge!("querier_lag_seconds", &stream)
                .set(entry.tap().map_or(Duration::ZERO, |tap| tap.status.borrow().lag));
        }
        let persistent = shared.persistent_queries();
        gauge!("querier_queries", "kind" => "transient").set(shared.transients.lock().len() as f64);
        gauge!("querier_queries", "kind" => "persistent").set(persistent as f64);
        gauge!("querier_memory_bytes").set(shared.context.options.settings.memory_used() as f64);
        shared.context.log.tell_of_omissions();
    }
}
