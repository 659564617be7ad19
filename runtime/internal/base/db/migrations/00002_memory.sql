-- key is agent_id, user_id and path, joined by line feeds. Given three columns
-- and no statistics yet, PostgreSQL finds a list of paths by reading all of an
-- agent's rows. user_id is '' for shared memory. version is the agent's
-- memory_version when the content last changed. content is last so that SQLite
-- lists without reading it.
CREATE TABLE memory_documents (
    key        TEXT PRIMARY KEY,
    agent_id   TEXT NOT NULL REFERENCES agents (id),
    user_id    TEXT NOT NULL,
    path       TEXT NOT NULL,
    version    BIGINT NOT NULL,
    size       BIGINT NOT NULL,
    hash       TEXT NOT NULL,
    source     TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    content    TEXT NOT NULL
);
CREATE INDEX memory_documents_by_version ON memory_documents (agent_id, version);

-- Recent deletions, for in-memory copies that are catching up. The path ''
-- stands for all of a user's documents.
CREATE TABLE memory_tombstones (
    agent_id TEXT NOT NULL REFERENCES agents (id),
    version  BIGINT NOT NULL,
    user_id  TEXT NOT NULL,
    path     TEXT NOT NULL,
    PRIMARY KEY (agent_id, version, user_id, path)
) WITHOUT ROWID;

-- What a tenant's documents count toward its quota.
CREATE TABLE memory_usage (
    tenant_id TEXT PRIMARY KEY REFERENCES tenants (id),
    bytes     BIGINT NOT NULL
) WITHOUT ROWID;
