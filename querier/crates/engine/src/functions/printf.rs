//! `PRINTF` and `FORMAT`: values set into a template.

use querier_record::{Number, Value};

use super::prepared::quoted;
use super::{About, Args, Function, Refusal, as_text};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new(
            "PRINTF",
            "template[, value, …]",
            "The values set in at `%s`, `%d`, `%x` or `%f`, each with an optional `-`, `0`, `,`, width and `.precision`.",
        )
        .example("PRINTF('%03d: %.1f%%', 7, 12.34)", r#""007: 12.3%""#)
        .prepared([0], |[template]| of_printf(template), |pieces, args| fill(pieces, args)),
        About::new(
            "FORMAT",
            "template[, value, …]",
            "The values set in at `{}`, which may hold `:` and then `<` or `>`, `0`, width, `,`, `.precision` and a letter.",
        )
        .example("FORMAT('{} has {:,.2f}', 'Ada', 1234.5)", r#""Ada has 1,234.50""#)
        .prepared([0], |[template]| of_format(template), |pieces, args| fill(pieces, args)),
    ]
}

enum Piece {
    Plain(String),
    Slot(Slot),
}

/// How one value is written.
struct Slot {
    /// Unless it is stated, text goes to the left and a number to the right.
    to_left: Option<bool>,
    zeros: bool,
    thousands: bool,
    width: u16,
    precision: Option<u16>,
    letter: Option<char>,
}

fn of_printf(mut rest: &str) -> Result<Vec<Piece>, Refusal> {
    let mut pieces = Vec::new();
    while let Some((plain, after)) = rest.split_once('%') {
        let end = after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(after.len(), |last| last + 1);
        let slot = Slot::new(&after[..end]).filter(|slot| slot.letter.is_some());
        pieces.push(Piece::Plain(plain.to_owned()));
        pieces.push(match (&after[..end], slot) {
            ("%", _) => Piece::Plain("%".to_owned()),
            (_, Some(slot)) => Piece::Slot(Slot { to_left: slot.to_left.or(Some(false)), ..slot }),
            (code, None) => return Err(refusal(&format!("%{code}"), "'%s, %5d, %.2f or %%'")),
        });
        rest = &after[end..];
    }
    pieces.push(Piece::Plain(rest.to_owned()));
    Ok(pieces)
}

fn of_format(mut rest: &str) -> Result<Vec<Piece>, Refusal> {
    let mut pieces = Vec::new();
    while let Some(start) = rest.find(['{', '}']) {
        let (plain, from) = rest.split_at(start);
        pieces.push(Piece::Plain(plain.to_owned()));
        if from.starts_with("{{") || from.starts_with("}}") {
            pieces.push(Piece::Plain(from[..1].to_owned()));
            rest = &from[2..];
            continue;
        }
        let code;
        (code, rest) = from.split_at(from.find('}').map_or(from.len(), |last| last + 1));
        let inside = if code == "{}" { Some("") } else { code.strip_prefix("{:").and_then(|c| c.strip_suffix('}')) };
        pieces.push(Piece::Slot(inside.and_then(Slot::new).ok_or_else(|| refusal(code, "'{}, {:>5}, {:.2f} or {{'"))?));
    }
    pieces.push(Piece::Plain(rest.to_owned()));
    Ok(pieces)
}

fn refusal(code: &str, examples: &str) -> Refusal {
    Refusal::new(0, format!("{} is not supported in a template", quoted(code)))
        .help(format!("write it like {examples}"))
}

fn fill<'a>(pieces: &[Piece], args: Args<'_, 'a>) -> Outcome<'a> {
    let (mut text, mut places) = (String::new(), 1..args.len());
    for piece in pieces {
        match piece {
            Piece::Plain(plain) => text.push_str(plain),
            Piece::Slot(slot) => {
                let place = places.next().ok_or(Fault::other("the template wants more values"))?;
                text.push_str(&slot.write(args, place)?);
                args.scope.has_room(text.len())?;
            }
        }
    }
    args.give_text(&text)
}

impl Slot {
    fn new(code: &str) -> Option<Self> {
        let letter = code.chars().last().filter(|last| "sdixf".contains(*last));
        let code = &code[..code.len() - usize::from(letter.is_some())];
        let (thousands, code) = (code.contains(','), code.replacen(',', "", 1));
        let sizes = code.strip_prefix(['-', '<', '>']).unwrap_or(&code);
        let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(width, rest)| (width, Some(rest)));
        let size = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
        Some(Self {
            to_left: (sizes.len() < code.len()).then(|| !code.starts_with('>')),
            zeros: width.starts_with('0'),
            thousands,
            width: if width.is_empty() { 0 } else { size(width)? },
            precision: match precision {
                Some(digits) => Some(size(digits).filter(|_| matches!(letter, Some('f' | 's')))?),
                None => None,
            },
            letter,
        })
    }

    fn write<'a>(&self, args: Args<'_, 'a>, place: usize) -> Outcome<'a, String> {
        let (value, precision) = (args.value(place)?, self.precision.map(usize::from));
        let mut text = match self.letter {
            Some('f') => {
                args.give_number(Number::Float(args.float(place)?))?;
                format!("{:.*}", precision.unwrap_or(6), args.float(place)?)
            }
            Some('d' | 'i') => {
                args.number(place)?.to_exact_integer().ok_or(Fault::Expected("an integer", value))?.to_string()
            }
            Some('x') => format!("{:x}", args.integer(place)?),
            _ => {
                as_text(value, args.arena()).unwrap_or_default().chars().take(precision.unwrap_or(usize::MAX)).collect()
            }
        };
        let is_number = match self.letter {
            Some(letter) => letter != 's',
            None => matches!(value, Value::Int(_) | Value::Float(_) | Value::Digits(_)),
        };
        let sign = usize::from(is_number && text.starts_with('-'));
        if is_number && self.thousands {
            let digits = text[sign..].bytes().take_while(u8::is_ascii_digit).count();
            (1..digits).rev().skip(2).step_by(3).for_each(|before| text.insert(sign + before, ','));
        }
        let missing = usize::from(self.width).saturating_sub(text.chars().count());
        match self.to_left.unwrap_or(!is_number) {
            true => text.push_str(&" ".repeat(missing)),
            false if self.zeros && is_number => text.insert_str(sign, &"0".repeat(missing)),
            false => text.insert_str(0, &" ".repeat(missing)),
        }
        Ok(text)
    }
}
