//! Tells the statements apart, and parses the short ones.

use super::mistakes::quote_reserved;
use super::{Parser, RESERVED};
use crate::lexer::TokenKind;
use crate::syntax::Statement;
use crate::{Action, Command, Error, Kind, Listing, Name, Result, Source, SourceKind};

const ACTIONS: [(&str, Action); 3] =
    [("PAUSE", Action::Pause), ("RESUME", Action::Resume), ("TERMINATE", Action::Terminate)];

impl Parser<'_> {
    /// The whole text.
    pub(super) fn whole_statement(&mut self) -> Result<Statement> {
        let statement = self.statement()?;
        let mut ended = false;
        while self.eat(";") {
            ended = true;
        }
        match self.peek().kind {
            TokenKind::End => Ok(statement),
            _ if ended => Err(self.here("only one statement can be given here")),
            _ if statement.has_query() => Err(self.expected_end("the end of the statement")),
            _ => Err(self.found("the end of the statement")),
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.eat("EXPLAIN") {
            self.explain()
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat("INSERT") {
            self.insert()
        } else if self.eat("SHOW") || self.eat("LIST") {
            self.show()
        } else if self.eat("DESCRIBE") {
            self.describe().map(Statement::Describe)
        } else if self.eat("SET") {
            self.set().map(Statement::from)
        } else if self.eat("DROP") {
            self.drop().map(Statement::from)
        } else if let Some((_, action)) = ACTIONS.into_iter().find(|(word, _)| self.eat(word)) {
            self.eat("QUERY");
            let query = if self.eat("ALL") { None } else { Some(self.query_id()?) };
            Ok(Command::Control { action, query }.into())
        } else {
            self.query().map(Statement::Select)
        }
    }

    fn explain(&mut self) -> Result<Statement> {
        let (start, at) = (self.start(), self.at);
        if self.eat("QUERY") {
            return Ok(Command::ExplainQuery(self.query_id()?).into());
        }
        if let Some(id) = self.query_id().ok().filter(|_| self.at_statement_end()) {
            return Ok(Command::ExplainQuery(id).into());
        }
        self.at = at;
        let statement = if self.is("EXPLAIN") { None } else { Some(self.statement()?) };
        match statement {
            Some(Statement::Select(select) | Statement::Command(_, Some(select))) => Ok(Statement::Explain(select)),
            _ => Err(Error::new("this statement has no query to explain", start)
                .help("EXPLAIN takes a SELECT, a CREATE or an INSERT that has one, or a running query's id")),
        }
    }

    fn show(&mut self) -> Result<Statement> {
        let listings = [
            ("STREAMS", Some(Listing::Streams)),
            ("TABLES", Some(Listing::Tables)),
            ("QUERIES", Some(Listing::Queries)),
            ("FUNCTIONS", None),
        ];
        let listing = self.choose(&listings)?;
        self.eat("EXTENDED");
        Ok(listing.map_or(Statement::ShowFunctions, |listing| Command::Show(listing).into()))
    }

    fn describe(&mut self) -> Result<Source> {
        let next = self.ahead(1);
        if self.is("FUNCTION") && next.is_name() && !next.is("EXTENDED") {
            return Err(self.here("DESCRIBE FUNCTION is not supported").help("SHOW FUNCTIONS describes them all"));
        }
        if self.peek().is_any(&["EXTENDED", "STREAM", "TABLE"]) && next.is_name() && !next.is("EXTENDED") {
            self.advance();
        }
        let start = self.start();
        let (kind, name) = if self.peek().kind == TokenKind::Text {
            (SourceKind::Location(self.advance().unquoted()), None)
        } else if self.eat("STREAM") {
            self.eat_all(&["(", ")"]);
            (SourceKind::Default, None)
        } else {
            let name = self.source_name("a stream, a table or a 'file'")?;
            (SourceKind::Named(name.clone()), Some(name))
        };
        let span = self.since(start);
        self.eat("EXTENDED");
        Ok(Source { kind, name, span })
    }

    fn set(&mut self) -> Result<Command> {
        let mut name = self.setting_name("a setting's name")?;
        name.text.make_ascii_lowercase();
        if !self.eat("TO") {
            self.expect("=")?;
        }
        Ok(Command::Set { name, value: self.setting_value()? })
    }

    fn drop(&mut self) -> Result<Command> {
        let kind = self.kind()?;
        let if_exists = self.eat_all(&["IF", "EXISTS"]);
        let name = self.target()?;
        if self.is_all(&["DELETE", "TOPIC"]) {
            return Err(Error::new("DELETE TOPIC is not supported", self.start().to(self.ahead(1).span))
                .help("leave it out, and delete the topic with the broker's own tools"));
        }
        Ok(Command::Drop { kind, name, if_exists })
    }

    pub(super) fn kind(&mut self) -> Result<Kind> {
        self.choose(&[("STREAM", Kind::Stream), ("TABLE", Kind::Table)])
    }

    /// The name of the stream or table that a statement acts on.
    pub(super) fn target(&mut self) -> Result<Name> {
        if self.is("STREAM") {
            return Err(self.here("STREAM stands for the default stream, and is not a name").help("name a stream"));
        }
        let name = self.identifier("the name of a stream or a table")?;
        if self.peek().is_any(&[".", "/", ":", "-"]) {
            return Err(self.found("the end of the name").help("an odd name takes double quotes: \"page-views\""));
        }
        Ok(name)
    }

    /// A name in a place where no clause can begin.
    pub(super) fn identifier(&mut self, what: &str) -> Result<Name> {
        let token = self.peek();
        if token.is_any(RESERVED) {
            return Err(self.found(what).help(quote_reserved(token.text)));
        }
        let text = if token.is_name() { self.advance().unquoted() } else { self.name(what)? };
        Ok(Name { text, span: token.span })
    }

    fn query_id(&mut self) -> Result<Name> {
        self.label("-").ok_or_else(|| self.found("a query's id").help("SHOW QUERIES lists them"))
    }

    /// The name of a setting or a property.
    pub(super) fn setting_name(&mut self, what: &str) -> Result<Name> {
        self.label(".").ok_or_else(|| self.found(what))
    }

    /// Anything in quotes, or words and numbers with the `joint` between them.
    fn label(&mut self, joint: &str) -> Option<Name> {
        let first = self.peek();
        if matches!(first.kind, TokenKind::Text | TokenKind::Quoted) {
            return Some(Name { text: self.advance().unquoted(), span: first.span });
        }
        let is_part = |kind| matches!(kind, TokenKind::Word | TokenKind::Number);
        if !is_part(first.kind) || first.is_any(RESERVED) {
            return None;
        }
        let mut text = self.advance().text.to_owned();
        while is_part(self.ahead(1).kind) && self.eat(joint) {
            text.extend([joint, self.advance().text]);
        }
        Some(Name { text, span: self.since(first.span) })
    }

    /// The value of a setting or a property: a text, a word, or a number with any unit.
    pub(super) fn setting_value(&mut self) -> Result<Name> {
        let (start, quotes) = (self.start(), "write the value in single quotes");
        let sign = if self.ahead(1).kind == TokenKind::Number && self.eat("-") { "-" } else { "" };
        let token = self.peek();
        if !matches!(token.kind, TokenKind::Text | TokenKind::Word | TokenKind::Number) {
            return Err(self.found("a value").help(quotes));
        }
        let mut text = format!("{sign}{}", self.advance().unquoted());
        if token.kind == TokenKind::Number && self.peek().kind == TokenKind::Word && !self.ahead(1).is("=") {
            text.extend([" ", self.advance().text]);
        }
        if self.peek().is_any(&[".", "/", ":", "-"]) {
            return Err(self.found("the end of the value").help(quotes));
        }
        Ok(Name { text, span: self.since(start) })
    }

    fn at_statement_end(&self) -> bool {
        self.peek().kind == TokenKind::End || self.is(";")
    }
}
