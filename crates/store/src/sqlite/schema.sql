-- A row for each revision of each stream. The last row is the stream's head, so one insert both
-- moves the head and keeps the token.
CREATE TABLE revisions (
    stream   TEXT    NOT NULL,
    revision INTEGER NOT NULL,
    log_len  INTEGER NOT NULL,
    token    BLOB    NOT NULL,
    PRIMARY KEY (stream, revision)
) STRICT, WITHOUT ROWID;

-- Values live in rowid tables, where 4 kB fits in a page rather than 1 kB, and where the new rows
-- of one transaction share their pages whatever their streams.
CREATE TABLE records (
    stream TEXT    NOT NULL,
    key    TEXT    NOT NULL,
    listed INTEGER NOT NULL,
    value  BLOB    NOT NULL,
    UNIQUE (stream, key)
) STRICT;
CREATE INDEX listing ON records (key, stream) WHERE listed;

CREATE TABLE log (
    stream TEXT    NOT NULL,
    seq    INTEGER NOT NULL,
    bytes  BLOB    NOT NULL,
    UNIQUE (stream, seq)
) STRICT;

CREATE TABLE outbox (
    stream TEXT    NOT NULL,
    key    TEXT    NOT NULL,
    queue  TEXT    NOT NULL,
    due    INTEGER NOT NULL,
    PRIMARY KEY (stream, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX queues ON outbox (queue, due);

-- Commits that were refused for their deadline, and must stay refused if the clock jumps back.
CREATE TABLE expired (token BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
