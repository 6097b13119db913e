//! A random query, and the records for it. All times are in milliseconds.

use fastrand::Rng;
use querier::{Extent, Settings, StreamSettings};
use serde_json::{Value, json};

pub(super) const HOUR: i64 = 3_600_000;
pub(super) const DAY: i64 = 24 * HOUR;

/// 31 March 2024 had 23 hours in Oslo, and 27 October had 25.
pub(super) const CLOCK_CHANGES: [i64; 2] = [19_813 * DAY, 20_023 * DAY];

pub(super) struct Scenario {
    pub(super) streams: Vec<Stream>,
    /// The stream that each source reads. Two may read the same.
    pub(super) sources: Vec<usize>,
    pub(super) matching: Matching,
    pub(super) joins: Vec<Join>,
    pub(super) shape: Option<Shape>,
    /// The length and the slide of windows by count.
    pub(super) counts: (usize, usize),
    pub(super) grace: Option<i64>,
    pub(super) is_filtered: bool,
    pub(super) is_grouped: bool,
    pub(super) gives_changes: bool,
}

pub(super) struct Stream {
    pub(super) name: String,
    pub(super) extent: Extent,
    pub(super) records: Vec<Value>,
}

/// How streams are joined.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Matching {
    None,
    /// Only to lookups.
    Lookup,
    Within,
    Window,
    Count,
}

pub(super) struct Join {
    /// Whether each side is outer, and whether it is a lookup.
    pub(super) is_outer: [bool; 2],
    pub(super) is_lookup: [bool; 2],
    /// How long after a left row its partners may be, and after a right one.
    pub(super) reach: [i64; 2],
    /// An earlier source, the fields that must equal this one's, and whether its `v` must be less.
    pub(super) earlier: usize,
    pub(super) keys: &'static [&'static str],
    pub(super) is_less: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Hopping { size: i64, advance: i64 },
    Session { gap: i64 },
}

impl Scenario {
    pub(super) fn new(matching: Matching, random: &mut Rng) -> Self {
        let count = if matching == Matching::None { 1 } else { random.usize(2..=4) };
        let (chosen, only_stream) = (random.usize(..2 * count), random.usize(..2));
        let is_table =
            |source| if matching == Matching::Lookup { source != only_stream } else { count > 2 && source == chosen };
        let step = if random.u8(..5) == 0 { 6 * HOUR } else { 1000 };
        let start = CLOCK_CHANGES[random.usize(..2)] - 20 * step;
        let extent = if random.bool() { Extent::File } else { Extent::Endless };
        let streams = (0..count).map(|source| Stream {
            name: format!("stream{source}"),
            extent: if is_table(source) { Extent::Table } else { extent },
            records: records(if is_table(source) { 0..9 } else { 20..50 }, start, step, random),
        });
        let streams = streams.collect();
        let may_be_first = |source| !is_table(0) && !is_table(source);
        let sources = (0..count).map(|source| if may_be_first(source) && random.u8(..5) == 0 { 0 } else { source });
        let sources = sources.collect();

        let unit = if step > HOUR { DAY } else { 3 * step };
        let size = random.i64(1..=3);
        let hopping = Shape::Hopping { size: size * unit, advance: random.i64(1..=size) * unit };
        let shape = match (matching, random.u8(..4)) {
            (Matching::Count, _) | (Matching::Within | Matching::Lookup, 0 | 1) => None,
            (Matching::Window, _) | (Matching::None, 0) | (_, 2) => Some(hopping),
            _ => Some(Shape::Session { gap: random.i64(1..=4) * step }),
        };
        let join = |source: usize| {
            let is_lookup = [source == 1 && is_table(0), is_table(source)];
            // A lookup's own rows have no time. Behind one, a record may be several rows, each late by itself.
            let may_be_outer = |side: usize| match matching {
                Matching::Lookup => shape.is_none() || !is_lookup[side],
                _ => !is_lookup[side] && (side == 0 || source == 1 || !(0..source).any(is_table)),
            };
            Join {
                is_outer: [0, 1].map(|side| may_be_outer(side) && random.bool()),
                is_lookup,
                reach: [(); 2].map(|()| random.i64(0..=5) * step),
                earlier: random.usize(..source),
                keys: [&["k"][..], &["j"], &["k"], &["j", "k"]][random.usize(..4)],
                is_less: random.u8(..4) == 0,
            }
        };
        Self {
            streams,
            sources,
            matching,
            joins: (1..count).map(join).collect(),
            shape,
            counts: (9 * random.usize(1..=3), 9 * random.usize(1..=3)),
            grace: (random.u8(..4) > 0).then(|| random.i64(0..=4) * step),
            is_filtered: random.u8(..4) == 0,
            is_grouped: random.bool(),
            gives_changes: matching != Matching::Count && random.u8(..3) == 0,
        }
    }

