-- Times are milliseconds since 1970.

CREATE TABLE sagaline_workers (
    id         INTEGER PRIMARY KEY,
    batch      INTEGER NOT NULL DEFAULT 0,
    replies    TEXT NOT NULL DEFAULT '[]', -- of that batch, in case they never reached the worker
    expires_at INTEGER NOT NULL,
    suspect    TEXT,
    sagas      TEXT NOT NULL,
    since      INTEGER NOT NULL
) STRICT;

-- Apart from its worker's row, since it may be large and that is written in every batch.
CREATE TABLE sagaline_profiles (
    worker  INTEGER PRIMARY KEY,
    profile TEXT NOT NULL
) STRICT;

-- Values are in the journal alone, so these rows stay small and are cheap to update.
CREATE TABLE sagaline_runs (
    number        INTEGER PRIMARY KEY,
    version       INTEGER NOT NULL,
    id            TEXT NOT NULL UNIQUE,
    saga          TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    key           TEXT,
    actor         TEXT,
    metadata      TEXT,
    rerun_of      TEXT,
    parent        TEXT,
    flow_key      TEXT,
    priority      INTEGER NOT NULL,
    created_at    INTEGER NOT NULL,
    status        TEXT NOT NULL,
    reason        TEXT,
    resolution    TEXT,
    stuck_by      INTEGER,
    owner         INTEGER,
    wake_at       INTEGER,          -- with an owner, this says that the run was signalled
    line          INTEGER,          -- it waits for 0, its time; 1, a worker; 2, room under its flow key
    fresh         INTEGER NOT NULL, -- 1 until a worker first takes it up
    signals       INTEGER NOT NULL,
    messages      INTEGER NOT NULL, -- those of the signals that count against the limit
    crashes       INTEGER NOT NULL,
    crashes_alone INTEGER NOT NULL,
    ended_at      INTEGER,
    holds_key     INTEGER           -- 1 or null, and nulls are never equal
) STRICT;

-- These are partial so that the usual run, which completes in memory, stays out of most of them.
CREATE UNIQUE INDEX sagaline_runs_by_key ON sagaline_runs (key, saga, tenant, holds_key) WHERE key IS NOT NULL;
CREATE INDEX sagaline_runs_by_status ON sagaline_runs (status) WHERE status <> 'completed';
CREATE INDEX sagaline_runs_by_tenant ON sagaline_runs (tenant) WHERE tenant <> 'default';
CREATE INDEX sagaline_runs_by_parent ON sagaline_runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX sagaline_runs_signalled ON sagaline_runs (owner) WHERE owner IS NOT NULL AND wake_at IS NOT NULL;
CREATE INDEX sagaline_runs_on_timers ON sagaline_runs (saga, wake_at) WHERE line = 0;
CREATE INDEX sagaline_runs_ready ON sagaline_runs (saga, tenant, fresh, priority DESC, wake_at) WHERE line = 1;
CREATE INDEX sagaline_runs_held ON sagaline_runs (saga, flow_key, fresh, priority DESC, wake_at) WHERE line = 2;

-- In the next three tables `run` is a run's number. Rows are appended in the order of their commits, so a batch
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
    UNIQUE (run, number)
) STRICT;

CREATE UNIQUE INDEX sagaline_signals_by_id ON sagaline_signals (id) WHERE id IS NOT NULL;

-- A cache of the journal, so that callers can read named state and answers without replaying it.
CREATE TABLE sagaline_published (
    run   INTEGER NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (run, name)
) STRICT;

-- The id of a run's event starts with the run's.
CREATE TABLE sagaline_events (
    number      INTEGER PRIMARY KEY,
    of_run      INTEGER NOT NULL, -- 0, or the first 8 bytes of the run's id, which make a much smaller index
    at          INTEGER NOT NULL,
    tenant      TEXT NOT NULL,
    id          TEXT NOT NULL,
    type        TEXT NOT NULL,
    actor       TEXT,
    traceparent TEXT,
    payload     TEXT NOT NULL
) STRICT;

CREATE INDEX sagaline_events_of_runs ON sagaline_events (of_run) WHERE of_run <> 0;
CREATE UNIQUE INDEX sagaline_events_by_id ON sagaline_events (id, tenant) WHERE of_run = 0;

