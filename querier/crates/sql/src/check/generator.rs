//! BQL's aggregates that give rows: `QUANTILE`, `FREQ`, `CUMFREQ` and `TOP`.

use std::collections::HashMap;
use std::rc::Rc;

use super::columns::{Column, Entry};
use super::level::Level;
use crate::syntax::{Call, Item, Kind, Node};
use crate::{Error, Expr, Generator, GeneratorKind, Literal, Op, Points, Result, Span};

pub(super) const GENERATORS: [&str; 4] = ["QUANTILE", "FREQ", "CUMFREQ", "TOP"];

/// The most points at which a distribution is cut.
const MOST_POINTS: usize = 10_000;

/// The columns of a level's generator.
pub(super) struct Generated {
    /// The index of its call among the items.
    pub item: usize,
    /// How many entries of the select list come before it.
    pub position: usize,
    /// The keys of `TOP`, which are the first columns.
    keys: Vec<Expr>,
    columns: Vec<Column>,
}

impl Generated {
    /// Adds the columns to the select list. A key of `TOP` that is also selected by itself comes once, under that name.
    pub(super) fn insert_into(mut self, entries: &mut Vec<Entry>) {
        let mut keys: HashMap<&Expr, usize> = self.keys.iter().zip(0..).collect();
        // The later of two columns with one name takes the earlier's place, so sharing the name is enough.
        for entry in entries.iter() {
            if let Entry::Column(column) = entry
                && let Some(index) = keys.remove(&column.value)
            {
                self.columns[index].name.clone_from(&column.name);
            }
        }
        let columns = self.columns.into_iter().map(|column| Entry::Column(Rc::new(column)));
        entries.splice(self.position..self.position, columns);
    }
}

impl Level<'_, '_> {
    /// Checks the select list's generator, if it has one, and defines the names of its columns.
    pub(super) fn generate(&mut self) -> Result<Option<Generated>> {
        let mut calls = self.syntax.items.iter().enumerate().filter_map(|(index, item)| match item {
            Item::Value { node: node @ Node { kind: Kind::Call(call), .. }, alias } => {
                GENERATORS.contains(&call.name.as_str()).then_some((index, node, call, alias))
            }
            _ => None,
        });
        let Some((item, node, call, alias)) = calls.next() else { return Ok(None) };
        if let Some((_, second, ..)) = calls.next() {
            return Err(Error::new("a query can have only one of QUANTILE, FREQ, CUMFREQ and TOP", second.span)
                .help("PERCENTILE(value, 0.99) and the other aggregates mix freely"));
        }
        if call.distinct {
            return Err(Error::new(format!("{} takes no DISTINCT", call.name), node.span));
        }

        let (kind, inputs) = if call.name == "TOP" { top(node)? } else { distribution(call, node)? };
        let (args, filter) = self.aggregate_inputs(call, inputs)?;
        let (keys, names): (_, &[&str]) = match kind {
            GeneratorKind::Top { .. } => (inputs, &[alias.as_deref().unwrap_or("Count")]),
            GeneratorKind::Quantile(_) => (&[], &["Quantile", "Value"]),
            _ => (&[], &["Range", "Probability", "Count"]),
        };
        let mut columns = Vec::new();
        for key in keys {
            let (name, naming) = self.default_name(key);
            columns.push(Column { naming, ..Column::given(&name, Op::Generated(columns.len()), key.span) });
        }
        for name in names {
            let column = Column::given(name, Op::Generated(columns.len()), node.span);
            self.aliases.insert(column.name.clone(), Rc::new(column.clone()));
            columns.push(column);
        }
        let keys = args[..keys.len()].to_vec();
        self.generator = Some(Generator { kind, args, filter, span: node.span });
        Ok(Some(Generated { item, position: 0, keys, columns }))
    }
}

