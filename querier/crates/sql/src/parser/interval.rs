//! Intervals in expressions, and durations in clauses.

use std::time::Duration;

use super::Parser;
use super::literal::number;
use super::operator::Power;
use crate::lexer::{Token, TokenKind};
use crate::render::excerpt;
use crate::syntax::{Kind, Node};
use crate::time_unit::TimeUnit;
use crate::{Arithmetic, Error, Literal, Op, Result, Span, nearest};

/// The longest duration, in microseconds: about 292 years, whose nanoseconds fit 64 signed bits.
const LONGEST: i64 = i64::MAX / 1000;

impl Parser<'_> {
    /// Whether `INTERVAL` is next, and is not a field.
    pub(super) fn at_interval(&self) -> bool {
        let (next, unit_at) = (self.ahead(1), |distance| TimeUnit::named(self.ahead(distance).text).is_some());
        self.is("INTERVAL")
            && match next.kind {
                TokenKind::Text | TokenKind::Number => true,
                TokenKind::Quoted => next.text[1..].starts_with(|c: char| c.is_ascii_digit()) || unit_at(2),
                TokenKind::Word => self.at_prefix("INTERVAL") && unit_at(2),
                _ => next.is("(") || next.is("-") && unit_at(3),
            }
    }

    pub(super) fn interval(&mut self) -> Result<Node> {
        let start = self.advance().span;
        if matches!(self.peek().kind, TokenKind::Text | TokenKind::Quoted) {
            return self.quoted_interval(start);
        }
        let count = self.binding(Power::Sign)?;
        self.counted_interval(count, start)
    }

    /// `30 SECONDS`, or an interval that is a constant.
    pub(super) fn duration(&mut self) -> Result<Duration> {
        let start = self.start();
        let interval = match self.peek().kind {
            TokenKind::Number => {
                let count = self.literal().map_err(|error| error.help("write the unit apart: 30 SECONDS"))?;
                self.counted_interval(count, start)?
            }
            TokenKind::Text => self.quoted_interval(start)?,
            _ if self.is("INTERVAL") => self.interval()?,
            _ => return Err(self.found("a duration such as 30 SECONDS")),
        };
        let fail = |message: &str| Error::new(message, interval.span);
        let mut total = 0_i128;
        for (unit, count) in units(&interval).iter().zip(&interval.args) {
            let length =
                unit.microseconds.ok_or_else(|| fail("months and years vary in length").help("count in DAYS"))?;
            let Some(Literal::Integer(count)) = count.as_literal() else {
                return Err(fail("a duration is a constant of at most 292 years"));
            };
            total += i128::from(*count) * i128::from(length);
        }
        match total {
            ..0 => Err(fail("a duration cannot be negative")),
            _ if total > LONGEST.into() => Err(fail("a duration is a constant of at most 292 years")),
            _ if total % 1000 != 0 => Err(fail("a duration is a whole number of milliseconds")),
            _ => Ok(Duration::from_micros(total as u64)),
        }
    }

    pub(super) fn positive_duration(&mut self) -> Result<Duration> {
        let start = self.start();
        let duration = self.duration()?;
        if duration.is_zero() {
            Err(Error::new("this duration must be above zero", self.since(start)))
        } else {
            Ok(duration)
        }
    }

    /// `left op right`, where an interval stays one for as long as it can, to keep its calendar units.
    pub(super) fn arithmetic(&self, op: Arithmetic, mut left: Node, mut right: Node, start: Span) -> Result<Node> {
        let (left_units, right_units) = (units(&left).to_vec(), units(&right).to_vec());
        match (op, left_units.len(), right_units.len()) {
            (Arithmetic::Subtract, _, 1..) => self.arithmetic(Arithmetic::Add, left, self.negate(right, start)?, start),
            (Arithmetic::Add, 1.., 1..) => {
                left.args.append(&mut right.args);
                self.node(Kind::Interval([left_units, right_units].concat()), left.args, start)
            }
            (Arithmetic::Add, 1.., 0) | (Arithmetic::Multiply, 1, 0) => self.arithmetic(op, right, left, start),
            (Arithmetic::Add, 0, 1..) => right_units
                .iter()
                .zip(right.args)
                .try_fold(left, |time, (unit, count)| self.shifted(time, count, *unit, start)),
            (Arithmetic::Multiply, 0, 1) => {
                right.args.insert(0, left);
                let count = self.node(Kind::Op(Op::Arithmetic(op)), right.args, start)?;
                self.node(right.kind, vec![count], start)
            }
            _ => self.node(Kind::Op(Op::Arithmetic(op)), vec![left, right], start),
        }
    }

    /// A time plus a count of one unit.
    fn shifted(&self, time: Node, count: Node, unit: TimeUnit, start: Span) -> Result<Node> {
        let span = count.span;
        let (count, unit) = match unit.name {
            "quarter" => {
                let factors = vec![count, Node::literal(Literal::Integer(3), span)];
                (self.node(Kind::Op(Op::Arithmetic(Arithmetic::Multiply)), factors, span)?, "month")
            }
            name => (count, name),
        };
        let unit = Node::literal(Literal::Text(unit.to_owned()), span);
        self.node(Kind::operator("+ INTERVAL"), vec![time, count, unit], start)
    }

    /// The unit after a count.
    fn counted_interval(&mut self, count: Node, start: Span) -> Result<Node> {
        let word = self.peek().text;
        let unit = TimeUnit::abbreviated(word).ok_or_else(|| self.found("a unit of time").help(unit_help(word)))?;
        self.advance();
        let (unit, count) = whole(unit, count)?;
        self.node(Kind::Interval(vec![unit]), vec![count], start)
    }

    /// `'1' HOUR`, `'1 hour 30 minutes'` or `'01:30:00'`.
    fn quoted_interval(&mut self, start: Span) -> Result<Node> {
        let token = self.advance();
        let text = token.unquoted();
        if token.kind == TokenKind::Quoted {
            return Err(Error::new("an interval takes single quotes", token.span)
                .help(format!("write INTERVAL '{}', or INTERVAL (field) DAY to count by a field", excerpt(&text))));
        }
        if let Some(count) = number(text.trim()) {
            return self.counted_interval(Node::literal(count, token.span), start);
        }
        let (units, counts) = parts(&text, token)?.into_iter().unzip();
        self.node(Kind::Interval(units), counts, start)
    }
}

