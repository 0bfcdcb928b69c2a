SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA stored_format;
CREATE FUNCTION stored_format.apply(worker bigint, batch_number bigint, batch_replies text, lease_ms bigint, test_now bigint, lock_wait text, routes_version bigint, c_number bigint[], c_version bigint[], c_status text[], c_reason text[], c_resolution text[], c_stuck_by bigint[], c_owner bigint[], c_wake_at bigint[], c_line bigint[], c_fresh bigint[], c_signals bigint[], c_messages bigint[], c_crashes bigint[], c_crashes_alone bigint[], c_ended_at bigint[], c_holds_key bigint[], o_id text[], o_saga text[], o_tenant text[], o_key text[], o_actor text[], o_metadata text[], o_rerun_of text[], o_parent text[], o_flow_key text[], o_priority bigint[], o_created_at bigint[], o_status text[], o_reason text[], o_resolution text[], o_stuck_by bigint[], o_owner bigint[], o_wake_at bigint[], o_line bigint[], o_fresh bigint[], o_signals bigint[], o_messages bigint[], o_crashes bigint[], o_crashes_alone bigint[], o_ended_at bigint[], o_holds_key bigint[], j_run bigint[], j_row bigint[], j_at bigint[], j_checksum bigint[], j_records text[], s_run bigint[], s_number bigint[], s_at bigint[], s_id text[], s_body text[], p_run bigint[], p_name text[], p_value text[], e_of_run bigint[], e_at bigint[], e_tenant text[], e_id text[], e_type text[], e_actor text[], e_traceparent text[], e_payload text[], d_event bigint[], d_destination text[], d_policy text[], d_order_key text[], d_bytes bigint[], d_due_at bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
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
        IF routes_version <> (SELECT version FROM "stored_format".routes) THEN
            RETURN NULL;
        END IF;
    END IF;
    UPDATE "stored_format".workers
    SET batch = batch_number, replies = batch_replies,
        expires_at = coalesce(test_now, floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint) + lease_ms
    WHERE id = worker AND batch = batch_number - 1;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    IF cardinality(c_number) > 0 THEN
        -- In the order of their numbers, like every other transaction, so that none deadlock.
        UPDATE "stored_format".runs run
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
        numbers := ARRAY(SELECT nextval('"stored_format".run_numbers') FROM generate_series(1, cardinality(o_id)));
        -- In the order of their keys, for the same reason.
        INSERT INTO "stored_format".runs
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
        INSERT INTO "stored_format".journal
        SELECT coalesce(numbers[-least(run, 0)], run), "row", at, checksum, records
        FROM (SELECT unnest(j_run), unnest(j_row), unnest(j_at), unnest(j_checksum), unnest(j_records))
            given (run, "row", at, checksum, records);
    END IF;
    IF cardinality(s_run) > 0 THEN
        INSERT INTO "stored_format".signals
        SELECT coalesce(numbers[-least(run, 0)], run), number, at, id, body
        FROM (SELECT unnest(s_run), unnest(s_number), unnest(s_at), unnest(s_id), unnest(s_body))
            given (run, number, at, id, body);
    END IF;
    IF cardinality(p_run) > 0 THEN
        INSERT INTO "stored_format".published
        SELECT coalesce(numbers[-least(run, 0)], run), name, value
        FROM (SELECT unnest(p_run), unnest(p_name), unnest(p_value)) given (run, name, value)
        ON CONFLICT (run, name) DO UPDATE SET value = excluded.value;
    END IF;
    IF cardinality(e_id) > 0 THEN
        event_numbers := ARRAY(SELECT nextval('"stored_format".event_numbers') FROM generate_series(1, cardinality(e_id)));
        INSERT INTO "stored_format".events
        SELECT unnest(event_numbers), unnest(e_of_run), unnest(e_at), unnest(e_tenant) COLLATE "C" AS tenant,
               unnest(e_id) COLLATE "C" AS id, unnest(e_type), unnest(e_actor), unnest(e_traceparent), unnest(e_payload)
        ORDER BY id, tenant;
    END IF;
    IF cardinality(d_event) > 0 THEN
        INSERT INTO "stored_format".dispatches (event, destination, policy, order_key, bytes, due_at)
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE stored_format.attempts (
    dispatch bigint NOT NULL,
    number bigint NOT NULL,
    at bigint NOT NULL,
    took_micros bigint,
    result text NOT NULL,
    error text
);
CREATE TABLE stored_format.counts (
    at bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    count bigint NOT NULL
);
CREATE TABLE stored_format.destinations (
    name text NOT NULL COLLATE pg_catalog."C",
    paused bigint DEFAULT 0 NOT NULL,
    down_until bigint
)
WITH (fillfactor='20');
CREATE TABLE stored_format.dispatches (
    number bigint NOT NULL,
    event bigint NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    policy text NOT NULL,
    order_key text COLLATE pg_catalog."C",
    bytes bigint NOT NULL,
    due_at bigint,
    retry_of bigint,
    run text,
    status text DEFAULT 'ongoing'::text NOT NULL COLLATE pg_catalog."C",
    line bigint DEFAULT 0,
    owner bigint,
    attempts bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    crashes bigint DEFAULT 0 NOT NULL,
    started_at bigint,
    took_micros bigint,
    resolution text
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='50000', autovacuum_vacuum_cost_limit='2000');
ALTER TABLE stored_format.dispatches ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stored_format.dispatches_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE stored_format.event_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE stored_format.events (
    number bigint NOT NULL,
    of_run bigint NOT NULL,
    at bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL COLLATE pg_catalog."C",
    actor text,
    traceparent text,
    payload text NOT NULL
)
WITH (autovacuum_vacuum_cost_limit='2000');
CREATE TABLE stored_format.inbox (
    number bigint NOT NULL,
    kind text NOT NULL,
    tenant text DEFAULT 'default'::text,
    saga text,
    key text,
    run text,
    name text,
    payload text DEFAULT 'null'::text NOT NULL,
    options text,
    done_at bigint,
    error text,
    field text,
    deduplicated bigint,
    CONSTRAINT kind_is_start_send_or_publish CHECK ((kind = ANY (ARRAY['start'::text, 'send'::text, 'publish'::text])))
);
ALTER TABLE stored_format.inbox ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stored_format.inbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stored_format.journal (
    run bigint NOT NULL,
    "row" bigint NOT NULL,
    at bigint NOT NULL,
    checksum bigint NOT NULL,
    records text NOT NULL
)
WITH (autovacuum_vacuum_cost_limit='2000');
CREATE TABLE stored_format.marks (
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
)
WITH (fillfactor='20');
CREATE TABLE stored_format.migrations (
    version bigint NOT NULL
);
CREATE TABLE stored_format.profiles (
    worker bigint NOT NULL,
    profile text NOT NULL
);
CREATE TABLE stored_format.published (
    run bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE stored_format.receipts (
    run text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    turn bigint NOT NULL,
    output text
);
CREATE TABLE stored_format.runs (
    number bigint NOT NULL,
    version bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    saga text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    actor text,
    metadata text,
    rerun_of text,
    parent text COLLATE pg_catalog."C",
    flow_key text COLLATE pg_catalog."C",
    priority bigint NOT NULL,
    created_at bigint NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    reason text,
    resolution text,
    stuck_by bigint,
    owner bigint,
    wake_at bigint,
    line bigint,
    fresh bigint NOT NULL,
    signals bigint NOT NULL,
    messages bigint NOT NULL,
    crashes bigint NOT NULL,
    crashes_alone bigint NOT NULL,
    ended_at bigint,
    holds_key bigint
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='50000', autovacuum_vacuum_cost_limit='2000');
CREATE VIEW stored_format.records AS
 SELECT run.id AS run,
    line."row",
    (record.item - 1) AS item,
    line.at,
    body.key AS record,
    body.value AS body
   FROM (stored_format.runs run
     JOIN stored_format.journal line ON ((line.run = run.number))),
    LATERAL json_array_elements((line.records)::json) WITH ORDINALITY record(value, item),
    LATERAL json_each(record.value) body(key, value);
CREATE TABLE stored_format.routes (
    version bigint NOT NULL,
    document text NOT NULL
);
CREATE SEQUENCE stored_format.run_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE stored_format.signals (
    run bigint NOT NULL,
    number bigint NOT NULL,
    at bigint NOT NULL,
    id text COLLATE pg_catalog."C",
    body text NOT NULL
)
WITH (autovacuum_vacuum_cost_limit='2000');
CREATE TABLE stored_format.workers (
    id bigint NOT NULL,
    batch bigint DEFAULT 0 NOT NULL,
    replies text DEFAULT '[]'::text NOT NULL,
    expires_at bigint NOT NULL,
    suspect text,
    sagas text NOT NULL,
    since bigint NOT NULL
)
WITH (fillfactor='20');
INSERT INTO stored_format.attempts VALUES (4, 1, 1800000000001, 0, 'failed', 'no');
INSERT INTO stored_format.attempts VALUES (5, 1, 1800000000001, 0, 'failed', 'later');
INSERT INTO stored_format.counts VALUES (0, 'runs.completed', 8);
INSERT INTO stored_format.counts VALUES (0, 'runs.compensated', 1);
INSERT INTO stored_format.counts VALUES (0, 'runs.failed', 1);
INSERT INTO stored_format.counts VALUES (0, 'attempts.complete', 5);
INSERT INTO stored_format.counts VALUES (0, 'attempts.failed', 2);
INSERT INTO stored_format.counts VALUES (0, 'events', 18);
INSERT INTO stored_format.counts VALUES (0, 'step.le.500', 16);
INSERT INTO stored_format.counts VALUES (0, 'commit.le.500', 23);
INSERT INTO stored_format.counts VALUES (1800000000000, 'runs.completed', 8);
INSERT INTO stored_format.counts VALUES (1800000000000, 'runs.compensated', 1);
INSERT INTO stored_format.counts VALUES (1800000000000, 'runs.failed', 1);
INSERT INTO stored_format.counts VALUES (1800000000000, 'attempts.complete', 5);
INSERT INTO stored_format.counts VALUES (1800000000000, 'attempts.failed', 2);
INSERT INTO stored_format.counts VALUES (1800000000000, 'events', 18);
INSERT INTO stored_format.destinations VALUES ('h', 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (8, 8, 'h', '[4,"constant",86400000,86400000]', '791aed1fc3025852b842d8de32c38545', 9, NULL, NULL, NULL, 'ongoing', 2, 612642970568080135, 1, 0, 0, 1800000000001, NULL, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (1, 1, 'h', '[4,"constant",86400000,86400000]', 'd3b112b72a995d65ae3efcedf1fcc53d', 11, NULL, NULL, NULL, 'complete', NULL, NULL, 1, 0, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (2, 2, 'h', '[4,"constant",86400000,86400000]', '55e771aecd8657688112f49ac50a60a0', 13, NULL, NULL, NULL, 'complete', NULL, NULL, 1, 0, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (3, 3, 'h', '[4,"constant",86400000,86400000]', '9fb2d2664e0c5d50b5ba33e7ef2a6276', 11, NULL, NULL, NULL, 'complete', NULL, NULL, 1, 0, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (4, 4, 'h', '[4,"constant",86400000,86400000]', '6a147694b7f958e4b35c6e72d2b993a8', 8, NULL, NULL, NULL, 'failed', NULL, NULL, 1, 1, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (5, 5, 'h', '[4,"constant",86400000,86400000]', 'deaccddcfde45144a26bbc3fc0088fe2', 9, 1800086400001, NULL, NULL, 'ongoing', 0, NULL, 1, 1, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (6, 6, 'h', '[4,"constant",86400000,86400000]', 'c8e62c0aa74a5c67817127d90652591e', 10, NULL, NULL, NULL, 'complete', NULL, NULL, 1, 0, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.dispatches OVERRIDING SYSTEM VALUE VALUES (7, 7, 'h', '[4,"constant",86400000,86400000]', '644f303f70d6596ea07bc1dc5c94ee6d', 7, NULL, NULL, NULL, 'complete', NULL, NULL, 1, 0, 0, 1800000000001, 0, NULL);
INSERT INTO stored_format.events VALUES (5, 117964800000029246, 1800000000001, 'default', '01a3185c-5000-723e-ad27-5543d96f9f12-3-0', 'begun', NULL, NULL, '"waiting"');
INSERT INTO stored_format.events VALUES (7, 117964800000029896, 1800000000001, 'default', '01a3185c-5000-74c8-8c71-263fa0804c9a-3-0', 'begun', NULL, NULL, '"stuck"');
INSERT INTO stored_format.events VALUES (6, 117964800000030269, 1800000000001, 'default', '01a3185c-5000-763d-a85a-611941760e45-3-0', 'begun', NULL, NULL, '"sleeping"');
INSERT INTO stored_format.events VALUES (3, 117964800000030627, 1800000000001, 'default', '01a3185c-5000-77a3-938e-fa995d944cb4-3-0', 'begun', NULL, NULL, '"cancelled"');
INSERT INTO stored_format.events VALUES (2, 117964800000031160, 1800000000001, 'default', '01a3185c-5000-79b8-a08f-7e4e3150e8e8-3-0', 'begun', NULL, NULL, '"compensated"');
INSERT INTO stored_format.events VALUES (1, 117964800000031838, 1800000000001, 'default', '01a3185c-5000-7c5e-a32c-7856f9f3d071-3-0', 'begun', NULL, NULL, '"completed"');
INSERT INTO stored_format.events VALUES (8, 117964800000032587, 1800000000001, 'default', '01a3185c-5000-7f4b-996e-6d00ca2ad1e8-3-0', 'begun', NULL, NULL, '"running"');
INSERT INTO stored_format.events VALUES (4, 117964800000032655, 1800000000001, 'default', '01a3185c-5000-7f8f-a7bd-c592cc0d21a0-3-0', 'begun', NULL, NULL, '"failed"');
INSERT INTO stored_format.events VALUES (15, 117964800000028762, 1800000000001, 'default', '01a3185c-5000-705a-90e5-913e5888a56f-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-705a-90e5-913e5888a56f","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (12, 117964800000029208, 1800000000001, 'default', '01a3185c-5000-7218-a220-1a415457940f-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-7218-a220-1a415457940f","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (10, 117964800000029814, 1800000000001, 'default', '01a3185c-5000-7476-a9d5-3f505195b8df-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-7476-a9d5-3f505195b8df","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (16, 117964800000030620, 1800000000001, 'default', '01a3185c-5000-779c-8149-16cb5b589bb0-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-779c-8149-16cb5b589bb0","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (14, 117964800000030704, 1800000000001, 'default', '01a3185c-5000-77f0-a1f1-5b625731881f-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-77f0-a1f1-5b625731881f","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (9, 117964800000030868, 1800000000001, 'default', '01a3185c-5000-7894-b2b1-84bb5200a6ae-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-7894-b2b1-84bb5200a6ae","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (13, 117964800000031221, 1800000000001, 'default', '01a3185c-5000-79f5-9629-b22253eea794-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-79f5-9629-b22253eea794","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (11, 117964800000032666, 1800000000001, 'default', '01a3185c-5000-7f9a-b91b-f77b517095a8-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-7f9a-b91b-f77b517095a8","saga":"part","status":"completed"}');
INSERT INTO stored_format.events VALUES (17, 117964800000031160, 1800000000002, 'default', '01a3185c-5000-79b8-a08f-7e4e3150e8e8-end', 'sagaline.run.compensated', NULL, NULL, '{"run":"01a3185c-5000-79b8-a08f-7e4e3150e8e8","saga":"order","status":"compensated","key":"compensated","cause":{"kind":"retryable","message":"no work compensated","step":"work compensated"}}');
INSERT INTO stored_format.events VALUES (18, 117964800000032655, 1800000000002, 'default', '01a3185c-5000-7f8f-a7bd-c592cc0d21a0-end', 'sagaline.run.failed', NULL, NULL, '{"run":"01a3185c-5000-7f8f-a7bd-c592cc0d21a0","saga":"order","status":"failed","key":"failed","cause":{"kind":"retryable","message":"no work failed","step":"work failed"},"standing":[{"step":"hold failed","in_doubt":false,"failure":{"kind":"retryable","message":"no undo hold failed","step":"hold failed"}}]}');
INSERT INTO stored_format.events VALUES (19, 0, 1800000010000, 'default', '06b48ccc-f815-5112-8265-54b85402c3de', 'key', NULL, NULL, 'null');
INSERT INTO stored_format.events VALUES (20, 117964800000031838, 1800000010000, 'default', '01a3185c-5000-7c5e-a32c-7856f9f3d071-24-0', 'done', NULL, NULL, '"completed"');
INSERT INTO stored_format.events VALUES (21, 117964800000031838, 1800000010000, 'default', '01a3185c-5000-7c5e-a32c-7856f9f3d071-end', 'sagaline.run.completed', NULL, NULL, '{"run":"01a3185c-5000-7c5e-a32c-7856f9f3d071","saga":"order","status":"completed","key":"completed"}');
INSERT INTO stored_format.events VALUES (22, 117964800000030627, 1800000010000, 'default', '01a3185c-5000-77a3-938e-fa995d944cb4-end', 'sagaline.run.cancelled', NULL, NULL, '{"run":"01a3185c-5000-77a3-938e-fa995d944cb4","saga":"order","status":"cancelled","key":"cancelled","cause":{"kind":"cancelled","message":"no"}}');
INSERT INTO stored_format.inbox OVERRIDING SYSTEM VALUE VALUES (1, 'start', 'default', 'order', 'submitted', NULL, NULL, '"submitted"', NULL, NULL, NULL, NULL, NULL);
INSERT INTO stored_format.inbox OVERRIDING SYSTEM VALUE VALUES (2, 'send', 'default', 'order', 'submitted', NULL, 'go', '1', NULL, NULL, NULL, NULL, NULL);
INSERT INTO stored_format.journal VALUES (1, 0, 1800000000000, 3388025139, '[{"opened":{"input":"completed"}}]');
INSERT INTO stored_format.journal VALUES (2, 0, 1800000000000, 2828902428, '[{"opened":{"input":"compensated"}}]');
INSERT INTO stored_format.journal VALUES (3, 0, 1800000000000, 2456213790, '[{"opened":{"input":"cancelled"}}]');
INSERT INTO stored_format.journal VALUES (4, 0, 1800000000000, 3431841214, '[{"opened":{"input":"failed"}}]');
INSERT INTO stored_format.journal VALUES (5, 0, 1800000000000, 3676914970, '[{"opened":{"input":"waiting"}}]');
INSERT INTO stored_format.journal VALUES (6, 0, 1800000000000, 1154579222, '[{"opened":{"input":"sleeping"}}]');
INSERT INTO stored_format.journal VALUES (7, 0, 1800000000000, 1346754324, '[{"opened":{"input":"stuck"}}]');
INSERT INTO stored_format.journal VALUES (8, 0, 1800000000000, 220301536, '[{"opened":{"input":"running"}}]');
INSERT INTO stored_format.journal VALUES (9, 0, 1800000000000, 1564145664, '[{"opened":{"input":"queued"}}]');
INSERT INTO stored_format.journal VALUES (1, 1, 1800000000001, 2980407749, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"completed"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold completed"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (2, 1, 1800000000001, 2169070840, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"compensated"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold compensated"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (3, 1, 1800000000001, 440638371, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"cancelled"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold cancelled"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (4, 1, 1800000000001, 1850278809, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"failed"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold failed"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (5, 1, 1800000000001, 1623676035, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"waiting"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold waiting"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (6, 1, 1800000000001, 2417802541, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"sleeping"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold sleeping"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (7, 1, 1800000000001, 2175059397, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"stuck"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold stuck"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (8, 1, 1800000000001, 2762722980, '[{"noted":{"scope":0,"kind":"version","name":"first","value":1}},{"noted":{"scope":0,"kind":"state","name":"stage","value":1}},{"noted":{"scope":0,"kind":"emit_now","name":"begun","value":"running"}},{"began":{"scope":0,"kind":{"step":{"undo":true}},"name":"hold running"}},{"arrived":{"signal":1,"letter":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}}]');
INSERT INTO stored_format.journal VALUES (1, 2, 1800000000001, 730043062, '[{"succeeded":{"entry":4,"value":"hold completed"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (2, 2, 1800000000001, 127221802, '[{"succeeded":{"entry":4,"value":"hold compensated"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (3, 2, 1800000000001, 2991797173, '[{"succeeded":{"entry":4,"value":"hold cancelled"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (4, 2, 1800000000001, 3414087283, '[{"succeeded":{"entry":4,"value":"hold failed"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (5, 2, 1800000000001, 2121437492, '[{"succeeded":{"entry":4,"value":"hold waiting"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (3, 6, 1800000000002, 1725121309, '[{"succeeded":{"entry":11,"value":"work cancelled"}},{"began":{"scope":0,"kind":{"receive":{"from":[{"channel":"go"}],"want":{"exactly":2},"since":1800000000002,"until":null}},"name":"go"}}]');
INSERT INTO stored_format.journal VALUES (6, 2, 1800000000001, 4119365475, '[{"succeeded":{"entry":4,"value":"hold sleeping"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800086400001}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (7, 2, 1800000000001, 1867817500, '[{"succeeded":{"entry":4,"value":"hold stuck"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (8, 2, 1800000000001, 1965356804, '[{"succeeded":{"entry":4,"value":"hold running"}},{"noted":{"scope":0,"kind":{"fork":{"join":"all","branches":2,"abort":false,"limit":null,"deadline":null}},"name":"both","value":null}},{"began":{"scope":5,"kind":"branch","name":"child"}},{"began":{"scope":5,"kind":"branch","name":"nap"}},{"began":{"scope":0,"kind":{"join":{"fork":5,"gather":"all","until":null}},"name":"both"}},{"began":{"scope":6,"kind":{"child":{"undos":{},"detached":false}},"name":"part"}},{"began":{"scope":7,"kind":{"sleep":{"until":1800000000002}},"name":"nap"}}]');
INSERT INTO stored_format.journal VALUES (10, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (11, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (12, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (13, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (14, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (15, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (16, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (17, 0, 1800000000001, 3110036493, '[{"opened":{"input":20,"awaited_by":9}}]');
INSERT INTO stored_format.journal VALUES (1, 3, 1800000000001, 4112271641, '[{"child_started":{"entry":9,"run":"01a3185c-5000-7894-b2b1-84bb5200a6ae"}}]');
INSERT INTO stored_format.journal VALUES (2, 3, 1800000000001, 3279809276, '[{"child_started":{"entry":9,"run":"01a3185c-5000-7476-a9d5-3f505195b8df"}}]');
INSERT INTO stored_format.journal VALUES (3, 3, 1800000000001, 692031719, '[{"child_started":{"entry":9,"run":"01a3185c-5000-7f9a-b91b-f77b517095a8"}}]');
INSERT INTO stored_format.journal VALUES (4, 3, 1800000000001, 2711648829, '[{"child_started":{"entry":9,"run":"01a3185c-5000-7218-a220-1a415457940f"}}]');
INSERT INTO stored_format.journal VALUES (5, 3, 1800000000001, 1114067083, '[{"child_started":{"entry":9,"run":"01a3185c-5000-79f5-9629-b22253eea794"}}]');
INSERT INTO stored_format.journal VALUES (6, 3, 1800000000001, 3724617956, '[{"child_started":{"entry":9,"run":"01a3185c-5000-77f0-a1f1-5b625731881f"}}]');
INSERT INTO stored_format.journal VALUES (7, 3, 1800000000001, 3770790910, '[{"child_started":{"entry":9,"run":"01a3185c-5000-705a-90e5-913e5888a56f"}}]');
INSERT INTO stored_format.journal VALUES (8, 3, 1800000000001, 2325263542, '[{"child_started":{"entry":9,"run":"01a3185c-5000-779c-8149-16cb5b589bb0"}}]');
INSERT INTO stored_format.journal VALUES (10, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (11, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (12, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (13, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (14, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (15, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (16, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (17, 1, 1800000000001, 3223194627, '[{"closed":{"status":"completed","output":21}}]');
INSERT INTO stored_format.journal VALUES (1, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (2, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (3, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (4, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (5, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (6, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (7, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (8, 4, 1800000000001, 2408914325, '[{"succeeded":{"entry":9,"value":21}},{"succeeded":{"entry":6}}]');
INSERT INTO stored_format.journal VALUES (1, 5, 1800000000002, 2027298728, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work completed"}}]');
INSERT INTO stored_format.journal VALUES (2, 5, 1800000000002, 4120041331, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work compensated"}}]');
INSERT INTO stored_format.journal VALUES (3, 5, 1800000000002, 591523717, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work cancelled"}}]');
INSERT INTO stored_format.journal VALUES (4, 5, 1800000000002, 1535646971, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work failed"}}]');
INSERT INTO stored_format.journal VALUES (5, 5, 1800000000002, 3708351908, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work waiting"}}]');
INSERT INTO stored_format.journal VALUES (7, 5, 1800000000002, 2268928543, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work stuck"}}]');
INSERT INTO stored_format.journal VALUES (8, 5, 1800000000002, 184563806, '[{"succeeded":{"entry":10}},{"succeeded":{"entry":7}},{"succeeded":{"entry":8,"value":2}},{"began":{"scope":0,"kind":{"step":{}},"name":"work running"}}]');
INSERT INTO stored_format.journal VALUES (1, 6, 1800000000002, 1592853274, '[{"succeeded":{"entry":11,"value":"work completed"}},{"began":{"scope":0,"kind":{"receive":{"from":[{"channel":"go"}],"want":{"exactly":2},"since":1800000000002,"until":null}},"name":"go"}}]');
INSERT INTO stored_format.journal VALUES (2, 6, 1800000000002, 629429367, '[{"attempt_failed":{"entry":11,"failure":{"kind":"retryable","message":"no work compensated","step":"work compensated"},"retry_at":null}},{"failed":{"entry":11,"failure":{"kind":"retryable","message":"no work compensated","step":"work compensated"}}},{"unwinding":{"scope":0,"cause":{"kind":"retryable","message":"no work compensated","step":"work compensated"}}},{"undo_started":{"entry":4}}]');
INSERT INTO stored_format.journal VALUES (4, 6, 1800000000002, 2975006719, '[{"attempt_failed":{"entry":11,"failure":{"kind":"retryable","message":"no work failed","step":"work failed"},"retry_at":null}},{"failed":{"entry":11,"failure":{"kind":"retryable","message":"no work failed","step":"work failed"}}},{"unwinding":{"scope":0,"cause":{"kind":"retryable","message":"no work failed","step":"work failed"}}},{"undo_started":{"entry":4}}]');
INSERT INTO stored_format.journal VALUES (5, 6, 1800000000002, 1465532140, '[{"succeeded":{"entry":11,"value":"work waiting"}},{"began":{"scope":0,"kind":{"receive":{"from":[{"channel":"go"}],"want":{"exactly":2},"since":1800000000002,"until":null}},"name":"go"}}]');
INSERT INTO stored_format.journal VALUES (7, 6, 1800000000002, 2067391274, '[{"succeeded":{"entry":11,"value":"work stuck"}},{"began":{"scope":0,"kind":{"receive":{"from":[{"channel":"go"}],"want":{"exactly":2},"since":1800000000002,"until":null}},"name":"go"}}]');
INSERT INTO stored_format.journal VALUES (2, 7, 1800000000002, 659640746, '[{"undone":{"entry":4}},{"closed":{"status":"compensated","cause":{"kind":"retryable","message":"no work compensated","step":"work compensated"},"without_undo":[{"step":"both / child / part","in_doubt":false}],"unread":[{"channel":"go","count":1}]}}]');
INSERT INTO stored_format.journal VALUES (4, 7, 1800000000002, 2743614754, '[{"undo_failed":{"entry":4,"failure":{"kind":"retryable","message":"no undo hold failed","step":"hold failed"},"retry_at":null}},{"closed":{"status":"failed","cause":{"kind":"retryable","message":"no work failed","step":"work failed"},"standing":[{"step":"hold failed","in_doubt":false,"failure":{"kind":"retryable","message":"no undo hold failed","step":"hold failed"}}],"without_undo":[{"step":"both / child / part","in_doubt":false}],"unread":[{"channel":"go","count":1}]}}]');
INSERT INTO stored_format.journal VALUES (1, 7, 1800000010000, 1945414049, '[{"arrived":{"signal":3,"letter":{"to":{"channel":"go"},"value":2,"sent_at":1800000010000,"if_waiting":false}}},{"received":{"entry":12,"channel":0,"count":2}},{"noted":{"scope":0,"kind":"emit","name":"done","value":"completed"}},{"closed":{"status":"completed","output":24}}]');
INSERT INTO stored_format.journal VALUES (3, 7, 1800000010000, 4156522790, '[{"unwinding":{"scope":0,"cause":{"kind":"cancelled","message":"no"}}},{"failed":{"entry":12,"failure":{"kind":"cancelled","message":"no"}}},{"undo_started":{"entry":4}}]');
INSERT INTO stored_format.journal VALUES (3, 8, 1800000010000, 262499888, '[{"undone":{"entry":4}},{"closed":{"status":"cancelled","cause":{"kind":"cancelled","message":"no"},"without_undo":[{"step":"both / child / part","in_doubt":false},{"step":"work cancelled","in_doubt":false}],"unread":[{"channel":"go","count":1}]}}]');
INSERT INTO stored_format.migrations VALUES (1);
INSERT INTO stored_format.profiles VALUES (612642970568080135, '{"name":"process 24357","executes":true,"sagas":["order","part"],"input_schemas":{},"handlers":["h"],"destinations":["h"],"schedules":[]}');
INSERT INTO stored_format.published VALUES (1, 'state stage', '1');
INSERT INTO stored_format.published VALUES (2, 'state stage', '1');
INSERT INTO stored_format.published VALUES (3, 'state stage', '1');
INSERT INTO stored_format.published VALUES (4, 'state stage', '1');
INSERT INTO stored_format.published VALUES (5, 'state stage', '1');
INSERT INTO stored_format.published VALUES (6, 'state stage', '1');
INSERT INTO stored_format.published VALUES (7, 'state stage', '1');
INSERT INTO stored_format.published VALUES (8, 'state stage', '1');
INSERT INTO stored_format.routes VALUES (1, '{"routes":[{"destination":"h","maxRetries":4,"orderBy":"$","retryDelay":{"interval":86400.0,"type":"constant"},"type":"begun"}]}');
INSERT INTO stored_format.runs VALUES (9, 0, '01a3185c-5000-7512-940e-e94c944a2d72', 'order', 'default', 'queued', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'queued', NULL, NULL, NULL, NULL, 1800086400000, 0, 1, 1, 1, 0, 0, NULL, 1);
INSERT INTO stored_format.runs VALUES (8, 2, '01a3185c-5000-7f4b-996e-6d00ca2ad1e8', 'order', 'default', 'running', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'running', NULL, NULL, NULL, 612642970568080135, 1800000000001, NULL, 0, 2, 1, 0, 0, NULL, 1);
INSERT INTO stored_format.runs VALUES (10, 2, '01a3185c-5000-7894-b2b1-84bb5200a6ae', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-7c5e-a32c-7856f9f3d071', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (6, 3, '01a3185c-5000-763d-a85a-611941760e45', 'order', 'default', 'sleeping', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'parked', NULL, NULL, NULL, NULL, 1800086400001, 0, 0, 2, 1, 0, 0, NULL, 1);
INSERT INTO stored_format.runs VALUES (2, 3, '01a3185c-5000-79b8-a08f-7e4e3150e8e8', 'order', 'default', 'compensated', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'compensated', NULL, NULL, NULL, NULL, NULL, NULL, 0, 2, 1, 0, 0, 1800000000002, NULL);
INSERT INTO stored_format.runs VALUES (4, 3, '01a3185c-5000-7f8f-a7bd-c592cc0d21a0', 'order', 'default', 'failed', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'failed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 2, 1, 0, 0, 1800000000002, NULL);
INSERT INTO stored_format.runs VALUES (5, 3, '01a3185c-5000-723e-ad27-5543d96f9f12', 'order', 'default', 'waiting', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'parked', NULL, NULL, NULL, NULL, NULL, NULL, 0, 2, 1, 0, 0, NULL, 1);
INSERT INTO stored_format.runs VALUES (1, 6, '01a3185c-5000-7c5e-a32c-7856f9f3d071', 'order', 'default', 'completed', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 3, 2, 0, 0, 1800000010000, 1);
INSERT INTO stored_format.runs VALUES (3, 6, '01a3185c-5000-77a3-938e-fa995d944cb4', 'order', 'default', 'cancelled', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'cancelled', NULL, NULL, NULL, NULL, NULL, NULL, 0, 3, 1, 0, 0, 1800000010000, NULL);
INSERT INTO stored_format.runs VALUES (7, 3, '01a3185c-5000-74c8-8c71-263fa0804c9a', 'order', 'default', 'stuck', NULL, '{
  "é": "\u0000"
}', NULL, NULL, NULL, 0, 1800000000000, 'stuck', 'other code', NULL, 1, NULL, NULL, NULL, 0, 2, 1, 0, 0, NULL, 1);
INSERT INTO stored_format.runs VALUES (11, 2, '01a3185c-5000-7476-a9d5-3f505195b8df', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-79b8-a08f-7e4e3150e8e8', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (12, 2, '01a3185c-5000-7f9a-b91b-f77b517095a8', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-77a3-938e-fa995d944cb4', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (13, 2, '01a3185c-5000-7218-a220-1a415457940f', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-7f8f-a7bd-c592cc0d21a0', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (14, 2, '01a3185c-5000-79f5-9629-b22253eea794', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-723e-ad27-5543d96f9f12', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (15, 2, '01a3185c-5000-77f0-a1f1-5b625731881f', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-763d-a85a-611941760e45', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (16, 2, '01a3185c-5000-705a-90e5-913e5888a56f', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-74c8-8c71-263fa0804c9a', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.runs VALUES (17, 2, '01a3185c-5000-779c-8149-16cb5b589bb0', 'part', 'default', NULL, NULL, '{
  "é": "\u0000"
}', NULL, '01a3185c-5000-7f4b-996e-6d00ca2ad1e8', NULL, 0, 1800000000001, 'completed', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 1800000000001, 1);
INSERT INTO stored_format.signals VALUES (1, 1, 1800000000000, '571c07a509f15e82a352a92df2eeb708', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (2, 1, 1800000000000, '3ee53364481f56c2892578b8328fff4e', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (3, 1, 1800000000000, 'c95488773a575ff98912a45bdbcb1697', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (4, 1, 1800000000000, '618a7ed9becf51c382f0ebf34bc11ae3', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (5, 1, 1800000000000, '78f883e7a5145369b2e1bfd5d95676c6', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (6, 1, 1800000000000, '537957e92f6a5f1d94449450cbfe5399', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (7, 1, 1800000000000, '3fc6ced5a69052218d0ce22fa6efb269', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (8, 1, 1800000000000, '36677e318459509ab23ecc0eff70b6be', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (9, 1, 1800000000000, '35943e54ec7657f986d838540326980b', '{"message":{"to":{"channel":"go"},"value":1,"sent_at":1800000000000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (1, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (2, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (3, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (4, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (5, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (6, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (7, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (8, 2, 1800000000001, NULL, '{"child_ended":{"entry":9,"ending":{"status":"completed","output":21},"at":1800000000001}}');
INSERT INTO stored_format.signals VALUES (1, 3, 1800000010000, 'ef169c2064105223bf2d57f13a8f90e4', '{"message":{"to":{"channel":"go"},"value":2,"sent_at":1800000010000,"if_waiting":false}}');
INSERT INTO stored_format.signals VALUES (3, 3, 1800000010000, NULL, '{"cancel":{"reason":"no"}}');
INSERT INTO stored_format.workers VALUES (612642970568080135, 36, '[]', 1800000016000, NULL, '["order","part"]', 1800000000000);
SELECT pg_catalog.setval('stored_format.dispatches_number_seq', 8, true);
SELECT pg_catalog.setval('stored_format.event_numbers', 22, true);
SELECT pg_catalog.setval('stored_format.inbox_number_seq', 2, true);
SELECT pg_catalog.setval('stored_format.run_numbers', 17, true);
ALTER TABLE ONLY stored_format.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (dispatch, number);
ALTER TABLE ONLY stored_format.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (at, name);
ALTER TABLE ONLY stored_format.destinations
    ADD CONSTRAINT destinations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY stored_format.dispatches
    ADD CONSTRAINT dispatches_pkey PRIMARY KEY (number);
ALTER TABLE ONLY stored_format.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY stored_format.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY stored_format.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (run, "row");
ALTER TABLE ONLY stored_format.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY stored_format.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY stored_format.profiles
    ADD CONSTRAINT profiles_pkey PRIMARY KEY (worker);
ALTER TABLE ONLY stored_format.published
    ADD CONSTRAINT published_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY stored_format.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (run, key);
ALTER TABLE ONLY stored_format.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY stored_format.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY stored_format.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY stored_format.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX dispatches_by_event ON stored_format.dispatches USING btree (event);
CREATE INDEX dispatches_by_status ON stored_format.dispatches USING btree (status, number) WHERE (status <> 'complete'::text);
CREATE INDEX dispatches_in_line ON stored_format.dispatches USING btree (destination, line, due_at, number) WHERE (line IS NOT NULL);
CREATE INDEX dispatches_in_order ON stored_format.dispatches USING btree (order_key, destination, number) WHERE ((order_key IS NOT NULL) AND (status = 'ongoing'::text));
CREATE UNIQUE INDEX events_by_id ON stored_format.events USING btree (id, tenant) WHERE (of_run = 0);
CREATE INDEX events_of_runs ON stored_format.events USING btree (of_run) WHERE (of_run <> 0);
CREATE INDEX inbox_done ON stored_format.inbox USING btree (done_at) WHERE ((done_at IS NOT NULL) AND (error IS NULL));
CREATE INDEX inbox_pending ON stored_format.inbox USING btree (number) WHERE (done_at IS NULL);
CREATE UNIQUE INDEX runs_by_key ON stored_format.runs USING btree (key, saga, tenant, holds_key) WHERE (key IS NOT NULL);
CREATE INDEX runs_by_parent ON stored_format.runs USING btree (parent, number) WHERE (parent IS NOT NULL);
CREATE INDEX runs_by_status ON stored_format.runs USING btree (status, number) WHERE (status <> 'completed'::text);
CREATE INDEX runs_by_tenant ON stored_format.runs USING btree (tenant, number) WHERE (tenant <> 'default'::text);
CREATE INDEX runs_held ON stored_format.runs USING btree (saga, flow_key, fresh, priority DESC, wake_at, number) WHERE (line = 2);
CREATE INDEX runs_on_timers ON stored_format.runs USING btree (saga, wake_at) WHERE (line = 0);
CREATE INDEX runs_ready ON stored_format.runs USING btree (saga, tenant, fresh, priority DESC, wake_at, number) WHERE (line = 1);
CREATE INDEX runs_signalled ON stored_format.runs USING btree (owner) WHERE ((owner IS NOT NULL) AND (wake_at IS NOT NULL));
CREATE UNIQUE INDEX signals_by_id ON stored_format.signals USING btree (id) WHERE (id IS NOT NULL);
