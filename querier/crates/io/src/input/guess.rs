//! Which format an input has.

use std::io;

use super::{InputFormat, ReadOptions, logfmt, table, unreadable, values};

/// How many lines a guess goes by.
pub(super) const LINES: usize = 100;

/// The format that the options give, else the name, else the first lines. It is never just [`InputFormat::Json`].
pub(super) fn format(name: &str, sample: &str, options: &ReadOptions) -> io::Result<InputFormat> {
    let json = json_layout(sample);
    if json.is_none() && options.format != Some(InputFormat::JsonLines) && lines(sample).take(1).any(is_binary) {
        return Err(unreadable("it holds zero bytes, so it is no text, or it needs --encoding, such as utf-16le"));
    }
    Ok(match declared(name, options) {
        Some(InputFormat::Json) => json.unwrap_or(InputFormat::JsonLines),
        Some(format) => format,
        None => json.unwrap_or_else(|| other_than_json(sample)),
    })
}

/// The format that the options or the name give.
pub(super) fn declared(name: &str, options: &ReadOptions) -> Option<InputFormat> {
    let name = name.to_ascii_lowercase();
    let name = [".gz", ".zst", ".zstd"].iter().find_map(|packed| name.strip_suffix(packed)).unwrap_or(&name);
    let by_name = match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "json" | "jsonl" | "ndjson" => Some(InputFormat::Json),
        "csv" => Some(InputFormat::Csv),
        "tsv" | "tab" => Some(InputFormat::Tsv),
        "logfmt" => Some(InputFormat::Logfmt),
        _ => None,
    };
    let is_table = options.separator.is_some() || options.header.is_some() || options.skip_lines.is_some();
    options.format.or(by_name).or(is_table.then_some(InputFormat::Csv))
}

/// How the JSON in some lines is laid out, if they hold any.
pub(super) fn json_layout(sample: &str) -> Option<InputFormat> {
    let (mut all, mut plain, mut prefixed) = (0, 0, 0);
    for line in lines(sample) {
        all += 1;
        match object_start(line).filter(|_| line.ends_with('}')) {
            Some(0) => plain += 1,
            Some(_) => prefixed += 1,
            None => {}
        }
    }
    if values::is_laid_out_freely(sample) {
        Some(InputFormat::JsonValues)
    } else if prefixed > plain && prefixed * 4 >= all {
        Some(InputFormat::JsonPrefixed)
    } else {
        (plain > 0 || lines(sample).next().and_then(object_start) == Some(0)).then_some(InputFormat::JsonLines)
    }
}

/// Where a JSON object starts in a line: at its start, or after a space.
pub(super) fn object_start(line: &str) -> Option<usize> {
    let opens = |&at: &usize| line[at + 1..].trim_start().starts_with('"') || line[at..].trim_end() == "{}";
    memchr::memchr_iter(b'{', line.as_bytes()).find(opens).filter(|&at| at == 0 || line[..at].ends_with(' '))
}

fn other_than_json(sample: &str) -> InputFormat {
    let all = lines(sample).count();
    if all == 0 {
        InputFormat::JsonLines
    } else if lines(sample).filter(|line| logfmt::is_only_pairs(line)).count() * 2 > all {
        InputFormat::Logfmt
    } else if table::is_likely(sample) {
        InputFormat::Csv
    } else {
        InputFormat::Lines
    }
}

fn lines(sample: &str) -> impl Iterator<Item = &str> {
    sample.lines().map(str::trim).filter(|line| !line.is_empty()).take(LINES)
}

fn is_binary(line: &str) -> bool {
    line.contains('\0')
}
