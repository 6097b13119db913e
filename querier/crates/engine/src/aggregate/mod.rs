//! The table of aggregates. An aggregate is one entry: its name, arguments, help and [`Aggregate`].

mod basic;
mod cardinality;
mod collect;
mod distinct;
mod distribution;
mod frequent;
mod groups;
mod histogram;
mod key_set;
mod percentile;
mod pick;
mod states;
mod truth;
mod variance;

use std::sync::LazyLock;

use querier_record::{Spelling, Value};
use querier_sql::{Generator, GeneratorKind};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use groups::{GroupCall, Groups};
pub(crate) use states::{States, states};

use self::distinct::Distinct;
use self::frequent::Frequent;
use self::histogram::{Bins, histogram};
use self::percentile::Ranked;
use crate::Estimate;
use crate::expr::Scope;
use crate::functions::{About, Args, Refusal};
use crate::notice::Outcome;

pub(crate) fn table() -> &'static [Entry] {
    static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let families = [basic::all, cardinality::all, collect::all, frequent::all, percentile::all, pick::all];
        families.into_iter().chain([truth::all, variance::all]).flat_map(|all| all()).collect()
    });
    &TABLE
}

/// The states of an aggregate that gives rows.
pub(crate) fn generator(generator: &Generator) -> Result<Box<dyn States>, Refusal> {
    Ok(match &generator.kind {
        GeneratorKind::Quantile(points) => states(Ranked::quantile(points)),
        GeneratorKind::Freq(points) => histogram(points, Bins::Disjoint),
        GeneratorKind::CumFreq(points) => histogram(points, Bins::Cumulative),
        GeneratorKind::Top { size, threshold } => states(Frequent::top(*size, *threshold)),
    })
}

/// How the values of a group become its result.
pub(crate) trait Aggregate: Clone + Send + Sync + 'static {
    /// What one group holds. Its serialized form is part of the formats of partial results and checkpoints.
    type State: Clone + Default + Send + Sync + Serialize + DeserializeOwned;

    /// How many pointers lie one after another between the state and what [`add`](Self::add) reads.
    const HOPS: usize = 0;

    /// Takes in one row. Rows come in input order. A fault leaves the row out.
    fn add<'a>(&self, state: &mut Self::State, args: Args<'_, 'a>) -> Outcome<'a, ()>;

    /// Asks for what lies behind one of those [`HOPS`](Self::HOPS) to be brought into the cache. The state, and what
    /// lies behind the earlier hops, have been asked for.
    #[inline]
    fn prefetch(_state: &Self::State, _hop: usize, _args: Args<'_, '_>) {}

    /// Takes in a state made from later rows.
    fn merge(&self, state: &mut Self::State, later: &Self::State);

    /// Whether merging this state gives to the last digit what adding its rows would have.
    fn merges_exactly(_state: &Self::State) -> bool {
        false
    }

    /// Appends the result: one value, or a generator's rows, one after another.
    fn finish<'a>(&self, state: &'a Self::State, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()>;

    /// What the state holds on the heap. It is asked twice for every row, so it must be quick.
    fn heap_bytes(_state: &Self::State) -> usize {
        0
    }

    /// The bounds of the result, if it is not exact. The caller fills in `of`.
    fn estimate(&self, _state: &Self::State) -> Option<Estimate> {
        None
    }

    /// For a state that grows only at its end: how many entries it has. A checkpoint then holds only the later ones.
    fn entries(_state: &Self::State) -> usize {
        0
    }

    /// The entries after the first so many, as a state to [`merge`](Self::merge); `None` if it has no entries any more.
    fn after(&self, _state: &Self::State, _entries: usize) -> Option<Self::State> {
        None
    }
}

/// What is known of a call when the query is made.
pub(crate) struct Binding<'b> {
    /// Each argument that is a constant.
    pub(crate) constants: &'b [Option<Value<'b>>],
    pub(crate) distinct: bool,
}

impl Binding<'_> {
    /// The states of the call, with `DISTINCT` if it has that. Only an aggregate that no repeat can change may skip this.
    fn states(&self, aggregate: impl Aggregate) -> Box<dyn States> {
        if self.distinct { states(Distinct(aggregate)) } else { states(aggregate) }
    }
}

type Bind = fn(&Binding<'_>) -> Result<Box<dyn States>, Refusal>;

/// One entry of the table.
pub(crate) struct Entry {
    pub(crate) about: About,
    pub(crate) bind: Bind,
    /// How its arguments are read: `Kept` if its result is made of them.
    pub(crate) spelling: Spelling,
}

impl Entry {
    /// Marks an aggregate whose result is, or holds, its arguments, so that numbers keep their digits.
    fn passes_through(self) -> Self {
        Self { spelling: Spelling::Kept, ..self }
    }
}

impl About {
    pub(crate) fn aggregate(self, bind: Bind) -> Entry {
        Entry { about: self, bind, spelling: Spelling::Parsed }
    }
}
