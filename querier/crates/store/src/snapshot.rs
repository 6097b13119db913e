//! Every way in which the file is read.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use rusqlite::{Connection, Params};

use crate::{Output, Problem, Result, Store, checksum};

const IDLE_READERS: usize = 8;

/// The store as it was at one moment. The write-ahead log grows for as long as one lives.
#[derive(Debug)]
pub struct Snapshot {
    store: Arc<Store>,
    /// `None` only while it is dropped.
    reader: Option<Connection>,
}

impl Snapshot {
    pub(crate) fn begin(store: Arc<Store>, reader: Connection) -> rusqlite::Result<Self> {
        reader.prepare_cached("BEGIN")?.execute([])?;
        // The first read fixes the moment.
        reader.prepare_cached("SELECT 1 FROM documents")?.exists([])?;
        Ok(Self { store, reader: Some(reader) })
    }

    /// The names of the documents of one kind.
    pub fn names(&self, shelf: &str) -> Result<Vec<String>> {
        self.all("SELECT name FROM documents WHERE shelf = ?", [shelf], |row| Ok(row.get(0)?))
    }

    /// A document.
    pub fn document(&self, shelf: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content, checksum FROM documents WHERE shelf = ? AND name = ?";
        Ok(self.all(sql, [shelf, name], |row| Ok(checked(row, &format!("the {shelf} of `{name}`"))?.to_vec()))?.pop())
    }

    /// A query's checkpoints, oldest first. They have checksums of their own.
    pub fn checkpoints(&self, query: u64) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT is_first, content FROM checkpoints WHERE query = ? ORDER BY piece";
        let mut checkpoints: Vec<Vec<u8>> = Vec::new();
        self.all(sql, [query.cast_signed()], |row| {
            match (row.get(0)?, checkpoints.last_mut()) {
                (false, Some(last)) => last.extend_from_slice(blob(row, 1)?),
                _ => checkpoints.push(blob(row, 1)?.to_vec()),
            }
            Ok(())
        })?;
        Ok(checkpoints)
    }

    /// The first output in a sink's outbox after the one with this id, and its own id.
    pub fn unsent(&self, sink: u64, after: i64) -> Result<Option<(i64, Output)>> {
        let sql =
            "SELECT lines, checksum, id, writer, first_row FROM outbox WHERE sink = ? AND id > ? ORDER BY id LIMIT 1";
        let mut found = self.all(sql, [sink.cast_signed(), after], |row| {
            let lines = Bytes::copy_from_slice(checked(row, "output that is yet to be published")?);
            Ok((row.get(2)?, Output { writer: row.get(3)?, first_row: row.get::<_, i64>(4)?.cast_unsigned(), lines }))
        })?;
        Ok(found.pop())
    }

    /// The size of a sink's outbox.
    pub fn unsent_bytes(&self, sink: u64) -> Result<i64> {
        let sql = "SELECT IFNULL(SUM(LENGTH(lines)), 0) FROM outbox WHERE sink = ?";
        Ok(self.all(sql, [sink.cast_signed()], |row| Ok(row.get(0)?))?.pop().unwrap_or(0))
    }

    /// Gives the key and content of each row of a table, or of those with this hash, for as long as more are wanted.
    pub fn rows(
        &self,
        table: u64,
        hash: Option<u64>,
        mut take: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let sql = "SELECT content, checksum, key FROM table_rows WHERE of_table = ? AND hash BETWEEN ? AND ?";
        let (least, most) = hash.map_or((i64::MIN, i64::MAX), |hash| (hash.cast_signed(), hash.cast_signed()));
        self.each(sql, [table.cast_signed(), least, most], |row| {
            Ok(take(blob(row, 2)?, checked(row, "a table's row")?))
        })
    }

    /// How many rows a table has.
    pub fn count_rows(&self, table: u64) -> Result<i64> {
        let sql = "SELECT COUNT(*) FROM table_rows WHERE of_table = ?";
        Ok(self.all(sql, [table.cast_signed()], |row| Ok(row.get(0)?))?.pop().unwrap_or(0))
    }

    /// What a request was answered, if it has been.
    pub fn answer(&self, request: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.all("SELECT answer FROM answers WHERE request = ?", [request], |row| Ok(row.get(0)?))?.pop())
    }

    fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        mut read: impl FnMut(&rusqlite::Row<'_>) -> Result<T, Problem>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, values, |row| {
            all.push(read(row)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(all)
    }

    fn each(
        &self,
        sql: &str,
        values: impl Params,
        mut take: impl FnMut(&rusqlite::Row<'_>) -> Result<ControlFlow<()>, Problem>,
    ) -> Result<()> {
        let each = || {
            let mut statement = self.reader.as_ref().ok_or(Problem::Closed)?.prepare_cached(sql)?;
            let mut rows = statement.query(values)?;
            while let Some(row) = rows.next()?
                && take(row)?.is_continue()
            {}
            Ok(())
        };
        each().map_err(|problem: Problem| problem.at(&self.store.path))
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let end = |reader: &Connection| reader.prepare_cached("COMMIT")?.execute([]);
        let reusable = self.reader.take().filter(|reader| end(reader).is_ok());
        let mut idle = self.store.idle_readers.lock();
        if idle.len() < IDLE_READERS {
            idle.extend(reusable);
        }
    }
}

fn blob<'r>(row: &'r rusqlite::Row<'_>, column: usize) -> Result<&'r [u8], Problem> {
    row.get_ref(column)?.as_blob().map_err(|_| Problem::Damaged("the file".into()))
}

/// The first column, if the second is its checksum.
fn checked<'r>(row: &'r rusqlite::Row<'_>, what: &str) -> Result<&'r [u8], Problem> {
    let content = blob(row, 0)?;
    if checksum(content) == row.get::<_, i64>(1)? { Ok(content) } else { Err(Problem::Damaged(what.into())) }
}
