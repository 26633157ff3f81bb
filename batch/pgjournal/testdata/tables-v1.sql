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

INSERT INTO evenpace_jobs (name, entries) VALUES ('fixture', 0);
INSERT INTO evenpace_entries VALUES (1, 1, '\xea8490ab25010100014c7b226e616d65223a2266697874757265222c226f726967696e223a2268747470733a2f2f6170692e74657374222c22746172676574223a2241513d3d222c2270616374223a2241773d3d227d');
INSERT INTO evenpace_entries VALUES (1, 2, '\xea8490ab2502020001207b226974656d73223a312c2262756467657473223a7b22636f7374223a327d7d04ffffffffffffffff7f011f0000000000000000000000000000000000000000000000000002c3a9000000');
INSERT INTO evenpace_entries VALUES (1, 3, '\xea8490ab25030300016f0100000000000000000000000000000224027fac02878090bbbad6adf00da603f403f303808080800802c3a9036b6579037768790700ff20626f647980808080400c4c6f636174696f6e3a202f37026964143132333435363738393031323334353637383930046e616d6503227822');
UPDATE evenpace_jobs SET entries = 3;
