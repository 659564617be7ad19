-- Times are milliseconds since 1970, and 0 means never. An absent id is ''.

CREATE TABLE instance (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE tenants (
    id             TEXT PRIMARY KEY,
    slug           TEXT NOT NULL UNIQUE,
    name           TEXT NOT NULL,
    skills_version BIGINT NOT NULL DEFAULT 0,
    created_at     BIGINT NOT NULL
) WITHOUT ROWID;

-- A removed member keeps a row with no role, so that the id keeps its kind.
CREATE TABLE members (
    tenant_id  TEXT NOT NULL REFERENCES tenants (id),
    user_id    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    role       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, user_id)
) WITHOUT ROWID;

CREATE TABLE agents (
    id             TEXT PRIMARY KEY,
    tenant_id      TEXT NOT NULL REFERENCES tenants (id),
    key            TEXT NOT NULL,
    name           TEXT NOT NULL,
    description    TEXT NOT NULL DEFAULT '',
    version        BIGINT NOT NULL DEFAULT 1,
    memory_version BIGINT NOT NULL DEFAULT 0,
    created_at     BIGINT NOT NULL,
    archived_at    BIGINT NOT NULL DEFAULT 0,
    UNIQUE (tenant_id, key)
);

CREATE TABLE api_keys (
    id         TEXT PRIMARY KEY,
    tenant_id  TEXT NOT NULL REFERENCES tenants (id),
    name       TEXT NOT NULL,
    owner_id   TEXT NOT NULL,
    scopes     TEXT NOT NULL,
    prefix     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX api_keys_by_tenant ON api_keys (tenant_id, id);
CREATE INDEX api_keys_by_owner ON api_keys (tenant_id, owner_id, id);

-- A rotated key keeps its retired secrets, so that their use can be traced.
CREATE TABLE api_key_secrets (
    hash       TEXT PRIMARY KEY,
    key_id     TEXT NOT NULL REFERENCES api_keys (id),
    retired_at BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX api_key_secrets_by_key ON api_key_secrets (key_id);

CREATE TABLE audit (
    tenant_id  TEXT NOT NULL REFERENCES tenants (id),
    id         TEXT NOT NULL,
    actor      TEXT NOT NULL,
    key_prefix TEXT NOT NULL,
    action     TEXT NOT NULL,
    target     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
) WITHOUT ROWID;

-- Every call adds a row here, so an ordinary one touches only two indexes and no
-- foreign key. Ids sort by time, which serves paging and pruning alike.
CREATE TABLE traces (
    tenant_id   TEXT NOT NULL,
    id          TEXT NOT NULL,
    channel     TEXT NOT NULL,
    name        TEXT NOT NULL,
    status      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    agent_id    TEXT NOT NULL,
    user_id     TEXT NOT NULL,
    key_id      TEXT NOT NULL,
    key_prefix  TEXT NOT NULL,
    address     TEXT NOT NULL,
    client      TEXT NOT NULL,
    paths       TEXT NOT NULL,
    own_paths   TEXT NOT NULL,
    error       TEXT NOT NULL,
    attempts    BIGINT NOT NULL,
    started_at  BIGINT NOT NULL,
    duration_us BIGINT NOT NULL,
    request_id  TEXT NOT NULL DEFAULT '',
    traceparent TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (tenant_id, id)
) WITHOUT ROWID;

CREATE TABLE spans (
    tenant_id   TEXT NOT NULL,
    trace_id    TEXT NOT NULL,
    id          TEXT NOT NULL,
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    status      TEXT NOT NULL,
    error       TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    duration_us BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, trace_id, id)
) WITHOUT ROWID;
