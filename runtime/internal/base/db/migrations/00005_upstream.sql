-- Moves with every change to any of the tenant's external servers.
ALTER TABLE tenants ADD COLUMN servers_version BIGINT NOT NULL DEFAULT 0;

-- External MCP servers. version moves with every change to the row or to those
-- that hang from it, and generation with every request to reconnect. source is
-- 'api', 'config', or 'retired' for one that has left the config file. If url or
-- args hold a secret, they are masked here and whole in sealed_place.
CREATE TABLE mcp_servers (
    id                       TEXT PRIMARY KEY,
    tenant_id                TEXT NOT NULL REFERENCES tenants (id),
    name                     TEXT NOT NULL,
    source                   TEXT NOT NULL DEFAULT 'api',
    transport                TEXT NOT NULL,
    command                  TEXT NOT NULL DEFAULT '',
    args                     TEXT NOT NULL DEFAULT '[]',
    url                      TEXT NOT NULL DEFAULT '',
    sealed_place             TEXT NOT NULL DEFAULT '',
    timeout_sec              BIGINT NOT NULL DEFAULT 60,
    enabled                  BOOLEAN NOT NULL DEFAULT TRUE,
    require_user_credentials BOOLEAN NOT NULL DEFAULT FALSE,
    require_user_grant       BOOLEAN NOT NULL DEFAULT FALSE,
    user_settable            TEXT NOT NULL DEFAULT '[]',
    version                  BIGINT NOT NULL DEFAULT 1,
    generation               BIGINT NOT NULL DEFAULT 0,
    created_at               BIGINT NOT NULL DEFAULT 0,
    updated_at               BIGINT NOT NULL DEFAULT 0,
    UNIQUE (tenant_id, name)
);

-- kind is 'server' (with no subject), 'channel' or 'user'.
CREATE TABLE mcp_credentials (
    server_id TEXT NOT NULL REFERENCES mcp_servers (id) ON DELETE CASCADE,
    kind      TEXT NOT NULL,
    subject   TEXT NOT NULL,
    sealed    TEXT NOT NULL,
    PRIMARY KEY (server_id, kind, subject)
);

-- kind is 'agent' or 'user'. The lists are JSON arrays.
CREATE TABLE mcp_grants (
    server_id  TEXT NOT NULL REFERENCES mcp_servers (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL,
    subject    TEXT NOT NULL,
    tool_allow TEXT NOT NULL,
    tool_deny  TEXT NOT NULL,
    PRIMARY KEY (server_id, kind, subject)
);

-- pinned is the definition that callers are shown. pending is one that differs
-- from it and awaits approval, as listed under the credentials of seen_by. A tool
-- that is no longer listed keeps its row, so that it cannot come back changed.
CREATE TABLE mcp_tools (
    server_id TEXT NOT NULL REFERENCES mcp_servers (id) ON DELETE CASCADE,
    name      TEXT NOT NULL,
    listed    BOOLEAN NOT NULL,
    seen_by   TEXT NOT NULL,
    pinned    TEXT NOT NULL,
    pending   TEXT NOT NULL,
    PRIMARY KEY (server_id, name)
);
