-- Version 1 of the stored format. Each `checksum` is the 64-bit XXH3 of the column before it.

-- Small JSON documents: definitions, how far each query has come, and counters.
CREATE TABLE documents (
    shelf TEXT NOT NULL,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (shelf, name)
) STRICT, WITHOUT ROWID;

-- A query's state: a whole checkpoint, then what changed at each later one. A large one takes several rows.
CREATE TABLE checkpoints (
    query INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    is_first INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (query, piece)
) STRICT;

-- Output that is committed, and may not have been published. Each line is a key, a tab and a row.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sink INTEGER NOT NULL,
    writer TEXT NOT NULL,
    first_row INTEGER NOT NULL,
    lines BLOB NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX outbox_by_sink ON outbox (sink, id);

-- The current rows of each table. Keys that `=` finds equal have one hash.
CREATE TABLE table_rows (
    of_table INTEGER NOT NULL,
    hash INTEGER NOT NULL,
    key BLOB NOT NULL,
    content BLOB NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (of_table, hash, key)
) STRICT, WITHOUT ROWID;

-- What recent scripts were answered, by the id of their request. `at` is in seconds since 1970.
CREATE TABLE answers (
    request TEXT PRIMARY KEY,
    at INTEGER NOT NULL,
    answer BLOB NOT NULL
) STRICT;
CREATE INDEX answers_by_age ON answers (at);
