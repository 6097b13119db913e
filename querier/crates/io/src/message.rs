//! The key and the value of a broker's message, as other programs write them.

use std::fmt::Write;

use querier_record::Arena;

/// What follows a schema registry's zero and its four bytes of schema id, if that begins as a JSON object does.
pub fn registered_json(value: &[u8]) -> Option<&[u8]> {
    let [0, _, _, _, _, rest @ ..] = value else { return None };
    let inside = rest.trim_ascii_start().strip_prefix(b"{")?.trim_ascii_start();
    matches!(inside.first(), Some(b'"' | b'}')).then_some(rest)
}

/// What a value is, by its first bytes.
pub fn framing(value: &[u8]) -> Option<String> {
    let known = match *value {
        [0, a, b, c, d, ..] if registered_json(value).is_none() => {
            let id = u32::from_be_bytes([a, b, c, d]);
            return Some(format!("framed for a schema registry, with schema id {id}: Avro or Protobuf, most likely"));
        }
        [3, 0 | 5, ..] if value.len() >= 18 => "framed for AWS Glue's schema registry",
        [0xc3, 1, ..] => "Avro, in its single-object encoding",
        [b'O', b'b', b'j', 1, ..] => "an Avro container file",
        [0x1f, 0x8b, ..] => "compressed with gzip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "compressed with zstd",
        _ => return None,
    };
    Some(known.to_owned())
}

/// A key that is not UTF-8 is shown in hexadecimal.
pub fn key_text<'a>(key: &'a [u8], arena: &'a Arena) -> &'a str {
    str::from_utf8(key).unwrap_or_else(|_| hex(key, arena))
}

fn hex<'a>(bytes: &[u8], arena: &'a Arena) -> &'a str {
    let mut text = String::from("\\x");
    // Writing to a string cannot fail.
    bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
    arena.alloc_str(&text)
}
