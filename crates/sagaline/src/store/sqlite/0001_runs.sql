-- Times are milliseconds since 1970.

CREATE TABLE sagaline_workers (
    id         INTEGER PRIMARY KEY,
    batch      INTEGER NOT NULL DEFAULT 0,
    replies    TEXT NOT NULL DEFAULT '[]', -- of that batch, in case they never reached the worker
    expires_at INTEGER NOT NULL,
    suspect    TEXT
) STRICT;

-- Values are in the journal alone, so these rows stay small and are cheap to update.
CREATE TABLE sagaline_runs (
    number        INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    saga          TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    key           TEXT,
    released      INTEGER NOT NULL DEFAULT 0, -- 0 while it holds its key, and then its own number
    actor         TEXT,
    metadata      TEXT,
    rerun_of      TEXT,
    status        TEXT NOT NULL,
    reason        TEXT,
    resolution    TEXT,
    owner         INTEGER,
    wake_at       INTEGER,                    -- with an owner, this says that the run was signalled
    signals       INTEGER NOT NULL DEFAULT 0,
    crashes       INTEGER NOT NULL DEFAULT 0,
    crashes_alone INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    ended_at      INTEGER
) STRICT;

-- These are partial so that the usual run, which completes in memory, stays out of most of them.
CREATE UNIQUE INDEX sagaline_runs_by_key ON sagaline_runs (key, saga, tenant, released) WHERE key IS NOT NULL;
CREATE INDEX sagaline_runs_by_status ON sagaline_runs (status) WHERE status <> 'completed';
CREATE INDEX sagaline_runs_by_tenant ON sagaline_runs (tenant) WHERE tenant <> 'default';
CREATE INDEX sagaline_runs_by_wake ON sagaline_runs (owner, saga, wake_at) WHERE wake_at IS NOT NULL;

-- In the next three tables, `place` is the run's number times 2^24 plus a count within the run. That keeps a
-- run's rows together with no index. WITHOUT ROWID would too, but reads whole values to compare keys.
CREATE TABLE sagaline_journal (place INTEGER PRIMARY KEY, at INTEGER NOT NULL, records TEXT NOT NULL) STRICT;

CREATE TABLE sagaline_signals (place INTEGER PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;

CREATE TABLE sagaline_events (
    place   INTEGER PRIMARY KEY,
    at      INTEGER NOT NULL,
    id      TEXT NOT NULL,
    type    TEXT NOT NULL,
    payload TEXT NOT NULL
) STRICT;

-- For people: one line a record.
CREATE VIEW sagaline_records AS
SELECT run.id AS run, line.place & 0xffffff AS row, record.key AS item, line.at, body.key AS record, body.value AS body
FROM sagaline_runs run
JOIN sagaline_journal line ON line.place BETWEEN run.number << 24 AND (run.number << 24) + 0xffffff,
     json_each(line.records) record,
     json_each(record.value) body;
