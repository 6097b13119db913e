//! Which format an input has.

use std::io;

use super::{InputFormat, ReadOptions, logfmt, table, unreadable, values};

/// How many lines a guess goes by.
pub(super) const LINES: usize = 100;

/// The format that the options give, else the name, else the first lines. It is never just [`InputFormat::Json`].
pub(super) fn format(name: &str, sample: &str, options: &ReadOptions) -> io::Result<InputFormat> {
    let json = json_layout(sample);
    if json.is_none() && options.format != Some(InputFormat::JsonLines) && is_binary(sample) {
        return Err(unreadable("it holds zero bytes, so it is no text, or it needs --encoding, such as utf-16le"));
    }
    Ok(match declared(name, options) {
        Some(InputFormat::Json) => json.unwrap_or(InputFormat::JsonLines),
        Some(format) if format.is_table() && options.format.is_none() && starts_with_object(sample) => {
            return Err(unreadable("it starts with JSON, where a table was due; say which it is with --input-format"));
        }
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
            Some(at) if line[..at].ends_with([' ', '\t', '|', ':', ']']) => prefixed += 1,
            _ => {}
        }
    }
    if values::is_laid_out_freely(sample) {
        Some(InputFormat::JsonValues)
    } else if prefixed > plain && prefixed * 4 >= all && !table::starts_with_header(sample) {
        Some(InputFormat::JsonPrefixed)
    } else {
        (plain > 0 || starts_with_object(sample)).then_some(InputFormat::JsonLines)
    }
}

/// Where a JSON object starts in a line: the first one, unless that is a value in JSON whose start is lost.
pub(super) fn object_start(line: &str) -> Option<usize> {
    let opens = |&at: &usize| line[at + 1..].trim_start().starts_with('"') || line[at..].trim_end() == "{}";
    memchr::memchr_iter(b'{', line.as_bytes()).find(opens).filter(|&at| !line[..at].trim_end().ends_with("\":"))
}

fn other_than_json(sample: &str) -> InputFormat {
    let all = lines(sample).count();
    if all == 0 || is_array_of_others(sample.trim()) {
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

/// Whether it is JSON that holds no records, and not a table or a log.
fn is_array_of_others(sample: &str) -> bool {
    let elements = sample.strip_prefix('[').unwrap_or_default().trim_start();
    let first = elements.split(',').next().unwrap_or_default().trim_end();
    elements.starts_with(['[', '"']) || table::is_literal(first)
}

fn starts_with_object(sample: &str) -> bool {
    lines(sample).next().and_then(object_start) == Some(0)
}

fn is_binary(sample: &str) -> bool {
    lines(sample).next().is_some_and(|line| line.contains('\0'))
}
