-- Workers that start together would otherwise race to make the same table.
SELECT pg_advisory_xact_lock(hashtext('evenpace_journal_version'));

CREATE TABLE IF NOT EXISTS evenpace_jobs (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text NOT NULL UNIQUE,
    -- The length of the job's log. Raising it locks this row, so entries commit in the order of their numbers.
    entries bigint NOT NULL DEFAULT 0,
    -- A copy of the job's latest description, which other jobs compare with their own.
    label   bytea,
    created timestamptz NOT NULL DEFAULT now(),
    updated timestamptz NOT NULL DEFAULT now(),
    deleted boolean NOT NULL DEFAULT false
);

-- The log. batch/internal/journal/FORMAT.md describes an entry.
CREATE TABLE IF NOT EXISTS evenpace_entries (
    job    bigint,
    number bigint,
    entry  bytea NOT NULL,
    PRIMARY KEY (job, number)
);
-- Compression would take longer than the rest of the write.
ALTER TABLE evenpace_entries ALTER entry SET STORAGE EXTERNAL;

CREATE TABLE IF NOT EXISTS evenpace_workers (
    job        bigint,
    worker     bigint,
    lease_ends timestamptz NOT NULL,
    PRIMARY KEY (job, worker)
);

CREATE TABLE IF NOT EXISTS evenpace_journal_version AS SELECT 1 AS version;
