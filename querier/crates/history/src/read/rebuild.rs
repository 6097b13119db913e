//! Records as JSON again, from their rest and their columns.

use std::ops::Range;

use querier_record::{Typed, Value, Values, Words, json};

use crate::Result;
use crate::error::malformed;
use crate::layout::Kind;

/// The columns that are wanted, by the numbers of their fields.
pub(super) type Wanted = [Option<(Kind, Typed)>];

/// Each distinct rest of a row group, as text and holes.
struct Shapes<'c> {
    /// The text before each hole, and at the end of each shape.
    texts: Words,
    /// What follows each text.
    holes: Vec<Option<&'c (Kind, Typed)>>,
    /// The texts of each shape.
    shapes: Vec<Range<usize>>,
}

/// Gives each record. A value whose column is not wanted becomes 0.
pub(super) fn records(rest: &Typed, columns: &Wanted, mut give: impl FnMut(&str)) -> Result<()> {
    let Values::Text(rests, numbers) = &rest.values else { return Err(malformed("the rest is no text")) };
    let (Shapes { texts, holes, shapes }, mut record) = (Shapes::of(rests, columns)?, String::new());
    for (row, &number) in numbers.iter().enumerate() {
        record.clear();
        for piece in shapes[number as usize].clone() {
            record.push_str(texts.get(piece));
            match holes[piece].map(|(kind, column)| (kind, column.get(row))) {
                Some((Kind::Json, Value::Text(json))) => record.push_str(json),
                Some((_, value)) => json::write(&mut record, value),
                None => {}
            }
        }
        give(&record);
    }
    Ok(())
}

impl<'c> Shapes<'c> {
    fn of(rests: &Words, columns: &'c Wanted) -> Result<Self> {
        let (mut all, mut text) = (Self { texts: Words::default(), holes: vec![], shapes: vec![] }, String::new());
        for rest in rests.iter() {
            let (first, mut pieces) = (all.holes.len(), rest.split('\n'));
            while let Some(piece) = pieces.next() {
                text.push_str(piece);
                let column = |number: &str| columns.get(number.parse::<usize>().ok()?);
                let hole = pieces.next().map(|number| column(number).ok_or_else(|| malformed("a hole has no column")));
                match hole.transpose()? {
                    Some(None) => text.push('0'),
                    hole => {
                        all.texts.push(&text);
                        all.holes.push(hole.and_then(Option::as_ref));
                        text.clear();
                    }
                }
            }
            all.shapes.push(first..all.holes.len());
        }
        Ok(all)
    }
}
