//! What windows and joins mean, as loops over whole streams.

use std::collections::{BTreeMap, BTreeSet};

use querier::Extent;
use serde_json::{Value, json};

use super::scenario::{CLOCK_CHANGES, DAY, HOUR, Join, Matching, Scenario, Shape};
use super::{Answer, sorted};

type Bounds = (i64, i64);

#[derive(Clone)]
struct Row<'s> {
    /// The record of each source so far.
    records: Vec<Option<&'s Value>>,
    /// The source and the place of the record that is to blame if it is late.
    origin: (usize, usize),
    time: i64,
    /// The latest time before it in its stream, less the grace.
    mark: i64,
    window: Option<Bounds>,
}

struct Model<'s> {
    scenario: &'s Scenario,
    late: BTreeSet<(usize, usize)>,
    untimed: usize,
}

pub(super) fn answer(scenario: &Scenario) -> Answer {
    let mut model = Model { scenario, late: BTreeSet::new(), untimed: 0 };
    let sources: Vec<_> = (0..scenario.sources.len()).map(|source| model.read(source)).collect();
    let batches = if scenario.matching == Matching::Count { model.count_windows(&sources) } else { vec![sources] };
    let rows: Vec<Value> = batches.into_iter().flat_map(|sources| model.select(sources)).collect();
    Answer { rows: sorted(&rows), late: model.late.len(), untimed: model.untimed }
}

