//! A checked statement as text, one clause a line.

use querier_sql::{Command, Create, Emit, Expr, Item, Literal, Op, Select, Source, SourceKind, Span, Statement};

pub(crate) fn outline(statement: &Statement, text: &str) -> String {
    let (mut lines, query) = match statement {
        Statement::Select(query) => (Vec::new(), query),
        Statement::Explain(query) => (vec!["explain".to_owned()], query),
        Statement::ShowFunctions => return "show functions".to_owned(),
        Statement::Describe(described) => return source("describe", described).concat(),
        Statement::Command(given) => return command(given, text),
    };
    lines.extend(query.span_of_time.iter().map(|past| format!("since {:?} until {:?}", past.since, past.until)));
    lines.extend(level(&query.select));
    lines.extend(query.partition_by.iter().map(|key| format!("partition by {}", value(key))));
    lines.extend(query.duration.map(|duration| format!("for {duration:?}")));
    lines.join("\n")
}

fn command(command: &Command, text: &str) -> String {
    let query = |span: Span| format!("\nas {}", &text[span.start..span.end]);
    match command {
        Command::Create(Create { kind, name, or_replace, if_not_exists, columns, properties, select }) => {
            let (replace, keep) = (flag(*or_replace, " or replace"), flag(*if_not_exists, " if not exists"));
            let mut lines = vec![format!("create {kind:?} {}{replace}{keep}", name.text)];
            for column in columns {
                lines.push(format!("{}: {}{}", column.name.text, column.declared, flag(column.is_key, ", key")));
            }
            lines.extend(properties.iter().map(|(name, value)| format!("{} = {}", name.text, value.text)));
            lines.join("\n") + &select.map(query).unwrap_or_default()
        }
        Command::InsertSelect { target, select } => format!("insert {}{}", target.text, query(*select)),
        Command::InsertValues { target, columns, rows } => {
            let columns: Vec<_> = columns.iter().flatten().map(|column| &column.text).collect();
            let rows: Vec<_> = rows.iter().map(|row| values(row)).collect();
            format!("insert {} {columns:?}\n{}", target.text, rows.join("\n"))
        }
        Command::Set { name, value } => format!("set {} = {}", name.text, value.text),
        Command::Show(listing) => format!("show {listing:?}"),
        Command::ExplainQuery(id) => format!("explain query {}", id.text),
        Command::Control { action, query } => format!("{action:?} {:?}", query.as_ref().map(|id| &id.text)),
        Command::Drop { kind, name, if_exists } => {
            format!("drop {kind:?} {}{}", name.text, flag(*if_exists, " if exists"))
        }
    }
}

fn level(select: &Select) -> Vec<String> {
    let mut lines = Vec::new();
    if select.source.kind != SourceKind::Default {
        lines.extend(source("from", &select.source));
    }
    for join in &select.joins {
        lines.extend(source(&format!("{:?} join", join.kind), &join.source));
        lines.extend(join.within.map(|within| format!("{within:?}")));
        lines.push(format!("on {}", value(&join.on)));
    }
    for view in &select.views {
        let (lateral, outer) = (flag(view.lateral, "lateral "), flag(view.outer, "outer "));
        lines.push(format!("{lateral}{outer}explode {} as {}", value(&view.value), view.names.join(", ")));
    }
    lines.extend(select.filter.iter().map(|filter| format!("where {}", value(filter))));
    lines.extend(select.window.map(|window| format!("{window:?}")));
    if let Some(grouping) = &select.grouping {
        lines.push(format!("group [{}]", values(&grouping.keys)));
        for call in &grouping.aggregates {
            let name = format!("{}{}", call.name, flag(call.distinct, " distinct"));
            lines.push(aggregate(&name, &call.args, call.filter.as_ref()));
        }
        let generator = grouping.generator.as_ref();
        lines.extend(generator.map(|call| aggregate(&format!("{:?}", call.kind), &call.args, call.filter.as_ref())));
    }
    lines.extend(select.having.iter().map(|having| format!("having {}", value(having))));
    lines.extend(select.items.iter().map(|item| match item {
        Item::Star(source) => format!("{}*", of_source(*source)),
        Item::Column(name, column) => format!("{name} = {}", value(column)),
    }));
    lines.extend(select.distinct.then(|| "distinct".to_owned()));
    for key in &select.order {
        let (descending, nulls) = (flag(key.descending, " descending"), flag(key.nulls_first, " nulls first"));
        lines.push(format!("order {}{descending}{nulls}", value(&key.value)));
    }
    lines.extend((select.offset > 0).then(|| format!("offset {}", select.offset)));
    lines.extend(select.limit.map(|limit| format!("limit {limit}")));
    lines.extend(
        select.states_emit.then(|| if select.emit == Emit::Changes { "emit changes" } else { "emit final" }.to_owned()),
    );
    lines
}

fn source(clause: &str, source: &Source) -> Vec<String> {
    let name = source.name.as_ref().map(|name| format!(" as {name}")).unwrap_or_default();
    let SourceKind::Query(inner) = &source.kind else { return vec![format!("{clause} {:?}{name}", source.kind)] };
    let inner = level(inner).into_iter().map(|line| format!("  {line}"));
    [format!("{clause} subquery{name}")].into_iter().chain(inner).collect()
}

fn aggregate(name: &str, args: &[Expr], filter: Option<&Expr>) -> String {
    let filter = filter.map(|filter| format!(" where {}", value(filter))).unwrap_or_default();
    format!("  {name} [{}]{filter}", values(args))
}

fn value(expr: &Expr) -> String {
    let name = match &expr.op {
        Op::Literal(Literal::Text(text)) => return format!("'{text}'"),
        Op::Literal(Literal::Integer(number)) => return number.to_string(),
        Op::Literal(Literal::Float(number)) => return format!("{number:?}"),
        Op::Literal(literal) => return format!("{literal:?}"),
        Op::Field { source, path } => return format!("{}{}", of_source(*source), path.join("/")),
        Op::Call(name) => name.clone(),
        Op::Compare(comparison) => format!("{comparison:?}"),
        Op::Arithmetic(arithmetic) => format!("{arithmetic:?}"),
        Op::Cast { to, quiet } => format!("{}{to:?}", flag(*quiet, "Try")),
        Op::Case { operand } => format!("Case{}", flag(*operand, "Of")),
        op if expr.args.is_empty() => return format!("{op:?}"),
        op => format!("{op:?}"),
    };
    format!("{name}({})", values(&expr.args))
}

fn values(exprs: &[Expr]) -> String {
    exprs.iter().map(value).collect::<Vec<_>>().join(", ")
}

fn of_source(source: Option<usize>) -> String {
    source.map(|source| format!("{source}:")).unwrap_or_default()
}

fn flag(set: bool, text: &str) -> &str {
    if set { text } else { "" }
}
