//! The files that an input or a flag names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use glob::MatchOptions;
use same_file::Handle;
use walkdir::WalkDir;

use super::Failure;
use super::inputs::Input;

/// A file itself, or those in a folder, or those that a glob matches. They come by name, without hidden ones.
pub(super) fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let files = match (path.metadata(), path.to_str().filter(|text| text.contains(['*', '?', '[']))) {
        (Ok(about), _) if about.is_dir() => within(path),
        (Ok(_), _) => Ok(vec![path.to_owned()]),
        (Err(_), Some(pattern)) => matching(pattern),
        (Err(error), None) => Err(error.into()),
    };
    files.with_context(|| format!("cannot read {}", path.display()))
}

/// All of a file that a flag names, such as a script.
pub(super) fn read_text(path: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(path)
        .map_err(|error| Failure::usage(format_args!("cannot read {}: {error}", path.display())))
}

fn within(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = walk(folder)?;
    ensure!(!files.is_empty(), "the folder holds no file");
    Ok(files)
}

fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        // Its message tells of its cause already.
        let entry = entry.map_err(|error| anyhow!("{error}"))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

fn matching(pattern: &str) -> Result<Vec<PathBuf>> {
    // By itself, `**` matches only folders.
    let pattern = &if pattern.ends_with("**") { format!("{pattern}/*") } else { pattern.to_owned() };
    let mut files = Vec::new();
    // The crate's own test for hidden names panics at a name that is not UTF-8, and so comes afterwards.
    let shown = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let wanted = glob::Pattern::new(&plain(Path::new(pattern)))?;
    for path in glob::glob(pattern)? {
        let path = path?;
        if wanted.matches_with(&plain(&path), shown) {
            files.extend(walk(&path)?);
        }
    }
    ensure!(!files.is_empty(), "no file matches it");
    // A pattern such as `logs/**/*` matches a folder and also what is in it.
    files.sort();
    files.dedup();
    Ok(files)
}

/// A path with no `./` and no slash to spare.
fn plain(path: &Path) -> String {
    path.components().filter(|part| part.as_os_str() != ".").collect::<PathBuf>().to_string_lossy().into_owned()
}

fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Refuses to write to a file that is read, or to one file in two ways.
pub(super) fn keep_apart<'i>(inputs: impl Iterator<Item = &'i Input>, rejects: Option<&Path>) -> Result<(), Failure> {
    // To open a named pipe would wait for its writer.
    let stored = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let (rejects, output) = (rejects.and_then(stored), Handle::stdout().ok());
    for input in inputs {
        match stored(input.path()) {
            None => {}
            file if file == rejects => {
                return Err(Failure::usage(format_args!("--rejects would overwrite the input {input}")));
            }
            file if file == output => {
                return Err(Failure::usage(format_args!(
                    "{input} is both an input and the output; write it elsewhere"
                )));
            }
            Some(_) => {}
        }
    }
    if rejects.is_some() && (rejects == output || rejects == Handle::stderr().ok()) {
        return Err(Failure::usage("--rejects names the file that the output goes to; give it one of its own"));
    }
    Ok(())
}
