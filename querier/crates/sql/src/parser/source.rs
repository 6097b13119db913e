//! `FROM`, with its lateral views and joins.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::Parser;
use crate::lexer::TokenKind;
use crate::syntax::{Item, Join, Key, Origin, Select, Source};
use crate::{JoinKind, Result, SourceKind, Span, Within};

impl Parser<'_> {
    pub(super) fn sources(&mut self, select: &mut Select) -> Result<()> {
        self.advance();
        self.source(&mut select.source)?;
        self.views(select)?;
        let views_before_joins = select.views.len();
        while let Some(kind) = self.join_kind()? {
            let mut source = Source::default();
            self.source(&mut source)?;
            self.join(select, kind, source)?;
        }
        if views_before_joins > 0 && joins_depend_on_views(select) {
            explode_before_joining(select);
        }
        self.views(select)?;
        self.end_sources(select)
    }

    fn end_sources(&self, select: &mut Select) -> Result<()> {
        if self.is(",") {
            return Err(self
                .here("FROM takes one source")
                .help("join streams with JOIN … ON, and open a list with LATERAL VIEW EXPLODE(list) AS name"));
        }
        select.height = select.joins.iter().map(|join| height(&join.source)).fold(height(&select.source), usize::max);
        self.limits.check_depth(select.height, select.source.span)
    }

    fn source(&mut self, source: &mut Source) -> Result<()> {
        let start = self.start();
        if self.is("(") {
            source.origin = Origin::Query(self.subquery()?);
        } else {
            self.input(source)?;
        }
        source.span = self.since(start);
        if let Some(alias) = self.alias()? {
            source.name = Some(alias);
        }
        Ok(())
    }

    fn input(&mut self, source: &mut Source) -> Result<()> {
        if self.peek().kind == TokenKind::Text {
            source.origin = Origin::Input(SourceKind::Location(self.advance().unquoted()));
            return Ok(());
        }
        if self.eat("STREAM") {
            source.duration = self.lifetime()?;
            return Ok(());
        }
        let name = self.source_name("a stream, a 'file' or a (subquery)")?;
        source.origin = match self.named.iter().rfind(|(known, _)| *known == name) {
            Some((_, select)) => Origin::Query(Rc::clone(select)),
            None => Origin::Input(SourceKind::Named(name.clone())),
        };
        source.name = Some(name);
        Ok(())
    }

    pub(super) fn source_name(&mut self, what: &str) -> Result<String> {
        let name = self.name(what)?;
        if self.peek().is_any(&[".", "/", ":", "-", "("]) {
            return Err(self
                .found("a clause after the stream's name")
                .help("a file or URL takes single quotes, as in FROM 'events.jsonl', and an odd name double quotes"));
        }
        Ok(name)
    }

    /// What may follow `STREAM`: `()`, `(ms, TIME)` or `(MAX, TIME)`.
    fn lifetime(&mut self) -> Result<Option<Duration>> {
        if !self.eat("(") || self.eat(")") {
            return Ok(None);
        }
        let duration = if self.eat("MAX") { None } else { Some(Duration::from_millis(self.positive_number()?)) };
        if !self.eat_all(&[",", "TIME"]) {
            return Err(self
                .found("`, TIME`")
                .help("write STREAM(30000, TIME) for 30 seconds, or LIMIT to count rows"));
        }
        self.expect(")")?;
        Ok(duration)
    }

    fn views(&mut self, select: &mut Select) -> Result<()> {
        while self.eat("LATERAL") {
            self.expect("VIEW")?;
            self.limits.check_depth(select.views.len() + 1, self.start())?;
            select.views.push(self.explode()?);
        }
        Ok(())
    }

    fn join_kind(&mut self) -> Result<Option<JoinKind>> {
        let kinds = [
            ("INNER", JoinKind::Inner),
            ("LEFT", JoinKind::Left),
            ("RIGHT", JoinKind::Right),
            ("FULL", JoinKind::Full),
        ];
        let Some((_, kind)) = kinds.into_iter().find(|(word, _)| self.eat(word)) else {
            return Ok(self.eat("JOIN").then_some(JoinKind::Inner));
        };
        if kind != JoinKind::Inner {
            self.eat("OUTER");
        }
        self.expect("JOIN")?;
        Ok(Some(kind))
    }

    /// What follows a join's source.
    fn join(&mut self, select: &mut Select, kind: JoinKind, source: Source) -> Result<()> {
        self.limits.check_depth(select.joins.len() + 1, source.span)?;
        let mut within = self.within()?;
        self.expect("ON")?;
        let on = self.expression()?;
        if within.is_none() {
            within = self.within()?;
        }
        select.joins.push(Join { kind, source, within, on });
        Ok(())
    }

    fn within(&mut self) -> Result<Option<Within>> {
        if !self.eat("WITHIN") {
            return Ok(None);
        }
        let parenthesised = self.eat("(");
        let before = self.duration()?;
        let after = if parenthesised && self.eat(",") { self.duration()? } else { before };
        if parenthesised {
            self.expect(")")?;
        }
        let grace = if self.is("GRACE") { Some(self.grace()?) } else { None };
        Ok(Some(Within { before, after, grace }))
    }
}

fn height(source: &Source) -> usize {
    match &source.origin {
        Origin::Input(_) => 0,
        Origin::Query(select) => select.height + 1,
    }
}

/// A level applies its views after its joins. For views written before them, this tells whether that would show.
fn joins_depend_on_views(select: &Select) -> bool {
    let is_element = |keys: &[Key]| select.views.iter().any(|view| view.names.contains(&keys[0].text));
    select
        .joins
        .iter()
        .any(|join| matches!(join.kind, JoinKind::Right | JoinKind::Full) || join.on.mentions(&is_element))
}

/// Turns `source views` into `(SELECT * FROM source views)`, under the same name.
fn explode_before_joining(select: &mut Select) {
    let source = mem::take(&mut select.source);
    let (name, span) = (source.name.clone(), source.span);
    let inner = Select {
        items: vec![Item::Star { source: None, span }],
        views: mem::take(&mut select.views),
        height: height(&source),
        source,
        span: Span { start: span.start, end: span.start },
        ..Select::default()
    };
    select.source = Source { origin: Origin::Query(Rc::new(inner)), name, span, duration: None };
}
