-- One row for each process that may write. `runs.lease` names one.
CREATE TABLE leases (
    id         TEXT PRIMARY KEY,
    presence   INTEGER NOT NULL,              -- a lock that ends with the process
    renewed_at INTEGER NOT NULL,
    term       INTEGER NOT NULL,
    commits    INTEGER NOT NULL               -- tells whether one that got no answer went through
);

-- A process of format 2 that is still running can then neither claim a run nor end one.
ALTER TABLE runs RENAME COLUMN owner TO lease;

-- When a run last began on it, to within an hour.
ALTER TABLE components ADD COLUMN used_at INTEGER NOT NULL DEFAULT 0;
-- In the row it lies behind the bytes, which each turn would have to read past.
CREATE INDEX last_uses ON components (digest, used_at);

CREATE INDEX unfinished_turns ON runs (created_at) WHERE ended_at IS NULL AND parent IS NULL;
CREATE INDEX unfinished_jobs ON runs (created_at) WHERE ended_at IS NULL AND job IS NOT NULL;
