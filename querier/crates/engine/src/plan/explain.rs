//! The statements whose answer is known at once: `EXPLAIN` and `SHOW FUNCTIONS`.

use querier_record::{Arena, Value, json};
use querier_sql::{Emit, Item, Query, Select, Shape, SourceKind, Span, Unit, Window};

use super::{Plan, StreamName};
use crate::Settings;
use crate::index::Guard;
use crate::notice::quote;

/// One row for each step, in the order in which a record meets them.
pub(super) fn explain(query: &Query, plan: &Plan) -> Plan {
    let mut steps = Steps { text: &plan.text, rows: Vec::new() };
    for source in &plan.sources {
        steps.add(
            "read",
            match &source.stream {
                StreamName::Default => "the default stream".to_owned(),
                StreamName::Named(name) | StreamName::Location(name) => name.clone(),
            },
        );
        let fields = list(source.paths.iter().map(|(path, _)| path.to_string()));
        steps.add("fields", if fields.is_empty() { "none".to_owned() } else { fields });
        let guard = source.indexable_filter().and_then(Guard::of);
        steps.add(
            "index",
            guard.map_or_else(|| "none: every record is looked at".to_owned(), |guard| guard.describe(&plan.text)),
        );
    }
    steps.quote("history", query.span_of_time.iter().map(|past| past.span));
    steps.level(&query.select);
    steps.quote("partition", query.partition_by.iter().map(|key| key.span));
    if let Some(duration) = query.duration {
        steps.add("end", format!("after {duration:?}"));
    }
    answer(&plan.text, &plan.settings, ["step", "detail"], steps.rows)
}

pub(super) fn functions(text: &str, settings: &Settings) -> Plan {
    let rows = settings.functions().into_iter().map(|function| {
        let kind = if function.aggregate { "aggregate" } else { "scalar" };
        [function.name, function.arguments, kind.to_owned(), function.aliases.join(", "), function.help]
    });
    answer(text, settings, ["name", "arguments", "kind", "aliases", "help"], rows)
}

fn answer<const N: usize>(
    text: &str,
    settings: &Settings,
    names: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Plan {
    let arena = Arena::new();
    let line = |row: [String; N]| {
        format!("{}\n", json::map(names.into_iter().zip(row.iter().map(|cell| Value::Text(cell))), &arena))
    };
    Plan {
        columns: Some(names.map(str::to_owned).into()),
        answer: Some(rows.into_iter().map(line).collect()),
        ..Plan::idle(text, settings)
    }
}

struct Steps<'s> {
    text: &'s str,
    rows: Vec<[String; 2]>,
}

impl Steps<'_> {
    fn add(&mut self, step: &str, detail: String) {
        self.rows.push([step.to_owned(), detail]);
    }

    /// Adds a step that lists parts of the query, unless there are none.
    fn quote(&mut self, step: &str, spans: impl IntoIterator<Item = Span>) {
        let detail = list(spans.into_iter().map(|span| quote(self.text, span)));
        if !detail.is_empty() {
            self.add(step, detail);
        }
    }

    fn level(&mut self, select: &Select) {
        for source in [&select.source].into_iter().chain(select.joins.iter().map(|join| &join.source)) {
            if let SourceKind::Query(inner) = &source.kind {
                self.level(inner);
            }
        }
        select
            .joins
            .iter()
            .for_each(|join| self.quote(&format!("{:?} join", join.kind).to_lowercase(), [join.on.span]));
        self.quote("explode", select.views.iter().map(|view| view.value.span));
        self.quote("filter", select.filter.iter().map(|filter| filter.span));
        if let Some(window) = select.window {
            self.add("window", describe(window));
        }
        if let Some(grouping) = &select.grouping {
            self.quote("group", grouping.keys.iter().map(|key| key.span));
            let generator = grouping.generator.iter().map(|generator| generator.span);
            self.quote("aggregate", grouping.aggregates.iter().map(|aggregate| aggregate.span).chain(generator));
        }
        self.quote("having", select.having.iter().map(|having| having.span));
        let names = select.items.iter().map(|item| match item {
            Item::Star(_) => "*".to_owned(),
            Item::Column(name, _) => name.clone(),
        });
        self.add(if select.distinct { "select distinct" } else { "select" }, list(names));
        if !select.order.is_empty() {
            let key = |key: &querier_sql::SortKey| {
                quote(self.text, key.value.span) + if key.descending { " DESC" } else { "" }
            };
            self.add("sort", list(select.order.iter().map(key)));
        }
        if select.offset > 0 {
            self.add("offset", select.offset.to_string());
        }
        if let Some(limit) = select.limit {
            self.add("limit", limit.to_string());
        }
        if select.emit == Emit::Changes {
            self.add("emit", "each row that changes".to_owned());
        }
    }
}

fn describe(window: Window) -> String {
    match window {
        Window::Processing(clause) => {
            let unit = if clause.unit == Unit::Records { "records" } else { "ms" };
            let holds =
                clause.holds.map_or_else(|| "all so far".to_owned(), |holds| format!("the last {holds} {unit}"));
            format!("every {} {unit}, {holds}", clause.every)
        }
        Window::Event { shape: Shape::Hopping { size, advance }, .. } => {
            format!("by event time: {size:?} long, every {advance:?}")
        }
        Window::Event { shape: Shape::Session(gap), .. } => format!("by event time: sessions with gaps up to {gap:?}"),
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
