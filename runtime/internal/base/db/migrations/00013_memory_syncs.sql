-- The sync whose turn it is, in an agent's shared memory (user_id is '') or in one
-- user's. Another may take its place once expires_at has passed.
CREATE TABLE memory_syncs (
    agent_id   TEXT NOT NULL REFERENCES agents (id),
    user_id    TEXT NOT NULL,
    id         TEXT NOT NULL,
    source     TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (agent_id, user_id)
) WITHOUT ROWID;

-- The Git commit that each source was last synced from. A label can be too long
-- for an index of PostgreSQL, so the key holds its SHA-256.
CREATE TABLE memory_source_commits (
    agent_id     TEXT NOT NULL REFERENCES agents (id),
    user_id      TEXT NOT NULL,
    source_hash  TEXT NOT NULL,
    commit_id    TEXT NOT NULL,
    committed_at BIGINT NOT NULL,
    PRIMARY KEY (agent_id, user_id, source_hash)
) WITHOUT ROWID;
