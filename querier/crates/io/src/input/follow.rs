//! A file that is read as it grows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use same_file::Handle;

/// How often a file that has nothing new is looked at.
const POLL: Duration = Duration::from_millis(50);

/// How many of the bytes that were last read must still be there, for the file to be the same.
const TAIL: usize = 256;

/// One life of a file. It waits for more, and ends when the file is truncated or another takes its name.
pub struct Followed<W> {
    path: PathBuf,
    file: Handle,
    place: u64,
    tail: Vec<u8>,
    has_given: bool,
    is_wanted: W,
}

impl<W: Fn() -> bool> Followed<W> {
    /// Opens the file, once there is one. Any wait ends in an error when it is no longer wanted.
    pub fn open(path: PathBuf, is_wanted: W) -> io::Result<Self> {
        loop {
            match File::open(&path).and_then(Handle::from_file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => pause(&is_wanted)?,
                file => return Ok(Self { file: file?, path, place: 0, tail: Vec::new(), has_given: false, is_wanted }),
            }
        }
    }

    /// What is new; `None` if the file was truncated, even if it has grown again since.
    fn read_new(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let mut file = self.file.as_file();
        file.seek(SeekFrom::Start(self.place))?;
        let count = file.read(buffer)?;
        let mut tail = Vec::with_capacity(TAIL);
        file.seek(SeekFrom::Start(self.place - self.tail.len() as u64))?;
        file.take(self.tail.len() as u64).read_to_end(&mut tail)?;
        if tail != self.tail {
            return Ok(None);
        }
        self.place += count as u64;
        self.tail.extend(&buffer[count.saturating_sub(TAIL)..count]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        Ok(Some(count))
    }

    /// A writer goes on with the old file until it has opened the new one, so an empty one does not count.
    fn is_replaced(&self) -> bool {
        self.path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
            && Handle::from_path(&self.path).is_ok_and(|file| file != self.file)
    }
}

impl<W: Fn() -> bool> Read for Followed<W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_replaced = false;
        while !buffer.is_empty() {
            match self.read_new(buffer)? {
                Some(0) if !is_replaced => {
                    is_replaced = self.is_replaced();
                    pause(&self.is_wanted)?;
                }
                Some(count @ 1..) if !self.has_given => {
                    // A writer that does not append leaves zeros where its file was truncated. One alone is UTF-16.
                    let zeros = buffer[..count].iter().take_while(|&&byte| byte == 0).count();
                    let hole = if zeros == 1 && self.place == count as u64 { 0 } else { zeros };
                    buffer.copy_within(hole..count, 0);
                    self.has_given = hole < count;
                    if self.has_given {
                        return Ok(count - hole);
                    }
                }
                count => return Ok(count.unwrap_or(0)),
            }
        }
        Ok(0)
    }
}

fn pause(is_wanted: &impl Fn() -> bool) -> io::Result<()> {
    std::thread::sleep(POLL);
    if is_wanted() { Ok(()) } else { Err(io::Error::other("the file is no longer followed")) }
}
