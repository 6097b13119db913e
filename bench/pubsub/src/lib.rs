//! What the benchmarks in `src/bin` share: payloads, timing, and the table that they print.
//!
//! Each takes `--check`, which runs it once at a tiny size: the answers are checked, and the figures mean nothing.
//!
//! ```
//! use pubsub_bench::{Figure, Row, Target};
//!
//! let row = Row::new("memory, 16 B", Figure::Rate(6e6)).peer(Figure::Rate(1e6)).target(Target::Ratio(5.0));
//! assert_eq!(row.to_string(), "| memory, 16 B | 6000000/s | 1000000/s | 6.00 | ratio ≥ 5 | yes |");
//! ```

use std::fmt;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use pubsub_core::Bytes;

/// The sizes of payload that every benchmark measures, with their names.
pub const SIZES: [(usize, &str); 2] = [(16, "16 B"), (1024, "1 KiB")];

/// The first lines of a Markdown table of [`Row`]s.
pub const HEADER: &str = "| work | ours | peer | ratio | target | met? |\n|---|---|---|---|---|---|";

/// The id of each message that goes through a broker.
pub const ID: &str = "order-1234";

const CHECK: &str = "--check";

/// The program's arguments, less `--check`.
pub fn arguments() -> impl Iterator<Item = String> {
    std::env::args().skip(1).filter(|argument| argument != CHECK)
}

/// `full`, or `tiny` under `--check`.
pub fn scaled(full: usize, tiny: usize) -> usize {
    static IS_CHECK: LazyLock<bool> = LazyLock::new(|| std::env::args().any(|argument| argument == CHECK));
    if *IS_CHECK { tiny } else { full }
}

/// How many rounds are run first and left out, to warm a broker up.
pub fn warm_ups() -> usize {
    scaled(1, 0)
}

/// Fails unless a message that was read has [`ID`], and a payload of `size` bytes.
#[inline]
pub fn check_message(id: Option<&[u8]>, payload: &[u8], size: usize) -> anyhow::Result<()> {
    anyhow::ensure!(id == Some(ID.as_bytes()) && payload.len() == size, "a message is not the one that was sent");
    Ok(())
}

/// Endless payloads of `size` random bytes. None repeats within 4 MiB, so compression gains nothing.
pub fn payloads(size: usize) -> impl Iterator<Item = Bytes> + Clone + Send {
    let mut pool = vec![0; (4 << 20) + size];
    fastrand::Rng::with_seed(1).fill(&mut pool);
    let pool = Bytes::from(pool);
    (0..4 << 20).step_by(size.max(1)).cycle().map(move |start| pool.slice(start..start + size))
}

/// Runs `work`, which moves `messages`, and gives how many it moved in a second.
pub async fn rate<E>(messages: usize, work: impl Future<Output = Result<(), E>>) -> Result<f64, E> {
    let start = Instant::now();
    work.await?;
    Ok(messages as f64 / start.elapsed().as_secs_f64())
}

/// The least sample that `percent` of `samples` do not exceed.
///
/// # Panics
///
/// If there is no sample.
pub fn percentile<T: Copy + PartialOrd>(samples: &mut [T], percent: usize) -> T {
    samples.sort_by(|a, b| a.partial_cmp(b).expect("samples are comparable"));
    samples[(samples.len() * percent).div_ceil(100).saturating_sub(1)]
}

/// One line of the table.
#[derive(Clone, Debug)]
#[must_use]
pub struct Row {
    work: String,
    ours: Figure,
    peer: Option<Figure>,
    targets: Vec<Target>,
}

impl Row {
    /// Our figure for some work.
    pub fn new(work: impl Into<String>, ours: Figure) -> Self {
        Self { work: work.into(), ours, peer: None, targets: Vec::new() }
    }

    /// Sets the peer's figure for the same work. The ratio is ours over the peer's.
    pub fn peer(self, peer: Figure) -> Self {
        Self { peer: Some(peer), ..self }
    }

    /// Adds a target. Meeting any one of a row's targets is enough.
    pub fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.ours.value() / self.peer?.value())
    }

    fn meets(&self, target: Target) -> bool {
        match target {
            Target::Ratio(least) => self.ratio().is_some_and(|ratio| ratio >= least),
            Target::RatioAtMost(most) => self.ratio().is_some_and(|ratio| ratio <= most),
            Target::Rate(least) => self.ours.value() >= least,
            Target::Under(most) => self.ours.value() < most.as_secs_f64(),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let peer = self.peer.map(|peer| peer.to_string()).unwrap_or_default();
        let ratio = self.ratio().map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        let targets = self.targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" or ");
        let met = match self.targets.iter().any(|&target| self.meets(target)) {
            true => "yes",
            false if self.targets.is_empty() => "",
            false => "no",
        };
        write!(f, "| {} | {} | {peer} | {ratio} | {targets} | {met} |", self.work, self.ours)
    }
}

/// Something measured.
#[derive(Clone, Copy, Debug)]
pub enum Figure {
    /// Messages a second.
    Rate(f64),
    /// A latency.
    Time(Duration),
}

impl Figure {
    fn value(self) -> f64 {
        match self {
            Self::Rate(rate) => rate,
            Self::Time(time) => time.as_secs_f64(),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate(rate) => write!(f, "{rate:.0}/s"),
            Self::Time(time) => write!(f, "{time:.1?}"),
        }
    }
}

/// What a row should reach.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// At least this many times the peer's figure.
    Ratio(f64),
    /// At most this many times the peer's figure, for a latency.
    RatioAtMost(f64),
    /// At least this many messages a second.
    Rate(f64),
    /// A latency under this.
    Under(Duration),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ratio(least) => write!(f, "ratio ≥ {least}"),
            Self::RatioAtMost(most) => write!(f, "ratio ≤ {most}"),
            Self::Rate(least) => write!(f, "≥ {least}/s"),
            Self::Under(most) => write!(f, "< {most:?}"),
        }
    }
}
