-- Times are milliseconds since 1970. Values are text, since jsonb would lose U+0000, key order and some digits.

CREATE TABLE sagaline_workers (
    id         bigint PRIMARY KEY,
    batch      bigint NOT NULL DEFAULT 0,
    replies    text NOT NULL DEFAULT '[]', -- of that batch, in case they never reached the worker
    expires_at bigint NOT NULL,
    suspect    text,
    sagas      text NOT NULL,
    since      bigint NOT NULL
) WITH (fillfactor = 20);

-- Apart from its worker's row, since it may be large and that is written in every batch.
CREATE TABLE sagaline_profiles (
    worker  bigint PRIMARY KEY,
    profile text NOT NULL
);

CREATE SEQUENCE sagaline_run_numbers;

-- Values are in the journal alone, so these rows stay small and are cheap to update. Vacuum comes after a number of
-- changes and not a share of the table, so that history does not let dead rows pile up in the queues' indexes.
-- The busy tables may be vacuumed ten times as fast as usual, since the usual pace falls behind pruning at full load.
CREATE TABLE sagaline_runs (
    number        bigint PRIMARY KEY,
    version       bigint NOT NULL,
    id            text COLLATE "C" NOT NULL UNIQUE,
    saga          text COLLATE "C" NOT NULL,
    tenant        text COLLATE "C" NOT NULL,
    key           text COLLATE "C",
    actor         text,
    metadata      text,
    rerun_of      text,
    parent        text COLLATE "C",
    flow_key      text COLLATE "C",
    priority      bigint NOT NULL,
    created_at    bigint NOT NULL,
    status        text COLLATE "C" NOT NULL,
    reason        text,
    resolution    text,
    stuck_by      bigint,
    owner         bigint,
    wake_at       bigint,          -- with an owner, this says that the run was signalled
    line          bigint,          -- it waits for 0, its time; 1, a worker; 2, room under its flow key
    fresh         bigint NOT NULL, -- 1 until a worker first takes it up
    signals       bigint NOT NULL,
    messages      bigint NOT NULL, -- those of the signals that count against the limit
    crashes       bigint NOT NULL,
    crashes_alone bigint NOT NULL,
    ended_at      bigint,
    holds_key     bigint           -- 1 or null, and nulls are never equal
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 50000, autovacuum_vacuum_cost_limit = 2000);

-- These are partial so that the usual run, which completes in memory, stays out of most of them.
CREATE UNIQUE INDEX runs_by_key ON sagaline_runs (key, saga, tenant, holds_key) WHERE key IS NOT NULL;
CREATE INDEX runs_by_status ON sagaline_runs (status, number) WHERE status <> 'completed';
CREATE INDEX runs_by_tenant ON sagaline_runs (tenant, number) WHERE tenant <> 'default';
CREATE INDEX runs_by_parent ON sagaline_runs (parent, number) WHERE parent IS NOT NULL;
CREATE INDEX runs_signalled ON sagaline_runs (owner) WHERE owner IS NOT NULL AND wake_at IS NOT NULL;
CREATE INDEX runs_on_timers ON sagaline_runs (saga, wake_at) WHERE line = 0;
CREATE INDEX runs_ready ON sagaline_runs (saga, tenant, fresh, priority DESC, wake_at, number) WHERE line = 1;
CREATE INDEX runs_held ON sagaline_runs (saga, flow_key, fresh, priority DESC, wake_at, number) WHERE line = 2;

-- In the next three tables `run` is a run's number.
CREATE TABLE sagaline_journal (
    run      bigint NOT NULL,
    "row"    bigint NOT NULL,
    at       bigint NOT NULL,
    checksum bigint NOT NULL,
    records  text NOT NULL,
    PRIMARY KEY (run, "row")
) WITH (autovacuum_vacuum_cost_limit = 2000);

CREATE TABLE sagaline_signals (
    run    bigint NOT NULL,
    number bigint NOT NULL,
    at     bigint NOT NULL,
    id     text COLLATE "C",
    body   text NOT NULL,
    PRIMARY KEY (run, number)
) WITH (autovacuum_vacuum_cost_limit = 2000);

CREATE UNIQUE INDEX signals_by_id ON sagaline_signals (id) WHERE id IS NOT NULL;

