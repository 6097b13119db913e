//! Every way in which the file is written.

use bytes::Bytes;
use rusqlite::{Connection, Params, Result};

use crate::checksum;

/// SQLite holds a value of at most 1 GB, and copies each whole.
const PIECE: usize = 16 << 20;

/// A client gives up on a request long before its answer is this old.
const ANSWERS_KEPT_SECONDS: i64 = 7 * 24 * 3600;

/// One part of a commit. Queries, sinks and tables go by numbers that are never used again.
#[derive(Debug)]
pub enum Change {
    /// Writes a document.
    Put {
        /// The kind of document.
        shelf: &'static str,
        /// Its name among those.
        name: String,
        /// `None` removes it.
        content: Option<Vec<u8>>,
    },
    /// Adds a checkpoint to those of a query.
    Checkpoint(u64, Vec<u8>),
    /// Removes all the checkpoints of a query.
    DropCheckpoints(u64),
    /// Adds to the outbox of a sink.
    Send(u64, Output),
    /// Removes from the outbox of a sink all up to the output with this id.
    Sent(u64, i64),
    /// Changes the rows of a table, in order.
    Rows(u64, Vec<Row>),
    /// Removes all the rows of a table.
    DropRows(u64),
    /// Remembers the answer to a request.
    Answer(String, Vec<u8>),
}

/// Rows that one writer numbered one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// The writer's id.
    pub writer: String,
    /// The number of the first row.
    pub first_row: u64,
    /// The rows.
    pub lines: Bytes,
}

/// A table's row.
#[derive(Debug)]
pub struct Row {
    /// What it is looked up by.
    pub hash: u64,
    /// What it replaces a row by.
    pub key: Bytes,
    /// Empty to delete the key.
    pub content: Bytes,
}

impl Change {
    pub(crate) fn make(&self, file: &Connection) -> Result<()> {
        match self {
            Self::Put { shelf, name, content: Some(content) } => {
                run(file, "REPLACE INTO documents VALUES (?, ?, ?, ?)", (shelf, name, content, checksum(content)))
            }
            Self::Put { shelf, name, content: None } => {
                run(file, "DELETE FROM documents WHERE shelf = ? AND name = ?", (shelf, name))
            }
            Self::Checkpoint(query, content) => content.chunks(PIECE).enumerate().try_for_each(|(place, piece)| {
                run(
                    file,
                    "INSERT INTO checkpoints
                     VALUES (?1, (SELECT IFNULL(MAX(piece) + 1, 0) FROM checkpoints WHERE query = ?1), ?2, ?3)",
                    (query.cast_signed(), place == 0, piece),
                )
            }),
            Self::DropCheckpoints(query) => run(file, "DELETE FROM checkpoints WHERE query = ?", [query.cast_signed()]),
            Self::Send(sink, Output { writer, first_row, lines }) => run(
                file,
                "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)",
                (sink.cast_signed(), writer, first_row.cast_signed(), &lines[..], checksum(lines)),
            ),
            Self::Sent(sink, id) => {
                run(file, "DELETE FROM outbox WHERE sink = ? AND id <= ?", [sink.cast_signed(), *id])
            }
            Self::Rows(table, rows) => change_rows(file, table.cast_signed(), rows),
            Self::DropRows(table) => run(file, "DELETE FROM table_rows WHERE of_table = ?", [table.cast_signed()]),
            Self::Answer(request, answer) => {
                run(file, "DELETE FROM answers WHERE at < unixepoch() - ?", [ANSWERS_KEPT_SECONDS])?;
                run(file, "REPLACE INTO answers VALUES (?, unixepoch(), ?)", (request, answer))
            }
        }
    }
}

fn change_rows(file: &Connection, table: i64, rows: &[Row]) -> Result<()> {
    let mut put = file.prepare_cached(
        "INSERT INTO table_rows VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET content = ?4, checksum = ?5",
    )?;
    let mut delete = file.prepare_cached("DELETE FROM table_rows WHERE of_table = ? AND hash = ? AND key = ?")?;
    // In the file's order each page is visited once. The sort is stable, so a key's last change stays its last.
    let mut rows: Vec<&Row> = rows.iter().collect();
    rows.sort_by_key(|row| row.hash.cast_signed());
    for Row { hash, key, content } in rows {
        if content.is_empty() {
            delete.execute((table, hash.cast_signed(), &key[..]))?;
        } else {
            put.execute((table, hash.cast_signed(), &key[..], &content[..], checksum(content)))?;
        }
    }
    Ok(())
}

fn run(file: &Connection, sql: &str, values: impl Params) -> Result<()> {
    file.prepare_cached(sql)?.execute(values).map(drop)
}
