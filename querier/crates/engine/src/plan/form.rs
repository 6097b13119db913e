//! Whether a query's rows are a stream or a table, and what their key is.

use querier_sql::{Item, Op, Select, SourceKind, Span, Window};

use super::tables;
use crate::Settings;

/// What the rows of a query are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResultType {
    /// Each stands alone.
    #[default]
    Stream,
    /// Each takes the place of the last one with its key.
    Table,
    /// The same, and the key ends in the bounds of an event-time window.
    WindowedTable,
}

/// What the rows of one level are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Form {
    pub(crate) result: ResultType,
    /// For each part of the key but the window, the column that shows it, if one does.
    pub(crate) key_columns: Vec<Option<String>>,
    /// The level whose groups the rows are, from 1 for the outermost. `None` for a stream, and for a source's own rows.
    pub(crate) keyed_at: Option<usize>,
    /// Whether the level runs afresh for each window of a `WINDOWING`.
    pub(crate) is_cut: bool,
    /// Why rows that come of groups or of a table have no key.
    pub(crate) keyless: Option<(&'static str, Span)>,
}

impl Form {
    pub(super) fn of(select: &Select, depth: usize, settings: &Settings) -> Self {
        let inner = match &select.source.kind {
            _ if !select.joins.is_empty() => Self::default(),
            SourceKind::Query(inner) => Self::of(inner, depth + 1, settings),
            _ => tables::declared(&select.source, settings).and_then(|it| it.table.clone()).unwrap_or_default(),
        };
        let is_cut = inner.is_cut || matches!(select.window, Some(Window::Processing(_)));
        let stream = |keyless| Self { is_cut, keyless, ..Self::default() };
        let generator = select.grouping.as_ref().and_then(|grouping| grouping.generator.as_ref());
        match (&select.grouping, generator, select.views.first()) {
            (None, ..) if inner.result == ResultType::Stream => stream(inner.keyless),
            _ if is_cut => stream(Some(("each window of WINDOWING gives its rows afresh", select.source.span))),
            (_, Some(call), _) => stream(Some(("the rows of TOP, QUANTILE and FREQ have no key", call.span))),
            _ if select.distinct => stream(Some(("the rows of DISTINCT have no key", select.source.span))),
            (None, _, Some(view)) => stream(Some(("the rows of EXPLODE have no key", view.value.span))),
            (None, ..) => {
                let key_columns = inner.key_columns.iter().map(|name| passed_on(select, name.as_deref()?)).collect();
                Self { key_columns, ..inner }
            }
            (Some(grouping), ..) => Self {
                result: if select.window.is_some() { ResultType::WindowedTable } else { ResultType::Table },
                key_columns: (0..grouping.keys.len()).map(|key| column(select, |op| *op == Op::Key(key))).collect(),
                keyed_at: Some(depth),
                ..Self::default()
            },
        }
    }
}

/// The first column that is just this.
fn column(select: &Select, is_it: impl Fn(&Op) -> bool) -> Option<String> {
    select.items.iter().find_map(|item| match item {
        Item::Column(name, value) if is_it(&value.op) => Some(name.clone()),
        _ => None,
    })
}

/// The name under which a level shows a column of its only source.
fn passed_on(select: &Select, name: &str) -> Option<String> {
    let is_named = |item: &Item| matches!(item, Item::Column(column, _) if column == name);
    let selected = column(select, |op| match (op, &select.source.kind) {
        (Op::Inner(item), SourceKind::Query(inner)) => is_named(&inner.items[*item]),
        (Op::Field { path, .. }, _) => path.join(".") == name,
        _ => false,
    });
    let last = select.items.iter().rfind(|item| is_named(item) || matches!(item, Item::Star(_)));
    selected.or_else(|| matches!(last, Some(Item::Star(_))).then(|| name.to_owned()))
}