fn units(node: &Node) -> &[TimeUnit] {
    match &node.kind {
        Kind::Interval(units) => units,
        _ => &[],
    }
}

fn parts(text: &str, token: Token<'_>) -> Result<Vec<(TimeUnit, Node)>> {
    let fail = || Error::new(format!("{} is not an interval", excerpt(token.text)), token.span);
    let example = "write it like '1 hour 30 minutes' or '01:30:00'";
    let mut parts = Vec::new();
    let mut rest = text.trim();
    loop {
        let (count, after) = take(rest, |c| c.is_ascii_digit() || "+-.:".contains(c));
        let (word, after) = take(after, char::is_alphabetic);
        let on_clock = count.contains(':') && word.is_empty() && count.split(':').count() <= 3;
        let words: &[&str] = if on_clock { &["hour", "minute", "second"] } else { &[word] };
        for (index, (digits, word)) in count.splitn(words.len(), ':').zip(words).enumerate() {
            let sign = if index > 0 && count.starts_with('-') { "-" } else { "" };
            let count = number(&format!("{sign}{digits}")).ok_or_else(|| fail().help(example))?;
            let unit = TimeUnit::abbreviated(word).ok_or_else(|| fail().help(unit_help(word)))?;
            parts.push(whole(unit, Node::literal(count, token.span))?);
        }
        rest = after.trim_start_matches([',', ' ']);
        if rest.is_empty() {
            return Ok(parts);
        }
    }
}

/// The leading characters that pass a test, and what follows them and any white space.
fn take(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    let (taken, rest) = text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()));
    (taken, rest.trim_start())
}

/// Turns a constant count with a fraction into a whole number of microseconds.
fn whole(unit: TimeUnit, count: Node) -> Result<(TimeUnit, Node)> {
    let Some(&Literal::Float(value)) = count.as_literal() else { return Ok((unit, count)) };
    let (unit, value) = match unit.microseconds {
        _ if value.fract() == 0.0 => (unit, value),
        Some(length) => (TimeUnit::MICROSECOND, (value * length as f64).round()),
        None => return Err(Error::new(format!("{}s are counted in whole numbers", unit.name), count.span)),
    };
    if value.abs() >= i64::MAX as f64 {
        return Err(Error::new("this interval is too long", count.span));
    }
    Ok((unit, Node::literal(Literal::Integer(value as i64), count.span)))
}

fn unit_help(word: &str) -> String {
    match nearest(word.trim_end_matches(['s', 'S']), TimeUnit::names()) {
        Some(near) => format!("did you mean {}?", near.to_ascii_uppercase()),
        None => format!("the units are {}", TimeUnit::names().collect::<Vec<_>>().join(", ")),
    }
}
