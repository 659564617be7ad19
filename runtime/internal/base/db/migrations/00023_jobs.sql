-- Background work, as package job describes it. due_at is when the next run may
-- start, or 0 if none is wanted. lease_until is 0 unless a replica is running the
-- job, and fence is a token that only that replica knows.
CREATE TABLE jobs (
    name        TEXT NOT NULL,
    key         TEXT NOT NULL,
    due_at      BIGINT NOT NULL,
    lease_until BIGINT NOT NULL DEFAULT 0,
    fence       TEXT NOT NULL DEFAULT '',
    done        BIGINT NOT NULL DEFAULT 0,
    total       BIGINT NOT NULL DEFAULT 0,
    finished_at BIGINT NOT NULL DEFAULT 0,
    failures    BIGINT NOT NULL DEFAULT 0,
    last_error  TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (name, key)
) WITHOUT ROWID;
