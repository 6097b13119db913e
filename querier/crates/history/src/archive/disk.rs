//! Every step by which something becomes durable, so that a test can fail each.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::Result;
use crate::error::at;

#[cfg(test)]
thread_local! {
    /// How many more steps go well before one fails.
    pub(crate) static STEPS_LEFT: std::cell::Cell<Option<usize>> = const { std::cell::Cell::new(None) };
}

/// Makes a file that is whole and synced, under a name that is too, or else no file of that name.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let (folder, temporary) = (path.parent().unwrap_or(path), path.with_extension("tmp"));
    let written = || {
        create_folder(folder)?;
        let mut file = File::create(&temporary)?;
        step(|| file.write_all(bytes))?;
        step(|| file.sync_all())?;
        step(|| fs::rename(&temporary, path))?;
        step(|| sync_folder(folder))
    };
    // On a full disk, half a file would keep it full.
    written().inspect_err(|_| drop(fs::remove_file(&temporary))).map_err(at(path))
}

/// Lists what has been written. A test can fail it, like any other step.
pub(super) fn commit(store: &querier_store::Store, changes: &[querier_store::Change]) -> Result<()> {
    step(|| Ok(())).map_err(at(store.folder()))?;
    Ok(store.commit(changes)?)
}

/// Removes a file that nothing lists. One that stays is only a waste of room.
pub(super) fn discard(path: &Path) {
    if let Some(error) = fs::remove_file(path).err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!(path = %path.display(), %error, "cannot remove a segment that is no longer needed");
    }
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    fs::create_dir_all(folder)?;
    step(|| sync_folder(parent))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Elsewhere a folder cannot be opened as a file.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn step(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    #[cfg(test)]
    if STEPS_LEFT.replace(STEPS_LEFT.get().and_then(|left| left.checked_sub(1))) == Some(0) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    work()
}
