//! `SINCE` and `UNTIL`.

use super::Parser;
use crate::lexer::TokenKind;
use crate::{Error, Moment, Past, Result};

impl Parser<'_> {
    pub(super) fn past(&mut self) -> Result<Option<Past>> {
        let start = self.start();
        let since = if self.eat("SINCE") { Some(self.moment()?) } else { None };
        let until = if self.eat("UNTIL") { Some(self.moment()?) } else { None };
        let span = self.since(start);
        let help = match (&since, &until) {
            (None, None) => return Ok(None),
            _ if self.is("SINCE") => {
                return Err(self.here("SINCE is out of place").help("write SINCE once, and before UNTIL"));
            }
            (_, Some(Moment::Earliest)) => "write UNTIL NOW, UNTIL 10 MINUTES AGO or UNTIL '2026-01-31T12:00:00Z'",
            (None | Some(Moment::Now), Some(Moment::Now | Moment::Ago(_))) => {
                "start in the past, with SINCE EARLIEST or SINCE 1 HOUR AGO"
            }
            (Some(Moment::Ago(since)), Some(Moment::Ago(until))) if since <= until => "SINCE takes the earlier time",
            _ => return Ok(Some(Past { since, until, span })),
        };
        Err(Error::new("the query would end before it starts", span).help(help))
    }

    fn moment(&mut self) -> Result<Moment> {
        if self.eat("EARLIEST") {
            return Ok(Moment::Earliest);
        }
        if self.eat("NOW") {
            self.eat_all(&["(", ")"]);
            if self.is("-") {
                return Err(self.here("a time cannot be computed here").help("write it like 1 HOUR AGO"));
            }
            return Ok(Moment::Now);
        }
        if self.peek().is_any(&["TIMESTAMP", "DATE"]) && self.ahead(1).kind == TokenKind::Text {
            self.advance();
        }
        let help = "write EARLIEST, NOW, 1 HOUR AGO or '2026-01-31T12:00:00Z'";
        match self.peek().kind {
            TokenKind::Text if !self.ahead(1).is("AGO") => Ok(Moment::At(self.advance().unquoted())),
            TokenKind::Number if self.ahead(1).is("-") => Err(self.here("a date takes single quotes").help(help)),
            kind if matches!(kind, TokenKind::Text | TokenKind::Number) || self.is("INTERVAL") => {
                let duration = self.duration()?;
                self.expect("AGO")?;
                Ok(Moment::Ago(duration))
            }
            _ => Err(self.found("a time").help(help)),
        }
    }
}