CREATE TABLE sagaline_dispatches (
    number      INTEGER PRIMARY KEY,
    event       INTEGER NOT NULL,
    destination TEXT NOT NULL,
    policy      TEXT NOT NULL,
    order_key   TEXT,
    bytes       INTEGER NOT NULL, -- of the event's payload
    due_at      INTEGER,
    retry_of    INTEGER,
    run         TEXT,
    status      TEXT NOT NULL DEFAULT 'ongoing',
    line        INTEGER DEFAULT 0, -- it waits for 0, its time; 1, another of its key; 2, the end of an attempt
    owner       INTEGER,
    attempts    INTEGER NOT NULL DEFAULT 0,
    failures    INTEGER NOT NULL DEFAULT 0,
    crashes     INTEGER NOT NULL DEFAULT 0,
    started_at  INTEGER, -- of the last attempt
    took_micros INTEGER,
    resolution  TEXT
) STRICT;

CREATE INDEX sagaline_dispatches_by_event ON sagaline_dispatches (event);
CREATE INDEX sagaline_dispatches_by_status ON sagaline_dispatches (status) WHERE status <> 'complete';
CREATE INDEX sagaline_dispatches_in_line ON sagaline_dispatches (destination, line, due_at) WHERE line IS NOT NULL;
CREATE INDEX sagaline_dispatches_in_order ON sagaline_dispatches (order_key, destination)
    WHERE order_key IS NOT NULL AND status = 'ongoing';

-- An attempt that completed is in its dispatch's row instead, which saves the usual dispatch a write.
CREATE TABLE sagaline_attempts (
    dispatch    INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    at          INTEGER NOT NULL,
    took_micros INTEGER,
    result      TEXT NOT NULL,
    error       TEXT,
    PRIMARY KEY (dispatch, number)
) STRICT;

-- Workers lock a destination's row to take or finish its dispatches.
CREATE TABLE sagaline_destinations (
    name       TEXT PRIMARY KEY,
    paused     INTEGER NOT NULL DEFAULT 0,
    down_until INTEGER
) STRICT;

CREATE TABLE sagaline_routes (
    version  INTEGER NOT NULL,
    document TEXT NOT NULL
) STRICT;

INSERT INTO sagaline_routes VALUES (0, '{"routes":[]}');

-- What workers have counted: in the minute that starts at `at` or, where that is 0, in all.
CREATE TABLE sagaline_counts (
    at    INTEGER NOT NULL,
    name  TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (at, name)
) STRICT, WITHOUT ROWID;

-- How far a schedule has come, or a saga's rate is spent.
CREATE TABLE sagaline_marks (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    at   INTEGER NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

-- What a transactional step or undo commits along with the application's own writes.
CREATE TABLE sagaline_receipts (
    run    TEXT NOT NULL,
    key    TEXT NOT NULL,
    turn   INTEGER NOT NULL, -- twice the latest attempt's number, and one more once that is given up
    output TEXT,
    PRIMARY KEY (run, key)
) STRICT;

-- The one table that applications write to.
CREATE TABLE sagaline_inbox (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    kind         TEXT NOT NULL CONSTRAINT kind_is_start_send_or_publish CHECK (kind IN ('start', 'send', 'publish')),
    tenant       TEXT DEFAULT 'default',
    saga         TEXT,
    key          TEXT,
    run          TEXT,
    name         TEXT,
    payload      TEXT NOT NULL DEFAULT 'null',
    options      TEXT,
    done_at      INTEGER,
    error        TEXT,
    field        TEXT,
    deduplicated INTEGER
) STRICT;

CREATE INDEX sagaline_inbox_pending ON sagaline_inbox (number) WHERE done_at IS NULL;
CREATE INDEX sagaline_inbox_done ON sagaline_inbox (done_at) WHERE done_at IS NOT NULL AND error IS NULL;

-- For people: one line a record.
CREATE VIEW sagaline_records AS
SELECT run.id AS run, line.row, record.key AS item, line.at, body.key AS record, body.value AS body
FROM sagaline_runs run
JOIN sagaline_journal line ON line.run = run.number, json_each(line.records) record, json_each(record.value) body;