-- A cache of the journal, so that callers can read named state and answers without replaying it.
CREATE TABLE sagaline_published (
    run   bigint NOT NULL,
    name  text COLLATE "C" NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (run, name)
);

CREATE SEQUENCE sagaline_event_numbers;

-- The id of a run's event starts with the run's.
CREATE TABLE sagaline_events (
    number      bigint PRIMARY KEY,
    of_run      bigint NOT NULL, -- 0, or the first 8 bytes of the run's id, which make a much smaller index
    at          bigint NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    type        text COLLATE "C" NOT NULL,
    actor       text,
    traceparent text,
    payload     text NOT NULL
) WITH (autovacuum_vacuum_cost_limit = 2000);

CREATE INDEX events_of_runs ON sagaline_events (of_run) WHERE of_run <> 0;
CREATE UNIQUE INDEX events_by_id ON sagaline_events (id, tenant) WHERE of_run = 0;

CREATE TABLE sagaline_dispatches (
    number      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event       bigint NOT NULL,
    destination text COLLATE "C" NOT NULL,
    policy      text NOT NULL,
    order_key   text COLLATE "C",
    bytes       bigint NOT NULL, -- of the event's payload
    due_at      bigint,
    retry_of    bigint,
    run         text,
    status      text COLLATE "C" NOT NULL DEFAULT 'ongoing',
    line        bigint DEFAULT 0, -- it waits for 0, its time; 1, another of its key; 2, the end of an attempt
    owner       bigint,
    attempts    bigint NOT NULL DEFAULT 0,
    failures    bigint NOT NULL DEFAULT 0,
    crashes     bigint NOT NULL DEFAULT 0,
    started_at  bigint, -- of the last attempt
    took_micros bigint,
    resolution  text
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 50000, autovacuum_vacuum_cost_limit = 2000);

CREATE INDEX dispatches_by_event ON sagaline_dispatches (event);
CREATE INDEX dispatches_by_status ON sagaline_dispatches (status, number) WHERE status <> 'complete';
CREATE INDEX dispatches_in_line ON sagaline_dispatches (destination, line, due_at, number) WHERE line IS NOT NULL;
CREATE INDEX dispatches_in_order ON sagaline_dispatches (order_key, destination, number)
    WHERE order_key IS NOT NULL AND status = 'ongoing';

-- An attempt that completed is in its dispatch's row instead, which saves the usual dispatch a write.
CREATE TABLE sagaline_attempts (
    dispatch    bigint NOT NULL,
    number      bigint NOT NULL,
    at          bigint NOT NULL,
    took_micros bigint,
    result      text NOT NULL,
    error       text,
    PRIMARY KEY (dispatch, number)
);

-- Workers lock a destination's row to take or finish its dispatches.
CREATE TABLE sagaline_destinations (
    name       text COLLATE "C" PRIMARY KEY,
    paused     bigint NOT NULL DEFAULT 0,
    down_until bigint
) WITH (fillfactor = 20);

CREATE TABLE sagaline_routes (
    version  bigint NOT NULL,
    document text NOT NULL
);

INSERT INTO sagaline_routes VALUES (0, '{"routes":[]}');

-- What workers have counted: in the minute that starts at `at` or, where that is 0, in all.
CREATE TABLE sagaline_counts (
    at    bigint NOT NULL,
    name  text COLLATE "C" NOT NULL,
    count bigint NOT NULL,
    PRIMARY KEY (at, name)
);

-- How far a schedule has come, or a saga's rate is spent.
CREATE TABLE sagaline_marks (
    kind text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    at   bigint NOT NULL,
    PRIMARY KEY (kind, name)
) WITH (fillfactor = 20);

-- What a transactional step or undo commits along with the application's own writes.
CREATE TABLE sagaline_receipts (
    run    text COLLATE "C" NOT NULL,
    key    text COLLATE "C" NOT NULL,
    turn   bigint NOT NULL, -- twice the latest attempt's number, and one more once that is given up
    output text,
    PRIMARY KEY (run, key)
);

-- The one table that applications write to. An insert locks nothing that a worker needs, however long it stays open.
CREATE TABLE sagaline_inbox (
    number       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind         text NOT NULL CONSTRAINT kind_is_start_send_or_publish CHECK (kind IN ('start', 'send', 'publish')),
    tenant       text DEFAULT 'default',
    saga         text,
    key          text,
    run          text,
    name         text,
    payload      text NOT NULL DEFAULT 'null',
    options      text,
    done_at      bigint,
    error        text,
    field        text,
    deduplicated bigint
);

