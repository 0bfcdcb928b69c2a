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
    parent        TEXT,
    status        TEXT NOT NULL,
    reason        TEXT,
    stuck_by      INTEGER,
    resolution    TEXT,
    owner         INTEGER,
    wake_at       INTEGER,                    -- with an owner, this says that the run was signalled
    signals       INTEGER NOT NULL DEFAULT 0,
    messages      INTEGER NOT NULL DEFAULT 0, -- those of the signals that count against the limit
    crashes       INTEGER NOT NULL DEFAULT 0,
    crashes_alone INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    ended_at      INTEGER
) STRICT;

-- These are partial so that the usual run, which completes in memory, stays out of most of them.
CREATE UNIQUE INDEX sagaline_runs_by_key ON sagaline_runs (key, saga, tenant, released) WHERE key IS NOT NULL;
CREATE INDEX sagaline_runs_by_status ON sagaline_runs (status) WHERE status <> 'completed';
CREATE INDEX sagaline_runs_by_tenant ON sagaline_runs (tenant) WHERE tenant <> 'default';
CREATE INDEX sagaline_runs_by_parent ON sagaline_runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX sagaline_runs_by_wake ON sagaline_runs (owner, saga, wake_at) WHERE wake_at IS NOT NULL;

-- In the next four tables `run` is a run's number. Rows are appended in the order of their commits, so a batch
-- fills a few pages. Kept together by run, they would dirty a page for every few runs in the batch.
CREATE TABLE sagaline_journal (
    run      INTEGER NOT NULL,
    row      INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    records  TEXT NOT NULL,
    UNIQUE (run, row)
) STRICT;

CREATE TABLE sagaline_signals (
    run    INTEGER NOT NULL,
    number INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    id     TEXT,
    body   TEXT NOT NULL,
    UNIQUE (run, number),
    UNIQUE (run, id)
) STRICT;

-- A cache of the journal, so that callers can read named state and answers without replaying it.
CREATE TABLE sagaline_published (
    run   INTEGER NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (run, name)
) STRICT;

CREATE TABLE sagaline_events (
    number  INTEGER PRIMARY KEY,
    run     INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    id      TEXT NOT NULL,
    type    TEXT NOT NULL,
    payload TEXT NOT NULL
) STRICT;

CREATE INDEX sagaline_events_by_run ON sagaline_events (run);

-- For people: one line a record.
CREATE VIEW sagaline_records AS
SELECT run.id AS run, line.row, record.key AS item, line.at, body.key AS record, body.value AS body
FROM sagaline_runs run
JOIN sagaline_journal line ON line.run = run.number, json_each(line.records) record, json_each(record.value) body;