impl<'s> Model<'s> {
    fn read(&mut self, source: usize) -> Vec<Row<'s>> {
        let scenario = self.scenario;
        let stream = &scenario.streams[scenario.sources[source]];
        let is_timed = !self.is_table(source) && (scenario.matching != Matching::Lookup || scenario.shape.is_some());
        let grace = scenario.grace.or((stream.extent == Extent::Endless).then_some(5000));
        let (mut rows, mut latest) = (Vec::new(), 0);
        for (place, record) in stream.records.iter().enumerate() {
            let (time, mark) = (record["t"].as_i64(), grace.map_or(0, |grace| latest - grace));
            latest = latest.max(time.unwrap_or(0));
            let row = Row {
                records: vec![Some(record)],
                origin: (source, place),
                time: time.unwrap_or(0),
                mark,
                window: None,
            };
            if time.is_some() || !is_timed {
                rows.push(row);
            } else if !scenario.joins.is_empty() || self.passes(&row) {
                self.untimed += 1;
            }
        }
        rows
    }

    fn is_table(&self, source: usize) -> bool {
        self.scenario.streams[self.scenario.sources[source]].extent == Extent::Table
    }

    fn passes(&self, row: &Row<'_>) -> bool {
        !self.scenario.is_filtered || row.field(0, "v").as_i64() > Some(2)
    }

    /// The streams are merged by the time of their next records, and cut by count. A lookup is in every window.
    fn count_windows(&self, sources: &[Vec<Row<'s>>]) -> Vec<Vec<Vec<Row<'s>>>> {
        let streams = (0..sources.len()).filter(|&source| !self.is_table(source));
        let mut unread: Vec<&[Row<'s>]> = streams.map(|source| &sources[source][..]).collect();
        let mut merged = Vec::new();
        while let Some(first) = unread.iter_mut().filter(|rows| !rows.is_empty()).min_by_key(|rows| rows[0].time) {
            merged.extend(first.split_off_first().map(|row| row.origin));
        }
        let (length, slide) = self.scenario.counts;
        let window = |start: usize| {
            let end = merged.len().min(start + slide);
            // The last window is cut short if windows tumble, and otherwise reaches back as far as any.
            let held = &merged[if length == slide { start } else { end.saturating_sub(length) }..end];
            let is_held = |row: &&Row<'s>| self.is_table(row.origin.0) || held.contains(&row.origin);
            sources.iter().map(|rows| rows.iter().filter(is_held).cloned().collect()).collect()
        };
        (0..merged.len()).step_by(slide).map(window).collect()
    }

    fn select(&mut self, mut sources: Vec<Vec<Row<'s>>>) -> Vec<Value> {
        let scenario = self.scenario;
        let mut rows = sources.remove(0);
        for (width, (join, right)) in (1..).zip(scenario.joins.iter().zip(sources)) {
            rows = self.join(join, width, [rows, right]);
        }
        rows.retain(|row| self.passes(row));
        rows = match scenario.shape {
            Some(Shape::Hopping { .. }) => self.windows(rows),
            Some(Shape::Session { gap }) => self.sessions(rows, gap),
            None => rows,
        };
        let mut groups: BTreeMap<_, Vec<&Row<'_>>> = BTreeMap::new();
        for (place, row) in rows.iter().enumerate() {
            let key = if scenario.is_grouped { row.key().to_string() } else { place.to_string() };
            groups.entry((row.window, key)).or_default().push(row);
        }
        groups.values().map(|group| self.columns(group)).collect()
    }

    fn columns(&self, group: &[&Row<'_>]) -> Value {
        let (row, last) = (group[0], self.scenario.joins.len());
        let mut columns = row.window.map_or(json!({}), |(began, ended)| json!({"began": began, "ended": ended}));
        if self.scenario.is_grouped {
            columns["k"] = row.key();
            columns["n"] = group.len().into();
            columns["total"] = group.iter().filter_map(|row| row.field(last, "v").as_i64()).reduce(|a, b| a + b).into();
        } else {
            (0..=last).for_each(|source| columns[format!("id{source}")] = row.field(source, "id").clone());
            columns["first"] = row.records.iter().flatten().next().unwrap()["v"].clone();
        }
        columns
    }

    /// Joins rows that have `width` records each to those of the next source.
    fn join(&mut self, join: &Join, width: usize, mut sides: [Vec<Row<'s>>; 2]) -> Vec<Row<'s>> {
        let matching = if join.is_lookup == [false; 2] { self.scenario.matching } else { Matching::Lookup };
        let has_passed =
            |mark: i64, side: usize, row: &Row<'_>| matching == Matching::Within && row.time + join.reach[side] < mark;
        for (side, rows) in sides.iter_mut().enumerate() {
            self.late.extend(rows.extract_if(.., |row| has_passed(row.mark, side, row)).map(|row| row.origin));
            if matching == Matching::Window {
                *rows = self.windows(std::mem::take(rows));
            }
        }
        let (mut joined, mut matched) = (Vec::new(), BTreeSet::new());
        for (l, left) in sides[0].iter().enumerate() {
            for (r, right) in sides[1].iter().enumerate() {
                let is_near = match matching {
                    Matching::Within => (-join.reach[1]..=join.reach[0]).contains(&(right.time - left.time)),
                    Matching::Window => left.window == right.window,
                    _ => true,
                };
                if !is_near || !holds(join, left, right) {
                    continue;
                }
                if join.is_outer[0] && has_passed(right.mark, 0, left) {
                    self.late.insert(right.origin);
                } else if join.is_outer[1] && has_passed(left.mark, 1, right) {
                    self.late.insert(left.origin);
                } else {
                    matched.extend([(0, l), (1, r)]);
                    let (own, other) = if join.is_lookup[0] { (right, left) } else { (left, right) };
                    let time = if matching == Matching::Lookup { own.time } else { own.time.max(other.time) };
                    joined.push(Row { records: [&left.records[..], &right.records].concat(), time, ..*own });
                }
            }
        }
        for side in (0..2).filter(|&side| join.is_outer[side]) {
            for (_, row) in sides[side].iter().enumerate().filter(|&(place, _)| !matched.contains(&(side, place))) {
                let records = if side == 0 {
                    [&row.records[..], &[None]].concat()
                } else {
                    [vec![None; width], row.records.clone()].concat()
                };
                joined.push(Row { records, ..*row });
            }
        }
        // What a join of streams gives is never late.
        joined.iter_mut().filter(|_| matching != Matching::Lookup).for_each(|row| row.mark = 0);
        joined
    }

    /// Each row once for each of its windows that is still open to it.
    fn windows(&mut self, rows: Vec<Row<'s>>) -> Vec<Row<'s>> {
        let Some(Shape::Hopping { size, advance }) = self.scenario.shape else { return rows };
        let instant = |local: i64| match size % DAY {
            0 if CLOCK_CHANGES[0] < local && local <= CLOCK_CHANGES[1] => local - 2 * HOUR,
            0 => local - HOUR,
            _ => local,
        };
        let (mut placed, unplaced): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.window.is_some());
        for row in unplaced {
            let near = (-5..5).map(|offset| (row.time / advance + offset) * advance);
            for (start, end) in near.map(|start| (instant(start), instant(start + size))) {
                match (start..end).contains(&row.time) {
                    true if end <= row.mark => _ = self.late.insert(row.origin),
                    true => placed.push(Row { window: Some((start, end)), ..row.clone() }),
                    false => {}
                }
            }
        }
        placed
    }

    fn sessions(&mut self, mut rows: Vec<Row<'s>>, gap: i64) -> Vec<Row<'s>> {
        rows.sort_by_key(|row| row.origin);
        let is_grouped = self.scenario.is_grouped;
        let mut placed: Vec<Row<'s>> = Vec::new();
        for row in rows {
            let is_kin = |other: &Row<'_>| !is_grouped || other.key() == row.key();
            let sessions = placed.iter().filter(|other| is_kin(other)).filter_map(|other| other.window);
            let near: Vec<Bounds> =
                sessions.filter(|(first, last)| (first - gap..=last + gap).contains(&row.time)).collect();
            let begins_one = near.iter().all(|&(first, _)| row.time < first);
            if near.iter().any(|(_, last)| last + gap < row.mark) || (begins_one && row.time + gap < row.mark) {
                self.late.insert(row.origin);
                continue;
            }
            let window = Some(near.iter().fold((row.time, row.time), |all, one| (all.0.min(one.0), all.1.max(one.1))));
            for other in placed.iter_mut().filter(|other| is_kin(other) && near.contains(&other.window.unwrap())) {
                other.window = window;
            }
            placed.push(Row { window, ..row });
        }
        placed
    }
}

impl Row<'_> {
    fn field(&self, source: usize, name: &str) -> &Value {
        self.records[source].map_or(&Value::Null, |record| &record[name])
    }

    /// As a group's key, `1.0` is `1`.
    fn key(&self) -> Value {
        let key = self.field(0, "k");
        key.as_f64().map_or_else(|| key.clone(), |number| json!(number as i64))
    }
}

fn holds(join: &Join, left: &Row<'_>, right: &Row<'_>) -> bool {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let fields = |name| (left.field(join.earlier, name), right.field(0, name));
    let is_equal = |name: &&'static str| match fields(*name) {
        (Value::String(a), Value::String(b)) => a == b,
        (a, b) => number(a).is_some() && number(a) == number(b),
    };
    join.keys.iter().all(is_equal) && (!join.is_less || number(fields("v").0) < number(fields("v").1))
}
