//! `WINDOW` and `WINDOWING`.

use std::time::Duration;

use super::Parser;
use crate::lexer::TokenKind;
use crate::syntax::Select;
use crate::{Error, Result, Shape, Unit, Window, Windowing};

const EVENT_FORMS: &str = "write WINDOW TUMBLING (SIZE 1 MINUTE), WINDOW HOPPING (SIZE 5 MINUTES, ADVANCE BY 1 MINUTE) \
                           or WINDOW SESSION (30 MINUTES)";
const PROCESSING_FORMS: &str = "write WINDOWING TUMBLING(1000, TIME), HOPPING(5000, 1000, TIME) or EVERY(1000, TIME, ALL), \
                                with RECORD for TIME to count records; by the records' own time, use WINDOW";

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Tumbling,
    Hopping,
    Session,
    Every,
}

impl Parser<'_> {
    /// The clause that begins with `keyword`, if it is next.
    pub(super) fn window(&mut self, select: &mut Select, keyword: &str) -> Result<()> {
        if !self.is(keyword) {
            return Ok(());
        }
        if select.window.is_some() {
            return Err(self.here("a query has one window").help("keep either WINDOW or WINDOWING, once"));
        }
        let start = self.advance().span;
        let window = match keyword {
            "WINDOW" => self.event_window().map_err(|error| error.or_help(Some(EVENT_FORMS))),
            _ => self.windowing().map(Window::Processing).map_err(|error| error.or_help(Some(PROCESSING_FORMS))),
        }?;
        select.window = Some((window, self.since(start)));
        Ok(())
    }

    /// `GRACE PERIOD duration`
    pub(super) fn grace(&mut self) -> Result<Duration> {
        self.expect("GRACE")?;
        self.expect("PERIOD")?;
        self.duration()
    }

    fn event_window(&mut self) -> Result<Window> {
        let form =
            self.choose(&[("TUMBLING", Form::Tumbling), ("HOPPING", Form::Hopping), ("SESSION", Form::Session)])?;
        self.expect("(")?;
        if self.peek().kind == TokenKind::Number && self.ahead(1).is(",") {
            return Err(self
                .found("a duration")
                .help("TUMBLING(1000, TIME) and its like follow WINDOWING, not WINDOW"));
        }
        self.eat("SIZE");
        let size = self.positive_duration()?;
        let shape = match form {
            Form::Session => Shape::Session(size),
            Form::Hopping => Shape::Hopping { size, advance: self.advance_by(size)? },
            _ => Shape::Hopping { size, advance: size },
        };
        let grace = if self.eat(",") { Some(self.grace()?) } else { None };
        self.expect(")")?;
        Ok(Window::Event { shape, grace })
    }

    fn advance_by(&mut self, size: Duration) -> Result<Duration> {
        if !self.eat_all(&[",", "ADVANCE", "BY"]) {
            return Err(self.found("`, ADVANCE BY`"));
        }
        let start = self.start();
        let advance = self.positive_duration()?;
        if advance > size {
            return Err(Error::new("ADVANCE BY is longer than SIZE", self.since(start))
                .help("records between the windows would be lost; did you swap the two?"));
        }
        Ok(advance)
    }

    fn windowing(&mut self) -> Result<Windowing> {
        let form = self.choose(&[("TUMBLING", Form::Tumbling), ("HOPPING", Form::Hopping), ("EVERY", Form::Every)])?;
        self.expect("(")?;
        let length = self.length()?;
        let every = if form == Form::Hopping { self.length()? } else { length };
        let unit = self.window_unit()?;
        let mut holds = Some(length);
        if form == Form::Every {
            self.expect(",")?;
            let start = self.start();
            if self.choose(&[("FIRST", false), ("ALL", true)])? {
                holds = None;
            } else {
                self.expect(",")?;
                if (self.length()?, self.window_unit()?) != (every, unit) {
                    return Err(Error::new("FIRST must repeat the number and the unit of EVERY", self.since(start))
                        .help("for windows that overlap, write HOPPING(length, every, TIME)"));
                }
            }
        }
        self.expect(")")?;
        Ok(Windowing { unit, every, holds })
    }

    /// A number of milliseconds or records, and the comma after it.
    fn length(&mut self) -> Result<u64> {
        let length = self.positive_number()?;
        if self.eat(",") { Ok(length) } else { Err(self.found("`,`")) }
    }

    fn window_unit(&mut self) -> Result<Unit> {
        self.choose(&[("TIME", Unit::Milliseconds), ("RECORD", Unit::Records)])
    }
}
