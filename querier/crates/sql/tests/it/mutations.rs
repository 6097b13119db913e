//! Damaged statements give an error that can be shown, or a query that keeps its promises.

use querier_sql::{Expr, Item, Op, Select, SourceKind, Statement};

use crate::{cases, parse};

const ODD_PIECES: &[&str] = &[
    "'",
    "\"",
    "`",
    "(",
    ")",
    "[",
    "]",
    "--",
    "/*",
    ".",
    ":",
    "é",
    "🚲",
    "\0",
    "\u{1b}",
    "\n",
    "1e999",
    "-9223372036854775808",
    "0",
];

#[test]
fn no_mutation_panics() {
    let statements: Vec<_> = ["valid.txt", "errors.txt", "commands.txt", "command-errors.txt"]
        .into_iter()
        .flat_map(cases::read)
        .map(|(text, _)| text)
        .collect();
    let cut = |text| str::split_inclusive(text, [' ', '(', ',', '.', '\'']);
    let pool: Vec<_> = statements.iter().flat_map(|text| cut(text)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..30_000 {
        let mut pieces: Vec<_> = cut(random.choice(&statements).unwrap()).collect();
        for _ in 0..random.usize(1..=2) {
            let (at, other) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
            match random.u8(..6) {
                0 => pieces[at] = "",
                1 => pieces.swap(at, other),
                2 => pieces.truncate(at + 1),
                3 => pieces.insert(at, random.choice(ODD_PIECES).unwrap()),
                4 => pieces.insert(at, random.choice(&pool).unwrap()),
                _ => pieces[at] = random.choice(&pool).unwrap(),
            }
        }
        let text = pieces.concat();
        match std::panic::catch_unwind(|| examine(&text)) {
            Ok(valid) => accepted += usize::from(valid),
            Err(_) => panic!("on {text:?}"),
        }
    }
    assert!(accepted > 1000, "only {accepted} reached the end of the checker");
}

/// Whether the statement is valid.
fn examine(text: &str) -> bool {
    for span in querier_sql::split(text).unwrap_or_default() {
        assert!(!text[span.start..span.end].is_empty());
    }
    match parse(text) {
        Ok(Statement::Select(query) | Statement::Explain(query)) => check_level(&query.select),
        Ok(Statement::ShowFunctions | Statement::Describe(_) | Statement::Command(_)) => {}
        Err(error) => {
            assert!(text.get(error.span.start..error.span.end).is_some());
            assert!(!error.render(text).contains(|c: char| c.is_control() && c != '\n'));
            return false;
        }
    }
    true
}

fn check_level(select: &Select) {
    for source in [&select.source].into_iter().chain(select.joins.iter().map(|join| &join.source)) {
        if let SourceKind::Query(inner) = &source.kind {
            check_level(inner);
        }
    }
    let columns =
        select.items.iter().filter_map(|item| if let Item::Column(_, value) = item { Some(value) } else { None });
    for value in columns.chain(&select.having).chain(select.order.iter().map(|key| &key.value)) {
        check_value(value, select, select.grouping.is_some());
    }
    let inputs = select.grouping.iter().flat_map(|grouping| {
        let aggregates = grouping.aggregates.iter().flat_map(|call| call.args.iter().chain(&call.filter));
        aggregates.chain(&grouping.keys).chain(grouping.generator.iter().flat_map(|call| &call.args))
    });
    let sources = select.joins.iter().map(|join| &join.on).chain(select.views.iter().map(|view| &view.value));
    for value in inputs.chain(sources).chain(&select.filter) {
        check_value(value, select, false);
    }
}

fn check_value(value: &Expr, select: &Select, grouped: bool) {
    let grouping = select.grouping.as_ref().filter(|_| grouped);
    let holds = match &value.op {
        Op::Field { source, path } => !grouped && !path.is_empty() && source.is_none_or(|n| n <= select.joins.len()),
        Op::Inner(n) => {
            !grouped
                && matches!(&select.source.kind, SourceKind::Query(inner) if matches!(inner.items[*n], Item::Column(..)))
        }
        Op::Element(n) => !grouped && *n < select.views.iter().map(|view| view.names.len()).sum(),
        Op::Key(n) => grouping.is_some_and(|grouping| *n < grouping.keys.len()),
        Op::Aggregate(n) => grouping.is_some_and(|grouping| *n < grouping.aggregates.len()),
        Op::Generated(_) => grouping.is_some_and(|grouping| grouping.generator.is_some()),
        Op::And | Op::Or => value.args.len() > 1 && value.args.iter().all(|arg| arg.op != value.op),
        Op::Case { operand } => value.args.len() > 2 && value.args.len().is_multiple_of(2) == *operand,
        _ => true,
    };
    assert!(holds, "{value:?}");
    value.args.iter().for_each(|arg| check_value(arg, select, grouped));
}
