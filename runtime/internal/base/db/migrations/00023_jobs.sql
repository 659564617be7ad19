-- Background work, as package job describes it.
--
-- due_at is when a new run is wanted, or 0 if none is. held_until is 0 unless a run
-- is unfinished: it is the end of the lease while a replica runs the job, and the
-- time of the retry after a failure. fence is the token of the replica that holds
-- the lease, or '' if none does.
CREATE TABLE jobs (
    name        TEXT NOT NULL,
    key         TEXT NOT NULL,
    due_at      BIGINT NOT NULL,
    held_until  BIGINT NOT NULL DEFAULT 0,
    fence       TEXT NOT NULL DEFAULT '',
    done        BIGINT NOT NULL DEFAULT 0,
    total       BIGINT NOT NULL DEFAULT 0,
    finished_at BIGINT NOT NULL DEFAULT 0,
    failures    BIGINT NOT NULL DEFAULT 0,
    last_error  TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (name, key)
) WITHOUT ROWID;
