//! The columns of a level's joined rows, and how its expressions read them.

use querier_record::{Spelling, Value, json};
use querier_sql::{Item, Op, Pseudo, Select, Span};

use super::level::Output;
use crate::expr::{Expr, Kind};
use crate::functions::kernel;
use crate::notice::Fault;

/// The columns of a level's joined rows: the source's number, what is needed of each source in turn, and the stamp.
#[derive(Clone)]
pub(super) struct Joined {
    pub(super) needs: Vec<Needed>,
    names: Vec<Option<String>>,
    /// How many sources a bare name may mean.
    visible: usize,
}

/// One column: something that is needed of one source.
#[derive(Clone)]
pub(super) struct Needed {
    pub(super) source: usize,
    pub(super) need: Need,
    pub(super) span: Span,
    /// Whether the query names the source, which must then have it.
    pub(super) is_named: bool,
}

/// Something that a level reads of a source.
#[derive(Clone, PartialEq)]
pub(super) enum Need {
    Field(Vec<String>),
    Pseudo(Pseudo),
    Record,
}

impl Joined {
    pub(super) fn of(select: &Select) -> Self {
        let names: Vec<_> = sources(select).map(|source| source.name.clone()).collect();
        let mut joined = Self { needs: Vec::new(), visible: names.len(), names };
        let mut open: Vec<&querier_sql::Expr> = Vec::new();
        if let Some(grouping) = &select.grouping {
            open.extend(&grouping.keys);
            open.extend(grouping.aggregates.iter().flat_map(|call| call.args.iter().chain(&call.filter)));
            open.extend(grouping.generator.iter().flat_map(|call| call.args.iter().chain(&call.filter)));
        }
        open.extend(select.filter.iter().chain(select.joins.iter().map(|join| &join.on)));
        open.extend(select.views.iter().map(|view| &view.value).chain(select.order.iter().map(|key| &key.value)));
        for item in &select.items {
            match item {
                Item::Star(source) => joined.need(*source, &Need::Record, Span::default()),
                Item::Column(_, value) => open.push(value),
            }
        }
        while let Some(expr) = open.pop() {
            open.extend(&expr.args);
            if let Some((source, need)) = Need::of(&expr.op) {
                joined.need(source, &need, expr.span);
            }
        }
        // A field that is missing is reported by its span, and a bare name need be in only one source.
        let named: Vec<Needed> = joined.needs.iter().filter(|needed| needed.is_named).cloned().collect();
        for bare in joined.needs.iter_mut().filter(|needed| !needed.is_named) {
            bare.span = named.iter().find(|named| named.need == bare.need).map_or(bare.span, |named| named.span);
        }
        joined.needs.sort_by_key(|needed| (needed.source, needed.span.start));
        joined
    }

    /// Puts the columns in an order that does not depend on where the query names them, as a checkpoint needs.
    pub(super) fn fix_order(&mut self) {
        self.needs.sort_by_cached_key(|Needed { source, need, .. }| match need {
            Need::Field(keys) => (*source, 0, keys.clone()),
            Need::Record => (*source, 1, Vec::new()),
            Need::Pseudo(pseudo) => (*source, 2 + *pseudo as u8, Vec::new()),
        });
    }

    /// The same columns, as the `ON` of this source sees them.
    pub(super) fn up_to(&self, source: usize) -> Self {
        Self { visible: source + 1, ..self.clone() }
    }

    /// The first column of a source.
    pub(super) fn start(&self, source: usize) -> usize {
        1 + self.needs.partition_point(|needed| needed.source < source)
    }

    /// The value from the source that is named, or else from the first that has it.
    pub(super) fn read(&self, source: Option<usize>, need: &Need, span: Span) -> Expr {
        let sources = source.map_or(0..self.visible, |source| source..source + 1);
        let found = (1..).zip(&self.needs).filter(|(_, it)| it.need == *need && sources.contains(&it.source));
        let mut columns: Vec<Expr> = found.map(|(column, _)| Expr { span, ..Expr::variable(column) }).collect();
        if columns.len() == 1 {
            return columns.swap_remove(0);
        }
        let first = kernel(|columns, call| {
            call.each(columns, |args| Ok(args.all().find(|value| *value != Value::Missing).unwrap_or(Value::Missing)))
        });
        Expr::new(Kind::Call { name: "first present".into(), kernel: first, volatile: false }, columns, span)
    }

    /// `*` or `alias.*`.
    pub(super) fn star(&self, only: Option<usize>) -> Vec<Output> {
        let sources = only.map_or(0..self.names.len(), |only| only..only + 1);
        sources.map(|source| Output { name: None, value: self.fields(source) }).collect()
    }

    /// A map of a source's fields, each as `alias.field`.
    fn fields(&self, source: usize) -> Expr {
        let prefix = self.names[source].as_ref().map(|name| format!("{name}.")).unwrap_or_default();
        let name = format!("{prefix}*").into();
        let rename = kernel(move |columns, call| {
            call.each(columns, |args| {
                let Value::Map(record) = args.any(0) else { return Err(Fault::Null) };
                let arena = args.arena();
                let member = |(key, raw): (&str, _)| {
                    (&*arena.alloc_str(&[&prefix, key].concat()), json::read(raw, Spelling::Kept, arena))
                };
                args.scope.reserve(2 * record.len())?;
                Ok(json::map(json::members(record, arena).into_iter().map(member), arena))
            })
        });
        let record = self.read(Some(source), &Need::Record, Span::default());
        Expr::new(Kind::Call { name, kernel: rename, volatile: false }, vec![record], Span::default())
    }

    fn need(&mut self, named: Option<usize>, need: &Need, span: Span) {
        let is_named = named.is_some();
        for source in named.map_or(0..self.names.len(), |source| source..source + 1) {
            match self.needs.iter_mut().find(|known| known.source == source && known.need == *need) {
                Some(known) if is_named => (known.span, known.is_named) = (span, true),
                Some(_) => {}
                None => self.needs.push(Needed { source, need: need.clone(), span, is_named }),
            }
        }
    }
}

impl Need {
    pub(super) fn of(op: &Op) -> Option<(Option<usize>, Self)> {
        match op {
            Op::Field { source, path } => Some((*source, Self::Field(path.clone()))),
            Op::Pseudo(Pseudo::WindowStart | Pseudo::WindowEnd, _) => None,
            Op::Pseudo(pseudo, source) => Some((*source, Self::Pseudo(*pseudo))),
            _ => None,
        }
    }
}

pub(super) fn sources(select: &Select) -> impl Iterator<Item = &querier_sql::Source> {
    [&select.source].into_iter().chain(select.joins.iter().map(|join| &join.source))
}
