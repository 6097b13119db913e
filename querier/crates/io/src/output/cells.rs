//! A clip's rows as a grid.

use querier_engine::Clip;
use querier_record::{Arena, Spelling, Value, json};

/// The cells of each row, by the place of their column. A column that is new is added to the names.
pub(super) fn grid<'a>(clip: &'a Clip, names: &mut Vec<String>, arena: &'a Arena) -> Vec<Vec<Value<'a>>> {
    let mut row = |line: &'a str| {
        let mut cells = vec![Value::Missing; names.len()];
        for (guess, (key, raw)) in json::members(line, arena).into_iter().enumerate() {
            let known = names.get(guess).filter(|name| *name == key).map(|_| guess);
            let place = known.or_else(|| names.iter().position(|name| name == key)).unwrap_or_else(|| {
                names.push(key.to_owned());
                cells.push(Value::Missing);
                names.len() - 1
            });
            cells[place] = json::read(raw, Spelling::Kept, arena);
        }
        cells
    };
    let mut rows: Vec<_> = clip.lines().map(|line| row(str::from_utf8(line).unwrap_or_default())).collect();
    rows.iter_mut().for_each(|cells| cells.resize(names.len(), Value::Missing));
    rows
}