CREATE INDEX inbox_pending ON sagaline_inbox (number) WHERE done_at IS NULL;
CREATE INDEX inbox_done ON sagaline_inbox (done_at) WHERE done_at IS NOT NULL AND error IS NULL;

-- For people: one line a record.
CREATE VIEW sagaline_records AS
SELECT run.id AS run, line."row", record.item - 1 AS item, line.at, body.key AS record, body.value AS body
FROM sagaline_runs run
JOIN sagaline_journal line ON line.run = run.number,
     json_array_elements(line.records::json) WITH ORDINALITY record (value, item), json_each(record.value) body;

-- Writes a batch that the worker has planned, given as one array a column, and gives the numbers of its new runs. It
-- gives null, having written nothing, if the plan is stale. It is one statement, so a worker that freezes holds no lock.
-- Its plans are cached, and must still be good when tables that were empty are large. A column of nulls may be given
-- as null. Each `unnest` stands in a select list, since in `FROM` it would first copy its array into a table.
CREATE FUNCTION sagaline_apply(
    worker bigint, batch_number bigint, batch_replies text, lease_ms bigint, test_now bigint, lock_wait text,
    routes_version bigint,
    c_number bigint[], c_version bigint[], c_status text[], c_reason text[], c_resolution text[],
    c_stuck_by bigint[], c_owner bigint[], c_wake_at bigint[], c_line bigint[], c_fresh bigint[],
    c_signals bigint[], c_messages bigint[], c_crashes bigint[], c_crashes_alone bigint[], c_ended_at bigint[],
    c_holds_key bigint[],
    o_id text[], o_saga text[], o_tenant text[], o_key text[], o_actor text[], o_metadata text[], o_rerun_of text[],
    o_parent text[], o_flow_key text[], o_priority bigint[], o_created_at bigint[], o_status text[],
    o_reason text[], o_resolution text[], o_stuck_by bigint[], o_owner bigint[], o_wake_at bigint[],
    o_line bigint[], o_fresh bigint[], o_signals bigint[], o_messages bigint[], o_crashes bigint[],
    o_crashes_alone bigint[], o_ended_at bigint[], o_holds_key bigint[],
    j_run bigint[], j_row bigint[], j_at bigint[], j_checksum bigint[], j_records text[],
    s_run bigint[], s_number bigint[], s_at bigint[], s_id text[], s_body text[],
    p_run bigint[], p_name text[], p_value text[],
    e_of_run bigint[], e_at bigint[], e_tenant text[], e_id text[], e_type text[], e_actor text[],
    e_traceparent text[], e_payload text[],
    d_event bigint[], d_destination text[], d_policy text[], d_order_key text[], d_bytes bigint[], d_due_at bigint[]
) RETURNS bigint[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    numbers bigint[] := '{}';
    event_numbers bigint[];
    written bigint;
    ignored text := set_config('lock_timeout', lock_wait, true);
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        ignored := set_config('synchronous_commit', 'on', true);
    END IF;

    IF routes_version IS NOT NULL THEN
        IF routes_version <> (SELECT version FROM sagaline_routes) THEN
            RETURN NULL;
        END IF;
    END IF;

    UPDATE sagaline_workers
    SET batch = batch_number, replies = batch_replies,
        expires_at = coalesce(test_now, floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint) + lease_ms
    WHERE id = worker AND batch = batch_number - 1;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    IF cardinality(c_number) > 0 THEN
        -- In the order of their numbers, like every other transaction, so that none deadlock.
        UPDATE sagaline_runs run
        SET (version, status, reason, resolution, stuck_by, owner, wake_at, line, fresh, signals, messages, crashes,
             crashes_alone, ended_at, holds_key) =
            (run.version + 1, c.status, c.reason, c.resolution, c.stuck_by, c.owner, c.wake_at, c.line, c.fresh, c.signals, c.messages,
             c.crashes, c.crashes_alone, c.ended_at, c.holds_key)
        FROM (
            SELECT unnest(c_number), unnest(c_version), unnest(c_status), unnest(c_reason), unnest(c_resolution),
                   unnest(c_stuck_by), unnest(c_owner), unnest(c_wake_at), unnest(c_line), unnest(c_fresh),
                   unnest(c_signals), unnest(c_messages), unnest(c_crashes), unnest(c_crashes_alone),
                   unnest(c_ended_at), unnest(c_holds_key)
            ORDER BY 1
        ) c (
            number, version, status, reason, resolution, stuck_by, owner, wake_at, line, fresh, signals, messages,
            crashes, crashes_alone, ended_at, holds_key
        )
        WHERE run.number = c.number AND run.version = c.version;
        GET DIAGNOSTICS written = ROW_COUNT;
        IF written < cardinality(c_number) THEN
            RAISE SQLSTATE 'SL001';
        END IF;
    END IF;

    IF cardinality(o_id) > 0 THEN
        numbers := ARRAY(SELECT nextval('sagaline_run_numbers') FROM generate_series(1, cardinality(o_id)));
        -- In the order of their keys, for the same reason.
        INSERT INTO sagaline_runs
        SELECT unnest(numbers), 0, unnest(o_id), unnest(o_saga) COLLATE "C" AS saga, unnest(o_tenant) COLLATE "C" AS tenant,
               unnest(o_key) COLLATE "C" AS key, unnest(o_actor), unnest(o_metadata), unnest(o_rerun_of), unnest(o_parent),
               unnest(o_flow_key), unnest(o_priority), unnest(o_created_at), unnest(o_status), unnest(o_reason),
               unnest(o_resolution), unnest(o_stuck_by), unnest(o_owner), unnest(o_wake_at), unnest(o_line),
               unnest(o_fresh), unnest(o_signals), unnest(o_messages), unnest(o_crashes), unnest(o_crashes_alone),
               unnest(o_ended_at), unnest(o_holds_key)
        ORDER BY key, saga, tenant;
    END IF;

    -- A negative run is the nth of those that were just opened.
    IF cardinality(j_run) > 0 THEN
        INSERT INTO sagaline_journal
        SELECT coalesce(numbers[-least(run, 0)], run), "row", at, checksum, records
        FROM (SELECT unnest(j_run), unnest(j_row), unnest(j_at), unnest(j_checksum), unnest(j_records))
            given (run, "row", at, checksum, records);
    END IF;
    IF cardinality(s_run) > 0 THEN
        INSERT INTO sagaline_signals
        SELECT coalesce(numbers[-least(run, 0)], run), number, at, id, body
        FROM (SELECT unnest(s_run), unnest(s_number), unnest(s_at), unnest(s_id), unnest(s_body))
            given (run, number, at, id, body);
    END IF;
    IF cardinality(p_run) > 0 THEN
        INSERT INTO sagaline_published
        SELECT coalesce(numbers[-least(run, 0)], run), name, value
        FROM (SELECT unnest(p_run), unnest(p_name), unnest(p_value)) given (run, name, value)
        ON CONFLICT (run, name) DO UPDATE SET value = excluded.value;
    END IF;

    IF cardinality(e_id) > 0 THEN
        event_numbers := ARRAY(SELECT nextval('sagaline_event_numbers') FROM generate_series(1, cardinality(e_id)));
        INSERT INTO sagaline_events
        SELECT unnest(event_numbers), unnest(e_of_run), unnest(e_at), unnest(e_tenant) COLLATE "C" AS tenant,
               unnest(e_id) COLLATE "C" AS id, unnest(e_type), unnest(e_actor), unnest(e_traceparent), unnest(e_payload)
        ORDER BY id, tenant;
    END IF;
    IF cardinality(d_event) > 0 THEN
        INSERT INTO sagaline_dispatches (event, destination, policy, order_key, bytes, due_at)
        SELECT event_numbers[-unnest(d_event)], unnest(d_destination), unnest(d_policy), unnest(d_order_key),
               unnest(d_bytes), unnest(d_due_at);
    END IF;
    RETURN numbers;
EXCEPTION
    WHEN SQLSTATE 'SL001' THEN
        RETURN NULL;
    WHEN unique_violation THEN
        GET STACKED DIAGNOSTICS ignored = TABLE_NAME;
        IF ignored IN ('runs', 'events') THEN
            RETURN NULL;
        END IF;
        RAISE;
END
$$;
