//! Whether one persistent query can go on from the state of another.

use querier_sql::{Aggregate, Expr, Grouping, Join, Select, SourceKind, Window};

use super::joined::{Joined, Need, Needed, sources};
use super::{Plan, Source};
use crate::notice::quote;

type Verdict = Result<(), String>;

/// `Ok` if the state of the old plan means the same to the new one; else what differs.
pub(crate) fn fits(old: &Plan, new: &Plan) -> Verdict {
    let (Some(before), Some(after)) = (&old.persistent, &new.persistent) else {
        return Err("only a persistent query has state to keep".into());
    };
    same(old.form.result == new.form.result, "one gives a stream or table of another kind than the other")?;
    same(old.streams().eq(new.streams()), "they read different sources")?;
    for (old, new) in old.sources.iter().zip(&new.sources) {
        let role = |source: &Source| (std::mem::discriminant(&source.role), source.is_table);
        same(role(old) == role(new), "their windows or joins differ, or a source has become a table or a stream")?;
        let time = |source: &Source| source.time.as_ref().map(|time| time.identity);
        same(time(old) == time(new), "a source has its event time in another field or format")?;
    }
    if old.is_stateless() && new.is_stateless() {
        return Ok(());
    }
    Texts([&old.text, &new.text]).level(&before.select, &after.select, false)?;
    same(before.calendar == after.calendar, "their windows follow the days of different time zones")
}

fn same(is_same: bool, otherwise: &str) -> Verdict {
    if is_same { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// The text of the old query, and of the new.
struct Texts<'t>([&'t str; 2]);

impl Texts<'_> {
    /// Compares two levels. If they `feed` the state of an outer one, their columns are part of its meaning.
    fn level(&self, old: &Select, new: &Select, feed: bool) -> Verdict {
        same(shape(old) == shape(new), "their windows differ")?;
        same(old.joins.len() == new.joins.len(), "their joins differ")?;
        same(old.joins.iter().map(terms).eq(new.joins.iter().map(terms)), "a join has another kind, ON or WITHIN")?;
        match (&old.grouping, &new.grouping) {
            (Some(old), Some(new)) => self.grouping(old, new)?,
            (old, new) => same(old.is_none() && new.is_none(), "only one of them has GROUP BY or an aggregate")?,
        }
        same(old.distinct == new.distinct, "only one of them has DISTINCT")?;
        same(old.order == new.order, "their ORDER BY differs")?;
        same((old.limit, old.offset) == (new.limit, new.offset), "their LIMIT or OFFSET differs")?;
        let is_timed = old.window.is_some() || old.grouping.is_some();
        same(old.emit == new.emit || !is_timed, "one has EMIT FINAL, and the other EMIT CHANGES")?;

        let keeps_items = feed || old.distinct || (old.grouping.is_none() && (is_timed || !old.order.is_empty()));
        same(!keeps_items || old.items == new.items, "the state holds selected columns, and those differ")?;
        let has_state = keeps_items || old.grouping.is_some() || !old.joins.is_empty();
        let [before, after] = [old, new].map(|level| level.views.iter().map(|view| (&view.value, view.names.len())));
        same(!has_state || before.eq(after), "what they EXPLODE differs")?;
        if !old.joins.is_empty() {
            kept_fields(old, new)?;
        }
        sources(old).zip(sources(new)).try_for_each(|(old, new)| match (&old.kind, &new.kind) {
            (SourceKind::Query(old), SourceKind::Query(new)) => self.level(old, new, has_state),
            (old, new) => same(old == new, "their subqueries differ"),
        })
    }

    fn grouping(&self, old: &Grouping, new: &Grouping) -> Verdict {
        same(old.keys == new.keys, "their GROUP BY differs")?;
        let lone = |side: usize, of: &Grouping, other: &Grouping| {
            let is_lone = |call: &&Aggregate| !other.aggregates.iter().any(|other| meaning(other) == meaning(call));
            of.aggregates.iter().find(is_lone).map(|call| quote(self.0[side], call.span))
        };
        if let Some(call) = lone(1, new, old) {
            return Err(format!("`{call}` is new, and would lack the records so far"));
        }
        if let Some(call) = lone(0, old, new) {
            return Err(format!("`{call}` is gone, and the state holds it"));
        }
        let [before, after] = [old, new].map(|grouping| grouping.aggregates.iter().map(meaning));
        same(before.eq(after), "two calls of one aggregate on the same fields have changed places")?;
        let [before, after] = [old, new].map(|it| it.generator.as_ref().map(|it| (&it.kind, &it.args, &it.filter)));
        same(before == after, "their TOP, QUANTILE or FREQ differs")
    }
}

/// A level's window, less its grace.
fn shape(select: &Select) -> Option<Window> {
    select.window.map(|window| match window {
        Window::Event { shape, .. } => Window::Event { shape, grace: None },
        Window::Processing(_) => window,
    })
}

fn terms(join: &Join) -> impl PartialEq {
    (join.kind, join.within.map(|within| (within.before, within.after)), &join.on)
}

fn meaning(call: &Aggregate) -> (&str, &[Expr], bool, &Option<Expr>) {
    (&call.name, &call.args, call.distinct, &call.filter)
}

/// A join keeps only the fields that its level reads.
fn kept_fields(old: &Select, new: &Select) -> Verdict {
    let [before, after] = [old, new].map(|select| Joined::of(select).needs);
    let lone = |of: &[Needed], other: &[Needed]| {
        let is_lone = |it: &&Needed| !other.iter().any(|other| (other.source, &other.need) == (it.source, &it.need));
        of.iter().find(is_lone).map(|lone| match &lone.need {
            Need::Field(keys) => keys.join("."),
            Need::Pseudo(pseudo) => format!("ROW{pseudo:?}").to_uppercase(),
            Need::Record => "*".to_owned(),
        })
    };
    match (lone(&after, &before), lone(&before, &after)) {
        (Some(name), _) => Err(format!("`{name}` is new, and the rows that the join has kept lack it")),
        (_, Some(name)) => Err(format!("`{name}` is gone, and the rows that the join has kept hold it")),
        (None, None) => Ok(()),
    }
}
