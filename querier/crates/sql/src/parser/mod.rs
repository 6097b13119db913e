//! Tokens to a syntax tree: recursive descent for the clauses, and Pratt's method for the operators.
//!
//! The functions that recurse are kept small, since an unoptimised build gives every temporary its own
//! place on the stack.

mod call;
mod create;
mod interval;
mod keywords;
mod literal;
mod mistakes;
mod operand;
mod operator;
mod past;
mod path;
mod select;
mod source;
mod statement;
mod types;
mod window;

use std::rc::Rc;

pub use keywords::RESERVED;

use crate::lexer::{Lexer, Token, TokenKind};
use crate::syntax::{Kind, Node, Select, Statement};
use crate::{Error, Limits, Result, Span};

pub(crate) fn parse(text: &str, limits: Limits) -> Result<Statement> {
    let tokens = Lexer::new(text).map(|token| token.and_then(mistakes::refuse_stray)).collect::<Result<Vec<_>>>()?;
    Parser { text, tokens, at: 0, limits, depth: 0, named: Vec::new() }.whole_statement()
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    /// The index of the next token.
    at: usize,
    limits: Limits,
    /// How many expressions and subqueries are open.
    depth: usize,
    /// The `WITH` names in scope, the innermost last.
    named: Vec<(String, Rc<Select>)>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens.get(self.at + distance).copied().unwrap_or_else(|| {
            let end = self.tokens.last().map_or(0, |last| last.span.end);
            Token { kind: TokenKind::End, text: "", span: Span { start: end, end } }
        })
    }

    fn previous(&self) -> Option<Token<'a>> {
        self.tokens.get(self.at.checked_sub(1)?).copied()
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at = self.tokens.len().min(self.at + 1);
        token
    }

    fn is(&self, spelling: &str) -> bool {
        self.tokens.get(self.at).is_some_and(|token| token.is(spelling))
    }

    fn is_all(&self, spellings: &[&str]) -> bool {
        let rest = &self.tokens[self.at..];
        rest.len() >= spellings.len() && rest.iter().zip(spellings).all(|(token, spelling)| token.is(spelling))
    }

    fn eat(&mut self, spelling: &str) -> bool {
        let found = self.is(spelling);
        self.at += usize::from(found);
        found
    }

    fn eat_all(&mut self, spellings: &[&str]) -> bool {
        let found = self.is_all(spellings);
        if found {
            self.at += spellings.len();
        }
        found
    }

    fn expect(&mut self, spelling: &str) -> Result<()> {
        if self.eat(spelling) {
            Ok(())
        } else if spelling.starts_with(char::is_alphabetic) {
            Err(self.expected_one_of(&[spelling]))
        } else {
            Err(self.expected(&format!("`{spelling}`")))
        }
    }

    /// Takes one of the keywords, and gives what it stands for.
    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        match choices.iter().find(|(keyword, _)| self.eat(keyword)) {
            Some((_, choice)) => Ok(*choice),
            None => Err(self.expected_one_of(&choices.iter().map(|(keyword, _)| *keyword).collect::<Vec<_>>())),
        }
    }

    /// One entry or more, with commas between them and perhaps one after.
    fn list<T>(&mut self, entry: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut entries = Vec::new();
        loop {
            entries.push(entry(self)?);
            if !self.eat(",") || self.at_list_end() {
                return Ok(entries);
            }
        }
    }

    /// Where the next token is.
    fn start(&self) -> Span {
        self.peek().span
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: Span) -> Span {
        self.previous().map_or(start, |last| start.to(last.span))
    }

    fn here(&self, message: impl Into<String>) -> Error {
        Error::new(message, self.start())
    }

    /// Opens an expression or a subquery. The caller closes it by lowering `depth`.
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        self.limits.check_depth(self.depth, self.start())
    }

    /// An expression that began at `start` and has just ended.
    fn node(&self, kind: Kind, args: Vec<Node>, start: Span) -> Result<Node> {
        let below = args.iter().map(|arg| arg.height).max().unwrap_or(0);
        let height = match &kind {
            Kind::Op(_) => below + 1,
            Kind::Name(keys) => keys.len(),
            Kind::Call(call) => below.max(call.filter.as_ref().map_or(0, |filter| filter.height)) + 1,
            Kind::Interval(units) => below + units.len(),
        };
        self.limits.check_depth(height, self.previous().map_or(start, |last| last.span))?;
        Ok(Node { kind, args, span: self.since(start), height })
    }
}