    pub(super) fn settings(&self) -> Settings {
        let timed = StreamSettings::default().timestamp("t").unwrap().timestamp_format("ms").unwrap();
        let settings = Settings::default().time_zone("Europe/Oslo").unwrap();
        self.streams.iter().fold(settings, |settings, it| settings.stream(&it.name, timed.clone().extent(it.extent)))
    }

    pub(super) fn sql(&self) -> String {
        let mut columns = Vec::new();
        if self.shape.is_some() {
            columns.push("WINDOWSTART::BIGINT AS began, WINDOWEND::BIGINT AS ended".to_owned());
        }
        if self.is_grouped {
            columns.push(format!("s0.k AS k, COUNT(*) AS n, SUM(s{}.v) AS total", self.joins.len()));
        } else {
            columns.extend((0..self.sources.len()).map(|source| format!("s{source}.id AS id{source}")));
            columns.push("v AS first".into());
        }
        let grace = self.grace.map(|grace| format!("GRACE PERIOD {grace} MILLISECONDS"));
        let mut clauses = vec![format!("SELECT {} FROM stream0 s0", columns.join(", "))];
        clauses.extend((1..).zip(&self.joins).map(|(source, join)| self.join(source, join, grace.as_deref())));
        clauses.extend(self.is_filtered.then(|| "WHERE s0.v > 2".into()));
        let grace = grace.map(|grace| format!(", {grace}")).unwrap_or_default();
        clauses.extend(self.shape.map(|shape| match shape {
            Shape::Hopping { size, advance } if size == advance => {
                format!("WINDOW TUMBLING (SIZE {size} MILLISECONDS{grace})")
            }
            Shape::Hopping { size, advance } => {
                format!("WINDOW HOPPING (SIZE {size} MILLISECONDS, ADVANCE BY {advance} MILLISECONDS{grace})")
            }
            Shape::Session { gap } => format!("WINDOW SESSION ({gap} MILLISECONDS{grace})"),
        }));
        clauses.extend(self.is_grouped.then(|| "GROUP BY s0.k".into()));
        let (length, slide) = self.counts;
        clauses.extend(
            (self.matching == Matching::Count).then(|| format!("WINDOWING HOPPING({length}, {slide}, RECORD)")),
        );
        clauses.extend(self.gives_changes.then(|| "EMIT CHANGES".into()));
        clauses.join(" ")
    }

    fn join(&self, source: usize, join: &Join, grace: Option<&str>) -> String {
        let kind = [["INNER", "RIGHT"], ["LEFT", "FULL"]][usize::from(join.is_outer[0])][usize::from(join.is_outer[1])];
        let mut sql = format!("{kind} JOIN stream{} s{source}", self.sources[source]);
        if self.matching == Matching::Within && join.is_lookup == [false; 2] {
            let [after, before] = join.reach;
            sql += &format!(" WITHIN ({before} MILLISECONDS, {after} MILLISECONDS) {}", grace.unwrap_or_default());
        }
        let mut terms: Vec<_> =
            join.keys.iter().map(|key| format!("s{source}.{key} = s{}.{key}", join.earlier)).collect();
        terms.extend(join.is_less.then(|| format!("s{}.v < s{source}.v", join.earlier)));
        format!("{sql} ON {}", terms.join(" AND "))
    }
}

/// Records about a step apart. Some are far out of order, and a few have no time.
fn records(count: std::ops::Range<usize>, start: i64, step: i64, random: &mut Rng) -> Vec<Value> {
    let keys = [json!(1), json!(1.0), json!("1"), json!(2), json!("2"), json!(3), json!("x"), json!("y"), Value::Null];
    let (count, mut clock) = (random.usize(count), start);
    let record = |id| {
        clock += random.i64(0..=2) * step;
        let delay = if random.u8(..3) == 0 { random.i64(0..12) * step } else { 0 };
        // Times on the bounds of windows, and just beside them. Days begin an hour or two before those of UTC.
        let nudge = [0, 0, 0, 1, -1, -step / 6, -step / 3][random.usize(..7)];
        let time = (random.u8(..30) > 0).then_some(clock - delay + nudge);
        let mut record = json!({"id": id, "t": time, "j": random.u8(..3), "v": random.u8(..10)});
        if let Some(key) = keys.get(random.usize(..=keys.len())) {
            record["k"] = key.clone();
        }
        record
    };
    (0..count).map(record).collect()
}
