-- Processes that start together would otherwise race to make the same table.
SELECT pg_advisory_xact_lock(hashtext('evenpace_limits_version'));

CREATE TABLE IF NOT EXISTS evenpace_limits (
    -- The SHA-256 of the store's prefix and the scope's name, which may be long and need not be text.
    key      bytea PRIMARY KEY,
    -- Random at each write, so that it cannot recur after a restore.
    revision text NOT NULL,
    -- throttle/internal/ledger describes it.
    state    bytea NOT NULL,
    -- With no index on it, a row is rewritten within its page and needs no vacuum.
    expires  timestamptz NOT NULL
) WITH (fillfactor = 30);

CREATE TABLE IF NOT EXISTS evenpace_limits_version AS SELECT 1 AS version;
