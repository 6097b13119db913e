//! What a table on a terminal can make of a query's rows.

use querier_sql::{Emit, GeneratorKind, Item, Op, Select, SourceKind};

use super::Plan;

/// How a query's result is best shown to a person.
#[derive(Clone, Debug, Default)]
pub struct Look {
    /// The column that holds the counts of `TOP` or `FREQ`.
    pub counts: Option<String>,
    /// Whether it holds rows back, which [`Querier::result`](crate::Querier::result) shows before their time.
    pub has_preview: bool,
    /// Whether each window holds all the records so far, and so outdates the one before.
    pub is_cumulative: bool,
    /// Whether its rows are an explanation to be read, and not the user's data.
    pub is_prose: bool,
}

impl Plan {
    /// How its result is best shown.
    pub fn look(&self) -> Look {
        match self.checked() {
            Some(query) => Look {
                counts: counts(&query.select),
                has_preview: query.select.emit == Emit::Final && holds_back(&query.select),
                is_cumulative: self.holds_rows && self.windowing.is_some_and(|clause| clause.holds.is_none()),
                is_prose: false,
            },
            None => Look { has_preview: !self.sources.is_empty(), is_prose: true, ..Look::default() },
        }
    }
}

fn counts(select: &Select) -> Option<String> {
    let generator = select.grouping.as_ref()?.generator.as_ref()?;
    let count = match generator.kind {
        GeneratorKind::Quantile(_) => return None,
        GeneratorKind::Freq(_) | GeneratorKind::CumFreq(_) => 2,
        GeneratorKind::Top { .. } => generator.args.len(),
    };
    select.items.iter().find_map(|item| match item {
        Item::Column(name, value) if value.op == Op::Generated(count) => Some(name.clone()),
        _ => None,
    })
}

fn holds_back(select: &Select) -> bool {
    select.grouping.is_some()
        || !select.order.is_empty()
        || matches!(&select.source.kind, SourceKind::Query(inner) if holds_back(inner))
}