/// `TOP(size, [threshold,] keys)`
fn top(node: &Node) -> Result<(GeneratorKind, &[Node])> {
    let fail =
        |message, span| Error::new(message, span).help("write TOP(rows, key, …) or TOP(rows, least count, key, …)");
    let [size, rest @ ..] = &node.args[..] else { return Err(fail("TOP needs a number of rows and a key", node.span)) };
    let size = count(size)
        .filter(|size| *size > 0)
        .ok_or_else(|| fail("TOP begins with a number of rows above zero", size.span))?;
    let (threshold, keys) = match rest {
        [threshold, keys @ ..] if threshold.as_float().is_some() => {
            (count(threshold).ok_or_else(|| fail("the least count is a whole number", threshold.span))?, keys)
        }
        keys => (0, keys),
    };
    if keys.is_empty() {
        return Err(fail("TOP needs a key", node.span));
    }
    Ok((GeneratorKind::Top { size, threshold }, keys))
}

/// `QUANTILE`, `FREQ` or `CUMFREQ`, each of `(value, mode, numbers)`.
fn distribution<'a>(call: &Call, node: &'a Node) -> Result<(GeneratorKind, &'a [Node])> {
    let name = call.name.as_str();
    let usage = || {
        let single = if name == "QUANTILE" { "; for one value, write PERCENTILE(value, 0.5)" } else { "" };
        Error::new(format!("{name} takes a value and its points"), node.span).help(format!(
            "write {name}(value, LINEAR, count), {name}(value, REGION, start, end, step) or {name}(value, MANUAL, point, …){single}"
        ))
    };
    let [_, mode, numbers @ ..] = &node.args[..] else { return Err(usage()) };
    let point = |node: &Node| match node.as_float() {
        Some(point) if name != "QUANTILE" || (0.0..=1.0).contains(&point) => Ok(point + 0.0),
        Some(_) => Err(Error::new("a quantile is between 0 and 1", node.span).help("the 99th percentile is 0.99")),
        None => Err(Error::new("a point must be a constant number", node.span)),
    };
    let points = match (mode.as_name().unwrap_or_default().to_ascii_uppercase().as_str(), numbers) {
        ("LINEAR", [number]) => {
            let count = count(number).filter(|count| *count > 0);
            let count = count.ok_or_else(|| Error::new("LINEAR takes a whole number above zero", number.span))?;
            Points::Linear(within_limit(count as f64, number.span)?)
        }
        ("REGION", [start, end, step]) => given(region(point(start)?, point(end)?, step, start.span.to(step.span))?),
        ("MANUAL", [_, ..]) => {
            within_limit(numbers.len() as f64, node.span)?;
            given(numbers.iter().map(point).collect::<Result<_>>()?)
        }
        _ => return Err(usage()),
    };
    let kind = match name {
        "QUANTILE" => GeneratorKind::Quantile(points),
        "FREQ" => GeneratorKind::Freq(points),
        _ => GeneratorKind::CumFreq(points),
    };
    Ok((kind, &node.args[..1]))
}

fn region(start: f64, end: f64, step: &Node, span: Span) -> Result<Vec<f64>> {
    let step = step.as_float().filter(|step| *step >= 1e-6).ok_or_else(|| {
        Error::new("a REGION's step is a constant of at least 0.000001", step.span)
            .help("its points are rounded to 6 decimals; those of MANUAL are not")
    })?;
    if start >= end {
        return Err(Error::new("a REGION must start below its end", span));
    }
    // The allowance keeps the end of 0, 0.3, 0.1, whose quotient is just under 3.
    let count = within_limit(((end - start) / step + 1e-9).floor() + 1.0, span)?;
    let rounded = |point: f64| if point.abs() < 1e9 { (point * 1e6).round() / 1e6 + 0.0 } else { point };
    Ok((0..count).map(|index| rounded((start + index as f64 * step).min(end))).collect())
}

fn given(mut points: Vec<f64>) -> Points {
    points.sort_by(f64::total_cmp);
    points.dedup();
    Points::Given(points)
}

fn within_limit(points: f64, span: Span) -> Result<usize> {
    if points > MOST_POINTS as f64 {
        return Err(Error::new(format!("this is more than the limit of {MOST_POINTS} points"), span));
    }
    Ok(points as usize)
}

fn count(node: &Node) -> Option<u64> {
    match node.as_literal()? {
        Literal::Integer(count) => u64::try_from(*count).ok(),
        _ => None,
    }
}
