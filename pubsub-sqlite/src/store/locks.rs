//! The folder of empty files beside the database. The system frees a process's locks on them the moment it dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use pubsub_core::backend::{check_group, unique_id};

use crate::failure::Fallible;

pub(crate) struct Locks {
    folder: PathBuf,
    turn: File,
}

impl Locks {
    pub(super) fn open(database: &Path) -> io::Result<Self> {
        let mut folder = database.to_owned();
        folder.as_mut_os_string().push("-locks");
        fs::create_dir_all(&folder)?;
        let turn = File::options().create(true).truncate(false).write(true).open(folder.join("turn"))?;
        Ok(Self { folder, turn })
    }

    /// Takes the right to be the next writer, if nobody has it.
    pub(super) fn try_turn(&self) -> Fallible<Option<Turn<'_>>> {
        Ok(was_free(self.turn.try_lock())?.then(|| Turn(&self.turn)))
    }

    pub(super) fn new_life_sign(&self) -> io::Result<LifeSign> {
        let name = unique_id();
        let path = self.folder.join(&name);
        let sign = LifeSign { file: File::create_new(&path)?, path, name };
        sign.file.lock()?;
        Ok(sign)
    }

    /// Whether the [`LifeSign`] of this name is still held. If not, its file is removed.
    pub(super) fn is_alive(&self, name: &str) -> Fallible<bool> {
        // The name comes from the database, and must not lead out of the folder.
        if check_group(name).is_err() {
            return Ok(false);
        }
        let path = self.folder.join(name);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let is_dead = was_free(file.try_lock_shared())?;
        if is_dead {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
        Ok(!is_dead)
    }
}

fn was_free(tried: Result<(), TryLockError>) -> io::Result<bool> {
    match tried {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub(super) struct Turn<'a>(&'a File);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Shows every process that a member of a group lives, until it is dropped.
pub(crate) struct LifeSign {
    pub(super) name: String,
    path: PathBuf,
    file: File,
}

impl Drop for LifeSign {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
