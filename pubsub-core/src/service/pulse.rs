//! The timer behind heartbeats and leases.

use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

/// Ticks several times in each heartbeat, and notices when this process itself was not running.
pub(super) struct Pulse {
    interval: Interval,
    heartbeat: Duration,
    count: u32,
    awake_since: Instant,
}

/// One tick of a [`Pulse`].
#[derive(Clone, Copy)]
pub(super) struct Tick {
    pub now: Instant,
    pub is_heartbeat: bool,
    period: Duration,
    awake_since: Instant,
}

impl Pulse {
    const TICKS_PER_HEARTBEAT: u32 = 4;

    pub(super) fn new(heartbeat: Duration) -> Self {
        let (now, period) = (Instant::now(), heartbeat / Self::TICKS_PER_HEARTBEAT);
        let mut interval = interval_at(now + period, period);
        interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { interval, heartbeat, count: 0, awake_since: now }
    }

    /// This is cancel safe.
    pub(super) async fn tick(&mut self) -> Tick {
        let due = self.interval.tick().await;
        let now = Instant::now();
        let overslept = now - due > self.heartbeat;
        if overslept {
            self.awake_since = now;
        }
        self.count = if overslept { 0 } else { (self.count + 1) % Self::TICKS_PER_HEARTBEAT };
        Tick { now, is_heartbeat: self.count == 0, period: self.interval.period(), awake_since: self.awake_since }
    }
}

impl Tick {
    /// Whether a peer last heard at `heard` will have been silent for `limit` by the next tick. Time in which this
    /// process could not listen does not count.
    pub(super) fn is_silent(self, heard: Instant, limit: Duration) -> bool {
        self.now.saturating_duration_since(heard.max(self.awake_since)) + self.period >= limit
    }
}
