-- Sent as one message, so it is one transaction that never waits for its client.
SELECT pg_advisory_xact_lock(1348564844, 0); -- "Pawl"

-- IF NOT EXISTS would need the right to create schemas even when this one is there.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'pawl') THEN
        CREATE SCHEMA pawl;
    END IF;
END $$;

CREATE TABLE pawl.store_format (version integer NOT NULL);
INSERT INTO pawl.store_format VALUES (1);

CREATE TABLE pawl.streams (
    name     text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    log_len  bigint NOT NULL
);

CREATE TABLE pawl.records (
    stream text COLLATE "C",
    key    text COLLATE "C",
    listed boolean NOT NULL,
    value  bytea   NOT NULL,
    PRIMARY KEY (stream, key)
);
CREATE INDEX listing ON pawl.records (key, stream) WHERE listed;

CREATE TABLE pawl.log (
    stream text COLLATE "C",
    seq    bigint,
    bytes  bytea NOT NULL,
    PRIMARY KEY (stream, seq)
);

CREATE TABLE pawl.outbox (
    stream text COLLATE "C",
    key    text COLLATE "C",
    queue  text COLLATE "C" NOT NULL,
    due    bigint NOT NULL,
    PRIMARY KEY (stream, key)
);
-- An index entry has room for two of the longest names, but not for three.
CREATE INDEX queues ON pawl.outbox (queue, due, stream);

-- Every commit that was applied, or refused for its deadline.
CREATE TABLE pawl.tokens (token bytea PRIMARY KEY, applied boolean NOT NULL);

CREATE FUNCTION pawl.now() RETURNS bigint LANGUAGE sql
RETURN floor(extract(epoch FROM clock_timestamp()) * 1000);

-- Takes the lock on the whole store, and refuses a client of another format.
CREATE FUNCTION pawl.enter(client_format integer, alone boolean) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
    IF alone THEN
        PERFORM pg_advisory_xact_lock(1348564844, 1);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(1348564844, 1);
    END IF;
    IF client_format IS DISTINCT FROM (SELECT version FROM pawl.store_format) THEN
        RAISE 'its format has changed' USING ERRCODE = 'PW001';
    END IF;
END $$;

-- Both procedures commit before they answer, so no lock is held while waiting for a client.
-- They need READ COMMITTED, where a statement that follows a lock sees what its last holder wrote.

CREATE PROCEDURE pawl.apply(
    client_format integer, commit_token bytea, deadline bigint,
    -- Each stream, with the number of entries that its log gains: null if it is only relied on.
    names text[], revisions bigint[], appends bigint[],
    -- A null value deletes.
    record_streams text[], record_keys text[], record_listed boolean[], record_values bytea[],
    -- Each entry, with how far it will be from the end of its log.
    log_streams text[], log_depths bigint[], log_entries bytea[],
    -- A null queue unschedules.
    outbox_streams text[], outbox_keys text[], outbox_queues text[], outbox_dues bigint[],
    INOUT ok boolean
) LANGUAGE plpgsql AS $$
DECLARE
    -- The server's lock table is small, so a commit of very many streams runs alone instead.
    alone constant boolean := cardinality(names) > 64;
    item record;
BEGIN
    PERFORM pawl.enter(client_format, alone);
    IF NOT alone THEN
        -- Locks on names cover absent streams, write nothing, and queue fairly. One order for all
        -- rules out deadlock.
        FOR item IN
            SELECT hashtextextended(name COLLATE "C", 1348564844) AS id, count(gain) > 0 AS written
            FROM unnest(names, appends) AS _(name, gain) GROUP BY id ORDER BY id
        LOOP
            IF item.written THEN
                PERFORM pg_advisory_xact_lock(item.id);
            ELSE
                PERFORM pg_advisory_xact_lock_shared(item.id);
            END IF;
        END LOOP;
    END IF;

    SELECT applied INTO ok FROM pawl.tokens WHERE token = commit_token;
    IF FOUND OR EXISTS (
        SELECT FROM unnest(names, revisions) AS wanted(name, revision)
        WHERE revision <> coalesce((SELECT revision FROM pawl.streams WHERE name = wanted.name), 0)
    ) THEN
        ok := coalesce(ok, false);
        COMMIT;
        RETURN;
    END IF;

    ok := deadline IS NULL OR pawl.now() < deadline;
    INSERT INTO pawl.tokens VALUES (commit_token, ok);
    IF ok THEN
        INSERT INTO pawl.streams AS head
        SELECT name, 1, gain FROM unnest(names, appends) AS _(name, gain) WHERE gain IS NOT NULL
        ON CONFLICT (name) DO UPDATE
        SET revision = head.revision + 1, log_len = head.log_len + excluded.log_len;

        INSERT INTO pawl.log
        SELECT stream, (SELECT log_len FROM pawl.streams WHERE name = stream) - depth, bytes
        FROM unnest(log_streams, log_depths, log_entries) AS _(stream, depth, bytes);

        FOR item IN
            SELECT * FROM unnest(record_streams, record_keys, record_listed, record_values)
            AS _(stream, key, listed, value)
        LOOP
            IF item.value IS NULL THEN
                DELETE FROM pawl.records WHERE stream = item.stream AND key = item.key;
            ELSE
                INSERT INTO pawl.records VALUES (item.stream, item.key, item.listed, item.value)
                ON CONFLICT (stream, key) DO UPDATE
                SET listed = excluded.listed, value = excluded.value;
            END IF;
        END LOOP;

        FOR item IN
            SELECT * FROM unnest(outbox_streams, outbox_keys, outbox_queues, outbox_dues)
            AS _(stream, key, queue, due)
        LOOP
            IF item.queue IS NULL THEN
                DELETE FROM pawl.outbox WHERE stream = item.stream AND key = item.key;
            ELSE
                INSERT INTO pawl.outbox VALUES (item.stream, item.key, item.queue, item.due)
                ON CONFLICT (stream, key) DO UPDATE SET queue = excluded.queue, due = excluded.due;
            END IF;
        END LOOP;
    END IF;
    -- Only remote_apply is stronger.
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    COMMIT;
END $$;

CREATE PROCEDURE pawl.lease(
    client_format integer, wanted text[], most bigint, millis bigint,
    INOUT streams text[], INOUT keys text[], INOUT queues text[]
) LANGUAGE plpgsql AS $$
DECLARE
    moment bigint;
    item record;
BEGIN
    PERFORM pawl.enter(client_format, false);
    SET LOCAL synchronous_commit = off;
    moment := pawl.now();
    streams := '{}'; keys := '{}'; queues := '{}';
    FOR item IN
        SELECT entry.* FROM (SELECT DISTINCT unnest(wanted)) AS _(name), LATERAL (
            SELECT * FROM pawl.outbox WHERE queue = name AND due <= moment
            ORDER BY due, stream, key LIMIT most FOR UPDATE SKIP LOCKED
        ) AS entry ORDER BY due, stream, key LIMIT most
    LOOP
        UPDATE pawl.outbox SET due = least(moment::numeric + millis, 9223372036854775807)
        WHERE stream = item.stream AND key = item.key;
        streams := streams || item.stream; keys := keys || item.key; queues := queues || item.queue;
    END LOOP;
    COMMIT;
END $$;
