CREATE TABLE evenpace_limits (key bytea PRIMARY KEY, revision text NOT NULL, state bytea NOT NULL, expires timestamptz NOT NULL);
CREATE TABLE evenpace_limits_version AS SELECT 1 AS version;
INSERT INTO evenpace_limits VALUES (sha256('api.example.com'), 'UQ4KJ7ZD2B5WXN3RM6TCYHAE7F', '41', '9999-01-01');
