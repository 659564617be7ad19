-- OAuth towards external servers. An owner is a user, or '' for the token that a
-- server's callers share. Each "sealed" column is JSON under secret.Box, with
-- the context table/server_id/owner.

-- What an admin configured, and the client that dynamic registration gave.
CREATE TABLE mcp_oauth_settings (
    server_id TEXT PRIMARY KEY REFERENCES mcp_servers (id) ON DELETE CASCADE,
    sealed    TEXT NOT NULL
);

-- serial changes with the token. A replica that refreshes holds leased_until.
CREATE TABLE mcp_oauth_tokens (
    server_id    TEXT NOT NULL REFERENCES mcp_servers (id) ON DELETE CASCADE,
    owner        TEXT NOT NULL,
    tenant_id    TEXT NOT NULL REFERENCES tenants (id),
    serial       TEXT NOT NULL,
    leased_until BIGINT NOT NULL DEFAULT 0,
    sealed       TEXT NOT NULL,
    PRIMARY KEY (server_id, owner)
);
CREATE INDEX mcp_oauth_tokens_by_tenant ON mcp_oauth_tokens (tenant_id, owner);

-- The latest sign-in that has not succeeded. claimed is set when its answer arrives.
CREATE TABLE mcp_oauth_flows (
    server_id  TEXT NOT NULL REFERENCES mcp_servers (id) ON DELETE CASCADE,
    owner      TEXT NOT NULL,
    tenant_id  TEXT NOT NULL REFERENCES tenants (id),
    state_hash TEXT NOT NULL UNIQUE,
    started_by TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    claimed    BOOLEAN NOT NULL,
    failure    TEXT NOT NULL,
    sealed     TEXT NOT NULL,
    PRIMARY KEY (server_id, owner)
);

-- What a server asked for when it refused a call, for the next sign-in to use.
CREATE TABLE mcp_oauth_challenges (
    server_id      TEXT NOT NULL REFERENCES mcp_servers (id) ON DELETE CASCADE,
    owner          TEXT NOT NULL,
    tenant_id      TEXT NOT NULL REFERENCES tenants (id),
    metadata_url   TEXT NOT NULL,
    first_scopes   TEXT NOT NULL,
    step_up_scopes TEXT NOT NULL,
    refused_serial TEXT NOT NULL,
    PRIMARY KEY (server_id, owner)
);
