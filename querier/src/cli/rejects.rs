//! What becomes of bad and late records.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::Context;
use parking_lot::Mutex;
use serde::Serialize;

use super::{Failure, say};
use crate::BadRecord;

/// Bad records after this many are only counted.
const SHOWN: u64 = 10;

/// Reports and counts bad records, and keeps them and the late ones in a file if there is one.
pub(super) struct Rejects(Mutex<State>);

struct State {
    bad: u64,
    /// The file, until writing to it fails.
    file: io::Result<Option<File>>,
}

/// One line of the file.
#[derive(Serialize)]
struct Entry<'e> {
    place: &'e str,
    reason: &'e str,
    record: &'e str,
    /// The exact bytes, where they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
}

impl Rejects {
    pub(super) fn new(path: Option<&Path>) -> Result<Self, Failure> {
        Ok(Self(Mutex::new(State { bad: 0, file: Ok(path.map(create).transpose()?) })))
    }

    pub(super) fn add(&self, record: &BadRecord<'_>) {
        let mut state = self.0.lock();
        // A query says itself how many records it found late.
        if !record.is_valid {
            match state.bad {
                ..SHOWN => say("warning", record),
                SHOWN => say("warning", "further bad records are only counted; --rejects FILE keeps them all"),
                _ => {}
            }
            state.bad += 1;
        }
        if let Ok(Some(file)) = &mut state.file
            && let Err(error) = write(file, record)
        {
            state.file = Err(error);
        }
    }

    /// Says how many bad records there were.
    pub(super) fn finish(&self) -> Result<(), Failure> {
        let mut state = self.0.lock();
        if state.bad > 0 {
            say("warning", format_args!("skipped {} bad record{}", state.bad, if state.bad == 1 { "" } else { "s" }));
        }
        Ok(std::mem::replace(&mut state.file, Ok(None)).map(drop).context("cannot write the file of --rejects")?)
    }
}

/// Only earlier rejects are written over. Anything else may be the script, a config file or a topic's database.
fn create(path: &Path) -> Result<File, Failure> {
    const ENTRY: &[u8] = br#"{"place":"#;
    let (name, mut start) = (path.display(), Vec::new());
    if path.is_file() {
        let read = File::open(path).and_then(|file| file.take(ENTRY.len() as u64).read_to_end(&mut start));
        read.with_context(|| format!("cannot read {name}"))?;
    }
    if !ENTRY.starts_with(&start) {
        return Err(Failure::usage(format_args!(
            "--rejects would overwrite {name}, which holds something else; remove it, or name another file"
        )));
    }
    Ok(File::create(path).with_context(|| format!("cannot write {name}"))?)
}

fn write(file: &mut File, record: &BadRecord<'_>) -> io::Result<()> {
    let hex =
        str::from_utf8(record.bytes).is_err().then(|| record.bytes.iter().map(|byte| format!("{byte:02x}")).collect());
    let entry =
        Entry { place: &record.place, reason: &record.reason, record: &String::from_utf8_lossy(record.bytes), hex };
    file.write_all((serde_json::to_string(&entry)? + "\n").as_bytes())
}
