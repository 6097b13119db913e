//! Plans event time: where a record has it, and `WINDOW`.

use std::ops::Range;
use std::time::Duration;

use querier_record::{Spelling, Value};
use querier_sql::{Emit, Error, Pseudo, Select, Shape, Span};

use super::level::{Planner, Result};
use super::{Role, StreamName};
use crate::aggregate::Groups;
use crate::expr::{Expr, Kind};
use crate::functions::kernel;
use crate::operator::{Blame, Changes, Content, Giving, Grid, Group, Hopping, Sessions, Upserts};
use crate::rows::Runs;
use crate::{Extent, Settings};

const DEFAULT_GRACE: Duration = Duration::from_secs(5);

/// A record's event time, or null if it has none.
fn time_of(stream: &StreamName, settings: &Settings, span: Span) -> Expr {
    let declared = settings.of_stream(stream);
    let Some(path) = declared.timestamp.clone() else { return Expr::new(Kind::Pseudo(Pseudo::Time), Vec::new(), span) };
    let (name, format) = (format!("time as {:?}", declared.format).into(), declared.format.clone());
    let read = kernel(move |columns, call| {
        columns[0].map(|value| format.read(value, &call.scope.settings.zone).map_or(Value::Null, Value::Time))
    });
    let field = Expr::new(Kind::Field(path, Spelling::Parsed), Vec::new(), span);
    Expr::new(Kind::Call { name, kernel: read, volatile: false }, vec![field], span)
}

impl Planner<'_> {
    pub(super) fn pseudo(&mut self, pseudo: Pseudo, span: Span) -> Result<Expr> {
        match (pseudo, &self.reading) {
            (Pseudo::Time, Some((stream, _))) => {
                self.paths.extend(self.settings.of_stream(stream).timestamp.clone().map(|path| (path, span)));
                Ok(time_of(stream, self.settings, span))
            }
            (Pseudo::WindowStart | Pseudo::WindowEnd, _) | (_, Some(_)) => {
                Ok(Expr::new(Kind::Pseudo(pseudo), Vec::new(), span))
            }
            (_, None) => Err(Error::new("this column is gone by here", span).help("select it in the subquery")),
        }
    }

    /// Ends the map with these columns, keys first, and adds the operator that cuts them into windows.
    pub(super) fn event_window(
        &mut self,
        select: &Select,
        (shape, grace): (Shape, Option<Duration>),
        mut columns: Vec<Expr>,
        groups: Option<Groups>,
    ) -> Result<()> {
        if select.distinct && select.emit == Emit::Changes {
            let error = Error::new("DISTINCT in a WINDOW cannot have EMIT CHANGES", select.source.span);
            return Err(error.help("write GROUP BY ALL in place of DISTINCT"));
        }
        let gone = || {
            Error::new("the records' time is gone by here", select.source.span)
                .help("put the WINDOW in the subquery, or DISTINCT and LIMIT outside it")
        };
        columns.extend(self.stamp.take().ok_or_else(gone)?);
        let keys = select.grouping.as_ref().map_or(0, |grouping| grouping.keys.len());
        self.cut(columns, keys);
        self.time_sources(0..self.sources.len(), grace);
        let step = if matches!(shape, Shape::Session(_)) { Blame::Sessions } else { Blame::Groups };
        groups.iter().for_each(|groups| self.blame(step(groups.clone())));
        let giving = match select.emit {
            Emit::Final => Giving::WhenClosed,
            Emit::Changes if self.persistent.is_some() => Giving::AtCheckpoints,
            Emit::Changes => Giving::AtOnce,
        };
        let width = self.variables;
        let content = |giving| match (groups.map(Group), giving) {
            (Some(group), Giving::WhenClosed) => Content::Groups(group),
            (Some(group), Giving::AtOnce) => Content::Changes(Changes::new(group, !select.order.is_empty())),
            (Some(group), Giving::AtCheckpoints) => Content::Upserts(Upserts::new(group)),
            (None, Giving::WhenClosed) => Content::Rows { rows: Runs::default(), width, saved: 0 },
            (None, _) => Content::Passing,
        };
        self.operators.push(match shape {
            Shape::Session(gap) => Box::new(Sessions::new(gap, keys, width, content(Giving::WhenClosed), giving)),
            Shape::Hopping { size, advance } => {
                Box::new(Hopping::new(Grid::new(size, advance, &self.settings.zone), content(giving), self.depth == 1))
            }
        });
        Ok(())
    }

    /// Has the sources among these that have no role yet keep event time, with the grace if one is stated.
    pub(super) fn time_sources(&mut self, sources: Range<usize>, stated: Option<Duration>) {
        for number in sources {
            let source = &self.sources[number];
            let is_file = self.settings.of_stream(&source.stream).extent >= Extent::File;
            let grace = if is_file { stated } else { stated.or(Some(DEFAULT_GRACE)) };
            if source.role == Role::Plain {
                self.give_time(number, Role::Timed { grace: grace.map(crate::length) });
            }
        }
    }

    pub(super) fn give_time(&mut self, number: usize, role: Role) {
        let source = &mut self.sources[number];
        let path = self.settings.of_stream(&source.stream).timestamp.clone();
        let unread = path.filter(|path| source.paths.iter().all(|(known, _)| known != path));
        source.paths.extend(unread.map(|path| (path, Span::default())));
        (source.role, source.time) = (role, Some(time_of(&source.stream, self.settings, source.span)));
    }
}
