//! Runs each case of the TOML files beside this one as a named test. Adding a case needs no Rust.
//!
//! A file holds `[[case]]` tables, and may give a default `input` at its top. A case has:
//!
//! | key | meaning |
//! |---|---|
//! | `name`, `sql` | |
//! | `input` | JSON Lines. A line such as `+1500` moves the clock on by that many milliseconds |
//! | `rows` | the result, to the letter; `unordered = true` where the order is free |
//! | `says` | texts that the notices must hold. Without it there must be no notice |
//! | `error` | texts that the error must hold, whether the query is refused or fails |
//! | `estimated`, `memory`, `time_zone` | whether a sketch answers; the budget in bytes; the zone |
//! | `timestamp`, `timestamp_format` | where every stream has its event time, and how; a file may give a `timestamp` |
//! | `tables` | the streams that are lookups. A line of `input` such as `orders: {…}` goes to that stream alone |
//!
//! The records are given all at once and then one at a time, and both ways must pass. A case whose rows depend on
//! that sets `one_at_a_time = true`. The clock starts at 2026-01-01T00:00:00Z.

use std::path::Path;
use std::time::{Duration, SystemTime};

use libtest_mimic::{Arguments, Failed, Trial};
use querier_engine::{
    Clip, Error, Extent, Mode, Plan, Querier, Query, Roster, Settings, StreamName, StreamSettings, Worker,
};
use querier_record::Block;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    input: String,
    timestamp: Option<String>,
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    sql: String,
    input: Option<String>,
    rows: String,
    unordered: bool,
    says: Vec<String>,
    error: Vec<String>,
    estimated: bool,
    memory: Option<usize>,
    time_zone: Option<String>,
    one_at_a_time: bool,
    timestamp: Option<String>,
    timestamp_format: Option<String>,
    tables: Vec<String>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut trials = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql").read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            let file: File =
                toml::from_str(&std::fs::read_to_string(&path)?).map_err(|error| format!("{path:?}: {error}"))?;
            for mut case in file.case {
                case.input.get_or_insert_with(|| file.input.clone());
                case.timestamp = case.timestamp.or_else(|| file.timestamp.clone());
                let name = format!("{}: {}", path.file_stem().unwrap_or_default().display(), case.name);
                trials.push(Trial::test(name, move || {
                    check(&case, true).and_then(|()| check(&case, case.one_at_a_time))
                }));
            }
        }
    }
    assert!(!trials.is_empty(), "no cases were found");
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn check(case: &Case, one_at_a_time: bool) -> Result<(), Failed> {
    let mut settings = Settings::default().time_zone(case.time_zone.as_deref().unwrap_or("UTC"))?;
    if let Some(bytes) = case.memory {
        settings = settings.memory(bytes);
    }
    let settings = match declare(settings, case) {
        Ok(settings) => settings,
        Err(error) => return holds("error", &error.to_string(), &case.error),
    };
    let clips = match Query::parse(&case.sql, &settings) {
        Ok(query) => run(&query, case.input.as_deref().unwrap_or_default(), one_at_a_time)?,
        Err(error) => return holds("error", &error.to_string(), &case.error),
    };
    let all = |texts: fn(&Clip) -> &Vec<String>| clips.iter().flat_map(texts).cloned().collect::<Vec<_>>().join("\n");
    holds("error", &all(|clip| &clip.meta.errors), &case.error)?;
    let mut rows: Vec<&str> = clips.iter().flat_map(Clip::lines).map(str::from_utf8).collect::<Result<_, _>>()?;
    let mut expected: Vec<&str> = case.rows.lines().map(str::trim).filter(|row| !row.is_empty()).collect();
    if case.unordered {
        rows.sort_unstable();
        expected.sort_unstable();
    }
    if rows != expected {
        return Err(format!("{}\nexpected:\n{}\ngot:\n{}", case.sql, expected.join("\n"), rows.join("\n")).into());
    }
    holds("notices", &all(|clip| &clip.meta.notices), &case.says)?;
    assert_eq!(clips.iter().any(|clip| clip.meta.estimated), case.estimated, "estimated");
    assert_eq!(clips.iter().position(Clip::is_last), Some(clips.len() - 1), "the last clip");
    Ok(())
}

fn declare(settings: Settings, case: &Case) -> Result<Settings, Error> {
    let stream = case.timestamp.iter().try_fold(StreamSettings::default(), |stream, field| stream.timestamp(field))?;
    let stream = case.timestamp_format.iter().try_fold(stream, |stream, format| stream.timestamp_format(format))?;
    let table = stream.clone().extent(Extent::Table);
    Ok(case.tables.iter().fold(settings.other_streams(stream), |settings, name| settings.stream(name, table.clone())))
}

fn run(query: &Query, input: &str, one_at_a_time: bool) -> Result<Vec<Clip>, Failed> {
    let mut now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600);
    let (mut querier, mut clips) = (Querier::new("q", query, Mode::All, now), Vec::new());
    let lines: Vec<&str> = input.lines().map(str::trim).collect();
    for lines in lines.chunk_by(|a, b| !one_at_a_time && !a.starts_with('+') && !b.starts_with('+')) {
        match lines[0].strip_prefix('+') {
            Some(millis) => now += Duration::from_millis(millis.parse()?),
            None if !lines[0].starts_with('{') && lines[0].contains(": {") => give_named(&mut querier, lines, now)?,
            None => querier.consume(lines.join("\n").as_bytes(), now)?,
        }
        clips.extend(std::iter::from_fn(|| querier.poll(now)));
    }
    querier.end(now);
    clips.extend(std::iter::from_fn(|| querier.poll(now)));
    Ok(clips)
}

/// Gives each line to the sources that read the stream whose name it begins with.
fn give_named(querier: &mut Querier, lines: &[&str], now: SystemTime) -> Result<(), Failed> {
    let query = querier.query().clone();
    let lines: Vec<(&str, &str)> = lines.iter().filter_map(|line| line.split_once(": ")).collect();
    for lines in lines.chunk_by(|a, b| a.0 == b.0) {
        let (name, mut roster) = (StreamName::Named(lines[0].0.into()), Roster::new(&Settings::default()));
        let sources = Plan::of(&query).streams().enumerate().filter(|(_, stream)| **stream == name);
        roster.add(&query, sources.map(|(source, _)| (source, source)));
        let records = lines.iter().map(|(_, record)| *record).collect::<Vec<_>>().join("\n");
        Worker::default().scan_lines(&roster, &mut Block::default(), records.as_bytes(), now, |scan| {
            roster.handles().for_each(|&source| _ = scan.show(querier, source));
            scan.prepared.drain(..).for_each(|(_, prepared)| drop(prepared.give(querier)));
        })?;
    }
    Ok(())
}

fn holds(what: &str, text: &str, parts: &[String]) -> Result<(), Failed> {
    if text.is_empty() == parts.is_empty() && parts.iter().all(|part| text.contains(part)) {
        return Ok(());
    }
    Err(format!("expected the {what} to hold {parts:?}, and got:\n{text}").into())
}
