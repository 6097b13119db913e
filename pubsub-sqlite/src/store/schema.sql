-- Version 1 of the stored format. Times are nanoseconds since 1970.

CREATE TABLE topics (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    partitions INTEGER NOT NULL,
    transient INTEGER NOT NULL DEFAULT 0,
    max_age INTEGER NOT NULL,
    max_bytes INTEGER NOT NULL,
    -- The sum of the lengths of its batches' data.
    bytes INTEGER NOT NULL DEFAULT 0,
    -- Grows whenever a waiting subscriber should look again.
    changes INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE partitions (
    topic INTEGER NOT NULL,
    partition INTEGER NOT NULL,
    first_offset INTEGER NOT NULL DEFAULT 0,
    end_offset INTEGER NOT NULL DEFAULT 0,
    last_stored INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (topic, partition)
) STRICT, WITHOUT ROWID;

CREATE TABLE batches (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL,
    partition INTEGER NOT NULL,
    first_offset INTEGER NOT NULL,
    end_offset INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    -- The length of the data before compression.
    size INTEGER NOT NULL,
    -- An LZ4 frame that holds the messages' envelopes.
    data BLOB NOT NULL
) STRICT;

CREATE INDEX batches_in_order ON batches (topic, partition, end_offset, stored);

CREATE TABLE members (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    topic INTEGER NOT NULL,
    group_name TEXT NOT NULL,
    -- The name of a file that stays locked for as long as the member lives.
    lock TEXT NOT NULL
) STRICT;

CREATE TABLE lanes (
    topic INTEGER NOT NULL,
    group_name TEXT NOT NULL,
    partition INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    -- The lane's messages before this offset are settled.
    committed INTEGER NOT NULL,
    owner INTEGER,
    -- The member that waits for the lane, and when it stops waiting.
    heir INTEGER,
    due INTEGER,
    PRIMARY KEY (topic, group_name, partition, lane)
) STRICT, WITHOUT ROWID;
