//! The key of a row in a table that has a `PRIMARY KEY`.

use std::borrow::Cow;
use std::collections::HashMap;

use querier_engine::host;
use serde_json::value::RawValue;

type Members<'a> = HashMap<Cow<'a, str>, &'a RawValue>;

pub(crate) struct Keyed<'r> {
    /// JSON, in the one spelling of its group.
    pub(crate) key: String,
    /// The row, with those of the key's columns that only its message's key had.
    pub(crate) row: Cow<'r, [u8]>,
}

/// Each column of the key comes from the row, or else from the key of its message. An error says why there is none.
pub(crate) fn keyed<'r>(columns: &[String], row: &'r [u8], of_message: Option<&[u8]>) -> Result<Keyed<'r>, String> {
    let members: Members<'_> = serde_json::from_slice(row).map_err(|error| format!("not a JSON object: {error}"))?;
    let (mut parts, mut lacking) = (Vec::new(), String::new());
    for (place, column) in columns.iter().enumerate() {
        let part = match members.get(column.as_str()) {
            Some(value) => Some(value.get().to_owned()),
            None => of_message.and_then(|key| part_of(key, columns, place)).inspect(|part| {
                lacking += &format!("{}:{part},", serde_json::Value::from(column.as_str()));
            }),
        };
        parts.push(part.filter(|part| part != "null").ok_or_else(|| format!("its key `{column}` is missing or null"))?);
    }
    let key = host::key(&parts.iter().map(String::as_str).collect::<Vec<_>>());
    if lacking.is_empty() {
        return Ok(Keyed { key, row: row.into() });
    }
    let lacking = if members.is_empty() { lacking.trim_end_matches(',') } else { &lacking };
    Ok(Keyed { key, row: [b"{", lacking.as_bytes(), &row.trim_ascii_start()[1..]].concat().into() })
}

/// A key of one column is its JSON, or else bare text. One of several is a JSON array, or an object as ksqlDB's are.
fn part_of(key: &[u8], columns: &[String], place: usize) -> Option<String> {
    let members = serde_json::from_slice::<Members<'_>>(key).ok();
    let value = members.and_then(|members| members.get(columns[place].as_str()).copied()).or_else(|| match columns {
        [_] => serde_json::from_slice(key).ok(),
        _ => serde_json::from_slice::<Vec<&RawValue>>(key).ok()?.get(place).copied(),
    });
    let text = || Some(serde_json::Value::from(str::from_utf8(key).ok().filter(|_| columns.len() == 1)?).to_string());
    value.map(|value| value.get().to_owned()).or_else(text)
}
