-- A deleted workflow keeps a row with an empty definition. Its version then never
-- starts again, and no later draft can pass for one that was reviewed.
CREATE TABLE workflows (
    tenant_id         TEXT NOT NULL REFERENCES tenants (id),
    slug              TEXT NOT NULL,
    name              TEXT NOT NULL,
    description       TEXT NOT NULL,
    version           BIGINT NOT NULL,
    published_version BIGINT NOT NULL DEFAULT 0,
    requested_by      TEXT NOT NULL DEFAULT '',
    updated_by        TEXT NOT NULL,
    updated_at        BIGINT NOT NULL,
    deleted_at        BIGINT NOT NULL DEFAULT 0,
    definition        TEXT NOT NULL,
    source            TEXT NOT NULL,
    PRIMARY KEY (tenant_id, slug)
);

CREATE TABLE workflow_versions (
    tenant_id    TEXT NOT NULL,
    slug         TEXT NOT NULL,
    version      BIGINT NOT NULL,
    agent_id     TEXT NOT NULL REFERENCES agents (id),
    published_by TEXT NOT NULL,
    published_at BIGINT NOT NULL,
    definition   TEXT NOT NULL,
    source       TEXT NOT NULL,
    PRIMARY KEY (tenant_id, slug, version),
    FOREIGN KEY (tenant_id, slug) REFERENCES workflows (tenant_id, slug)
);

-- A run is its own job. due_at is when a worker should next take it, which for a
-- run that is held is the end of the lease. Whoever takes it raises fence, and a
-- write under an older fence changes nothing. The id is also that of its trace.
CREATE TABLE workflow_runs (
    id          TEXT PRIMARY KEY,
    tenant_id   TEXT NOT NULL REFERENCES tenants (id),
    slug        TEXT NOT NULL,
    version     BIGINT NOT NULL,
    agent_id    TEXT NOT NULL,
    key_id      TEXT NOT NULL,
    by_operator BOOLEAN NOT NULL,
    user_id     TEXT NOT NULL,
    started_by  TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT NOT NULL DEFAULT 0,
    status      TEXT NOT NULL,
    node        TEXT NOT NULL,
    node_since  BIGINT NOT NULL,
    failures    BIGINT NOT NULL DEFAULT 0,
    sent        BOOLEAN NOT NULL DEFAULT FALSE,
    due_at      BIGINT NOT NULL,
    fence       BIGINT NOT NULL DEFAULT 0,
    size        BIGINT NOT NULL,
    reason      TEXT NOT NULL DEFAULT '',
    error       TEXT NOT NULL DEFAULT '',
    approval    TEXT NOT NULL DEFAULT ''
);
CREATE INDEX workflow_runs_by_tenant ON workflow_runs (tenant_id, id);
CREATE INDEX workflow_runs_by_end ON workflow_runs (tenant_id, finished_at, size);
CREATE INDEX workflow_runs_due ON workflow_runs (due_at) WHERE due_at > 0;

-- The start node's output is the run's input, and an end node's is its result.
CREATE TABLE workflow_steps (
    run_id      TEXT NOT NULL REFERENCES workflow_runs (id) ON DELETE CASCADE,
    node        TEXT NOT NULL,
    position    BIGINT NOT NULL,
    type        TEXT NOT NULL,
    status      TEXT NOT NULL,
    attempts    BIGINT NOT NULL,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    output      TEXT NOT NULL,
    PRIMARY KEY (run_id, node)
);
