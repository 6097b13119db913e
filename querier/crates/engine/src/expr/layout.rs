//! A result row as JSON.

use querier_record::{Arena, Column, Spelling, Value, json};

use crate::functions::Call;

/// The name of each column of a row; `None` for a `*`, whose value is a map.
#[derive(Hash)]
pub(crate) struct Layout {
    names: Vec<Option<String>>,
    /// What stands before each value: `{"a":` or `,"b":`.
    openings: Vec<String>,
}

impl Layout {
    pub(crate) fn new(names: Vec<Option<String>>) -> Self {
        let opening = |(place, name): (usize, &Option<String>)| {
            let mut text = String::from(if place == 0 { '{' } else { ',' });
            json::write_text(&mut text, name.as_deref().unwrap_or_default());
            text + ":"
        };
        Self { openings: names.iter().enumerate().map(opening).collect(), names }
    }

    pub(crate) fn render<'a>(&self, columns: &[Column<'a>], call: Call<'_, 'a>) -> Column<'a> {
        if self.names == [None] {
            return columns[0].clone();
        }
        let (has_star, mut text) = (self.names.contains(&None), String::new());
        let render = |row| {
            text.clear();
            if has_star {
                self.overlay(&mut text, columns, row);
            } else {
                for (opening, column) in self.openings.iter().zip(columns) {
                    text.push_str(opening);
                    json::write(&mut text, column.get(row));
                }
                text.push('}');
            }
            call.settle(call.scope.keep(&text).map(Value::Map))
        };
        (0..call.len).map(render).collect()
    }

    /// Of two columns with one name, the later takes the earlier's place.
    fn overlay(&self, text: &mut String, columns: &[Column<'_>], row: usize) {
        let arena = Arena::new();
        let mut members: Vec<(&str, Value<'_>)> = Vec::new();
        for (name, column) in self.names.iter().zip(columns) {
            let earlier = members.len();
            let mut set = |key, value| match members[..earlier].iter_mut().find(|(known, _)| *known == key) {
                Some(member) => member.1 = value,
                None => members.push((key, value)),
            };
            match (name, column.get(row)) {
                (Some(name), value) => set(name, value),
                (None, Value::Map(map)) => {
                    for (key, raw) in json::members(map, &arena) {
                        set(key, json::read(raw, Spelling::Kept, &arena));
                    }
                }
                (None, _) => {}
            }
        }
        json::write(text, json::map(members, &arena));
    }
}
