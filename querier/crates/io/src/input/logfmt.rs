//! Lines of `key=value` pairs.

use querier_record::json;

use super::chunk::Reason;
use super::table::is_literal;

/// Writes a line as an object. A key with no `=` is true, though the first must have one.
pub(super) fn convert(line: &str, json: &mut String) -> Result<(), Reason> {
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        let (key, value) = pair(&mut rest)?;
        if json.is_empty() && value.is_none() {
            return Err("not logfmt: the line does not start with key=value".into());
        }
        json.push(if json.is_empty() { '{' } else { ',' });
        json::write_text(json, key);
        json.push(':');
        match value.map(|value| (value, value.strip_prefix('"').and_then(|value| value.strip_suffix('"')))) {
            None => json.push_str("true"),
            Some(("", _)) => json.push_str("null"),
            Some((_, Some(text)) | (text, None)) if is_literal(text) => json.push_str(text),
            Some((_, Some(quoted))) => write_quoted(quoted, json),
            Some((bare, None)) => json::write_text(json, bare),
        }
    }
    if !json.is_empty() {
        json.push('}');
    }
    Ok(())
}

/// Whether each word of a line is a pair, with a key such as programs write.
pub(super) fn is_only_pairs(mut line: &str) -> bool {
    let is_name = |key: &str| key.chars().all(|letter| letter.is_alphanumeric() || "_-./@".contains(letter));
    std::iter::from_fn(|| (!line.is_empty()).then(|| pair(&mut line)))
        .all(|pair| pair.is_ok_and(|(key, value)| value.is_some() && is_name(key)))
}

/// Takes the next key, and its value with any quotes.
fn pair<'l>(rest: &mut &'l str) -> Result<(&'l str, Option<&'l str>), Reason> {
    let (key, after) = rest.split_at(rest.find(['=', ' ', '\t']).unwrap_or(rest.len()));
    if key.is_empty() || key.contains('"') {
        return Err("not logfmt: expected a key".into());
    }
    let Some(value) = after.strip_prefix('=') else {
        *rest = after.trim_ascii_start();
        return Ok((key, None));
    };
    let end = if value.starts_with('"') {
        let mut is_escaped = false;
        let closes = |byte| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && byte == b'\\';
            !was_escaped && byte == b'"'
        };
        value.bytes().skip(1).position(closes).ok_or("a quote is not closed")? + 2
    } else {
        value.find([' ', '\t']).unwrap_or(value.len())
    };
    *rest = value[end..].trim_ascii_start();
    Ok((key, Some(&value[..end])))
}

/// JSON's escapes keep their meaning, and any other backslash is itself.
fn write_quoted(quoted: &str, json: &mut String) {
    json.push('"');
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        match (character, characters.as_str().as_bytes()) {
            ('\\', [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..]) => {
                json.push('\\');
                json.extend(characters.next());
            }
            ('\\', [b'u', digits @ ..]) if digits.iter().take_while(|digit| digit.is_ascii_hexdigit()).count() >= 4 => {
                json.push('\\');
            }
            ('\\', _) => json.push_str("\\\\"),
            (..' ', _) => json.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => json.push(character),
        }
    }
    json.push('"');
}
